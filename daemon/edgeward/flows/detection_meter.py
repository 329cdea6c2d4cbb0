"""The meter for a model of finished flows, which also keeps exact totals. Compiled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.flows.accumulate import add_packet
from cython.cimports.edgeward.flows.detection_meter import ENDS, count_packet, totals_of
from cython.cimports.edgeward.flows.meter import detail_of
from cython.cimports.edgeward.flows.table import DORMANT, FREE, flow_in
from cython.cimports.edgeward.net.records import (
    ACK,
    FLOW_TIMEOUT,
    SHUT,
    TCP,
    Flow,
    FlowEnd,
    Packet,
    Totals,
)
from cython.cimports.edgeward.net.views import View, flow_at, flows_of

from edgeward.base.memory import table_memory
from edgeward.flows.meter import Meter
from edgeward.flows.rows import FLOW_END, Rows

# An idle connection keeps its direction and serial for longer than keep-alives are apart.
KEPT_OPEN_US = cython.declare(cython.longlong, 25 * 3_600_000_000)


class DetectionMeter(Meter):
    """A meter whose rows count super-packets as their segments, with a FLOW_END for each flow.

    It needs times that never run backwards (see clock.py).
    """

    def __init__(
        self, dialect: str, features: Sequence[str], capacity: int, ages_us: Sequence[int] = ()
    ) -> None:
        Meter.__init__(self, dialect, features, capacity, True, cython.sizeof(Totals), ages_us)
        self.records = table_memory(ENDS + 4, FLOW_END)
        self.ends: Any = self.records
        self.ended = 0

    def context_evictions(self) -> int:
        return 0

    def hand_over(self, count: int) -> Rows:
        ended = self.records[: self.ended]
        self.ended = 0
        self.blocked = False
        return Rows(self.rows.subjects[:count], self.rows.features[:count], ended)

    def flush_totals(self) -> Iterator[Rows]:
        """Gives the waiting flow-end records, and partial ones for what open flows have added."""
        slot = 1
        while slot <= self.table.used or self.ended:
            slot = self.report_open(slot)
            if self.ended:
                yield self.hand_over(0)

    def report_open(self, slot: int) -> int:
        """Returns the slot at which to go on."""
        while slot <= self.table.used and not self.blocked:
            flow = flow_in(self.table, slot)
            if totals_of(flow).packets[0] or totals_of(flow).packets[1]:
                self.report(flow, True)
            slot += 1
        return slot

    def report(self, flow: Flow, partial: bool) -> int:
        totals = totals_of(flow)
        self.fill(cython.address(self.ends[self.ended]), flow, partial)
        self.ended += 1
        self.blocked = self.ended >= ENDS
        totals.packets[0] = totals.packets[1] = totals.bytes[0] = totals.bytes[1] = 0
        return 0

    def open_flows(self, hi: int, lo: int) -> Iterator[Any]:
        """The records that the flows from or to an address would give, were all to end now.

        They come in parts, each valid until the next, as a flood's would take megabytes at once.
        """
        yield self.records[: self.ended]
        records = np.empty(min(self.table.active, ENDS), FLOW_END)
        slot = cython.declare(cython.uint)
        for queue in range(DORMANT):
            slot = self.table.heads[queue]
            while slot:
                count = self.fill_open(flows_of(records), cython.address(slot), hi, lo)
                if count:
                    yield records[:count]

    def fill_open(self, out: View, slot: Any, hi: int, lo: int) -> Any:
        """Follows a queue from `slot`, and moves that on."""
        count = 0
        while slot[0] and count < out.count:
            flow = flow_in(self.table, slot[0])
            key = cython.address(flow.key)
            is_source = key.src_lo == lo and key.src_hi == hi
            if is_source or (key.dst_lo == lo and key.dst_hi == hi):
                self.fill(flow_at(out, count), flow, False)
                count += 1
            slot[0] = self.table.links[slot[0]].after
        return count

    def fill(self, record: FlowEnd, flow: Flow, partial: bool) -> int:
        totals = totals_of(flow)
        record.start_us = flow.stats.start_us
        record.last_us = totals.last_us
        record.serial = flow.serial
        record.src_hi = flow.key.src_hi
        record.src_lo = flow.key.src_lo
        record.dst_hi = flow.key.dst_hi
        record.dst_lo = flow.key.dst_lo
        record.src_mac = flow.src_mac
        record.dst_mac = totals.dst_mac
        record.packets = totals.packets[0]
        record.reply_packets = totals.packets[1]
        record.bytes = totals.bytes[0]
        record.reply_bytes = totals.bytes[1]
        record.src_port = flow.key.src_port
        record.dst_port = flow.key.dst_port
        record.interface = flow.interface
        record.protocol = flow.key.protocol or flow.ip_protocol
        record.marks = flow.stats.marks
        record.hints = flow.stats.hints
        record.first_flags = flow.stats.first_flags
        record.continued = flow.continued
        record.partial = partial
        record.tunnel = flow.key.tunnel
        return 0

    def add_first(self, flow: Flow, packet: Packet, direction: int, backward: int) -> int:
        totals = totals_of(flow)
        if not flow.continued:
            totals.dst_mac = packet.src_mac if backward else packet.dst_mac
        totals.unscored_bytes[0] = totals.unscored_bytes[1] = 0
        count_packet(flow, packet, backward)
        if packet.payload > 1460:
            self.split(flow, packet, direction, True)
        add_packet(cython.address(flow.stats), detail_of(self, flow), packet, direction, True)
        return 0

    def add(self, flow: Flow, packet: Packet, direction: int, note_pause: bool) -> int:
        count_packet(flow, packet, direction)
        if packet.payload > 1460:
            self.split(flow, packet, direction, note_pause)
        add_packet(cython.address(flow.stats), detail_of(self, flow), packet, direction, note_pause)
        return 0

    def split(self, flow: Flow, packet: Packet, direction: int, note_pause: bool) -> int:
        """Adds the segments that offload merged, but for the last, which it leaves in `packet`."""
        stats = cython.address(flow.stats)
        size = 1472
        if flow.key.protocol == TCP:  # the receiver's SYN said how large they were on the wire
            size = min(max(stats.segment_size[1 - direction] or 1460, 536), 1460)
            size -= max(packet.header - 20, 0)
        flags = packet.flags
        left = min(packet.payload, 1 << 19)  # the largest that Linux builds
        packet.flags &= ACK
        packet.payload = size
        while left > size:
            add_packet(stats, detail_of(self, flow), packet, direction, note_pause)
            left -= size
        packet.flags = flags
        packet.payload = left
        return 0

    def free_spent(self) -> int:
        """So a quiet network keeps to a few slots, which saves memory and stays in the cache."""
        for _ in range(2):
            slot = self.table.heads[DORMANT]
            if not slot or self.table.heads[FREE] or self.table.used == self.table.capacity:
                break
            flow = flow_in(self.table, slot)
            silent_us = self.now_us - flow.stats.last_us
            if silent_us <= FLOW_TIMEOUT:
                break
            if (
                flow.key.protocol == TCP
                and flow.stats.teardown != SHUT
                and silent_us < KEPT_OPEN_US
            ):
                self.table.move(slot, DORMANT)
            else:
                self.table.remove(slot)
        return 0

    def end(self, flow: Flow) -> int:
        self.report(flow, False)
        return Meter.end(self, flow)

    def write(self, flow: Flow, now_us: int) -> int:
        subject = cython.address(self.subjects[self.count])
        totals = totals_of(flow)
        subject.dst_mac = totals.dst_mac
        subject.wire_bytes = totals.unscored_bytes[0]
        subject.reply_wire_bytes = totals.unscored_bytes[1]
        totals.unscored_bytes[0] = totals.unscored_bytes[1] = 0
        return Meter.write(self, flow, now_us)
