"""Picks the name records and packets that tell something new of their sender. Compiled."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import digest, memory_of, text_of
from cython.cimports.edgeward.decode.name_writer import (
    ADDRESS,
    DHCP,
    DHCPV6,
    DNS,
    FQDN,
    HOST_NAME,
    HTTP,
    INSTANCE,
    MDNS,
    NETBIOS,
    PARAMETERS,
    PROPERTY,
    QUESTION,
    RESPONSE,
    SERVER_NAME,
    SERVICE,
    SSDP,
    USER_AGENT,
    VENDOR_CLASS,
    Name,
)
from cython.cimports.edgeward.decode.spans import Span, span, u8
from cython.cimports.edgeward.inventory.bindings import Bindings
from cython.cimports.edgeward.inventory.clue_filter import (
    BROADCASTS,
    BURST,
    FOREIGN,
    INTERVAL_US,
    NO_STACK,
    OWN,
    RETELL_S,
    SERVES,
    STACK,
    STACK_ANDROID,
    STACK_APPLE,
    STACK_WINDOWS,
    UNSURE,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import ACK, RST, SYN, TCP, UDP, WHOLE, Packet, mix

from edgeward.base.memory import table_memory

PACKET_BYTES = cython.declare(cython.longlong, cython.sizeof(Packet))
NAME_BYTES = cython.declare(cython.longlong, cython.sizeof(Name))
SEEN_SLOTS, SENDER_SLOTS = 32768, 8192
SUFFIX_SLOTS = cython.declare(cython.longlong, 8192)  # a power of two
FNV_PRIME = cython.declare(cython.ulonglong, 0x100000001B3)


def digest_of(text: Span) -> Any:
    """It runs from the end, so that a name's digest passes through that of each parent domain."""
    state = 1
    for i in range(text.size - 1, -1, -1):
        state = (state ^ u8(text, i)) * FNV_PRIME
    return state


def stack_of(syn: Packet) -> Any:
    """By its hop limit, window and the length of its TCP header with the options."""
    if 96 < syn.hops <= 128 and syn.header == 32 and (syn.window == 8192 or syn.window >= 62720):
        return STACK_WINDOWS
    if 32 < syn.hops <= 64 and syn.window == 65535 and syn.header in (40, 44):
        return STACK_APPLE if syn.header == 44 else STACK_ANDROID
    return NO_STACK


def is_lookup(record: Name) -> Any:
    return record.kind == SERVER_NAME or (record.kind == QUESTION and record.via in (DNS, MDNS))


def is_about_sender(record: Name) -> Any:
    if record.via == DNS:
        return record.kind == RESPONSE and record.src_port == 53
    if record.via == MDNS:
        return record.kind in (ADDRESS, INSTANCE, PROPERTY) and record.ttl_s != 0
    if record.via == DHCP:
        return record.kind in (HOST_NAME, FQDN, VENDOR_CLASS, PARAMETERS)
    if record.via == DHCPV6:
        return record.kind in (FQDN, VENDOR_CLASS) and record.src_port == 546
    if record.via == NETBIOS:  # a workstation's or a file server's name
        return record.kind == HOST_NAME and record.number in (0, 0x20)
    if record.via == SSDP:  # a search names what the sender wants, not what it is
        return record.kind != SERVICE or record.type != 1
    return record.via == HTTP and record.kind == USER_AGENT


