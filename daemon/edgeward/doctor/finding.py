"""The result of one check."""

from typing import Literal, NamedTuple

# "warn" works, but less well than it could; "skip" could not be judged.
Level = Literal["ok", "warn", "fail", "skip"]


class Finding(NamedTuple):
    check: str
    level: Level
    message: str
    mend: str = ""

    @classmethod
    def of_error(cls, check: str, level: Level, error: object, mend: str) -> "Finding":
        """An error that has a mend of its own gives it after a semicolon."""
        message, _, own_mend = str(error).partition("; ")
        return cls(check, level, message, own_mend or mend)
