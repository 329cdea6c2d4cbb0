"""The papers' own tasks, run with their recipes and with ours: `make papers`."""
