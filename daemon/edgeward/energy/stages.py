"""CPU time by stage of the packet path. Compiled, as it is called on cold caches."""

import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from cython.cimports.edgeward.energy.stages import SHORT_NS, read_ns
from cython.cimports.posix.time import CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID

STAGES = ("capture", "features", "inference", "alerting")  # only the first sleeps
# The process's CPU time outside any stage: scrapes, commands, state files and this accounting.
OVERHEAD = "overhead"
NUMBERS = {stage: number for number, stage in enumerate((*STAGES, OVERHEAD))}


class ThreadStages:
    """Only the thread itself calls `enter`, so it needs no lock."""

    def __init__(self, stage: int) -> None:
        self.clock_id = time.pthread_getcpuclockid(threading.get_ident())
        self.stage = stage
        self.mark_ns = read_ns(CLOCK_MONOTONIC)
        self.start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID)
        self.booked_ns = 0
        self.spent_ns: Any = array("q", [0] * len(NUMBERS))
        self.shown_ns: dict[str, int] = {}

    def enter(self, stage: int) -> int:
        if stage == self.stage:
            return 0
        now_ns = read_ns(CLOCK_MONOTONIC)
        took_ns = now_ns - self.mark_ns
        if took_ns > SHORT_NS or self.stage == 0:
            took_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) - self.start_ns - self.booked_ns
        if took_ns > 0:
            self.spent_ns[self.stage] += took_ns
            self.booked_ns += took_ns
        self.stage = stage
        self.mark_ns = now_ns
        return 0

    def show(self) -> bool:
        """Brings `shown_ns` up to date, from any thread. False if this one has ended."""
        try:
            used_ns = time.clock_gettime_ns(self.clock_id) - self.start_ns
        except OSError:  # its last stretch becomes overhead
            used_ns = -1
        for stage, number in NUMBERS.items():
            under_way_ns = max(0, used_ns - self.booked_ns) if number == self.stage else 0
            spent_ns = self.spent_ns[number] + under_way_ns
            self.shown_ns[stage] = max(spent_ns, self.shown_ns.get(stage, 0))
        return bool(used_ns >= 0)


class StageClock:
    """Any thread may call `enter`; its CPU time goes to that stage until it calls again.

    A program with worker processes passes a `process_seconds` that includes them.
    """

    def __init__(self, process_seconds: Callable[[], float] = time.process_time) -> None:
        self._process_seconds = process_seconds
        self._start_s = process_seconds()
        self._overhead_s = 0.0
        self._ended_ns = dict.fromkeys(STAGES, 0)
        self._threads: list[ThreadStages] = []
        self._local = threading.local()
        self._lock = threading.Lock()

    def enter(self, stage: str) -> None:
        try:
            thread = self._local.thread
        except AttributeError:
            self._local.thread = thread = ThreadStages(NUMBERS[stage])
            with self._lock:
                self._threads.append(thread)
        thread.enter(NUMBERS[stage])

    def seconds(self) -> dict[str, float]:
        """Running totals, which never fall. They include the stages that are under way."""
        with self._lock:
            total_ns = defaultdict(int, self._ended_ns)
            for thread in self._threads[:]:
                if not (is_alive := thread.show()):
                    self._threads.remove(thread)
                for stage, ns in thread.shown_ns.items():
                    total_ns[stage] += ns
                    if not is_alive:
                        self._ended_ns[stage] = self._ended_ns.get(stage, 0) + ns
            spent = {stage: ns / 1e9 for stage, ns in total_ns.items() if stage != OVERHEAD}
            rest = self._process_seconds() - self._start_s - sum(spent.values())
            self._overhead_s = max(self._overhead_s, rest)
            return spent | {OVERHEAD: self._overhead_s}
