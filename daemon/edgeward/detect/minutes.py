"""Adds scored rows to their devices' totals for the minute. Compiled."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.edgeward.records import (
    ANSWERED,
    ICMPV6,
    SECOND,
    TALKED,
    TCP,
    VERIFIED,
    Subject,
)

MINUTE_US = 60_000_000


class Present:
    """A device's minute in progress, and its totals of all time."""

    def __init__(self, all_packets: float, all_bytes: float, last_us: int) -> None:
        self.all_packets = all_packets
        self.all_bytes = all_bytes
        self.last_us = last_us
        self.departed = 0  # minutes in a row, before this one
        self.suspected = -1_000  # the number of its last minute with a suspect row
        self.flow: Subject
        self.begin(-1)

    def begin(self, number: int) -> None:
        self.number = number
        self.rows = 0
        self.snapshots = self.hosts = self.bytes = self.error = 0.0
        self.worst = -1.0
        self.suspect = False

    def strangest(self) -> Any:
        """The subject of the minute's strangest row, as a dictionary."""
        return self.flow


def is_local(subject: Subject, private: bool) -> Any:
    """Whether the source speaks neighbour discovery, or is private and was answered."""
    if subject.protocol == ICMPV6 and subject.icmp_type in (133, 135, 136):
        return True
    # A server answers a forged SYN like any other.
    return private and subject.marks & (VERIFIED | TALKED if subject.protocol == TCP else ANSWERED)


def tally(
    presents: Any,
    subjects: Any,
    hosts: Any,
    errors: Any,
    suspect: Any,
    private: Any,
    offset_us: int,
    meet: Any,
    close: Any,
) -> int:
    """Calls `meet` for a local stranger, and `close` before a device's next minute begins."""
    for i in range(len(subjects)):
        subject = cython.address(subjects[i])
        address = (subject.src_hi, subject.src_lo)
        present = presents.get(address)
        # The sources of a flood, which is suspect or sampled, may well be forged.
        doubtful = suspect[i] or subject.weight != 1
        if present is None and not doubtful and is_local(subject, private[i]):
            present = meet(address, subject.src_mac, subject.time_us)
        if present is None:
            continue
        number = subject.time_us // SECOND // 60
        if number != present.number:
            if present.rows:
                close(address, present, number)
            present.begin(number)
        weight = subject.weight
        present.rows += 1
        present.snapshots += weight
        present.hosts = max(present.hosts, hosts[i])
        present.bytes += weight * subject.bytes
        present.error += errors[i]
        present.suspect |= suspect[i]
        if errors[i] > present.worst:
            present.worst = errors[i]
            present.flow = subject[0]
        present.all_bytes += weight * (subject.bytes + subject.reply_bytes)
        present.all_packets += weight * (subject.packets + subject.reply_packets)
        present.last_us = subject.time_us - offset_us
    return 0
