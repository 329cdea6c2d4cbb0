"""Leaves out packets that were stamped by a clock that stood still. Compiled.

An hour of ordinary traffic at one instant looks like a flood, and its true pace cannot be known.
"""

from __future__ import annotations

from typing import Any

from cython.cimports.edgeward.decode.stalls import FROM_THE_START, IN_A_BURST, PER_MICROSECOND
from cython.cimports.edgeward.net.records import SECOND
from cython.cimports.libc.stdlib import llabs


class Stalls:
    """A filter that drops runs of equal timestamps that are too long for the clock's tick."""

    def __init__(self) -> None:
        self.dropped = 0
        self.restart()

    def restart(self) -> None:
        self.time_us = 0
        self.tick_us = 0  # the smallest step so far; 0 until the clock has moved
        self.sharing = 0  # packets with `time_us`

    def drop(self, packets: Any) -> int:
        """Moves the packets that stay to the front, and returns their number."""
        kept = first = 0
        while first < len(packets):
            step_us = llabs(packets[first].time_us - self.time_us)
            if step_us:
                if self.sharing and (step_us < self.tick_us or not self.tick_us):
                    self.tick_us = min(step_us, SECOND)
                self.time_us = packets[first].time_us
                self.sharing = 0
            stop = first + 1
            while stop < len(packets) and packets[stop].time_us == self.time_us:
                stop += 1
            self.sharing += stop - first
            # However long a run is, it was a real burst if the clock goes on within a second.
            if not self.stalled() or (
                stop < len(packets) and 0 < packets[stop].time_us - self.time_us <= SECOND
            ):
                if kept != first:
                    for i in range(stop - first):
                        packets[kept + i] = packets[first + i]
                kept += stop - first
            first = stop
        self.dropped += len(packets) - kept
        return kept

    def stalled(self) -> bool:
        if self.sharing <= FROM_THE_START:
            return False
        return bool(not self.tick_us or self.sharing > IN_A_BURST + PER_MICROSECOND * self.tick_us)
