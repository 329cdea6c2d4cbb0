"""Collects a batch's name records and their texts, in fixed memory. Compiled."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.edgeward.decode.name_writer import (
    KEPT_RECORDS,
    MAX_PACKET_RECORDS,
    MAX_RECORDS,
    MAX_TEXT,
    NO_ROOM,
    OVER_LIMIT,
    REASONS,
    TEXT_BYTES,
    Name,
)
from cython.cimports.edgeward.decode.spans import Span, lower, part, span, trimmed, u8, u32, u64
from cython.cimports.edgeward.net.records import Packet
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory
from edgeward.decode.names import NAME, Names

DROP_REASONS = (
    "cut_short",
    "malformed",
    "over_limit",
    "no_room",
    "incomplete",
    "over_budget",
    "undecryptable",
)
MAPPED = cython.declare(cython.longlong, 0xFFFF00000000)


class NameWriter:
    def __init__(self) -> None:
        self.record_array = table_memory(MAX_RECORDS, NAME)
        self.text_array = table_memory(TEXT_BYTES)
        checked = cython.declare(Name[::1], self.record_array)
        self.records: Any = cython.address(checked[0])
        text = cython.declare(cython.uchar[::1], self.text_array)
        self.text: Any = cython.address(text[0])
        self.nothing = Names(self.record_array[:0], memoryview(b""))
        self.shared: Name
        self.spare: Name
        self.drops: Any

    def dropped(self) -> dict[str, int]:
        return {DROP_REASONS[reason]: self.drops[reason] for reason in range(REASONS)}

    def clear(self) -> None:
        self.count = self.used = 0

    def names(self) -> Names:
        if not self.count:
            return self.nothing
        return Names(self.record_array[: self.count], self.text_array.data[: self.used])

    def start(self, packet: Packet, index: int, remaining: int) -> None:
        """Begins a packet. Those before it cannot have used the room that is kept for it."""
        kept = min(remaining * KEPT_RECORDS, MAX_RECORDS // 2)
        self.limit = min(self.count + MAX_PACKET_RECORDS, MAX_RECORDS - kept)
        self.text_limit = TEXT_BYTES - min(remaining * MAX_TEXT, TEXT_BYTES // 2)
        shared = cython.address(self.shared)
        memset(shared, 0, cython.sizeof(Name))
        shared.time_us = packet.time_us
        shared.src_hi, shared.src_lo = packet.src_hi, packet.src_lo
        shared.dst_hi, shared.dst_lo = packet.dst_hi, packet.dst_lo
        shared.src_mac, shared.dst_mac = packet.src_mac, packet.dst_mac
        shared.src_port, shared.dst_port = packet.src_port, packet.dst_port
        shared.interface = packet.interface
        shared.protocol, shared.tunnel = packet.protocol, packet.tunnel
        shared.packet = index
        shared.size = min(packet.payload, 0xFFFF)

    def add(self, kind: int) -> Name:
        """A record with the shared fields and no text, for the caller to complete."""
        if self.count >= self.limit or self.used + MAX_TEXT > self.text_limit:
            self.drops[NO_ROOM] += 1
            return cython.address(self.spare)
        record = self.records + self.count
        self.count += 1
        record[0] = self.shared
        record.kind = kind
        record.text_at = self.used
        return record

    def add_address(self, kind: int, address: Span) -> Name:
        """`address` is IPv4 if it has four bytes, and otherwise IPv6."""
        record = self.add(kind)
        if address.size != 4:
            record.address_hi, record.address_lo = u64(address, 0), u64(address, 8)
        elif u32(address, 0):
            record.address_lo = MAPPED | u32(address, 0)
        return record

    def add_text(self, kind: int, text: Span) -> Name:
        record = self.add(kind)
        self.append(record, text, False)
        return record

    def add_host(self, kind: int, text: Span) -> Name:
        text = trimmed(text)
        if u8(text, text.size - 1) == ord("."):
            text = part(text, 0, text.size - 1)
        record = self.add(kind)
        self.append(record, text, True)
        return record

    def append(self, record: Name, text: Span, fold: bool) -> None:
        """Lengthens the text of the record that was added last; `fold` is for lower case."""
        if record == cython.address(self.spare):
            return
        size = min(text.size, MAX_TEXT - record.text_size, TEXT_BYTES - self.used)
        self.drops[OVER_LIMIT] += size < text.size
        target = self.text + self.used
        for i in range(size):
            target[i] = lower(u8(text, i)) if fold else u8(text, i)
        self.used += size
        record.text_size += size

    def append_label(self, record: Name, label: Span) -> None:
        if record.text_size:
            self.append(record, span(b".", 1), False)
        start = self.used
        self.append(record, label, True)
        # A dot inside a label would let a name pass for one in somebody else's domain.
        for i in range(start, self.used):
            if self.text[i] == ord("."):
                self.text[i] = ord("?")
