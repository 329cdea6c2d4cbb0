"""Flow CSV files in every CICFlowMeter dialect, read into features with one meaning each."""
