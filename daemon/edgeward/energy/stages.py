"""CPU time by stage of the packet path."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from time import monotonic_ns, thread_time_ns

STAGES = ("capture", "features", "inference", "alerting")
# The process's CPU time outside any stage: scrapes, commands, state files and this accounting.
OVERHEAD = "overhead"
# Reading a CPU clock is a system call, ten times dearer than the wall clock. So a stretch shorter
# than this, in a stage that never sleeps, is timed by the wall clock. If it was preempted after
# all, the excess comes off the next stretch that is timed by the CPU clock.
SHORT_NS = 500_000
SLEEPS = "capture"


class _Thread:
    """Only the thread itself changes `stage`, `mark_ns` and `spent_ns`, so they need no lock."""

    __slots__ = ("clock_id", "mark_ns", "shown_ns", "spent_ns", "stage", "start_ns")

    def __init__(self, stage: str) -> None:
        self.clock_id = time.pthread_getcpuclockid(threading.get_ident())
        self.stage, self.mark_ns, self.start_ns = stage, monotonic_ns(), thread_time_ns()
        self.spent_ns: defaultdict[str, int] = defaultdict(int)
        self.shown_ns: dict[str, int] = {}

    def show(self) -> bool:
        """Brings `shown_ns` up to date, from any thread. False if this one has ended."""
        try:
            used_ns = time.clock_gettime_ns(self.clock_id) - self.start_ns
        except OSError:  # its last stretch becomes overhead
            used_ns = -1
        stage, spent_ns = self.stage, self.spent_ns.copy()
        spent_ns[stage] += max(0, used_ns - sum(spent_ns.values()))
        for stage, ns in spent_ns.items():
            self.shown_ns[stage] = max(ns, self.shown_ns.get(stage, 0))
        return used_ns >= 0


class StageClock:
    """Any thread may call `enter`; its CPU time goes to that stage until it calls again.

    A program with worker processes passes a `process_seconds` that includes them.
    """

    def __init__(self, process_seconds: Callable[[], float] = time.process_time) -> None:
        self._process_seconds = process_seconds
        self._start_s = process_seconds()
        self._overhead_s = 0.0
        self._ended_ns = dict.fromkeys(STAGES, 0)
        self._threads: list[_Thread] = []
        self._local = threading.local()
        self._lock = threading.Lock()

    def enter(self, stage: str) -> None:
        try:
            thread: _Thread = self._local.thread
        except AttributeError:
            self._local.thread = thread = _Thread(stage)
            with self._lock:
                self._threads.append(thread)
        if (left := thread.stage) == stage:
            return
        now_ns = monotonic_ns()
        took_ns = now_ns - thread.mark_ns
        if took_ns > SHORT_NS or left == SLEEPS:
            took_ns = thread_time_ns() - thread.start_ns - sum(thread.spent_ns.values())
        if took_ns > 0:
            thread.spent_ns[left] += took_ns
        thread.stage, thread.mark_ns = stage, now_ns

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
