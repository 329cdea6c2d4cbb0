"""Finished candidates on disk. A search is seeded, so replaying them resumes it exactly."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

# Raise this when fitting changes, so that older results are not reused.
FORMAT_VERSION = 1


def fingerprint(*parts: object) -> str:
    """Names a piece of work by all that decides its result."""
    digest = hashlib.sha256(b"%d" % FORMAT_VERSION)
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else msgspec.json.encode(part))
    return digest.hexdigest()[:24]


class Journal:
    """Fitness by fingerprint, one JSON line each. Without a path it is kept in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.fitness: dict[str, float] = {}
        if path and path.exists():
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # cut short by a crash
                    entry = json.loads(line)
                    self.fitness[entry["key"]] = float(entry["fitness"])

    def record(self, key: str, fitness: float) -> None:
        self.fitness[key] = fitness
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                # The newline goes first, so that a torn line never swallows the next one.
                file.write("\n" + json.dumps({"key": key, "fitness": fitness}))
