"""Sums the flows that each device opens, an hour at a time. Compiled."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.detect.channels.check_ins import is_answered, is_opening
from cython.cimports.edgeward.detect.hours import CLOSED_HOURS, DEVICES, LOCAL_WORDS, WORDS, Hour
from cython.cimports.edgeward.detect.initiators import (
    is_on_link,
    is_to_group,
    is_upkeep,
    seems_turned,
    turn,
)
from cython.cimports.edgeward.inventory.flow_names import flow_name_at, flow_names_of
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import FlowEnd, mix
from cython.cimports.edgeward.net.views import flow_at, flows_of
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory

MINUTE_US = cython.declare(cython.longlong, 60_000_000)
HOUR_US = cython.declare(cython.longlong, 60 * MINUTE_US)
# The same layout as `Hour` in hours.pxd; Cython checks that when it takes an array.
HOUR = np.dtype(
    [
        ("seen", np.uint64, WORDS),
        ("seen_local", np.uint64, LOCAL_WORDS),
        ("minutes", np.uint64),  # a bit for each in which it opened a connection
        *((name, np.uint64) for name in ("sent", "received")),  # beyond the LAN
        # With the ports: its latest flow to an address that was new in this hour.
        *((name, np.uint64) for name in ("src_hi", "src_lo", "dst_hi", "dst_lo")),
        *((name, np.int64) for name in ("first_us", "last_us")),
        *((name, np.uint32) for name in ("device", "hours", "connections", "unanswered")),
        *((name, np.uint32) for name in ("local_connections", "lookups")),
        *((name, np.uint16) for name in ("src_port", "dst_port", "interface")),
        ("protocol", np.uint8),
    ],
    align=True,
)


def mark(words: Any, count: int, hi: int, lo: int) -> Any:
    """Sets the address's bit, and says whether it was clear."""
    bit = mix(hi, lo) % (64 * count)
    before = words[bit >> 6]
    words[bit >> 6] |= cython.cast(cython.ulonglong, 1) << (bit & 63)
    return words[bit >> 6] != before


class Hours:
    """A device's hour begins with a flow, and is closed by its first flow an hour later."""

    def __init__(self) -> None:
        self.keys = KeyTable(DEVICES)
        self.hours: Any = table_memory(DEVICES, HOUR)
        self.closed_array = np.zeros(CLOSED_HOURS, HOUR)
        self.closed: Any = self.closed_array
        self.closed_count = 0

    @property
    def evictions(self) -> int:
        return int(self.keys.evictions)

    def add(self, flows: Any, names: Any, start: int) -> Any:
        """Returns the place at which to go on, once `closed_count` of `closed_array` are read."""
        self.closed_count = 0
        ends, named = flows_of(flows), flow_names_of(names)
        for i in range(start, ends.count):
            if self.closed_count == CLOSED_HOURS:
                return i
            device, other = flow_name_at(named, i).src_device, flow_name_at(named, i).dst_device
            if not (device or other):
                continue
            flow = flow_at(ends, i)[0]
            if seems_turned(cython.address(flow), other != 0):
                turn(cython.address(flow))
                device, other = other, device
            if device:
                hour = self.hour_of(device, flow.last_us)
                local = other or is_on_link(cython.address(flow))
                self.count(hour, cython.address(flow), local)
        return ends.count

    def hour_of(self, device: int, time_us: int) -> Any:
        slot = self.keys.claim(device, time_us)
        hour = cython.address(self.hours[slot])
        if self.keys.fresh or time_us - hour.first_us >= HOUR_US:
            hours = 0 if self.keys.fresh else hour.hours + 1
            if hours:
                self.closed[self.closed_count] = hour[0]
                self.closed_count += 1
            memset(hour, 0, cython.sizeof(Hour))
            hour.device, hour.hours, hour.first_us = device, hours, time_us
            # Forged stations are many, but none has been here for long.
            self.keys.keep(slot, time_us + min(hours, 24) * 24 * HOUR_US)
        hour.last_us = max(hour.last_us, time_us)
        return hour

    def count(self, hour: Hour, flow: FlowEnd, local: bool) -> None:
        opening, news, one = is_opening(flow) and not flow.partial, False, 1
        if is_upkeep(flow) or is_to_group(flow):
            hour.lookups += opening and flow.dst_port == 53
            return
        if not local:
            hour.sent += flow.bytes
            hour.received += flow.reply_bytes
        if not opening:
            return
        hour.minutes |= one << (flow.start_us // MINUTE_US % 60)
        if local:
            hour.local_connections += 1
            news = mark(hour.seen_local, LOCAL_WORDS, flow.dst_hi, flow.dst_lo)
        else:
            hour.connections += 1
            hour.unanswered += not is_answered(flow)
            news = mark(hour.seen, WORDS, flow.dst_hi, flow.dst_lo)
        if news:
            hour.src_hi, hour.src_lo = flow.src_hi, flow.src_lo
            hour.dst_hi, hour.dst_lo = flow.dst_hi, flow.dst_lo
            hour.src_port, hour.dst_port = flow.src_port, flow.dst_port
            hour.protocol, hour.interface = flow.protocol, flow.interface
