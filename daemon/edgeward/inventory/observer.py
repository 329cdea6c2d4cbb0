"""Counts each packet for its devices, and gathers evidence of new ones. Compiled."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.decode.spans import u8, u16
from cython.cimports.edgeward.inventory.bindings import (
    CURRENT,
    FORWARDS,
    LINKED,
    SETTLED,
    UPLINK,
    USES_ROUTER,
    Binding,
    Bindings,
    binding_of,
    key_of,
)
from cython.cimports.edgeward.inventory.observer import (
    ANSWERED,
    ASKED,
    CANDIDATES,
    CLAIMED,
    CLIENT,
    NEIGHBOUR,
    PERSISTED,
    PRIVATE,
    RETELL_US,
    ROUTED,
    SPOKE,
    TUNNELLED,
    VERIFIED,
    Candidate,
    End,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import (
    ACK,
    ARP,
    FIN,
    ICMP,
    ICMPV6,
    RST,
    SYN,
    TCP,
    UDP,
    WHOLE,
    Packet,
)
from cython.cimports.edgeward.net.scope import is_local
from cython.cimports.edgeward.net.views import frame_at, frames_of, packet_at, packets_of
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory

BROADCAST = cython.declare(cython.ulonglong, 0xFFFFFFFFFFFF)
LINK_GROUPS = cython.declare(cython.ulonglong, 0xFFFFE0000000)  # 224.0.0.0/24
SSDP_GROUP = cython.declare(cython.ulonglong, 0xFFFFEFFFFFFA)
ALL_REMOTE = [0 < first < 224 and first not in (10, 127, 169, 172, 192) for first in range(256)]
# The same layout as `Candidate` in observer.pxd; Cython checks that when it takes an array.
CANDIDATE = np.dtype(
    [
        ("sent", np.uint64),  # these three wait here until the pair has a device
        ("received", np.uint64),
        ("packets", np.uint64),
        ("lent_sent", np.uint64),  # and these three went to its MAC's device meanwhile
        ("lent_received", np.uint64),
        ("lent_packets", np.uint64),
        ("sent_to", np.uint64),  # the latest peers, mixed with the ports
        ("heard_from", np.uint64),
        ("sender", np.uint64),  # of a pair with no MAC: the one that its address last sent from
        ("first_us", np.int64),
        ("told_us", np.int64),
        ("expected", np.uint32),  # the acknowledgement that would verify it
        ("spoken", np.uint32),
        ("evidence", np.uint16),
        ("told", np.uint16),
    ],
    align=True,
)


class Budget:
    """A token bucket on the traffic's clock."""

    def __init__(self, burst: float, per_second: float) -> None:
        self.burst = self.tokens = burst
        self.per_us = per_second / 1e6
        self.last_us = self.refused = 0

    def take(self, now_us: int) -> bool:
        self.tokens = min(self.burst, self.tokens + max(now_us - self.last_us, 0) * self.per_us)
        self.last_us = now_us
        if self.tokens < 1:
            self.refused += 1
            return False
        self.tokens -= 1
        return True

    def drain(self) -> None:
        self.tokens = 0


def is_group(end: End) -> Any:
    """Multicast and broadcast, and what else can be no station's: loopback and reserved."""
    if end.mac >> 40 & 1:
        return True
    if end.hi:
        return end.hi >> 56 == 0xFF
    return end.lo == 1 or end.lo >> 29 & 7 == 7 or end.lo >> 24 & 0xFF == 127


def is_unspecified(end: End) -> Any:
    return not end.hi and not cython.cast(cython.uint, end.lo)


def is_internet(hi: int, lo: int) -> Any:
    """Whether it is plainly a remote host's address. Most are, by their first byte alone."""
    if hi:
        return hi >> 61 == 1
    return ALL_REMOTE[lo >> 24 & 0xFF] or (
        lo >> 24 & 0xFF in (169, 172, 192) and not is_local(0, lo)
    )


