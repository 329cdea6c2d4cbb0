"""Finds the frames in a stretch of a pcap file, a pcapng file or the kernel's ring. Compiled."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.capture.index import ordered32
from cython.cimports.edgeward.net.records import CACHE_LINE, Frame, prefetch
from numpy.typing import NDArray

from edgeward.base.memory import table_memory
from edgeward.capture.batch import FRAME

MAX_RECORD = cython.declare(cython.long, 1 << 24)
MAX_FRAMES = cython.declare(cython.long, 1 << 13)  # a batch this size stays in the CPU's cache
# The year 2255. Past it a timestamp is damage, and differences could overflow.
MAX_SECONDS = cython.declare(cython.longlong, 9_000_000_000)
LAST_SECOND = cython.declare(cython.ulonglong, MAX_SECONDS)
MAX_INTERFACES = 4096


class Indexer:
    """A finder of frames. Each walk returns where the first record that is not whole begins."""

    def __init__(self) -> None:
        self.frames = table_memory(MAX_FRAMES, FRAME)
        self.out: Any = self.frames
        self.count = 0
        self.big_endian = False
        self.last_us = 0
        self.interfaces = table_memory((MAX_INTERFACES, 4), np.int64)
        self.interface_count = 0

    def take(self) -> NDArray[np.void]:
        """The frames found since the last call."""
        found = self.frames[: self.count]
        self.count = 0
        return found

    def start_section(self, big_endian: bool) -> None:
        self.big_endian = big_endian
        self.interface_count = 0

    def add_interface(self, link_type: int, snap: int, ticks_per_s: int, offset_s: int) -> None:
        if self.interface_count == MAX_INTERFACES:
            raise ValueError(f"more than {MAX_INTERFACES} interfaces")
        if ticks_per_s >> 63 or abs(offset_s) > MAX_SECONDS:
            raise ValueError("an interface with an impossible clock")
        np.asarray(self.interfaces)[self.interface_count] = link_type, snap, ticks_per_s, offset_s
        self.interface_count += 1

    def u16(self, at: int) -> int:
        if self.big_endian:
            return int(self.data[at] << 8 | self.data[at + 1])
        return int(self.data[at + 1] << 8 | self.data[at])

    def span(self, at: int, size: int) -> Any:
        """One check for a whole header, whose fields are then read at fixed places in it."""
        if at + size > len(self.data):
            raise IndexError("a field past the end of its stretch")
        return cython.address(self.data[at])

    def u32(self, at: int) -> Any:
        return ordered32(self.span(at, 4), self.big_endian)

    def add(self, offset: int, captured: int, length: int) -> Frame:
        frame = cython.address(self.out[self.count])
        self.count += 1
        frame.offset = offset
        frame.captured = captured
        frame.length = max(length, captured)
        frame.interface = 0
        return frame

    def pcap(self, data: Any, at: int, link_type: int, per_us: int, header: int) -> int:
        self.data = data
        while at + header <= len(data) and self.count < MAX_FRAMES:
            fixed, big = self.span(at, 16), self.big_endian
            seconds, ticks = ordered32(fixed, big), ordered32(fixed + 4, big)
            captured, length = ordered32(fixed + 8, big), ordered32(fixed + 12, big)
            if captured > MAX_RECORD:
                raise ValueError(f"a packet of {captured} bytes")
            if not (captured or length):
                if not seconds:  # as a power cut often leaves the end of a file
                    raise ValueError("zeros in place of a packet")
                if self.count:  # it may be another file's header, which the caller reads
                    break
            if at + header + captured > len(data):
                break
            frame = self.add(at + header, captured, length)
            frame.time_us = seconds * 1_000_000 + (ticks if per_us == 1 else ticks // per_us)
            frame.link_type = link_type
            at += header + captured
        return at

    def pcapng(self, data: Any, at: int) -> int:
        """Also stops at section headers and interface descriptions, which the caller reads."""
        self.data = data
        while at + 12 <= len(data) and self.count < MAX_FRAMES:
            kind = self.u32(at)
            if kind == 0x0A0D0D0A or kind == 1:
                break
            size = self.u32(at + 4)
            if size < 12 or size % 4 or size > MAX_RECORD:
                raise ValueError(f"a block of {size} bytes")
            if at + size > len(data):
                break
            if self.u32(at + size - 4) != size:
                raise ValueError("a block whose two lengths differ")
            if kind == 6 or kind == 2:  # enhanced packet, or its obsolete forerunner
                if size < 32 or self.u32(at + 20) > size - 32:
                    raise ValueError("a packet longer than its block")
                interface = self.u32(at + 8) if kind == 6 else self.u16(at + 8)
                if interface >= self.interface_count:
                    raise ValueError("a packet from an interface that was never described")
                ticks = self.u32(at + 12)
                ticks = ticks << 32 | cython.cast(cython.ulonglong, self.u32(at + 16))
                per_s = self.interfaces[interface, 2]
                seconds = cython.cast(cython.longlong, min(ticks // per_s, LAST_SECOND))
                self.last_us = max(seconds + self.interfaces[interface, 3], 0) * 1_000_000
                if per_s % 1_000_000 == 0:
                    self.last_us += ticks % per_s // (per_s // 1_000_000)
                else:
                    self.last_us += cython.cast(cython.longlong, ticks % per_s * 1e6 / per_s)
                frame = self.add(at + 28, self.u32(at + 20), self.u32(at + 24))
            elif kind == 3:  # simple packet: no time, so it takes that of the one before
                if size < 16 or self.interface_count == 0:
                    raise ValueError("a packet from an interface that was never described")
                interface = 0
                captured = min(self.u32(at + 8), size - 16, self.interfaces[0, 1] or size)
                frame = self.add(at + 12, captured, self.u32(at + 8))
            else:
                at += size
                continue
            frame.time_us = self.last_us
            frame.link_type = self.interfaces[interface, 0]
            frame.interface = interface
            at += size
        return at

    def ring(self, data: Any, watched: Any) -> int:
        """One TPACKET_V3 block. Each row of `watched` is an interface's index and link type."""
        self.data = data
        at = self.u32(16)
        fetched = 0
        for _ in range(self.u32(12)):
            # Another core wrote the block, and each frame tells where the next one is.
            while fetched < min(at + 4096, len(data)):
                prefetch(cython.address(data[fetched]))
                fetched += CACHE_LINE
            fixed = self.span(at, 60)
            ifindex, following = ordered32(fixed + 52, False), ordered32(fixed, False)
            # Loopback shows each packet leaving and arriving.
            echoed = ordered32(fixed + 56, False) & 0xFFFFFF == 4 << 16 | 772
            for position in range(len(watched)):
                if watched[position, 0] == ifindex and not echoed:
                    start = at + (ordered32(fixed + 24, False) & 0xFFFF)
                    frame = self.add(
                        start, ordered32(fixed + 12, False), ordered32(fixed + 16, False)
                    )
                    frame.time_us = ordered32(fixed + 4, False) * 1_000_000
                    frame.time_us += ordered32(fixed + 8, False) // 1000
                    frame.link_type = watched[position, 1]
                    frame.interface = position
            at += following
        return 0
