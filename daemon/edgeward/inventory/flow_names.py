"""Gives each flow the name of its server, from its own hello or from a DNS answer. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import bytes_of, digest, memory_of, text_of
from cython.cimports.edgeward.decode.name_writer import (
    ADDRESS,
    DNS,
    QUESTION,
    RESOLVER,
    SERVER_NAME,
    Name,
)
from cython.cimports.edgeward.decode.spans import Span, span, u8
from cython.cimports.edgeward.inventory.bindings import Bindings
from cython.cimports.edgeward.inventory.flow_names import (
    AHEAD,
    ANNOUNCED,
    ASKED,
    CONNECTION,
    CREDIT,
    DEPTH,
    FORETOLD,
    HELLO,
    LATEST_ASKER,
    LOOKUPS,
    NOTES,
    OWN_ANSWER,
    RESOLVER_ANSWER,
    RESOLVERS,
    SHORT_TEXT,
    TEXTS,
    FlowName,
    Lookup,
    Naming,
    Note,
    flow_name_at,
    flow_names_of,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import CLOSED, TCP, FlowEnd, mix, prefetch
from cython.cimports.edgeward.net.views import flow_at, flows_of
from cython.cimports.libc.string import memcpy, memset

from edgeward.base.memory import table_memory
from edgeward.decode.names import printable

# The same layouts as in flow_names.pxd; Cython checks that when it takes an array.
FLOW_NAME = np.dtype(
    [
        ("key", np.uint64),  # for `FlowNames.text`; equal for equal names, and 0 for none
        ("source", np.uint8),  # UNNAMED, HELLO, OWN_ANSWER or RESOLVER_ANSWER
        ("of_source", np.uint8),  # the flow was joined at a packet of the server's
        ("src_device", np.uint32),  # as `Inventory.sources` gives them
        ("dst_device", np.uint32),
    ],
    align=True,
)
NOTE = np.dtype(
    [("value", np.uint64), ("serial", np.uint64), ("time_us", np.int64), ("source", np.uint8)],
    align=True,
)
LOOKUP = np.dtype([("names", np.uint64, DEPTH), ("times_us", np.int64, DEPTH)], align=True)

NAME_BYTES = cython.declare(cython.longlong, cython.sizeof(Name))
# How far each kind of entry is ranked ahead, so that a flood of questions displaces none in use.
HELLO_US = cython.declare(cython.longlong, 600_000_000)
USED_US = cython.declare(cython.longlong, 3_600_000_000)
# Clients keep an address long past its TTL.
STALE_US = cython.declare(cython.longlong, 86_400_000_000)
FORETELLS_US = cython.declare(cython.longlong, 2_000_000)


class FlowNames:
    """`latest` has a FLOW_NAME for each of the flow-end records that `name` last took.

    An answer counts only if it is the first to a question that its receiver asked, and it names
    only that receiver's flows, unless the receiver is the LAN's resolver.
    """

    def __init__(self, bindings: Bindings) -> None:
        self.bindings = bindings
        self.text_keys, self.note_keys = KeyTable(TEXTS), KeyTable(NOTES)
        self.lookup_keys = KeyTable(LOOKUPS)
        # Each is a length, then the bytes if they fit. Few do not, so those pages stay unused.
        self.texts: Any = table_memory((TEXTS, SHORT_TEXT + 1), np.uint8)
        self.long_texts: Any = table_memory((TEXTS, 256), np.uint8)
        self.notes: Any = table_memory(NOTES, NOTE)
        self.lookups: Any = table_memory(LOOKUPS, LOOKUP)
        self.resolvers = np.zeros(RESOLVERS, np.uint64)
        self.resolver_ranks = np.zeros(RESOLVERS, np.int64)
        self.seed = int.from_bytes(os.urandom(8))
        self.announced_until_us = self.unasked = 0
        self.latest = np.zeros(0, FLOW_NAME)
        _checked = cython.declare(FlowName[::1], self.latest)

    def evictions(self) -> dict[str, int]:
        return {
            "name_texts": self.text_keys.evictions,
            "name_notes": self.note_keys.evictions,
            "name_answers": self.lookup_keys.evictions,
            "name_answers_unasked": self.unasked,
        }

    def key(self, first: int, hi: int, lo: int) -> Any:
        state = mix(self.seed, first)
        return mix(mix(state, hi) if hi else state, lo)

    def client(self, device: int, hi: int, lo: int) -> Any:
        """A device asks over IPv4 and connects over IPv6, so it is known by its id if it can be."""
        return device if device else self.key(0, hi, lo)

    def endpoint(self, hi: int, lo: int, port: int, protocol: int) -> Any:
        return self.key(port << 8 | protocol, hi, lo)

    def find_note(self, key: int) -> Any:
        slot = self.note_keys.find(key)
        return cython.address(self.notes[slot]) if slot >= 0 else cython.NULL

    def note(self, key: int, rank: int) -> Any:
        note = cython.address(self.notes[self.note_keys.claim(key, rank)])
        if self.note_keys.fresh:
            memset(note, 0, cython.sizeof(Note))
        return note

    def is_address(self, text: Span) -> Any:
        """An HTTP Host is often one, and would pass for another party's."""
        numeric = True
        for i in range(text.size):
            if u8(text, i) == ord(":"):
                return True
            numeric = numeric and (ord("0") <= u8(text, i) <= ord("9") or u8(text, i) == ord("."))
        return numeric

    def keep_text(self, key: int, text: Span, rank: int) -> int:
        slot = self.text_keys.claim(key, rank)
        if self.text_keys.fresh:
            self.texts[slot, 0] = min(text.size, 255)
            kept = self.text_at(slot)
            memcpy(cython.cast(cython.p_uchar, kept.start), text.start, kept.size)
        return 0

    def text_at(self, slot: int) -> Span:
        size = self.texts[slot, 0]
        if size > SHORT_TEXT:
            return span(cython.address(self.long_texts[slot, 0]), size)
        return span(cython.address(self.texts[slot, 1]), size)

    def learn(self, records: Any, buffer: Any) -> int:
        """Takes name records and their texts."""
        rows, texts = memory_of(records), memory_of(buffer)
        waiting, count = cython.declare(Naming[4]), 0
        for i in range(rows.size // NAME_BYTES):
            record = cython.cast(cython.pointer(Name), rows.start) + i
            text = text_of(record, texts)
            if record.kind == RESOLVER:
                key = self.key(ANNOUNCED, record.address_hi, record.address_lo)
                self.note(key, record.time_us + 7 * STALE_US)
            is_dns = record.via == DNS and record.kind in (QUESTION, ADDRESS)
            if not text.size or not (is_dns or record.kind == SERVER_NAME):
                continue
            if record.kind == SERVER_NAME and self.is_address(text):
                continue
            # Each waits for a few others, while its note is fetched.
            naming = waiting + count % AHEAD
            if count >= AHEAD:
                self.take(naming)
            naming.record, naming.text, naming.name = record, text, digest(self.seed, text) | 1
            naming.key = self.note_key(record, naming.name)
            self.expect_note(naming.key, record.kind != ADDRESS)
            count += 1
        for i in range(max(count - AHEAD, 0), count):
            self.take(waiting + i % AHEAD)
        return 0

    def take(self, naming: Naming) -> int:
        record, name, now_us = naming.record, naming.name, naming.record.time_us
        if record.kind == SERVER_NAME:
            note = self.note(naming.key, now_us + HELLO_US)
            if note.value != name or note.source != HELLO:
                note.value, note.time_us, note.source = name, now_us, HELLO
            return self.keep_text(name, naming.text, now_us + HELLO_US)
        if record.kind == QUESTION:
            self.note(naming.key, now_us).serial = 0
            return 0
        note, message = self.find_note(naming.key), mix(now_us, record.packet) | 1
        if not note or (note.serial and note.serial != message):
            self.unasked += 1
            return 0
        note.serial = message
        self.keep_text(name, naming.text, now_us)
        receiver = self.bindings.device_of(record.dst_mac, record.dst_hi, record.dst_lo)
        return self.take_answer(record, name, self.client(receiver, record.dst_hi, record.dst_lo))

    def take_answer(self, record: Name, name: int, client: int) -> int:
        now_us = record.time_us
        key = self.key(client, record.address_hi, record.address_lo)
        lookup = cython.address(self.lookups[self.lookup_keys.claim(key, now_us)])
        if self.lookup_keys.fresh:
            memset(lookup, 0, cython.sizeof(Lookup))
        if lookup.names[0] != name or now_us - lookup.times_us[0] > USED_US:
            for i in range(DEPTH - 1, 0, -1):
                lookup.names[i] = lookup.names[i - 1]
                lookup.times_us[i] = lookup.times_us[i - 1]
            lookup.names[0] = name
            lookup.times_us[0] = now_us
            note = self.note(self.key(LATEST_ASKER, record.address_hi, record.address_lo), now_us)
            note.value, note.time_us = client, now_us
        if self.find_note(self.key(ANNOUNCED, record.dst_hi, record.dst_lo)):
            self.announced_until_us = now_us + STALE_US
            self.trust(client, self.announced_until_us)
        return 0

    def trust(self, client: int, rank: int) -> int:
        place = 0
        for i in range(RESOLVERS):
            if self.resolvers[i] == client:
                place = i
                break
            if self.resolver_ranks[i] < self.resolver_ranks[place]:
                place = i
        self.resolvers[place] = client
        self.resolver_ranks[place] = rank
        return 0

    def name(self, flows: Any) -> Any:
        """Takes flow-end records."""
        rows = flows_of(flows)
        self.latest = np.zeros(rows.count, FLOW_NAME)
        names = flow_names_of(self.latest)
        for i in range(rows.count):
            self.expect_flow(flow_at(rows, min(i + AHEAD, rows.count - 1)))
            flow, out = flow_at(rows, i), flow_name_at(names, i)
            out.src_device = self.bindings.device_of(flow.src_mac, flow.src_hi, flow.src_lo)
            out.dst_device = self.bindings.device_of(flow.dst_mac, flow.dst_hi, flow.dst_lo)
            # A stranger's one packet to a service, as in a flood, has no hello and no look-up.
            lone = flow.packets == 1 and not (flow.reply_packets or flow.continued or flow.partial)
            if lone and not out.src_device and flow.protocol == TCP and flow.dst_port < 32768:
                continue
            self.name_flow(flow, out, out.src_device, out.dst_device)
            slot = self.text_keys.find(out.key) if out.key else -1
            if slot >= 0:
                self.text_keys.keep(slot, flow.last_us + (USED_US if flow.reply_packets else 0))
        return self.latest

    def expect_note(self, key: int, claiming: bool) -> int:
        prefetch(cython.address(self.notes[max(self.note_keys.expect(key, claiming), 0)]))
        return 0

    def expect_flow(self, flow: FlowEnd) -> int:
        """Begins to fetch the note of its hello, which came up to two minutes ago."""
        source = self.endpoint(flow.src_hi, flow.src_lo, flow.src_port, flow.protocol)
        target = self.endpoint(flow.dst_hi, flow.dst_lo, flow.dst_port, flow.protocol)
        return self.expect_note(self.key(CONNECTION, source, target), False)

    def note_key(self, record: Name, name: int) -> Any:
        """Of the note that a hello or a question leaves, or that an answer needs."""
        source = self.endpoint(record.src_hi, record.src_lo, record.src_port, record.protocol)
        target = self.endpoint(record.dst_hi, record.dst_lo, record.dst_port, record.protocol)
        if record.kind == SERVER_NAME:
            return self.key(CONNECTION, source, target)
        if record.kind == ADDRESS:
            source, target = target, source
        return self.key(ASKED + name + record.transaction, source, target)

    def name_flow(self, flow: FlowEnd, out: FlowName, src_device: int, dst_device: int) -> int:
        source = self.endpoint(flow.src_hi, flow.src_lo, flow.src_port, flow.protocol)
        target = self.endpoint(flow.dst_hi, flow.dst_lo, flow.dst_port, flow.protocol)
        keys = cython.declare(cython.ulonglong[2])
        keys[0] = self.key(CONNECTION, source, target)
        keys[1] = self.key(CONNECTION, target, source)
        lasts = flow.continued or (flow.reply_packets and not flow.marks & CLOSED)
        rank = flow.last_us + (USED_US if lasts else 0)
        for side in range(2):
            note = self.find_note(keys[side])
            if note and (
                note.time_us <= flow.last_us if note.source == HELLO else note.serial == flow.serial
            ):
                out.key, out.source, out.of_source = note.value, note.source, side
                self.note(keys[side], rank)
                return 0

        start_us = flow.start_us
        client = self.client(src_device, flow.src_hi, flow.src_lo)
        out.source = OWN_ANSWER
        out.key = self.answer(client, flow.dst_hi, flow.dst_lo, start_us)
        if not out.key and src_device:  # it may have asked before it was known as a device
            stranger = self.client(0, flow.src_hi, flow.src_lo)
            out.key = self.answer(stranger, flow.dst_hi, flow.dst_lo, start_us)
        if not out.key and dst_device:
            out.key = self.answer(dst_device, flow.src_hi, flow.src_lo, start_us)
            out.of_source = out.key != 0
        if not out.key and src_device:
            self.credit_asker(flow, client)
            out.source = RESOLVER_ANSWER
            out.key = self.resolver_answer(flow.dst_hi, flow.dst_lo, start_us)
        if not out.key:
            out.source = 0
        elif lasts:  # it keeps this name, whatever the address is called later
            note = self.note(keys[out.of_source], rank)
            if note.source != HELLO:
                note.value, note.serial, note.source = out.key, flow.serial, out.source
        return 0

    def answer(self, client: int, hi: int, lo: int, time_us: int) -> Any:
        """The name that the client had last been given for the address at that time, or 0."""
        slot = self.lookup_keys.find(self.key(client, hi, lo))
        if slot < 0:
            return 0
        lookup = cython.address(self.lookups[slot])
        for i in range(DEPTH):
            if lookup.names[i] and lookup.times_us[i] <= time_us:
                self.lookup_keys.keep(slot, time_us + USED_US)
                return lookup.names[i]
        return 0

    def resolver_answer(self, hi: int, lo: int, time_us: int) -> Any:
        for i in range(RESOLVERS):
            if self.resolvers[i] and self.resolver_ranks[i] > time_us:
                name = self.answer(self.resolvers[i], hi, lo, time_us)
                if name:
                    return name
        return 0

    def credit_asker(self, flow: FlowEnd, client: int) -> int:
        """Finds a resolver that nobody announces: others connect to what it has just looked up."""
        if flow.start_us < self.announced_until_us or not flow.reply_packets:
            return 0
        latest = self.find_note(self.key(LATEST_ASKER, flow.dst_hi, flow.dst_lo))
        if not latest or latest.serial or latest.value == client:
            return 0
        if not 0 <= flow.start_us - latest.time_us <= FORETELLS_US:
            return 0
        asker = latest.value
        latest.serial = 1  # each address counts once
        credit = self.note(self.key(CREDIT, asker, 0), flow.start_us + USED_US)
        credit.value = credit.value + 1 if flow.start_us - credit.time_us < USED_US else 1
        credit.time_us = flow.start_us
        if credit.value >= FORETOLD:
            self.trust(asker, flow.start_us + STALE_US)
        return 0

    def text(self, key: int) -> str | None:
        """The name with this key, safe to print; None if there is none, or it has given way."""
        slot = self.text_keys.find(key)
        if not key or slot < 0:
            return None
        return printable(bytes_of(self.text_at(slot)))
