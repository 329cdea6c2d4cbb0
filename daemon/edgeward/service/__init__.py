"""The running daemon: its loop, control socket and metrics."""
