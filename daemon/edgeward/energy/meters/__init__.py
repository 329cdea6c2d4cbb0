"""Power meters, one kind to a module."""
