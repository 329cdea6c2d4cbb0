"""A lasting fault is said once, and so is its end."""

import logging

log = logging.getLogger(__name__)


class Trouble:
    def __init__(self, recovery: str) -> None:
        self._recovery = recovery
        self.message = ""

    def begin(self, message: str) -> bool:
        """Whether it is news."""
        news, self.message = not self.message, message
        if news:
            log.warning("%s", message)
        return news

    def end(self) -> None:
        if self.message:
            log.info("%s", self._recovery)
        self.message = ""
