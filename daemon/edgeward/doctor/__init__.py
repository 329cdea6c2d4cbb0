"""Checks of this machine: whether Edgeward can work here, and how fast."""
