"""Frames in, flow features out. Nothing here reads a clock."""
