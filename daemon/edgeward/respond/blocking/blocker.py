"""What the daemon sees of blocking."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from edgeward.detect.events import Alert
from edgeward.respond.blocking.settings import BlockingSettings


class Decision(NamedTuple):
    blocked: bool
    summary: str


class Blocker:
    def __init__(
        self, settings: BlockingSettings, state_dir: Path, card: Any, interfaces: Sequence[str]
    ) -> None:
        self.active = 0
        self.failures = 0
        self.commands: dict[str, Callable[[dict[str, Any]], Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def consider(self, alert: Alert) -> Decision:
        return Decision(False, "")

    def reconfigure(self, settings: BlockingSettings, card: Any) -> None:
        pass
