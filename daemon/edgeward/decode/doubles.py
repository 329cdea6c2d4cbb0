"""Counts a packet once when one interface shows it twice. Compiled.

A mirror port copies a packet as it enters the switch and as it leaves, and `tcpdump -i any` on a
router sees it on each side. dedup.py does the same job for interfaces that are told apart.
"""

from __future__ import annotations

import os
from typing import Any

import cython
from cython.cimports.edgeward.decode.doubles import (
    ENOUGH,
    MAX_COPIES,
    PLENTY,
    SLOT_BITS,
    STRONG,
    WEAK,
    WINDOW_US,
    Sighting,
    destination_of,
    source_of,
)
from cython.cimports.edgeward.net.records import SYN, Packet, mix, warm
from cython.cimports.edgeward.net.scope import is_local


class Doubles:
    """A filter that drops the first two copies of a packet, on a link that is seen to double.

    Further copies stay, so a flood of identical packets loses two in all.
    """

    def __init__(self) -> None:
        self.recent: Any
        self.seed = int.from_bytes(os.urandom(8))
        self.passed = self.evidence = self.dropped = 0

    def drop(self, packets: Any) -> int:
        """Moves the packets that stay to the front, and returns their number."""
        warm(self.recent, cython.sizeof(self.recent), len(packets))
        kept = 0
        for i in range(len(packets)):
            packet = cython.address(packets[i])
            tag = self.fingerprint(packet)
            seen = cython.address(self.recent[tag >> 64 - SLOT_BITS])
            if seen.tag == tag and self.is_copy(seen, packet):
                if self.is_surplus(seen, packet):
                    # Behind NAT the later copy has the device's own address.
                    if seen.destination != destination_of(packet) and seen.place >= self.passed:
                        packets[seen.place - self.passed] = packets[i]
                    continue
            else:
                self.evidence -= self.evidence > 0
                seen.tag = tag
                seen.source = source_of(packet)
                seen.destination = destination_of(packet)
                seen.src_mac = packet.src_mac
                seen.time_us = packet.time_us
                seen.place = self.passed + kept
                seen.checksum = packet.checksum
                seen.interface = packet.interface
                seen.hops = packet.hops
                seen.copies = 0
                if not packet.dst_mac:
                    seen.src_local = is_local(packet.src_hi, packet.src_lo)
                    seen.dst_local = is_local(packet.dst_hi, packet.dst_lo)
            if kept != i:
                packets[kept] = packets[i]
            kept += 1
        self.dropped += len(packets) - kept
        self.passed += kept
        return kept

    def fingerprint(self, packet: Packet) -> Any:
        """Of fields that routing and NAT leave alone."""
        numbers = cython.cast(cython.ulonglong, packet.sequence) << 32 | packet.acknowledged
        rest = cython.cast(cython.ulonglong, packet.payload) << 40 | packet.ident
        rest |= cython.cast(cython.ulonglong, packet.flags ^ packet.icmp_type) << 32
        rest |= cython.cast(cython.ulonglong, packet.protocol << 8 | packet.tunnel) << 16
        return mix(self.seed * numbers + self.seed, rest)

    def is_copy(self, seen: Sighting, packet: Packet) -> bool:
        late = not -WINDOW_US < packet.time_us - seen.time_us < WINDOW_US
        if late or seen.interface != packet.interface:
            return False
        same_source = seen.source == source_of(packet)
        same_destination = seen.destination == destination_of(packet)
        routed = packet.hops + 1 == seen.hops and packet.src_mac != seen.src_mac
        if same_source and same_destination:
            switched = packet.hops == seen.hops and packet.src_mac == seen.src_mac
            # A router with offload leaves the checksum unfinished.
            return bool(routed or (switched and packet.checksum == seen.checksum))
        # Only a cooked capture, which has no destination MAC, shows both sides of NAT. Elsewhere
        # a sender could use such a copy to change the addresses of its true packet.
        if packet.dst_mac or not routed:
            return False
        if same_source:
            return not seen.dst_local and is_local(packet.dst_hi, packet.dst_lo)
        return same_destination and seen.src_local and not is_local(packet.src_hi, packet.src_lo)

    def is_surplus(self, seen: Sighting, packet: Packet) -> bool:
        """Counts a copy, and tells whether to drop it."""
        seen.time_us = packet.time_us
        if seen.copies == MAX_COPIES:
            return False
        if not seen.copies:
            # Hosts repeat ARP, announcements and IPv6's ACKs to the bit, but never these.
            telling = packet.flags & SYN != 0 or (packet.ident != 0 and not packet.src_hi)
            self.evidence = min(self.evidence + (STRONG if telling else WEAK), PLENTY)
        seen.copies += 1
        return bool(self.evidence >= ENOUGH)
