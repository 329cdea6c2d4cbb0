"""Since when a device, or the household, has known a domain, address or service. Compiled."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.detect.channels.known import ENTRIES
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import prefetch

from edgeward.base.memory import table_memory

# The same layout as `Entry` in known.pxd; Cython checks that when it takes an array.
ENTRY = np.dtype([("key", np.uint64), ("time_us", np.int64), ("rank", np.int64)], align=True)


class Known:
    """One time for each key. The lowest rank gives way."""

    def __init__(self) -> None:
        self.keys = KeyTable(ENTRIES)
        self.array = table_memory(ENTRIES, ENTRY)
        self.entries: Any = self.array

    @property
    def evictions(self) -> int:
        return int(self.keys.evictions)

    def time_us(self, key: int) -> Any:
        """The key's time, or one that is later than any."""
        slot = self.keys.find(key)
        return self.entries[slot].time_us if slot >= 0 else 1 << 62

    def expect(self, key: int) -> int:
        """Begins to fetch what `first` will read, so that several waits for memory overlap."""
        prefetch(cython.address(self.entries[max(self.keys.expect(key, True), 0)]))
        return 0

    def entry(self, key: int, time_us: int, rank: int) -> Any:
        entry = cython.address(self.entries[self.keys.claim(key, rank)])
        if self.keys.fresh:
            entry.key, entry.time_us, entry.rank = key, time_us, rank
        entry.rank = max(entry.rank, rank)
        return entry

    def first(self, key: int, time_us: int, rank: int) -> int:
        """Keeps the earliest time that the key is given."""
        entry = self.entry(key, time_us, rank)
        entry.time_us = min(entry.time_us, time_us)
        return 0

    def latest(self, key: int, time_us: int, rank: int) -> int:
        entry = self.entry(key, time_us, rank)
        entry.time_us = max(entry.time_us, time_us)
        return 0

    def restore(self, entries: Any) -> int:
        for i in range(len(entries)):
            self.first(entries[i].key, entries[i].time_us, entries[i].rank)
        return 0
