"""Counts a forwarded packet once when several interfaces saw it. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.records import mix

WINDOW_US = cython.declare(cython.long, 500_000)  # the longest wait in an outgoing queue


class Copies:
    """Packets are matched on fields that routing and NAT leave alone.

    Of two copies, the one from the interface listed first stays, so that both directions of a
    translated connection keep the same addresses.
    """

    def __init__(self) -> None:
        self.recent = np.zeros((1 << 14, 4), np.int64)  # mark, time, interface, running number
        self.seed = int.from_bytes(os.urandom(8))
        self.passed = 0
        self.only_interface = -1
        self.dropped = 0

    def drop(self, packets: Any) -> int:
        """Moves the packets that stay to the front, and returns their number."""
        if self.only_interface == -1 and len(packets):
            self.only_interface = packets[0].interface
        if self.only_interface >= 0:
            for i in range(len(packets)):
                if packets[i].interface != self.only_interface:
                    self.only_interface = -2
                    break
        if self.only_interface != -2:
            return len(packets)
        kept = 0
        for i in range(len(packets)):
            packet = cython.address(packets[i])
            tag = mix(self.seed, packet.ident | packet.protocol << 16 | packet.kind << 24)
            tag = mix(mix(tag, packet.sequence), packet.acknowledged)
            tag = mix(mix(tag, packet.payload), packet.window << 8 | packet.flags)
            slot = tag % len(self.recent)
            mark = tag >> 1
            if (
                self.recent[slot, 0] == mark
                and self.recent[slot, 2] != packet.interface
                and -WINDOW_US < packet.time_us - self.recent[slot, 1] < WINDOW_US
            ):
                earlier = self.recent[slot, 3] - self.passed
                if packet.interface < self.recent[slot, 2] and earlier >= 0:
                    packets[earlier] = packets[i]
                self.recent[slot, 0] = 0
                self.dropped += 1
                continue
            self.recent[slot, 0] = mark
            self.recent[slot, 1] = packet.time_us
            self.recent[slot, 2] = packet.interface
            self.recent[slot, 3] = self.passed + kept
            packets[kept] = packets[i]
            kept += 1
        self.passed += kept
        return kept
