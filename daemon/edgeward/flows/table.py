"""Where flows live: a fixed number of slots, found by key and queued by age. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.flows.table import (
    DORMANT,
    FREE,
    UNUSED,
    fetch,
    flow_in,
    matches,
)
from cython.cimports.edgeward.net.records import Key, prefetch

from edgeward.base.memory import table_memory

# The same layout as `Link` in table.pxd; Cython checks that when it takes an array.
LINK = np.dtype(
    [
        ("start_us", np.int64),
        *((name, np.uint32) for name in ("hash", "before", "after")),
        ("queue", np.uint8),
    ],
    align=True,
)


class FlowTable:
    """Slots count from 1, so that 0 can mean none. Each is in exactly one queue."""

    def __init__(self, capacity: int, slot_bytes: int, timed: int) -> None:
        """`timed` queues are in use."""
        self.last_timed = timed - 1
        self.capacity = capacity
        self.slot_bytes = slot_bytes
        self.memory = table_memory((capacity + 1) * slot_bytes, huge_pages=True)
        self.protected = np.zeros(capacity + 1, np.uint8)
        self.stirred = np.zeros(capacity + 1, np.uint8)  # its next timer has something to do
        self.links: Any = table_memory(capacity + 1, LINK)
        self.links[0].start_us = 1 << 62  # an empty queue is never due
        self.mask = (1 << (2 * capacity - 1).bit_length()) - 1
        # An entry is hash << 32 | slot. Two more stay empty, for `guess` to read past the end.
        self.index = table_memory(self.mask + 3, np.uint64)
        self.heads = np.zeros(FREE + 1, np.uint32)
        self.tails = np.zeros(FREE + 1, np.uint32)
        self.seed = int.from_bytes(os.urandom(8))
        self.used = self.hand = self.protected_count = self.active = 0

    def find(self, key: Key, hashed: int) -> Any:
        at = hashed & self.mask
        while self.index[at]:
            if self.index[at] >> 32 == hashed:
                slot = cython.cast(cython.uint, self.index[at])
                if matches(cython.address(flow_in(self, slot).key), key):
                    return slot
            at = at + 1 & self.mask
        return 0

    def insert(self, key: Key, hashed: int) -> Any:
        slot = self.heads[FREE]
        if slot:
            self.move(slot, 0)
        else:
            self.used += 1
            slot = self.used
            fetch(flow_in(self, min(slot + 2, self.capacity)))
            self.append(slot, 0)
        flow_in(self, slot).key = key[0]
        self.links[slot].hash = hashed
        at = hashed & self.mask
        while self.index[at]:
            at = at + 1 & self.mask
        self.index[at] = cython.cast(cython.ulonglong, hashed) << 32 | slot
        return slot

    def remove(self, slot: int) -> int:
        hole = self.links[slot].hash & self.mask
        while cython.cast(cython.uint, self.index[hole]) != slot:
            hole = hole + 1 & self.mask
        # Entries that probed past this one move up, so that no search stops at the hole.
        at = hole + 1 & self.mask
        while self.index[at]:
            home = self.index[at] >> 32 & self.mask
            if at - home & self.mask >= at - hole & self.mask:
                self.index[hole] = self.index[at]
                hole = at
            at = at + 1 & self.mask
        self.index[hole] = 0
        self.protect(slot, False)
        flow_in(self, slot).stage = UNUSED
        return self.move(slot, FREE)

    def move(self, slot: int, queue: int) -> int:
        link = cython.address(self.links[slot])
        if link.after:
            self.links[link.after].before = link.before
        else:
            self.tails[link.queue] = link.before
        if link.before:
            self.links[link.before].after = link.after
        else:
            self.heads[link.queue] = link.after
            self.expect_next(link.queue)
        self.active -= link.queue < DORMANT
        return self.append(slot, queue)

    def expect_next(self, queue: int) -> int:
        """Queues are served from the head, so this fetches what the one after it will need."""
        slot = self.links[self.heads[queue]].after
        link = cython.address(self.links[self.links[slot].after])
        prefetch(link)
        prefetch(cython.address(link.queue))  # it may straddle two lines
        if queue == DORMANT:
            prefetch(cython.address(self.index[self.links[slot].hash & self.mask]))
        if queue >= self.last_timed or self.stirred[slot]:
            fetch(flow_in(self, slot))
        return 0

    def append(self, slot: int, queue: int) -> int:
        link = cython.address(self.links[slot])
        link.queue = queue
        link.before = self.tails[queue]
        link.after = 0
        if link.before:
            self.links[link.before].after = slot
        else:
            self.heads[queue] = slot
        self.tails[queue] = slot
        self.active += queue < DORMANT
        return 0

    def protect(self, slot: int, established: bool) -> int:
        self.protected_count += established - self.protected[slot]
        self.protected[slot] = established
        return 0

    def victim(self) -> Any:
        """The slot to give up in a full table: dormant first, established last."""
        if self.heads[DORMANT]:
            return self.heads[DORMANT]
        # A share of the table stays open to newcomers, which also keeps this search short.
        if self.protected_count < self.capacity - self.capacity // 8:
            while True:
                self.hand = self.hand + 1 if self.hand < self.capacity else 1
                if not self.protected[self.hand]:
                    return self.hand
        stalest = 0
        for _ in range(8):
            self.hand = self.hand + 1 if self.hand < self.capacity else 1
            last_us = flow_in(self, self.hand).stats.last_us
            if not stalest or last_us < flow_in(self, stalest).stats.last_us:
                stalest = self.hand
        return stalest
