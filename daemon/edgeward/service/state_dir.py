"""Where the daemon keeps its files when nobody says."""

import os
from pathlib import Path

SYSTEM_STATE = Path("/var/lib/edgeward")
SOCKET_NAME = "control.sock"


def daemon_state_dir() -> Path:
    """Root and the service's user share the system's folder; anyone else has their own."""
    if os.geteuid() == 0 or os.access(SYSTEM_STATE, os.W_OK):
        return SYSTEM_STATE
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "edgeward"


def client_state_dir() -> Path:
    """A user who runs no daemon of their own means the system's service."""
    own = daemon_state_dir()
    return own if os.path.lexists(own / SOCKET_NAME) or not SYSTEM_STATE.is_dir() else SYSTEM_STATE
