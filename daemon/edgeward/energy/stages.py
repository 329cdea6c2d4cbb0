"""CPU time by stage of the packet path."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

STAGES = ("capture", "features", "inference", "alerting")
# The process's CPU time outside any stage: scrapes, commands, state files and this accounting.
OVERHEAD = "overhead"


@dataclass(slots=True)
class _Thread:
    clock_id: int
    mark_ns: int
    stage: str


class StageClock:
    """Any thread may call `enter`; its CPU time goes to that stage until it calls again.

    A program with worker processes passes a `process_seconds` that includes them.
    """

    def __init__(self, process_seconds: Callable[[], float] = time.process_time) -> None:
        self._process_seconds = process_seconds
        self._start_s = process_seconds()
        self._overhead_s = 0.0
        self._spent_ns = dict.fromkeys((*STAGES, OVERHEAD), 0)
        self._threads: list[_Thread] = []
        self._local = threading.local()
        self._lock = threading.Lock()

    def enter(self, stage: str) -> None:
        with self._lock:
            self._spent_ns.setdefault(stage, 0)
            thread: _Thread | None = getattr(self._local, "thread", None)
            if thread is None:
                clock_id = time.pthread_getcpuclockid(threading.get_ident())
                self._local.thread = _Thread(clock_id, time.clock_gettime_ns(clock_id), stage)
                self._threads.append(self._local.thread)
            elif stage != thread.stage:
                self._charge(thread)
                thread.stage = stage

    def seconds(self) -> dict[str, float]:
        """Running totals, which never fall. They include the stages that are under way."""
        with self._lock:
            for thread in self._threads[:]:
                try:
                    self._charge(thread)
                except OSError:  # the thread has ended; its last stretch becomes overhead
                    self._threads.remove(thread)
            spent = {stage: ns / 1e9 for stage, ns in self._spent_ns.items() if stage != OVERHEAD}
            rest = self._process_seconds() - self._start_s - sum(spent.values())
            self._overhead_s = max(self._overhead_s, rest)
            return spent | {OVERHEAD: self._overhead_s}

    def _charge(self, thread: _Thread) -> None:
        now_ns = time.clock_gettime_ns(thread.clock_id)
        self._spent_ns[thread.stage] += max(0, now_ns - thread.mark_ns)
        thread.mark_ns = now_ns