def is_routed(packet: Packet) -> Any:
    """Hosts start from 64, 128 or 255."""
    return 32 < packet.hops < 64 or 96 < packet.hops < 128 or 223 < packet.hops < 255


def is_discovery(packet: Packet) -> Any:
    return packet.kind == ARP or (packet.protocol == ICMPV6 and 130 <= packet.icmp_type <= 143)


def is_dhcp(packet: Packet) -> Any:
    return packet.protocol == UDP and packet.dst_port in (67, 68, 546, 547)


def is_request(packet: Packet) -> Any:
    """Whether its sender looks like the client. In mid-flow, only the ports can tell."""
    if packet.protocol == TCP and packet.flags & SYN:
        return not packet.flags & ACK
    if packet.protocol in (ICMP, ICMPV6):
        return packet.icmp_type == (8 if packet.protocol == ICMP else 128)
    return packet.src_port > packet.dst_port and packet.dst_port < 32768 and not packet.flags & RST


def share_prefix(one: End, other: End, ipv4_bits: int) -> Any:
    return one.hi == other.hi and (one.hi != 0 or not (one.lo ^ other.lo) >> (32 - ipv4_bits))


def claim_in(packet: Packet) -> Any:
    """Whether the packet says that its source is on this link. None of these crosses a router."""
    if packet.kind == ARP:
        return CLAIMED | ASKED if packet.icmp_type == 1 else CLAIMED
    if packet.protocol == ICMPV6 and 133 <= packet.icmp_type <= 136:
        return CLAIMED if packet.icmp_type == 136 else CLAIMED | ASKED
    if packet.src_hi:
        return CLAIMED if packet.src_hi >> 54 == 0x3FA or packet.dst_hi >> 48 == 0xFF02 else 0
    if packet.dst_mac == BROADCAST or packet.dst_lo >> 8 == LINK_GROUPS >> 8:
        return 0 if is_routed(packet) else CLAIMED
    return CLAIMED if packet.dst_lo == SSDP_GROUP and not is_routed(packet) else 0


def exchange_in(packet: Packet, candidate: Candidate, end: End, peer: End) -> Any:
    """The evidence that this packet completes. Anyone answers a forged SYN, ARP or DHCP message."""
    if packet.kind != WHOLE or packet.quoted_protocol or is_discovery(packet) or is_dhcp(packet):
        return 0
    if packet.protocol == TCP:
        if end.sends:
            proves = packet.flags & ACK and packet.acknowledged == candidate.expected
            return VERIFIED if proves and candidate.expected else 0
        # A bare ACK may only repeat a number that the sender of a forgery chose.
        if packet.payload or packet.flags & (SYN | FIN):
            opens_or_closes = packet.flags & (SYN | FIN) != 0
            candidate.expected = packet.sequence + packet.payload + opens_or_closes
        return 0
    if packet.protocol in (ICMP, ICMPV6) and packet.icmp_type not in (0, 8, 128, 129):
        return 0
    other = (peer.hi + peer.lo << 16) + (packet.src_port ^ packet.dst_port)
    if end.sends:
        candidate.sent_to = other
        return ANSWERED if candidate.heard_from == other else 0
    candidate.heard_from = other
    return ANSWERED if candidate.sent_to == other else 0


