"""A fixed number of slots for 64-bit keys; the caller keeps the values in arrays. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.net.key_table import WAYS, trailing_zeros, ways_with
from cython.cimports.edgeward.net.records import mix, prefetch

from edgeward.base.memory import table_memory


def tag_of(hashed: int) -> Any:
    return hashed >> 56 or 1


class KeyTable:
    """A key has eight possible slots. When all are taken, the lowest rank gives way.

    A rank is usually the time of the last use, moved ahead for an entry that has earned its place.
    Each slot also has one byte of its key's hash, or 0 if it is free. Those few bytes tend to stay
    in the CPU's cache, so a search for an absent key seldom waits for memory.
    """

    def __init__(self, slots: int) -> None:
        """`slots` is a power of two."""
        self.tags = np.zeros(slots // WAYS, np.uint64)
        self.keys = table_memory(slots, np.uint64)
        self.ranks = table_memory(slots, np.int64)
        self.seed = int.from_bytes(os.urandom(8))
        self.mask = slots - WAYS
        self.fresh = False
        self.claims = self.evictions = 0

    def search(self, key: int, hashed: int) -> Any:
        first = hashed & self.mask
        ways = ways_with(self.tags[first // WAYS], tag_of(hashed))
        while ways:
            slot = first + trailing_zeros(ways) // 8
            if self.keys[slot] == key:
                return slot
            ways &= ways - 1
        return -1

    def find(self, key: int) -> Any:
        """The key's slot, or -1."""
        return self.search(key, mix(self.seed, key))

    def claim(self, key: int, rank: int) -> Any:
        """The key's slot. If `fresh` is then set, the caller must clear its values."""
        hashed = mix(self.seed, key)
        slot = self.search(key, hashed)
        self.fresh = slot < 0
        if self.fresh:
            slot = self.vacancy(hashed & self.mask)
            self.claims += 1
            self.set_tag(slot, tag_of(hashed))
            self.keys[slot] = key
            self.ranks[slot] = rank
        else:
            self.keep(slot, rank)
        return slot

    def vacancy(self, first: int) -> Any:
        free = ways_with(self.tags[first // WAYS], 0)
        if free:
            return first + trailing_zeros(free) // 8
        self.evictions += 1
        # Through a pointer, as bounds checks would turn each choice into a branch.
        ranks = cython.address(self.ranks[first + WAYS - 1]) - (WAYS - 1)
        weakest, least = 0, ranks[0]
        for way in range(1, WAYS):
            weakest = way if ranks[way] < least else weakest
            least = min(ranks[way], least)
        return first + weakest

    def set_tag(self, slot: int, tag: int) -> int:
        shift, byte = slot % WAYS * 8, 0xFF
        self.tags[slot // WAYS] = self.tags[slot // WAYS] & ~(byte << shift) | tag << shift
        return 0

    def expect(self, key: int, claiming: bool) -> Any:
        """Fetches what a `find` or `claim` will soon read. Gives the likely slot, or -1."""
        hashed = mix(self.seed, key)
        first = hashed & self.mask
        ways = ways_with(self.tags[first // WAYS], tag_of(hashed))
        if ways or claiming:
            prefetch(cython.address(self.keys[first]))
            prefetch(cython.address(self.ranks[first]))
        return first + trailing_zeros(ways) // 8 if ways else -1

    def keep(self, slot: int, rank: int) -> int:
        """Raises a slot's rank."""
        self.ranks[slot] = max(self.ranks[slot], rank)
        return 0

    def release(self, slot: int) -> int:
        return self.set_tag(slot, 0)