class ClueFilter:
    """Lets each clue through once an hour, and of looked-up names only those in `domains`.

    Each device has its own budget, so a flood of unique names silences nobody but its sender.
    """

    def __init__(
        self, bindings: Bindings, domains: Iterable[str], ports: Iterable[tuple[int, int]]
    ) -> None:
        """`ports` are those that matter, each after SERVES or BROADCASTS."""
        self.bindings = bindings
        self.seen, self.senders = KeyTable(SEEN_SLOTS), KeyTable(SENDER_SLOTS)
        self.told_us = table_memory(SEEN_SLOTS, np.int64)
        self.paid_us = table_memory(SENDER_SLOTS, np.int64)
        self.ports: Any = table_memory(1 << 16, np.uint8)
        for sign, port in ports:
            self.ports[cython.cast(cython.int, port)] |= sign
        # Each domain's parents are there too, with place 0, so that a search can end at a miss.
        self.suffixes: Any = np.zeros(SUFFIX_SLOTS, np.uint64)
        self.places: Any = np.zeros(SUFFIX_SLOTS, np.int32)
        self.domains = list(domains)
        if sum(domain.count(".") + 1 for domain in self.domains) >= SUFFIX_SLOTS:
            raise ValueError("too many domains")
        for place, domain in enumerate(self.domains, 1):
            slot = self.add_suffix(domain.encode())
            self.places[slot] = place
        self.refused = 0

    def add_suffix(self, domain: bytes) -> Any:
        if parent := domain.partition(b".")[2]:
            self.add_suffix(parent)
        key = digest_of(span(cython.cast(cython.p_uchar, domain), len(domain)))
        slot = self.suffix_slot(key)
        self.suffixes[slot] = key
        return slot

    def suffix_slot(self, key: int) -> Any:
        """The one that it has, or the free one that it would take."""
        slot = mix(0, key) & (SUFFIX_SLOTS - 1)
        while self.suffixes[slot] and self.suffixes[slot] != key:
            slot = slot + 1 & (SUFFIX_SLOTS - 1)
        return slot

    def signs(self, packets: Any) -> list[tuple[int, int, int]]:
        """For each that is news: a device, SERVES, BROADCASTS or STACK, and the port or stack."""
        rows, found = memory_of(packets), []
        for i in range(rows.size // PACKET_BYTES):
            packet = cython.cast(cython.pointer(Packet), rows.start) + i
            if packet.protocol == TCP and packet.flags & (SYN | RST) == SYN:
                sign, number = SERVES, packet.src_port
                if not packet.flags & ACK:
                    sign, number = STACK, stack_of(packet)
            elif packet.protocol == UDP and packet.dst_mac >> 40 & 1:
                sign, number = BROADCASTS, packet.dst_port
            else:
                continue
            telling = number != NO_STACK if sign == STACK else self.ports[number] & sign
            if not telling or packet.kind != WHOLE or packet.tunnel:
                continue
            speaker = self.bindings.device_of(packet.src_mac, packet.src_hi, packet.src_lo)
            if speaker and self.admit(speaker, sign << 16 | number, packet.time_us):
                found.append((speaker, sign, number))
        return found

    def news(self, records: Any, buffer: Any) -> list[tuple[int, int, int]]:
        """Each new record's index and device, with its place in `domains` or whom it is about."""
        rows, texts, found = memory_of(records), memory_of(buffer), []
        first = cython.cast(cython.pointer(Name), rows.start)
        count, message, about, context = rows.size // NAME_BYTES, -1, UNSURE, 0
        for i in range(count):
            record = first + i
            text, detail = text_of(record, texts), OWN
            if record.via == MDNS and record.kind == SERVICE:
                context = digest(0, text)
            if is_lookup(record):
                detail = self.domain_of(text)
                if detail < 0:
                    continue
            elif not is_about_sender(record):
                continue
            speaker = self.speaker(record)
            if not speaker:
                continue
            if is_lookup(record):
                key = detail
            elif record.via == DNS:
                key = 0
            elif record.via == MDNS:
                if record.packet != message:
                    message, about = record.packet, self.subject(record, count - i, speaker)
                key, detail = digest(0, text), about
                if record.kind != ADDRESS:
                    key = mix(context, key)
                elif self.holder(record, speaker) == speaker:
                    detail = OWN
                elif about != FOREIGN:
                    continue
                key = 0 if detail == FOREIGN else key + detail
            elif record.via == NETBIOS and self.holder(record, speaker) != speaker:
                continue
            else:
                key = digest(0, text)
            # What anyone could have written for a device has a budget apart from the device's own.
            hearsay = record.tunnel != 0 or (record.via == DHCP and record.src_mac != record.mac)
            sender = speaker | hearsay << 31
            if self.admit(sender, mix(record.via << 8 | record.kind, key), record.time_us):
                found.append((i, speaker, detail))
        return found

    def speaker(self, record: Name) -> Any:
        """A DHCP message is about its client, whichever extender or relay sent it."""
        if record.via != DHCP:
            return self.bindings.device_of(record.src_mac, record.src_hi, record.src_lo)
        from_server = record.src_port == 67 and record.dst_port == 68
        return 0 if from_server else self.bindings.device_of(record.mac, 0, 0)

    def domain_of(self, name: Span) -> int:
        """The place in `domains` of the longest that the name is, or is under; or -1."""
        key, best = 1, 0
        for i in range(name.size - 1, -1, -1):
            key = (key ^ u8(name, i)) * FNV_PRIME
            if not i or u8(name, i - 1) == ord("."):
                slot = self.suffix_slot(key)
                if not self.suffixes[slot]:
                    break
                best = self.places[slot] or best
        return best - 1

    def subject(self, first: Any, count: int, speaker: int) -> Any:
        """Whom an mDNS message is about, by the addresses in its records from `first` on."""
        own = stray = False
        for i in range(count):
            record = first + i
            if record.packet != first.packet:
                break
            if record.kind == ADDRESS:
                holder = self.holder(record, speaker)
                if holder and holder != speaker:
                    return FOREIGN
                own |= holder == speaker
                # A host has IPv6 addresses that it never sends from, so those say nothing.
                stray |= not holder and not record.address_hi and not record.src_hi
        if own:
            return OWN
        return FOREIGN if stray else UNSURE

    def holder(self, record: Name, speaker: int) -> Any:
        """The device that has the address which a record is about."""
        if record.address_hi == record.src_hi and record.address_lo == record.src_lo:
            return speaker
        return self.bindings.device_of(0, record.address_hi, record.address_lo)

    def admit(self, speaker: int, key: int, now_us: int) -> bool:
        retell_us, burst_us = RETELL_S, BURST
        retell_us *= 1_000_000
        burst_us *= INTERVAL_US
        key = mix(mix(self.seen.seed, speaker), key)
        slot = self.seen.find(key)
        if slot >= 0 and now_us - self.told_us[slot] < retell_us:
            return False
        slot = self.senders.claim(speaker, now_us)
        paid_us = now_us if self.senders.fresh else max(self.paid_us[slot], now_us)
        if paid_us - now_us >= burst_us:
            self.refused += 1
            return False
        self.paid_us[slot] = paid_us + INTERVAL_US
        self.told_us[self.seen.claim(key, now_us)] = now_us
        return True
