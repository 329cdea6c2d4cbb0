"""Frames from capture files and live interfaces."""
