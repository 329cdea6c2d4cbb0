"""Training, evaluation and the lab. Runs on a workstation, never on the gateway."""
