"""Power meters, and the share of their energy that each task took."""
