"""Flow features in, incidents out. Nothing here does I/O or reads a clock."""
