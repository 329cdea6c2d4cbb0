"""How signals and other threads reach the packet loop, which sleeps in poll."""

import os
import signal
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from edgeward.base.errors import UserError

TIMEOUT_S = 20.0

Result = TypeVar("Result")


class LoopQueue:
    """Jobs for the packet loop. It takes over SIGTERM, SIGINT and SIGHUP for good."""

    def __init__(self) -> None:
        self.descriptor, self._wake_fd = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._jobs: deque[Callable[[], object]] = deque()
        self.stopping = self.reload_wanted = False
        signal.set_wakeup_fd(self._wake_fd, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._signalled)

    def _signalled(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self.reload_wanted = True
        else:
            self.stopping = True

    def post(self, job: Callable[[], object]) -> None:
        self._jobs.append(job)
        with suppress(BlockingIOError):
            os.write(self._wake_fd, b"\0")

    def call(self, job: Callable[[], Result]) -> Result:
        """Have the loop run `job` between two batches, and wait for its result or its refusal."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(job())
            except UserError as error:
                outcome.set_exception(error)

        self.post(run)
        try:
            return outcome.result(TIMEOUT_S)
        except TimeoutError:
            raise UserError("the daemon's packet loop does not answer") from None

    def run_jobs(self) -> None:
        with suppress(BlockingIOError):
            os.read(self.descriptor, 4096)
        while self._jobs:
            self._jobs.popleft()()