class Observer:
    """Follows pairs of a MAC and an address, and calls Python only with news, within budgets.

    `on_evidence(mac, hi, lo, evidence, first_us, now_us)` is told of a pair that looks local, and
    `on_router(mac)` of a MAC through which a device reaches the internet.
    """

    def __init__(self, bindings: Bindings, on_evidence: Any, on_router: Any) -> None:
        self.bindings = bindings
        self.keys = KeyTable(CANDIDATES)
        self.candidates: Any = table_memory(CANDIDATES, CANDIDATE)
        self.on_evidence, self.on_router = on_evidence, on_router
        # Apart, so that what is easy to forge cannot use up the turn of what is hard.
        self.strangers = Budget(128, 10)
        self.news = Budget(32768, 100)
        self.exchanges = Budget(32768, 100)
        self.offset_us = 0

    @property
    def evictions(self) -> int:
        return int(self.keys.evictions)

    def observe(self, packets: Any, start: int, stop: int) -> int:
        """Takes `packets[start:stop]`."""
        rows, bindings = packets_of(packets), self.bindings
        source = cython.declare(End)
        target = cython.declare(End)
        source.sends, target.sends = True, False
        for i in range(max(start, 0), min(stop, rows.count)):
            packet = packet_at(rows, i)
            if self.count_routine(bindings, packet):
                continue
            self.locate(cython.address(source), packet.src_mac, packet.src_hi, packet.src_lo)
            self.locate(cython.address(target), packet.dst_mac, packet.dst_hi, packet.dst_lo)
            if self.visit(packet, cython.address(source), cython.address(target)):
                source.binding = binding_of(self.bindings, source.key)  # the table may have moved
                target.binding = binding_of(self.bindings, target.key)
            if packet.kind != ARP or packet.dst_mac or packet.icmp_type != 1:
                self.visit(packet, cython.address(target), cython.address(source))
        return 0

    def count_routine(self, bindings: Bindings, packet: Packet) -> Any:
        """Counts a packet between a settled device and the internet, which is all that most need.

        Its direction cannot be predicted, so nothing here branches on it.
        """
        uplink = bindings.uplink
        inbound = packet.src_mac == uplink
        near = cython.address(packet.src_hi) + 2 * inbound
        far = cython.address(packet.dst_hi) - 2 * inbound
        if not uplink or cython.address(packet.dst_mac)[-inbound] != uplink:
            return False
        if packet.protocol not in (TCP, UDP) or not is_internet(far[0], far[1]):
            return False
        mac = packet.src_mac ^ packet.dst_mac ^ uplink
        binding = binding_of(bindings, key_of(bindings, mac, near[0], near[1]))
        if not binding or ~binding.flags & (SETTLED | LINKED | USES_ROUTER):
            return False
        if binding_of(bindings, key_of(bindings, uplink, far[0], far[1])):
            return False
        binding.packets += 1
        cython.address(binding.sent)[inbound] += packet.length
        binding.last_us += (packet.time_us - self.offset_us - binding.last_us) & (inbound - 1)
        return True

    def count_undecoded(self, data: Any, frames: Any, packets: Any) -> int:
        """Counts the Ethernet frames that gave no packet, such as EAPOL and LLDP."""
        end = cython.declare(End)
        raw, rows, decoded, at = memory_of(data), frames_of(frames), packets_of(packets), 0
        for i in range(rows.count):
            frame = frame_at(rows, i)
            while at < decoded.count and packet_at(decoded, at).frame < i:
                at += 1
            if (at < decoded.count and packet_at(decoded, at).frame == i) or frame.link_type != 1:
                continue
            # Otherwise it was dropped as a copy, or as the carrier of a mirrored packet.
            ether_type = u16(raw, frame.offset + 12) if frame.captured >= 14 else 0x0800
            if ether_type not in (0x0800, 0x0806, 0x86DD, 0x8100, 0x88A8, 0x8864):
                for side in range(2):
                    end.mac, end.sends = 0, side
                    for k in range(6):
                        end.mac = end.mac << 8 | u8(raw, frame.offset + 6 * side + k)
                    self.count_by_mac(cython.address(end), frame.length, 0)
        return 0

    def collect(self, mac: int, hi: int, lo: int) -> tuple[int, int, int]:
        """Takes the bytes sent, bytes received and packets that a pair had before its device."""
        slot = self.keys.find(key_of(self.bindings, mac, hi, lo))
        if slot < 0:
            return 0, 0, 0
        candidate = cython.address(self.candidates[slot])
        counts = candidate.sent, candidate.received, candidate.packets
        candidate.sent = candidate.received = candidate.packets = 0
        return counts

    def recall(self, mac: int, hi: int, lo: int) -> tuple[int, int, int]:
        """As `collect`, for what was counted for the MAC's own device meanwhile."""
        slot = self.keys.find(key_of(self.bindings, mac, hi, lo))
        if slot < 0:
            return 0, 0, 0
        candidate = cython.address(self.candidates[slot])
        counts = candidate.lent_sent, candidate.lent_received, candidate.lent_packets
        candidate.lent_sent = candidate.lent_received = candidate.lent_packets = 0
        return counts

    def reset(self, mac: int, hi: int, lo: int) -> int:
        """Forgets the evidence about a pair, but not the bytes that wait for its device."""
        slot = self.keys.find(key_of(self.bindings, mac, hi, lo))
        if slot >= 0:
            candidate = cython.address(self.candidates[slot])
            sent, received, packets = candidate.sent, candidate.received, candidate.packets
            memset(candidate, 0, cython.sizeof(Candidate))
            candidate.sent, candidate.received, candidate.packets = sent, received, packets
        return 0

    def locate(self, end: End, mac: int, hi: int, lo: int) -> int:
        end.mac, end.hi, end.lo = mac, hi, lo
        end.key = key_of(self.bindings, mac, hi, lo)
        end.binding = binding_of(self.bindings, end.key)
        return 0

    def count(self, binding: Binding, end: End, size: int, time_us: int) -> None:
        binding.packets += 1
        if not end.sends:
            binding.received += size
            return
        binding.sent += size
        if time_us:
            binding.last_us = time_us - self.offset_us

    def count_by_mac(self, end: End, size: int, time_us: int) -> int:
        """For a frame that has no address to go by."""
        if not end.mac or end.mac >> 40 & 1:
            return 0
        key = key_of(self.bindings, end.mac, 0, 0)
        station = binding_of(self.bindings, key)
        if station:
            self.count(station, end, size, time_us)
            return 0
        candidate = self.candidate(key, time_us)
        candidate.packets += 1
        candidate.sent += size if end.sends else 0
        candidate.received += 0 if end.sends else size
        return 0

    def candidate(self, key: int, time_us: int) -> Any:
        candidate = cython.address(self.candidates[self.keys.claim(key, time_us)])
        if self.keys.fresh:
            memset(candidate, 0, cython.sizeof(Candidate))
        if not candidate.first_us:
            candidate.first_us = time_us
        return candidate

    def visit(self, packet: Packet, end: End, peer: End) -> int:
        """Returns 1 if it called Python."""
        if end.binding:
            self.count(end.binding, end, packet.length, packet.time_us)
            if end.binding.flags & (SETTLED | LINKED) == SETTLED | LINKED:
                return 0
        claim = claim_in(packet) if end.sends else 0
        if end.binding != cython.NULL and end.binding.flags & SETTLED and not claim & ASKED:
            return 0
        if is_unspecified(end) or is_group(end):
            return 0 if end.binding else self.count_by_mac(end, packet.length, packet.time_us)
        remote = not end.binding and not claim and not is_local(end.hi, end.lo)
        routed = remote and end.mac != 0 and end.mac == self.bindings.uplink
        known = peer.binding != cython.NULL
        if routed and known and (end.sends or peer.binding.flags & USES_ROUTER):
            return 0
        return self.examine(packet, end, peer, claim, remote)

    def examine(self, packet: Packet, end: End, peer: End, claim: int, remote: bool) -> int:
        """The rarer cases. `remote` says that nothing so far speaks for a local station."""
        station = binding_of(self.bindings, key_of(self.bindings, end.mac, 0, 0))
        counted = end.binding != cython.NULL
        if counted:
            return self.weigh(packet, end, peer, station, claim, True)
        if station != cython.NULL and station.device != 0 and not station.flags & FORWARDS:
            # Until it is seen to use a router, it may be one.
            counted = station.flags & USES_ROUTER or is_local(end.hi, end.lo) or is_dhcp(packet)
            if counted:
                self.count(station, end, packet.length, packet.time_us)
        if remote and not peer.binding and not end.hi and is_local(peer.hi, peer.lo):
            return 0  # the local end is the other one
        if remote and peer.binding:
            if not end.sends and is_request(packet) and not share_prefix(end, peer, 16):
                return self.note_router(packet, end, peer, station)
            if not end.hi or not station or station.flags & FORWARDS:
                return 0  # a remote party
        return self.weigh(packet, end, peer, station, claim, counted)

    def weigh(
        self, packet: Packet, end: End, peer: End, station: Binding, claim: int, counted: bool
    ) -> int:
        candidate = self.candidate(end.key, packet.time_us)
        if not counted:
            candidate.packets += 1
            candidate.sent += packet.length if end.sends else 0
            candidate.received += 0 if end.sends else packet.length
        elif not end.binding:
            candidate.lent_packets += 1
            candidate.lent_sent += packet.length if end.sends else 0
            candidate.lent_received += 0 if end.sends else packet.length
        # A Linux cooked capture names only senders, so there the two directions meet by address.
        shared = candidate
        if end.mac and not packet.dst_mac:
            shared = self.candidate(key_of(self.bindings, 0, end.hi, end.lo), packet.time_us)
            shared.sender = end.mac
        evidence = claim | exchange_in(packet, shared, end, peer)
        if not end.mac and shared.sender:
            end.mac, end.key = shared.sender, key_of(self.bindings, shared.sender, end.hi, end.lo)
            candidate = self.candidate(end.key, packet.time_us)
        if end.sends and not is_discovery(packet):
            candidate.spoken += 1
            evidence |= SPOKE | (PERSISTED if candidate.spoken >= 3 else 0)
            evidence |= ROUTED if is_routed(packet) else 0
            evidence |= CLIENT if is_request(packet) else 0
        evidence |= TUNNELLED if packet.tunnel else 0
        evidence |= NEIGHBOUR if share_prefix(end, peer, 24) else 0
        evidence |= candidate.evidence | (PRIVATE if is_local(end.hi, end.lo) else 0)
        candidate.evidence = evidence
        # Time alone can pass an address to a claimant, or make room for a device.
        placed = end.binding != cython.NULL and not ~end.binding.flags & (CURRENT | LINKED)
        recent = packet.time_us - candidate.told_us < RETELL_US
        if evidence == candidate.told and (placed or recent):
            return 0
        if not end.binding and not self.looks_local(evidence, end, peer, station):
            return 0
        budget = self.strangers
        if evidence & (ANSWERED | VERIFIED):
            budget = self.exchanges
        elif end.binding or (evidence & CLAIMED and evidence & SPOKE):
            budget = self.news
        if not budget.take(packet.time_us):
            return 0
        candidate.told, candidate.told_us = evidence, packet.time_us
        self.on_evidence(end.mac, end.hi, end.lo, evidence, candidate.first_us, packet.time_us)
        return 1

    def looks_local(self, evidence: int, end: End, peer: End, station: Binding) -> Any:
        if evidence & CLAIMED:
            return True
        exchanged = evidence & (ANSWERED | VERIFIED)
        owned = station != cython.NULL and station.device and not station.flags & FORWARDS
        if end.hi and owned and not evidence & ROUTED:
            return exchanged or evidence & PERSISTED  # another of IPv6's many addresses
        if evidence & PRIVATE:
            alone = not station and not evidence & ROUTED
            return exchanged or (alone and evidence & PERSISTED)
        # Every flow has a local end. If nothing marks the other as such, it is the client.
        outside = not peer.binding and not is_local(peer.hi, peer.lo)
        return exchanged and evidence & CLIENT and outside

    def note_router(self, packet: Packet, end: End, peer: End, station: Binding) -> int:
        """A device has sent to `end`, which is on the internet."""
        if not end.mac or end.mac == peer.mac or is_routed(packet):
            return 0
        sender = binding_of(self.bindings, key_of(self.bindings, peer.mac, 0, 0))
        if sender:
            sender.flags |= USES_ROUTER
            peer.binding.flags |= USES_ROUTER
        if station and station.flags & UPLINK:
            self.bindings.uplink = end.mac
            return 0
        if not self.news.take(packet.time_us):
            return 0
        self.on_router(end.mac)
        return 1
