"""The owner's lists of domains and networks, in eight bytes an entry. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import digest
from cython.cimports.edgeward.decode.spans import Span, find, rest, span, u32, u64
from cython.cimports.edgeward.detect.host_lists import (
    INDEX_BITS,
    MAX_ENTRIES,
    MAX_LISTS,
    NOT_LISTED,
)
from cython.cimports.edgeward.net.keys import key_of
from cython.cimports.edgeward.net.records import mix

from edgeward.base.memory import table_memory


class HostLists:
    """Keyed hashes in one sorted array; the entries themselves are not kept.

    Call `begin` before each list's entries, and `finish` after the last.
    """

    def __init__(self) -> None:
        self.entries: Any = table_memory(8 * MAX_ENTRIES).view(np.uint64)
        # For each /16 of IPv4, a bit for each prefix length from 1 to 32 that is listed in it.
        self.lengths4: Any = table_memory(4 << 16).view(np.uint32)
        self.lengths6: Any
        self.seed = int.from_bytes(os.urandom(8))
        self.count = self.matched = 0
        self.titles: list[str] = []

    def begin(self, title: str) -> None:
        self.titles.append(title)

    def add_domain(self, name: bytes) -> int:
        """In lower case, without a final dot. Raises OverflowError if there is no room."""
        return self.add(digest(self.seed, span(name, len(name))))

    def add_network(self, address: bytes, length: int) -> int:
        """`length` is 1 or more, and the address may have host bits."""
        packed = span(address, len(address))
        if packed.size == 16:
            hi, lo = u64(packed, 0), u64(packed, 8)
            self.lengths6[length] = True
            return self.add(self.network_key(hi, lo, length))
        spread = max(16 - length, 0)
        first = u32(packed, 0) >> 16 >> spread << spread
        for block in range(first, first + (1 << spread)):
            self.lengths4[block] |= cython.cast(cython.uint, 1) << length - 1
        lo = cython.cast(cython.ulonglong, 0xFFFF) << 32 | u32(packed, 0)
        return self.add(self.network_key(0, lo, 96 + length))

    def add(self, key: int) -> int:
        if self.count == MAX_ENTRIES:
            raise OverflowError
        self.entries[self.count] = key - key % MAX_LISTS + len(self.titles) - 1
        self.count += 1
        return 0

    def finish(self) -> None:
        entries = np.asarray(self.entries)[: self.count]
        entries.sort()
        bounds = np.arange(1 << INDEX_BITS, dtype=np.uint64) << np.uint64(64 - INDEX_BITS)
        self.index: Any = np.append(entries.searchsorted(bounds), self.count).astype(np.uint32)

    def network_key(self, hi: int, lo: int, length: int) -> Any:
        if length <= 64:
            return key_of(self.seed + length, hi >> 64 - length)
        return mix(key_of(self.seed + length, hi), lo >> 128 - length)

    def find(self, key: int) -> Any:
        """The first list that has it, or NOT_LISTED."""
        low, high = self.index[key >> 64 - INDEX_BITS], self.index[(key >> 64 - INDEX_BITS) + 1]
        key -= key % MAX_LISTS
        while low < high:
            middle = (low + high) // 2
            if self.entries[middle] < key:
                low = middle + 1
            else:
                high = middle
        if low < self.count and self.entries[low] - key < MAX_LISTS:
            return self.entries[low] - key
        return NOT_LISTED

    def find_domain(self, name: Span) -> Any:
        """A domain covers all the names under it."""
        at = 0
        while find(name, at, ord(".")) < name.size:
            which = self.find(digest(self.seed, rest(name, at)))
            if which != NOT_LISTED:
                self.matched = at
                return which
            at = find(name, at, ord(".")) + 1
        return NOT_LISTED

    def find_address(self, hi: int, lo: int) -> Any:
        ipv4 = not hi and lo >> 32 == 0xFFFF
        lengths = self.lengths4[lo >> 16 & 0xFFFF] if ipv4 else 0
        if ipv4 and not lengths:
            return NOT_LISTED
        for length in range(32 if ipv4 else 128, 0, -1):
            if lengths >> length - 1 & 1 if ipv4 else self.lengths6[length]:
                which = self.find(self.network_key(hi, lo, length + 96 * ipv4))
                if which != NOT_LISTED:
                    self.matched = length
                    return which
        return NOT_LISTED
