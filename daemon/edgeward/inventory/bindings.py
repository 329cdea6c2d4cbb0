"""The table from a MAC and an address to the device that they mean. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.inventory.bindings import (
    FORWARDS,
    USES_ROUTER,
    Binding,
    binding_of,
    key_of,
    slot_of,
)
from cython.cimports.libc.string import memcpy, memset

UNSPECIFIED = cython.declare(cython.ulonglong, 0xFFFF00000000)  # 0.0.0.0
# The same layout as `Binding` in bindings.pxd; Cython checks that when it takes an array.
BINDING = np.dtype(
    [
        ("key", np.uint64),  # 0 in a free slot
        ("sent", np.uint64),  # these three count from when they were last collected
        ("received", np.uint64),
        ("packets", np.uint64),
        ("last_us", np.int64),  # when it last sent
        ("device", np.uint32),
        ("flags", np.uint32),
    ],
    align=True,
)


class Bindings:
    """A hash table with linear probing, which never evicts: the inventory bounds its size.

    The key is the pair, since a router's MAC carries many devices' addresses, and an address
    passes from MAC to MAC. With MAC 0 it gives an address's present holder, and with address 0
    a MAC's own device.
    """

    def __init__(self) -> None:
        self.array = np.zeros(256, BINDING)
        self.slots: Any = self.array
        self.first = cython.address(self.slots[0])
        self.seed = int.from_bytes(os.urandom(8)) | 1
        self.mask = len(self.array) - 1
        # One of eight bits for each key that begins, or once began, its search at a slot. Most
        # remote parties are dismissed by these few bytes, which stay in the CPU's cache.
        self.homes: Any = np.zeros(len(self.array), np.uint8)
        self.count = 0
        self.uplink = 0  # a MAC with that flag, which saves most packets a look-up

    def owner(self, mac: int, hi: int, lo: int) -> Any:
        """The device of this very pair, or 0."""
        return slot_of(self, key_of(self, mac, hi, lo)).device

    def flags(self, mac: int, hi: int, lo: int) -> Any:
        return slot_of(self, key_of(self, mac, hi, lo)).flags

    def collect(self, mac: int, hi: int, lo: int, device: int) -> tuple[int, int, int, int] | None:
        """If it is that device's, takes its bytes sent and received, packets and `last_us`."""
        binding = binding_of(self, key_of(self, mac, hi, lo))
        if not binding or binding.device != device or not binding.packets:
            return None
        counts = binding.sent, binding.received, binding.packets, binding.last_us
        binding.sent = binding.received = binding.packets = binding.last_us = 0
        return counts

    def bind(self, mac: int, hi: int, lo: int, device: int, flags: int) -> int:
        """Its counts are kept."""
        # A home's table stays sparse, so that most look-ups end at their first slot.
        if (8 if len(self.slots) < 8192 else 2) * self.count > len(self.slots):
            self.grow()
        if mac == self.uplink:
            self.uplink = 0
        key = key_of(self, mac, hi, lo)
        binding = slot_of(self, key)
        self.count += not binding.key
        binding.key, binding.device, binding.flags = key, device, flags
        return self.mark_home(key)

    def mark_home(self, key: int) -> int:
        self.homes[key >> 32 & self.mask] |= 1 << (key >> 1 & 7)
        return 0

    def unbind(self, mac: int, hi: int, lo: int) -> int:
        if mac == self.uplink:
            self.uplink = 0
        gap = slot_of(self, key_of(self, mac, hi, lo)) - self.first
        self.count -= self.slots[gap].key != 0
        at = gap + 1 & self.mask
        while self.slots[gap].key and self.slots[at].key:
            if (at - (self.slots[at].key >> 32) & self.mask) >= (at - gap & self.mask):
                self.slots[gap] = self.slots[at]
                gap = at
            at = at + 1 & self.mask
        memset(cython.address(self.slots[gap]), 0, cython.sizeof(Binding))
        return 0

    def grow(self) -> int:
        old = self.slots
        self.array = np.zeros(2 * len(old), BINDING)
        self.slots = self.array
        self.first = cython.address(self.slots[0])
        self.mask = len(self.array) - 1
        self.homes = np.zeros(len(self.array), np.uint8)
        for i in range(len(old)):
            if old[i].key:
                slot_of(self, old[i].key)[0] = old[i]
                self.mark_home(old[i].key)
        return 0

    def device_of(self, mac: int, hi: int, lo: int) -> Any:
        binding = binding_of(self, key_of(self, mac, hi, lo))
        if binding:
            return binding.device
        # Whatever source a plain host writes, the packet is its own.
        binding = binding_of(self, key_of(self, mac, 0, 0))
        if not binding:
            return 0
        plain = binding.flags & (USES_ROUTER | FORWARDS) == USES_ROUTER
        return binding.device if plain or (not hi and lo == UNSPECIFIED) else 0

    def devices_of(self, records: Any, size: int, mac_at: int, hi_at: int, lo_at: int) -> Any:
        """For contiguous records of `size` bytes, with the three fields at these offsets."""
        rows = memory_of(records)
        if min(mac_at, hi_at, lo_at) < 0 or max(mac_at, hi_at, lo_at) + 8 > size:
            raise ValueError("a field lies outside the record")
        devices = np.empty(rows.size // size, np.uint32)
        out = cython.cast(cython.p_uint, memory_of(devices).start)
        mac = hi = lo = 0
        for i in range(rows.size // size):
            memcpy(cython.address(mac), rows.start + i * size + mac_at, 8)
            memcpy(cython.address(hi), rows.start + i * size + hi_at, 8)
            memcpy(cython.address(lo), rows.start + i * size + lo_at, 8)
            out[i] = self.device_of(mac, hi, lo)
        return devices
