"""Training and judging models on captures, through the meter that the daemon uses."""
