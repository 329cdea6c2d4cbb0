"""The unusual IP protocols that each host has tried on another. Compiled."""

from __future__ import annotations

from typing import Any, NamedTuple

import cython
from cython.cimports.edgeward.detect.protocol_table import MIN_PROTOCOLS, SLOTS, Pair
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import Packet, mix
from cython.cimports.edgeward.net.views import packet_at, packets_of
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory

# ICMP, IGMP, IP in IP, TCP, UDP, IPv6 in IP, GRE, ESP, AH, ICMPv6, OSPF, PIM, VRRP and SCTP.
# ARP's packets have the number 0.
IN_USE = (0, 1, 2, 4, 6, 17, 41, 47, 50, 51, 58, 89, 103, 112, 132)
FORGOTTEN_AFTER_US = cython.declare(cython.longlong, 3_600_000_000)
# A pair outlasts newer ones by this much for each protocol, so single decoys displace each other.
RANK_US = cython.declare(cython.longlong, 120_000_000)


class ProtocolScan(NamedTuple):
    """A pair of hosts with enough protocols, as of the end of a batch."""

    place: int  # of one of its packets in the batch
    first_us: int
    last_us: int
    packets: int
    protocols: int


class ProtocolTable:
    def __init__(self) -> None:
        self.keys = KeyTable(SLOTS)
        self.memory = table_memory(SLOTS * cython.sizeof(Pair))
        self.batch = 0
        self.unusual: Any
        for number in range(256):
            self.unusual[number] = number not in IN_USE

    def pair(self, slot: int) -> Pair:
        return cython.cast("Pair*", cython.address(self.memory[slot * cython.sizeof(Pair)]))

    def examine(self, packets: Any) -> Any:
        """The scans that have a packet in this batch, each once."""
        self.batch += 1
        found: list[tuple[int, int]] = []
        view = packets_of(packets)
        for i in range(view.count):
            if self.unusual[packet_at(view, i).protocol]:
                slot = self.count(packet_at(view, i))
                if (
                    self.pair(slot).protocols >= MIN_PROTOCOLS
                    and self.pair(slot).batch != self.batch
                ):
                    self.pair(slot).batch = self.batch
                    found.append((i, slot))
        scans = []
        for i, slot in found:
            pair = self.pair(slot)
            if pair.batch == self.batch:  # or else another pair has taken the slot since
                scans.append(
                    ProtocolScan(i, pair.first_us, pair.last_us, pair.packets, pair.protocols)
                )
        return scans

    def count(self, packet: Packet) -> Any:
        """Returns the slot of the packet's pair."""
        key = mix(mix(self.keys.seed + packet.tunnel, packet.src_hi), packet.src_lo)
        key = mix(mix(key, packet.dst_hi), packet.dst_lo)
        slot = self.keys.claim(key, packet.time_us)
        pair = self.pair(slot)
        if self.keys.fresh or packet.time_us - pair.last_us > FORGOTTEN_AFTER_US:
            memset(pair, 0, cython.sizeof(Pair))
            pair.first_us = packet.time_us
        bit = cython.cast(cython.ulonglong, 1) << (packet.protocol & 63)
        pair.protocols += not pair.tried[packet.protocol >> 6] & bit
        pair.tried[packet.protocol >> 6] |= bit
        pair.packets += 1
        pair.last_us = packet.time_us
        self.keys.keep(slot, packet.time_us + min(pair.protocols, MIN_PROTOCOLS) * RANK_US)
        return slot
