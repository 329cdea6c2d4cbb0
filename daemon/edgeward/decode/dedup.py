"""Counts a forwarded packet once when several interfaces saw it. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.dedup import (
    DESTINATION,
    FIELDS,
    INTERFACE,
    LATEST,
    MARK,
    PLACE,
    SHADOW_US,
    SOURCE,
    TIME,
    WINDOW_US,
)
from cython.cimports.edgeward.net.records import ARP, Packet, mix

from edgeward.base.memory import table_memory
from edgeward.net.packets import PACKET


class Deduplicator:
    """Packets are matched on fields that routing and NAT leave alone.

    Of two copies, the one from the interface listed first stays, so that both directions of a
    translated connection keep the same addresses. A match also puts the connection in shadow on
    the other interface: its packets are dropped there even unmatched, as when offload has cut
    them up differently on the way out.
    """

    def __init__(self) -> None:
        self.recent = table_memory((1 << 14, FIELDS), np.int64)
        self.shadows = table_memory((1 << 14, 2), np.int64)  # mark and time, of the latest match
        self.latest: Any = np.zeros(LATEST, PACKET)
        self.seed = int.from_bytes(os.urandom(8))
        self.passed = 0
        self.only_interface = -1
        self.dropped = 0

    def drop(self, packets: Any) -> int:
        """Moves the packets that stay to the front, and returns their number."""
        if self.only_interface != -2:
            if self.one_interface(packets):
                return self.pass_all(packets)
            for number in range(max(self.passed - LATEST, 0), self.passed):
                self.stays(self.latest, number % LATEST, number - self.passed)
        kept = 0
        for i in range(len(packets)):
            if self.stays(packets, i, kept):
                packets[kept] = packets[i]
                kept += 1
        self.dropped += len(packets) - kept
        self.passed += kept
        return kept

    def pass_all(self, packets: Any) -> int:
        """Until a second interface shows, only the last few can have a copy yet to come."""
        for i in range(max(len(packets) - LATEST, 0), len(packets)):
            self.latest[(self.passed + i) % LATEST] = packets[i]
        self.passed += len(packets)
        return len(packets)

    def one_interface(self, packets: Any) -> bool:
        if self.only_interface == -1 and len(packets):
            self.only_interface = packets[0].interface
        for i in range(len(packets)):
            if packets[i].interface != self.only_interface:
                self.only_interface = -2
                break
        return self.only_interface != -2

    def stays(self, packets: Any, i: int, kept: int) -> bool:
        packet = cython.address(packets[i])
        mark = self.fingerprint(packet)
        source = mix(mix(self.seed + packet.src_port, packet.src_hi), packet.src_lo) >> 2
        destination = mix(mix(self.seed + packet.dst_port, packet.dst_hi), packet.dst_lo) >> 2
        ends = source + destination + packet.tunnel
        seen = cython.address(self.recent[mark % len(self.recent), 0])
        if (
            seen[MARK] == mark
            and seen[INTERFACE] != packet.interface
            and -WINDOW_US < packet.time_us - seen[TIME] < WINDOW_US
            and (seen[SOURCE] == source or seen[DESTINATION] == destination)  # NAT changes one
        ):
            if packet.interface > seen[INTERFACE] and seen[PLACE] >= 0:
                self.suppress_flow(ends, packet.interface, packet)
                return False
            if packet.interface < seen[INTERFACE]:
                other = seen[SOURCE] + seen[DESTINATION] + packet.tunnel
                self.suppress_flow(other, seen[INTERFACE], packet)
            if seen[PLACE] >= self.passed:
                packets[seen[PLACE] - self.passed] = packets[i]
            stays = seen[PLACE] < 0 and not self.is_suppressed(ends, packet)
        else:
            seen[PLACE] = -1
            stays = not self.is_suppressed(ends, packet)
        if stays:
            seen[PLACE] = self.passed + kept
        seen[MARK] = mark
        seen[TIME] = packet.time_us
        seen[INTERFACE] = packet.interface
        seen[SOURCE] = source
        seen[DESTINATION] = destination
        return bool(stays)

    def fingerprint(self, packet: Packet) -> Any:
        tag = mix(
            self.seed + packet.tunnel, packet.ident | packet.protocol << 16 | packet.kind << 24
        )
        tag = mix(mix(tag, packet.sequence), packet.acknowledged)
        tag = mix(mix(tag, packet.payload), packet.window << 8 | packet.flags)
        return mix(mix(tag, packet.icmp_type), packet.src_mac if packet.kind == ARP else 0) >> 1

    def suppress_flow(self, ends: int, interface: int, packet: Packet) -> int:
        # A forged ARP reply has the addresses of the true one, and must be seen.
        if packet.kind != ARP:
            mark = mix(ends, interface << 8 | packet.protocol) >> 1
            self.shadows[mark % len(self.shadows), 0] = mark
            self.shadows[mark % len(self.shadows), 1] = packet.time_us
        return 0

    def is_suppressed(self, ends: int, packet: Packet) -> bool:
        mark = mix(ends, packet.interface << 8 | packet.protocol) >> 1
        slot = mark % len(self.shadows)
        age_us = packet.time_us - self.shadows[slot, 1]
        recent = -WINDOW_US < age_us < SHADOW_US
        return bool(self.shadows[slot, 0] == mark and recent and packet.kind != ARP)
