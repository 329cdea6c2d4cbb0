"""What each station has asked and claimed by ARP, in tables of fixed size. Compiled.

In an ARP packet's record, `sequence` is the sender's address and `acknowledged` the target's.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import cython
from cython.cimports.edgeward.detect.arp_tables import (
    ADDRESSES,
    ANSWER_WITHIN_US,
    CLAIMANTS,
    CLAIMS,
    CLAIMS_WITHIN_US,
    CONTESTED_CLAIMS,
    HANDOVER_US,
    LONE_CLAIMS,
    OWNED_FOR_US,
    OWNERS,
    PORTS_APART,
    REPLY,
    REQUEST,
    ROUTED_SENDERS,
    SAMPLED_PACKETS,
    SEEKERS,
    SHARED_CLAIMS,
    SOUGHT,
    STATIONS,
    SWEEP_ADDRESSES,
    SWEEP_WITHIN_US,
    TWO_FACED_CLAIMS,
    Claim,
    Claims,
    Owners,
    Question,
    Senders,
    Sought,
    Station,
)
from cython.cimports.edgeward.net.record_table import Records
from cython.cimports.edgeward.net.records import ARP, SECOND, Packet
from cython.cimports.edgeward.net.views import View, packet_at, packets_of

LONG_AGO = cython.declare(cython.longlong, -(1 << 61))


class Culprit(NamedTuple):
    """A station that sweeps or spoofs. Addresses are IPv4, as numbers."""

    mac: int
    address: int  # 0 if it never asked from one
    first_us: int
    time_us: int
    interface: int
    sought: list[int]  # the absent addresses, if it sweeps
    claims: list[tuple[int, int, bool]]  # if it spoofs: the address, who was told, and if contested


class ArpTables:
    """Entries that were seen again, or hold evidence, outlast the one-off senders of a storm."""

    def __init__(self) -> None:
        self.stations = Records(STATIONS, cython.sizeof(Station))  # by MAC address
        self.senders = Records(STATIONS, cython.sizeof(Senders))
        self.sought = Records(SEEKERS, cython.sizeof(Sought))
        self.claims = Records(CLAIMANTS, cython.sizeof(Claims))
        self.owners = Records(ADDRESSES, cython.sizeof(Owners))  # by IP address
        self.asked = Records(ADDRESSES, cython.sizeof(Question))  # by asker and address
        self.sample_due_us = 0

    def evictions(self) -> int:
        tables = self.stations, self.sought, self.claims, self.owners
        return sum([records.table.evictions for records in tables])

    def examine(self, packets: Any) -> list[Culprit]:
        """Gives each culprit at most once a second."""
        self.sweeps_and_spoofs: list[Culprit] = []
        view = packets_of(packets)
        if view.count and packet_at(view, view.count - 1).time_us >= self.sample_due_us:
            self.sample_due_us = packet_at(view, view.count - 1).time_us + SECOND
            self.find_routers(view)
        for i in range(view.count):
            if packet_at(view, i).kind == ARP:
                self.take(packet_at(view, i))
        return self.sweeps_and_spoofs

    def find_routers(self, packets: View) -> int:
        i = 0
        while i < packets.count:
            packet = packet_at(packets, i)
            i += packets.count // SAMPLED_PACKETS + 1
            address = packet.src_lo
            if packet.kind == ARP or packet.src_hi or packet.src_lo >> 32 != 0xFFFF or not address:
                continue
            senders = cython.cast("Senders*", self.senders.claim(packet.src_mac, packet.time_us))
            known = False
            for n in range(senders.count):
                known |= senders.addresses[n] == address
            if not known and senders.count <= ROUTED_SENDERS:  # and its own address
                senders.addresses[senders.count] = address
                senders.count += 1
        return 0

    def take(self, packet: Packet) -> int:
        now_us = packet.time_us
        station = cython.cast("Station*", self.stations.claim(packet.src_mac, now_us))
        if self.stations.table.fresh:
            station.swept_us = station.spoofed_us = LONG_AGO
        else:
            self.stations.table.keep(self.stations.slot, now_us + OWNED_FOR_US)
        sweeps = False
        if packet.icmp_type == REQUEST and packet.sequence != packet.acknowledged:
            station.address = station.address or packet.sequence
            pair = cython.cast(cython.ulonglong, packet.sequence) << 32 | packet.acknowledged
            cython.cast("Question*", self.asked.claim(pair, now_us))[0] = Question(now_us, 0)
            sweeps = self.is_sweeping(packet)
        spoofs = packet.sequence != 0 and self.is_spoofing(station, packet)
        if spoofs and now_us - station.spoofed_us >= SECOND:
            station.spoofed_us = now_us
            self.sweeps_and_spoofs.append(self.spoof_of(station, packet))
        elif sweeps and not spoofs and now_us - station.swept_us >= SECOND:
            station.swept_us = now_us
            self.sweeps_and_spoofs.append(self.sweep_of(station, packet))
        return 0

    def routes(self, mac: int) -> bool:
        senders = cython.cast("Senders*", self.senders.find(mac))
        return bool(senders != cython.NULL and senders.count > ROUTED_SENDERS)

    def is_sweeping(self, packet: Packet) -> bool:
        if self.routes(packet.src_mac) or self.owners.find(packet.acknowledged):
            return False
        now_us = packet.time_us
        sought = cython.cast("Sought*", self.sought.claim(packet.src_mac, now_us))
        kept = 0
        for i in range(sought.count):
            recent = now_us - sought.times_us[i] <= SWEEP_WITHIN_US
            sought.addresses[kept] = sought.addresses[i]
            sought.times_us[kept] = sought.times_us[i]
            kept += recent and sought.addresses[i] != packet.acknowledged
        # Those that have answered since are looked for only if that could change the verdict.
        check = kept + 1 >= SWEEP_ADDRESSES and sought.checked != self.owners.table.claims
        first = kept == SOUGHT
        if first or check:
            sought.count = kept
            kept = 0
            for i in range(first, sought.count):
                sought.addresses[kept] = sought.addresses[i]
                sought.times_us[kept] = sought.times_us[i]
                kept += not (check and self.owners.find(sought.addresses[i]) != cython.NULL)
            sought.checked = self.owners.table.claims
        sought.addresses[kept] = packet.acknowledged
        sought.times_us[kept] = now_us
        sought.count = kept + 1
        self.sought.table.keep(self.sought.slot, now_us + min(kept, SWEEP_ADDRESSES) * SECOND)
        return bool(sought.count >= SWEEP_ADDRESSES)

    def note_owner(self, owners: Owners, packet: Packet) -> Any:
        """Returns when the station last claimed the address, or else the present."""
        own = owners.count
        for i in range(owners.count):
            if owners.macs[i] == packet.src_mac:
                own = i
        before_us = owners.times_us[own] if own < owners.count else packet.time_us
        owners.macs[own] = packet.src_mac
        owners.times_us[own] = packet.time_us
        owners.count += own == owners.count
        if owners.count > OWNERS:
            oldest = 0
            for i in range(owners.count):
                if owners.times_us[i] < owners.times_us[oldest]:
                    oldest = i
            owners.count -= 1
            for i in range(oldest, owners.count):
                owners.macs[i] = owners.macs[i + 1]
                owners.times_us[i] = owners.times_us[i + 1]
        return before_us

    def is_spoofing(self, station: Station, packet: Packet) -> bool:
        now_us = packet.time_us
        owners = cython.cast("Owners*", self.owners.claim(packet.sequence, now_us))
        if owners.count:
            self.owners.table.keep(self.owners.slot, now_us + OWNED_FOR_US)
        before_us = self.note_owner(owners, packet)
        rival_us = LONG_AGO
        rival = 0
        for i in range(owners.count):
            if owners.macs[i] != packet.src_mac and owners.times_us[i] > rival_us:
                rival_us = owners.times_us[i]
                rival = owners.macs[i]
        if packet.icmp_type == REPLY and packet.sequence != packet.acknowledged:
            pair = cython.cast(cython.ulonglong, packet.acknowledged) << 32 | packet.sequence
            question = cython.cast("Question*", self.asked.find(pair))
            suspect = not question or now_us - question.time_us > ANSWER_WITHIN_US
            if not suspect:
                self.note_answer(station, question, packet)
            contested = now_us - rival_us < OWNED_FOR_US
        else:
            # A new lease or a failover is announced too, but then the old owner falls silent.
            contested = owners.macs[0] != packet.src_mac and packet.sequence != station.address
            persists = now_us - before_us < HANDOVER_US or self.routes(rival)
            suspect = contested = contested and rival_us > before_us and persists
        if not suspect:
            return False
        # Bonded ports share an address, have no other, and take turns to answer for it.
        shared = (
            station.address in (0, packet.sequence)
            and rival != 0
            and not self.routes(rival)
            and (
                station.answers_for == packet.sequence
                or max(rival, packet.src_mac) - min(rival, packet.src_mac) <= PORTS_APART
            )
        )
        contested = contested and packet.sequence != station.address
        return self.add_claim(station, packet, contested, shared)

    def note_answer(self, station: Station, question: Question, packet: Packet) -> int:
        """A spoofer's answer races the owner's, so neither then counts as the only one."""
        if question.answered_by in (0, packet.src_mac):
            question.answered_by = packet.src_mac
            station.answers_for = packet.sequence
        else:
            station.answers_for = 0
            other = cython.cast("Station*", self.stations.find(question.answered_by))
            if other:
                other.answers_for = 0
        return 0

    def add_claim(self, station: Station, packet: Packet, contested: bool, shared: bool) -> bool:
        """Returns whether the station's claims now amount to spoofing."""
        now_us = packet.time_us
        claims = cython.cast("Claims*", self.claims.claim(packet.src_mac, now_us))
        made = claims.made
        # Copies from a mirror port, and a driver's bursts, count once.
        for i in range(max(claims.count - 8, 0), claims.count):
            if (
                made[i].address == packet.sequence
                and made[i].listener == packet.acknowledged
                and now_us - made[i].time_us < 200_000
            ):
                return False
        first = claims.count == CLAIMS
        while first < claims.count and now_us - made[first].time_us > CLAIMS_WITHIN_US:
            first += 1
        claims.count -= first
        for i in range(claims.count):
            made[i] = made[first + i]
        made[claims.count] = Claim(now_us, packet.sequence, packet.acknowledged, contested, shared)
        claims.count += 1
        if contested or claims.count > 1:
            self.claims.table.keep(self.claims.slot, now_us + CLAIMS_WITHIN_US)
        disputes = own = repeats = 0
        two_faced = False
        for i in range(claims.count):
            two_faced |= made[i].address != (station.address or made[0].address)
        for i in range(claims.count):
            if made[i].shared and not two_faced:
                repeats += made[i].listener == packet.acknowledged
            else:
                own += 1
                disputes += made[i].contested
        return bool(
            disputes >= CONTESTED_CLAIMS
            or (two_faced and own >= TWO_FACED_CLAIMS)
            or (not station.address and own >= LONE_CLAIMS)
            or repeats >= SHARED_CLAIMS
        )

    def sweep_of(self, station: Station, packet: Packet) -> Culprit:
        sought = cython.cast("Sought*", self.sought.find(packet.src_mac))
        addresses = [sought.addresses[i] for i in range(sought.count)]
        times_us = sought.times_us[0], packet.time_us
        return Culprit(packet.src_mac, station.address, *times_us, packet.interface, addresses, [])

    def spoof_of(self, station: Station, packet: Packet) -> Culprit:
        claims = cython.cast("Claims*", self.claims.find(packet.src_mac))
        made = claims.made
        told = [(made[i].address, made[i].listener, made[i].contested) for i in range(claims.count)]
        times_us = made[0].time_us, packet.time_us
        return Culprit(packet.src_mac, station.address, *times_us, packet.interface, [], told)
