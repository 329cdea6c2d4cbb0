"""The report of a training run: one self-contained page, and the same figures as JSON."""
