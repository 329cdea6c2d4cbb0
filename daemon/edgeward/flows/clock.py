"""A time that never runs backwards, made from timestamps that sometimes do. Compiled."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.edgeward.net.views import packet_at, packets_of

# It keeps a file of endless jumps from overflowing the sum.
MAX_OFFSET_US = cython.declare(cython.longlong, 1_000_000_000_000_000_000)


class SteadyClock:
    """`now_us - offset_us` is the time as the capture tells it."""

    def __init__(self) -> None:
        self.now_us = 0
        self.offset_us = 0
        self.behind = 0

    def steady(self, packets: Any) -> int:
        """Rewrites the packets' times in place."""
        view = packets_of(packets)
        for i in range(view.count):
            time_us = packet_at(view, i).time_us
            # A leap would end every flow and incident, so the next packets must bear it out.
            if time_us + self.offset_us > self.now_us + 60_000_000:
                for later in range(i + 1, min(i + 33, view.count)):
                    if packet_at(view, later).time_us < time_us - 60_000_000:
                        time_us = packet_at(view, later).time_us
                        break
            packet_at(view, i).time_us = self.read(time_us, 32)
        return 0

    def read(self, time_us: int, patience: int) -> int:
        """Late packets wait at the present; `patience` very late ones mean a clock set back."""
        time_us += self.offset_us
        self.behind = self.behind + 1 if time_us < self.now_us - 1_000_000 else 0
        if self.behind >= patience and self.offset_us < MAX_OFFSET_US:
            self.offset_us += self.now_us - time_us
            self.behind = 0
        self.now_us = max(self.now_us, time_us)
        return self.now_us
