"""Recognises TCP retransmissions among the latest packets of all flows. Compiled."""

from __future__ import annotations

import os

import numpy as np
from cython.cimports.edgeward.records import Packet, mix

WINDOW = 1 << 18


class Repeats:
    """Two sets take turns, so the last `window` distinct packets are always remembered."""

    def __init__(self, window: int = WINDOW) -> None:
        self.window = window
        self.sets = np.zeros((2 * window, 2), np.uint64)  # side by side, to share cache lines
        self.seed = int.from_bytes(os.urandom(8))
        self.newer = 0
        self.held = 0

    def probe(self, generation: int, tag: int) -> int:
        last = 2 * self.window - 1
        slot = tag >> 1 & last
        while self.sets[slot, generation] and self.sets[slot, generation] != tag:
            slot = slot + 1 & last
        return slot

    def seen(self, sender: int, packet: Packet) -> bool:
        tag = mix(mix(mix(self.seed, sender), packet.sequence), packet.acknowledged)
        tag = mix(mix(tag, packet.payload), packet.window) | 1
        slot = self.probe(self.newer, tag)
        if self.sets[slot, self.newer]:
            return True
        self.sets[slot, self.newer] = tag
        older = 1 - self.newer
        found = self.sets[self.probe(older, tag), older] != 0
        self.held += 1
        if self.held == self.window:
            self.sets[:, older] = 0
            self.newer = older
            self.held = 0
        return bool(found)
