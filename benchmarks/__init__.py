"""Edgeward's speed and memory against its peers, measured in one run."""
