"""The rule for `dns_spoofing`: two answers to one question that contradict each other. Compiled."""

from __future__ import annotations

import cython
from cython.cimports.edgeward.decode.name_rows import bytes_of, digest
from cython.cimports.edgeward.decode.name_writer import ADDRESS, Name
from cython.cimports.edgeward.decode.spans import Span
from cython.cimports.edgeward.detect.gate import Gate
from cython.cimports.edgeward.detect.messages import message_of
from cython.cimports.edgeward.detect.takeover.dns_races import (
    AUTHORITATIVE,
    EXCHANGES,
    KEPT_ADDRESSES,
    NO_SUCH_NAME,
    RACE_US,
    RECURSIVE,
    REPEATS_WITHIN_US,
    RETRIES_WITHIN_US,
    SUSPECTS,
    TRUNCATED,
    Exchange,
    Reply,
    Suspect,
)
from cython.cimports.edgeward.net.keys import key_of
from cython.cimports.edgeward.net.record_table import Records
from cython.cimports.edgeward.net.records import mix
from cython.cimports.edgeward.net.scope import is_local
from cython.cimports.libc.string import memset

from edgeward.decode.names import printable
from edgeward.detect.takeover.reports import Reports
from edgeward.net.packets import address_text, mac_number, mac_text


class DnsRaces:
    """A question that was sent twice may get two true answers, and a CDN's will differ."""

    def __init__(self, reports: Reports, gate: Gate) -> None:
        self.reports, self.gate = reports, gate
        self.exchanges = Records(EXCHANGES, cython.sizeof(Exchange))
        self.suspects = Records(SUSPECTS, cython.sizeof(Suspect))  # by the address in an answer

    def take_question(self, record: Name, name: Span) -> int:
        key = record.type | cython.cast(cython.ulonglong, record.src_port) << 16
        key = mix(key_of(key << 16 | record.transaction, record.src_lo), record.dst_lo)
        now_us = record.time_us
        exchange = cython.cast("Exchange*", self.exchanges.claim(digest(key, name), now_us))
        if not exchange.asked_us or now_us - exchange.asked_us > RETRIES_WITHIN_US:
            exchange.asker_mac, exchange.asked_mac = record.src_mac, record.dst_mac
            exchange.unanswered = exchange.first.time_us = 0
        exchange.asked_us = now_us
        # A copy that another station passes on is the same question.
        exchange.unanswered += record.src_mac == exchange.asker_mac
        return 0

    def take_response(self, records: Name, count: int, name: Span) -> int:
        key = records.type | cython.cast(cython.ulonglong, records.dst_port) << 16
        key = mix(key_of(key << 16 | records.transaction, records.dst_lo), records.src_lo)
        exchange = cython.cast("Exchange*", self.exchanges.find(digest(key, name)))
        if not exchange:
            return 0
        exchange.unanswered -= 1
        surplus = exchange.unanswered < 0
        # A failure may be followed by an answer, and a cut packet hides its addresses.
        telling = count > 1 or records.flags & 15 == NO_SUCH_NAME
        if not telling or records.flags & TRUNCATED:
            return 0
        first = cython.address(exchange.first)
        reply = cython.declare(Reply)
        if not first.time_us or records.time_us - first.time_us > RACE_US:
            read_reply(first, records, count)
            return 0
        second = cython.address(reply)
        read_reply(second, records, count)
        if not contradict(first, second):
            return 0
        # One resolver's answers come by one way, are of one make, and agree on what is local.
        diverted = first.local != second.local and first.count != 0 and second.count != 0
        remade = (first.flags ^ second.flags) & (AUTHORITATIVE | RECURSIVE) != 0
        unlike = first.mac != second.mac or first.local != second.local or remade
        if not (surplus or diverted or first.mac != second.mac):
            return 0
        early = late = False
        if not first.counted:
            first.counted = True
            early, late = self.recurs(first, name, 1), self.recurs(second, name, 2)
        if early or late or (surplus and unlike):
            self.report(records, name, exchange, second, early - late)
        return 0

    def recurs(self, reply: Reply, name: Span, place: int) -> bool:
        """Whether its address has had this place in a race for another name, or in two for this."""
        if not reply.count:
            return False
        now_us, key = reply.time_us, digest(0, name)
        address = key_of(reply.hi + place, reply.lo)
        suspect = cython.cast("Suspect*", self.suspects.claim(address, now_us))
        if not suspect.races or now_us - suspect.first_us > REPEATS_WITHIN_US:
            suspect.first_us, suspect.races, suspect.name = now_us, 0, key
        suspect.races += 1
        return bool(suspect.name != key or suspect.races >= 3)

    def report(self, record: Name, name: Span, exchange: Exchange, second: Reply, hint: int) -> int:
        """A `hint` above 0 speaks for the first answer being the forged one."""
        first = cython.address(exchange.first)
        if not self.gate.admits(key_of(first.mac, second.mac), exchange.asker_mac, record.time_us):
            return 0
        message, inventory = message_of(record), self.reports.inventory
        resolver = inventory.by_address(message.src_ip)
        own_macs = set(map(mac_number, resolver.macs if resolver else ()))
        grounds = [
            (second.mac in own_macs) - (first.mac in own_macs),
            first.local - second.local,
            (second.mac == exchange.asked_mac) - (first.mac == exchange.asked_mac),
            hint,
        ]
        forged, real = first, second
        if next(filter(None, grounds), 0) < 0:
            forged, real = second, first
        # Whoever forges the true sender's MAC too, or is beyond the router, cannot be named. And
        # a victim of ARP spoofing asks the forger, so that the router's late answer seems to stray.
        named = forged.mac != real.mac and (forged == first or not inventory.is_uplink(forged.mac))
        sender = f" from {mac_text(forged.mac)}" if named else ""
        reason = f"one question for {printable(bytes_of(name))} got two answers:"
        reason += f" {said(forged)}{sender}, which looks forged, and {said(real)}"
        message = message._replace(mac=forged.mac if named else 0)
        self.reports.blame_forger("dns_spoofing", message, reason, exchange.asked_us)
        return 0


def read_reply(reply: Reply, records: Name, count: int) -> None:
    memset(reply, 0, cython.sizeof(Reply))
    reply.time_us, reply.mac, reply.flags = records.time_us, records.src_mac, records.flags
    for i in range(count):
        record = records + i
        if record.kind != ADDRESS:
            continue
        nowhere = not record.address_hi and record.address_lo >> 24 in (0, 0xFFFF7F)
        local = nowhere or is_local(record.address_hi, record.address_lo)
        if not reply.count or (local and not reply.local):
            reply.hi, reply.lo, reply.local = record.address_hi, record.address_lo, local
        if reply.count < KEPT_ADDRESSES:
            reply.addresses[reply.count] = record.address_hi ^ record.address_lo
            reply.count += 1


def contradict(one: Reply, other: Reply) -> bool:
    if one.local != other.local:
        return True
    for i in range(one.count):
        for j in range(other.count):
            if one.addresses[i] == other.addresses[j]:
                return False
    return bool(one.count or other.count)


def said(reply: Reply) -> str:
    if not reply.count:
        return "no such name"
    return address_text(reply.hi, reply.lo) if reply.hi or reply.lo else "an address of zeros"
