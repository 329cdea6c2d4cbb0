"""Paths and the command line, as tests use them."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
EDGEWARD = [sys.executable, "-m", "edgeward"]


def edgeward(*arguments, **options):
    command = [*EDGEWARD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
