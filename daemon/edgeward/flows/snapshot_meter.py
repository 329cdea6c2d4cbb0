"""The meter for a model of growing flows: snapshots, each with its host context. Compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.flows.context import Context, mark_told
from cython.cimports.edgeward.flows.detection_meter import count_packet, totals_of
from cython.cimports.edgeward.flows.flow_state import asks, note_packet, put_traits
from cython.cimports.edgeward.flows.meter import mark_scored
from cython.cimports.edgeward.flows.snapshot_meter import COUNT, DEPTH, ROW, SETTLE
from cython.cimports.edgeward.flows.table import GROWING, WRITTEN, flow_in, hash_of, leads
from cython.cimports.edgeward.net.records import (
    ANSWERED,
    CLOSED,
    DENIAL,
    HELD,
    REFUSED,
    SECOND,
    SHUT,
    Flow,
    Key,
    Packet,
)
from cython.cimports.libc.string import memcpy

from edgeward.flows.columns import ALL_FEATURES, TRAIT_FEATURES
from edgeward.flows.detection_meter import DetectionMeter

# The ages at which a young flow is looked at. The first leaves time for an answer, and for the
# rest of a burst to reach the context.
YOUNG_AGES_US = (250_000, 2_000_000, 8_000_000, 20_000_000, 50_000_000)


class SnapshotMeter(DetectionMeter):
    """A meter that gives a flow a row at set ages, as it grows, and when it closes or ends.

    The context is larger than the CPU's cache. So each visit to it waits its turn, with a copy of
    its flow, while the tallies are fetched. The order is kept, and with it every result.
    """

    def __init__(self, dialect: str, features: Sequence[str], capacity: int) -> None:
        DetectionMeter.__init__(self, dialect, features, capacity, YOUNG_AGES_US)
        self.rules.sender_is_source = True  # in a reflection flood nobody asked
        self.rules.portless_payload = True
        self.context = Context()
        self.traits_at = ALL_FEATURES.index(TRAIT_FEATURES[0])
        self.screen: Any = None  # if set, only the rows that pass it are written
        self.visits: Any
        self.copies: Any = np.zeros((DEPTH, self.table.slot_bytes), np.uint8)
        self.posted = self.served = 0

    def context_evictions(self) -> int:
        return int(self.context.evictions)

    def absorb(self, packet: Packet) -> bool:
        """A "port unreachable" is part of the flow that it refuses, not an ICMP flow."""
        key = Key(
            packet.dst_hi, packet.dst_lo, packet.src_hi, packet.src_lo,
            packet.src_port, packet.dst_port, packet.quoted_protocol, packet.tunnel,
        )  # fmt: skip
        slot = self.table.find(cython.address(key), hash_of(self.table, cython.address(key)))
        if not slot:
            return False
        flow = flow_in(self.table, slot)
        count_packet(flow, packet, leads(cython.address(flow.key), cython.address(key)))
        if flow.stage == WRITTEN:
            self.report(flow, True)
        elif not flow.stats.marks & (ANSWERED | REFUSED):
            flow.stats.marks |= REFUSED
            self.post(flow, SETTLE)
        return True

    def add_first(self, flow: Flow, packet: Packet, direction: int, backward: int) -> int:
        DetectionMeter.add_first(self, flow, packet, direction, backward)
        note_packet(flow, packet, direction)
        if not flow.continued:
            self.post(flow, COUNT)
            flow.weight = -1  # until the visit has been served
        return 0

    def add(self, flow: Flow, packet: Packet, direction: int, note_pause: bool) -> int:
        """Keeps the context up to date, and takes a snapshot of a flow that grew or closed."""
        DetectionMeter.add(self, flow, packet, direction, note_pause)
        stats = cython.address(flow.stats)
        note_packet(flow, packet, direction)
        scored = stats.scored.packets[0] + stats.scored.packets[1]
        growth = stats.side[0].packets + stats.side[1].packets - scored
        closed = stats.marks & ~stats.told_marks & CLOSED
        ending = closed or (packet.hint == DENIAL and stats.denials < 32)
        if (ending and flow.stage == GROWING) or (
            growth >= 64 and (growth >= scored or self.now_us - stats.scored_us > 2 * SECOND)
        ):
            # Sampling is for floods of small flows; one that grows large is seen for itself.
            if growth >= 64:
                self.await_weight(flow)
                flow.weight = 1
            self.snapshot(flow)
        elif stats.marks != stats.told_marks:
            self.post(flow, SETTLE)
        return 0

    def snapshot(self, flow: Flow) -> Any:
        stats = cython.address(flow.stats)
        # Silence is news while a connection is held open.
        held = stats.marks & (HELD | CLOSED) == HELD
        waiting = held and stats.scored_us < self.now_us
        if not (stats.grown or waiting):
            return held
        stats.grown = False
        self.await_weight(flow)
        packets = stats.side[0].packets + stats.side[1].packets
        wanted = flow.weight != 0 and (
            waiting or packets != stats.scored.packets[0] + stats.scored.packets[1]
        )
        if wanted:
            if self.repeats is not None:
                self.repeats.settle(0)
            self.post(flow, ROW)
            mark_scored(stats, self.now_us)
            totals_of(flow).unscored_bytes[0] = totals_of(flow).unscored_bytes[1] = 0
            self.held_us = min(self.held_us, self.now_us)
        elif packets != stats.told.packets[0] + stats.told.packets[1]:
            self.post(flow, SETTLE)
        return held

    def post(self, flow: Flow, purpose: int) -> int:
        if self.posted - self.served == DEPTH:
            self.serve()
        visit = self.visits + self.posted % DEPTH
        visit.flow, visit.time_us, visit.purpose = flow, self.now_us, purpose
        self.context.find_places(flow, visit.places)
        size = self.table.slot_bytes if purpose == ROW else cython.sizeof(Flow)
        memcpy(cython.address(self.copies[self.posted % DEPTH, 0]), flow, size)
        mark_told(cython.address(flow.stats))
        if self.posted - self.served >= DEPTH // 2:
            visit = self.visits + (self.posted - DEPTH // 2) % DEPTH
            self.context.expect(visit.places, visit.purpose == COUNT)
        self.posted += 1
        return 0

    def serve(self) -> int:
        visit = self.visits + self.served % DEPTH
        flow = cython.cast("Flow*", cython.address(self.copies[self.served % DEPTH, 0]))
        self.served += 1
        self.context.look_up(visit.places, visit.time_us)
        if visit.purpose == COUNT:
            visit.flow.weight = self.context.count_flow(flow, visit.places)
        self.context.settle(flow)
        return self.write_snapshot(flow, visit.time_us) if visit.purpose == ROW else 0

    def await_weight(self, flow: Flow) -> int:
        while flow.weight < 0:
            self.serve()
        return 0

    def catch_up(self) -> int:
        while self.served < self.posted:
            self.serve()
        return 0

    def write_snapshot(self, flow: Flow, now_us: int) -> int:
        traits = cython.address(self.scratch[self.traits_at])
        row = self.context.put(put_traits(traits, flow, now_us), now_us)
        row[0] = asks(flow)
        row[1] = not asks(flow) and self.context.is_provoked(flow)
        row[2] = flow.key.dst_port >= 32768
        row[3] = self.context.repeats()
        if self.screen is None or self.screen.passes(cython.address(self.scratch[0])):
            return self.write(flow, now_us)
        self.judged += 1
        return 0

    def cut_early(self, flow: Flow) -> bool:
        return bool(flow.stats.teardown != SHUT)

    def end(self, flow: Flow) -> int:
        self.report(flow, False)
        self.snapshot(flow)
        return 0
