"""Sums the bytes of flows by device, hour, remote party and port, in fixed memory. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.inventory.flow_names import FlowName
from cython.cimports.edgeward.inventory.traffic_sums import (
    HEAVY_BYTES,
    MAX_LIGHT,
    MAX_UNANSWERED,
    ROWS,
    Sum,
)
from cython.cimports.edgeward.net.records import REFUSED, TALKED, TCP, VERIFIED, FlowEnd, mix

from edgeward.base.memory import table_memory
from edgeward.inventory import traffic_format

FLOW_BYTES = cython.declare(cython.longlong, cython.sizeof(FlowEnd))
FLOW_NAME_BYTES = cython.declare(cython.longlong, cython.sizeof(FlowName))
REST = cython.declare(cython.int, traffic_format.REST)
HOUR_US = cython.declare(cython.longlong, traffic_format.HOUR_US)
# The same layout as `Sum` in traffic_sums.pxd; Cython checks that when it takes an array.
SUM = np.dtype(
    [
        *((field, np.uint64) for field in ("hi", "lo", "name", "sent", "received")),
        ("device", np.uint32),
        ("hour", np.uint32),
        ("port", np.uint16),
        ("protocol", np.uint16),
        ("unanswered", np.uint16),  # in a rest: how many such rows its device and hour have
        ("light", np.uint16),
    ],
    align=True,
)


class TrafficSums:
    """No row is ever displaced. What a scan or flood would add goes to its device's rest."""

    def __init__(self) -> None:
        self.array = table_memory(ROWS, SUM)
        self.rows: Any = self.array
        self.index = table_memory(2 * ROWS, np.int32)  # a row's number from 1, by linear probing
        self.seed = int.from_bytes(os.urandom(8))
        self.count = self.folded = 0

    def row(self, wanted: Sum, make: bool) -> Any:
        at = mix(mix(mix(mix(self.seed, wanted.hi), wanted.lo), wanted.name), wanted.hour)
        at = mix(mix(mix(at, wanted.device), wanted.port), wanted.protocol) & (2 * ROWS - 1)
        while self.index[at]:
            row = cython.address(self.rows[self.index[at] - 1])
            if (
                (row.lo == wanted.lo and row.hi == wanted.hi and row.name == wanted.name)
                and (row.device == wanted.device and row.hour == wanted.hour)
                and (row.port == wanted.port and row.protocol == wanted.protocol)
            ):
                return row
            at = at + 1 & (2 * ROWS - 1)
        if not make:
            return cython.NULL
        row = cython.address(self.rows[self.count])
        self.count += 1
        self.index[at] = self.count
        row[0] = wanted[0]
        row.sent = row.received = row.unanswered = row.light = 0
        return row

    def book(self, wanted: Sum, answered: bool) -> int:
        row = self.row(wanted, False)
        if not row:
            key = Sum(0, 0, 0, 0, 0, wanted.device, wanted.hour, 0, REST, 0, 0)
            rest = self.row(cython.address(key), True)
            if wanted.sent + wanted.received >= HEAVY_BYTES:
                row = self.row(wanted, True)
            elif rest.light < MAX_LIGHT if answered else rest.unanswered < MAX_UNANSWERED:
                rest.light += answered
                rest.unanswered += not answered
                row = self.row(wanted, True)
            else:
                self.folded += 1
                row = rest
        row.sent += wanted.sent
        row.received += wanted.received
        return 0

    def add(self, flows: Any, names: Any, offset_us: int, start: int) -> Any:
        """Returns the place at which to go on, after a `take`, if it became full."""
        wanted = Sum(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
        rows, named = memory_of(flows), memory_of(names)
        count = min(rows.size // FLOW_BYTES, named.size // FLOW_NAME_BYTES)
        for i in range(max(start, 0), count):
            if self.count > ROWS - 4:
                return i
            flow = cython.cast(cython.pointer(FlowEnd), rows.start) + i
            name = cython.cast(cython.pointer(FlowName), named.start) + i
            if not flow.packets and not flow.reply_packets:
                continue
            wanted.hour = min(max(flow.last_us - offset_us, 0) // HOUR_US, 1 << 30)
            wanted.protocol = flow.protocol
            # A flow that was joined midway may begin with the server's packet.
            turned = not flow.marks & VERIFIED and (
                0 < flow.src_port < 1024 <= flow.dst_port
                or 0 < flow.src_port < 32768 <= flow.dst_port
            )
            if name.key:
                turned = name.of_source and not flow.marks & VERIFIED
            wanted.port = flow.src_port if turned else flow.dst_port
            answered = flow.reply_packets and not flow.marks & REFUSED
            if flow.protocol == TCP:  # anyone answers a SYN
                answered = flow.marks & (TALKED | VERIFIED) or flow.reply_packets > 6
            if name.src_device:
                wanted.device, wanted.hi, wanted.lo = name.src_device, flow.dst_hi, flow.dst_lo
                wanted.name = 0 if name.of_source else name.key
                wanted.sent, wanted.received = flow.bytes, flow.reply_bytes
                self.book(cython.address(wanted), answered or wanted.name != 0)
            if name.dst_device:
                wanted.device, wanted.hi, wanted.lo = name.dst_device, flow.src_hi, flow.src_lo
                wanted.name = name.key if name.of_source else 0
                wanted.sent, wanted.received = flow.reply_bytes, flow.bytes
                self.book(cython.address(wanted), answered)
        return count

    def take(self) -> Any:
        """The rows so far. The table begins again."""
        rows = self.array[: self.count]
        self.index[:] = 0
        self.count = 0
        return rows.compress((rows["sent"] | rows["received"]) != 0)
