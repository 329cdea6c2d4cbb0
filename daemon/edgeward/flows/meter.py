"""The meter: cuts packets into flows, and gives CICFlowMeter's row for each. Compiled.

cutting.pxd has the rules. detection_meter.py and snapshot_meter.py add what detection needs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.flows.accumulate import add_packet
from cython.cimports.edgeward.flows.cutting import (
    FRESH_FLOW,
    SAME_FLOW,
    blank_portless,
    boundary,
    ends_at_once,
    gives_row,
    opens_backward,
    read_key,
    tear_down,
)
from cython.cimports.edgeward.flows.features import put_features
from cython.cimports.edgeward.flows.meter import AHEAD, SPARE_ROWS, Coming, detail_of, mark_scored
from cython.cimports.edgeward.flows.repeats import Repeats
from cython.cimports.edgeward.flows.table import (
    DORMANT,
    GROWING,
    UNUSED,
    WRITTEN,
    YOUNG,
    FlowTable,
    fetch,
    flow_in,
    guess,
    hash_of,
    is_full,
    leads,
    matches,
    turned,
)
from cython.cimports.edgeward.net.records import (
    ARP,
    FLOW_TIMEOUT,
    STRAY,
    TCP,
    TWO_FINS,
    WHOLE,
    Detail,
    Flow,
    Key,
    Packet,
    Stats,
    prefetch,
)
from cython.cimports.edgeward.net.views import View, packet_at, packets_of
from cython.cimports.libc.string import memset
from numpy.typing import NDArray

from edgeward.flows.columns import ALL_FEATURES
from edgeward.flows.features import need_detail
from edgeward.flows.rows import ROW_META, Rows

# With the spare ones, this many rows are one call of the network.
ROWS = 500
NEVER = cython.declare(cython.longlong, 1 << 62)


class Meter:
    """A table of up to `capacity` flows, and a batch of the rows that they have given.

    A row is written when its flow is displaced, or at the end; with `timers`, as soon as it can
    no longer change. A subclass keeps `extra_bytes` after each flow, and takes a `snapshot` at
    each of `ages_us`.
    """

    def __init__(
        self,
        dialect: str,
        features: Sequence[str],
        capacity: int,
        timers: bool = False,
        extra_bytes: int = 0,
        ages_us: Sequence[int] = (),
    ) -> None:
        self.rules: Any
        self.rules.legacy = dialect == "legacy"
        self.timers = timers
        self.detailed = need_detail(features, self.rules.legacy)
        self.detail_at = cython.sizeof(Flow) + extra_bytes
        slot_bytes = self.detail_at + self.detailed * cython.sizeof(Detail)
        self.table = FlowTable(capacity, slot_bytes, len(ages_us) + 1)
        self.ages = np.array([*ages_us, *[FLOW_TIMEOUT] * (DORMANT - len(ages_us))], np.int64)
        self.scratch = np.zeros(len(ALL_FEATURES))
        self.room = ROWS
        self.blocked = False  # a subclass has filled a batch of its own
        self.count = self.now_us = self.flows = self.arps = 0
        self.judged = 0  # rows that were written, or that a subclass found no need to write
        self.evictions = self.forgotten = self.late = 0
        self.due_us = NEVER
        self.held_us = NEVER  # the time of the oldest row that has not been handed over
        self.repeats = None
        self.coming: Any
        for i in range(AHEAD):
            self.coming[i].flow = flow_in(self.table, 0)
        self.no_detail: Detail
        self.select(features)

    def measures(self, features: Sequence[str]) -> bool:
        """Whether its flows hold all that these columns need."""
        return self.detailed or not need_detail(features, self.rules.legacy)

    def select(self, features: Sequence[str]) -> None:
        """Chooses the columns of the rows to come, among those that it `measures`."""
        self.columns = np.array([ALL_FEATURES.index(name) for name in features], np.int64)
        if not self.measures(features):
            raise ValueError("the flows were begun without the sums for these columns")
        if self.repeats is None and any(name.endswith("retrans") for name in features):
            self.repeats = Repeats()
        self.rows = Rows(
            np.zeros(self.room + SPARE_ROWS, ROW_META),
            np.zeros((self.room + SPARE_ROWS, len(features))),
        )
        self.subjects: Any = self.rows.subjects
        self.out: Any = self.rows.features

    def feed(self, packets: NDArray[np.void]) -> Iterator[Rows]:
        """Gives rows as they fill a batch; `drain` gives the rest."""
        at, view = 0, packets_of(packets)
        while at < view.count:
            at = self.consume(view, at)
            self.catch_up()
            if self.full():
                yield from self.drain_full()

    def advance(self, now_us: int) -> Iterator[Rows]:
        """Lets time pass without packets."""
        while not self.pass_time(now_us, False):
            yield from self.drain_full()
        yield from self.drain()

    def finish(self) -> Iterator[Rows]:
        yield from self.restart()
        yield from self.drain()

    def restart(self) -> Iterator[Rows]:
        """Ends and forgets every flow, for traffic that is unrelated to the last."""
        while not self.pass_time(self.now_us, True):
            yield from self.drain_full()
        while self.table.heads[DORMANT]:
            self.table.remove(self.table.heads[DORMANT])

    def drain(self) -> Iterator[Rows]:
        rows = self.hand_over(self.count)
        self.count = 0
        self.held_us = NEVER
        if len(rows.subjects) or len(rows.ended):
            yield rows

    def drain_full(self) -> Iterator[Rows]:
        """A subclass's batch leaves alone when it is full, so that rows still fill theirs."""
        if self.count >= self.room:
            yield from self.drain()
        else:
            yield self.hand_over(0)

    def hand_over(self, count: int) -> Rows:
        return Rows(self.rows.subjects[:count], self.rows.features[:count])

    def full(self) -> bool:
        return self.count >= self.room or self.blocked

    def prepare(self, table: FlowTable, packets: View, at: int) -> int:
        """The first of a packet's two waits for memory, which overlap with those of others."""
        coming = self.coming + (at & AHEAD - 1)
        read_key(cython.address(self.rules), packet_at(packets, at), cython.address(coming.key))
        coming.hash = hash_of(table, cython.address(coming.key))
        prefetch(cython.address(table.index[coming.hash & table.mask]))
        return 0

    def consume(self, packets: View, start: int) -> Any:
        """Takes packets until a batch is full. Gives the place at which to go on."""
        table = self.table
        for at in range(start, min(start + AHEAD - 1, packets.count)):
            self.prepare(table, packets, at)
        for at in range(start, packets.count):
            if at + AHEAD - 1 < packets.count:
                self.prepare(table, packets, at + AHEAD - 1)
            halfway = self.coming + (at + AHEAD // 2 & AHEAD - 1)
            halfway.flow = guess(table, halfway.hash, cython.address(halfway.slot))
            fetch(halfway.flow)
            packet = packet_at(packets, at)
            # Without timers, flows past their timeout are the first to make room.
            due = packet.time_us > self.due_us and (self.timers or is_full(table))
            if self.full() or (due and not self.run_timers(packet.time_us, False)):
                return at
            self.now_us = packet.time_us
            if packet.kind == ARP:
                self.arps += 1
            elif not (packet.quoted_protocol and self.absorb(packet)):
                self.take(table, packet, self.coming + (at & AHEAD - 1))
        return packets.count

    def pass_time(self, until_us: int, ending: bool) -> Any:
        done = self.run_timers(until_us, ending)
        self.catch_up()
        return done

    def next_due(self, table: FlowTable) -> Any:
        """Sets `due_us` by the earliest head of a queue, and gives that slot or 0."""
        slot, due_us = 0, NEVER
        for queue in range(DORMANT):
            head = table.heads[queue]
            time_us = table.links[head].start_us + self.ages[queue]
            slot = head if time_us < due_us else slot
            due_us = min(time_us, due_us)
        self.due_us = due_us
        return slot

    def run_timers(self, until_us: int, ending: bool) -> bool:
        """Serves the queues in order of time. False if it had to stop for want of room."""
        table, last = self.table, self.table.last_timed
        while not self.full():
            slot = self.next_due(table)
            if not slot or not (ending or self.due_us < until_us):
                return True
            queue, flow = table.links[slot].queue, flow_in(table, slot)
            # At the end, flows too young for a first look get it as if the link had gone quiet.
            if not ending or queue == 0 < last:
                self.now_us = max(self.now_us, self.due_us)
            if ending or queue == last:
                self.retire(flow)
                table.protect(slot, False)
                if ending:
                    table.remove(slot)
                else:
                    flow.stage = WRITTEN
                    table.move(slot, DORMANT)
            else:
                if table.stirred[slot]:
                    flow.stage = GROWING
                    table.stirred[slot] = self.snapshot(flow)
                table.move(slot, queue + 1)
        return False

    def take(self, table: FlowTable, packet: Packet, coming: Coming) -> int:
        rules, key = cython.address(self.rules), cython.address(coming.key)
        blank_portless(rules, packet, key)
        slot, flow = coming.slot, coming.flow
        if flow.stage == UNUSED or not matches(cython.address(flow.key), key):
            slot = table.find(key, coming.hash)
            if not slot:
                self.make_room()
                slot = table.insert(key, coming.hash)
                self.begin(slot, packet, key, True)
                flow_in(table, slot).turned = False
                return 0
            flow = flow_in(table, slot)

        cut = boundary(rules, flow, packet)
        if cut != SAME_FLOW:
            if flow.stage != WRITTEN:
                self.retire(flow)
            else:  # out of order, it may belong to the row that a timer already wrote
                self.late += packet.time_us - flow.stats.start_us <= FLOW_TIMEOUT
            table.protect(slot, False)
            table.move(slot, 0)
            return self.begin(slot, packet, key, cut == FRESH_FLOW)

        direction = not leads(cython.address(flow.key), key)
        self.note_repeat(flow, packet, direction)
        if ends_at_once(rules, packet):
            self.add(flow, packet, direction, False)
            self.retire(flow)
            table.remove(slot)
            return 0
        self.add(flow, packet, direction, True)
        table.stirred[slot] = True
        tear_down(rules, cython.address(flow.stats), packet)
        side = flow.stats.side
        enough = side[0].packets > (1 if side[1].packets else 7)
        established = enough & (flow.stats.teardown < TWO_FINS)
        if established != table.protected[slot]:
            table.protect(slot, established)
        return 0

    def make_room(self) -> int:
        self.free_spent()
        if is_full(self.table):
            slot = self.table.victim()
            flow = flow_in(self.table, slot)
            if flow.stage == WRITTEN:
                self.forgotten += 1
            else:
                self.evictions += self.cut_early(flow)
                self.retire(flow)
            self.table.remove(slot)
        return 0

    def begin(self, slot: int, packet: Packet, key: Key, fresh: bool) -> int:
        self.table.links[slot].start_us = packet.time_us
        self.table.stirred[slot] = True
        flow = flow_in(self.table, slot)
        flow.stage = YOUNG
        memset(cython.address(flow.stats), 0, cython.sizeof(Stats))
        if self.detailed:
            memset(detail_of(self, flow), 0, cython.sizeof(Detail))
        flow.stats.stray = packet.kind == STRAY
        flow.continued = not fresh
        self.flows += 1
        if fresh:
            reply = opens_backward(cython.address(self.rules), packet)
            oriented = turned(key) if reply else key[0]
            flow.turned ^= not leads(cython.address(flow.key), cython.address(oriented))
            flow.key = oriented
            flow.serial = self.flows
            flow.src_mac = packet.dst_mac if reply else packet.src_mac
            flow.ip_protocol = packet.protocol
            flow.interface = packet.interface
            flow.connection_start_us = packet.time_us
            flow.weight = 1
        backward = not leads(cython.address(flow.key), key)
        direction = 0 if self.rules.legacy else backward  # legacy counts any first packet forward
        self.due_us = min(self.due_us, packet.time_us + self.ages[0])
        self.note_repeat(flow, packet, direction)
        return self.add_first(flow, packet, direction, backward)

    def note_repeat(self, flow: Flow, packet: Packet, direction: int) -> int:
        if self.repeats is not None and flow.key.protocol == TCP and packet.kind == WHOLE:
            counter = cython.address(detail_of(self, flow).side[direction].repeats)
            self.repeats.note(2 * flow.serial + direction, packet, counter)
        return 0

    def retire(self, flow: Flow) -> int:
        if self.repeats is not None:  # even with no row to write, as the slot may be used again
            self.repeats.settle(0)
        return self.end(flow)

    def absorb(self, packet: Packet) -> bool:
        """Whether an ICMP error was taken into the flow that it quotes."""
        return False

    def add_first(self, flow: Flow, packet: Packet, direction: int, backward: int) -> int:
        """Adds a flow's first packet, as `direction`; `backward` is the way that it really went."""
        add_packet(cython.address(flow.stats), detail_of(self, flow), packet, direction, True)
        return 0

    def add(self, flow: Flow, packet: Packet, direction: int, note_pause: bool) -> int:
        add_packet(cython.address(flow.stats), detail_of(self, flow), packet, direction, note_pause)
        return 0

    def snapshot(self, flow: Flow) -> bool:
        """Gives whether the flow needs its next one even if no packet comes."""
        return False

    def catch_up(self) -> int:
        """Finishes what a subclass has put off."""
        return 0

    def free_spent(self) -> int:
        """Before each new flow: may free the slot of one that is of no more use."""
        return 0

    def cut_early(self, flow: Flow) -> bool:
        """Whether to count it as a loss that this flow must make room."""
        return True

    def end(self, flow: Flow) -> int:
        wanted = gives_row(cython.address(self.rules), cython.address(flow.stats))
        if wanted:
            self.write(flow, self.now_us)
        return 0

    def write(self, flow: Flow, now_us: int) -> int:
        stats = cython.address(flow.stats)
        detail = detail_of(self, flow) if self.detailed else cython.address(self.no_detail)
        put_features(cython.address(self.scratch[0]), flow, detail, self.rules.legacy)
        # `select` has checked the columns, and made the rows as wide.
        out = cython.address(self.out[self.count, 0])
        columns = cython.address(self.columns[0])
        values = cython.address(self.scratch[0])
        for i in range(len(self.columns)):
            out[i] = values[columns[i]]
        subject = cython.address(self.subjects[self.count])
        self.count += 1
        self.judged += 1
        self.held_us = min(self.held_us, now_us)
        subject.time_us = now_us
        subject.start_us = stats.start_us
        subject.src_hi = flow.key.src_hi
        subject.src_lo = flow.key.src_lo
        subject.dst_hi = flow.key.dst_hi
        subject.dst_lo = flow.key.dst_lo
        subject.src_port = flow.key.src_port
        subject.dst_port = flow.key.dst_port
        subject.protocol = flow.key.protocol
        subject.ip_protocol = flow.ip_protocol
        subject.src_mac = flow.src_mac
        subject.serial = flow.serial
        subject.weight = flow.weight
        subject.interface = flow.interface
        subject.turned = flow.turned
        subject.icmp_type = stats.icmp_type
        subject.icmp_code = stats.icmp_code
        subject.marks = stats.marks
        subject.tunnel = flow.key.tunnel
        before = stats.scored
        mark_scored(stats, now_us)
        subject.packets = stats.scored.packets[0] - before.packets[0]
        subject.reply_packets = stats.scored.packets[1] - before.packets[1]
        subject.bytes = stats.scored.bytes[0] - before.bytes[0]
        subject.reply_bytes = stats.scored.bytes[1] - before.bytes[1]
        return 0
