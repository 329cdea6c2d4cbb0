"""Holds the domains that are new to each client, until enough have come to matter. Compiled."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython.cimports.edgeward.decode.name_rows import bytes_of, digest
from cython.cimports.edgeward.decode.spans import Span, span
from cython.cimports.edgeward.detect.domains.lookup import Lookup, rank_of
from cython.cimports.edgeward.detect.domains.new_domains import (
    BARE_LABELS,
    CALLS_A_SECOND,
    KEPT_BYTES,
    LEAST_IN_A_HURRY,
    QUEUED,
    QUEUES,
    Queue,
)
from cython.cimports.edgeward.detect.gate import Gate
from cython.cimports.edgeward.detect.messages import answered_by, message_of
from cython.cimports.edgeward.net.record_table import Records
from cython.cimports.edgeward.net.records import SECOND, mix
from cython.cimports.libc.string import memcpy
from msgspec import Struct

from edgeward.detect.messages import Message


class NewDomain(Struct, frozen=True):
    time_us: int
    domain: bytes
    has_host: bool  # the name was longer than the domain, as with www.example.com


# Takes the client, whether the domains failed, the domains and the latest question. Gives how
# many more could lead to an alert, and until when the client's incident is open.
Judge = Callable[[int, bool, list[NewDomain], Message], tuple[int, int]]


class NewDomains:
    """Each client has a queue of the domains that it asked for, and one of those that failed.

    Most devices never fill either, so the network is not even loaded for them.
    """

    def __init__(
        self, judge: Judge, least: tuple[int, int], proved_macs: Callable[[], set[int]]
    ) -> None:
        """`least` is how many asked, and how many failed domains could lead to an alert."""
        self.queues = Records(QUEUES, cython.sizeof(Queue))
        self.bare = Records(BARE_LABELS, cython.sizeof(cython.longlong))
        self.gate = Gate(proved_macs)
        self.judge, self.least = judge, least
        self.unjudged = 0

    def evictions(self) -> dict[str, int]:
        return {"domain_queues": self.queues.table.evictions, "unjudged_domains": self.unjudged}

    def note_bare(self, client: int, label: Span, now_us: int) -> int:
        """Browsers ask for random labels, alone and with each search suffix, to test resolvers."""
        cython.cast("int64_t*", self.bare.claim(digest(client, label), now_us))[0] = now_us
        return 0

    def is_open(self, client: int, failed: bool, now_us: int) -> bool:
        queue = cython.cast("Queue*", self.queues.find(mix(1 + failed, mix(0, client))))
        return bool(queue != cython.NULL and now_us < queue.open_until_us)

    def add(self, lookup: Lookup, failed: bool) -> bool:
        """False if the client is over its budget, so that an older domain went unjudged."""
        now_us, key = lookup.record.time_us, mix(1 + failed, mix(0, lookup.client))
        queue = cython.cast("Queue*", self.queues.claim(key, rank_of(lookup.client, now_us)))
        if queue.count:  # it outlasts the queues of a flood's sources, with one name each
            self.queues.table.keep(self.queues.slot, rank_of(lookup.client, now_us + 1800 * SECOND))
        queued = cython.address(queue.domains[queue.count % QUEUED])
        queued.time_us, queued.has_host = now_us, lookup.split.host.size > 0
        queued.size = min(lookup.split.domain.size, KEPT_BYTES)
        queued.label_size = min(lookup.split.label.size, KEPT_BYTES)
        memcpy(queued.text, lookup.split.domain.start, queued.size)
        queue.count += 1
        self.unjudged += queue.count > QUEUED
        wanted = queue.wanted or self.least[failed]
        if now_us - queue.called_us < SECOND:
            wanted = max(wanted, LEAST_IN_A_HURRY)
        if queue.count >= min(wanted, QUEUED):
            mac = lookup.record.dst_mac if failed else lookup.record.src_mac
            if self.gate.admits(key + queue.calls % CALLS_A_SECOND, mac, now_us):
                self.hand_over(queue, lookup, failed)
        return bool(queue.count <= QUEUED)

    def hand_over(self, queue: Queue, lookup: Lookup, failed: bool) -> int:
        domains = []
        for i in range(max(queue.count - QUEUED, 0), queue.count):
            queued = cython.address(queue.domains[i % QUEUED])
            label = span(queued.text, queued.label_size)
            asked_us = cython.cast("int64_t*", self.bare.find(digest(lookup.client, label)))
            if not asked_us or abs(asked_us[0] - queued.time_us) > 10 * SECOND:
                text = bytes_of(span(queued.text, queued.size))
                domains.append(NewDomain(queued.time_us, text, bool(queued.has_host)))
        queue.count, queue.called_us = 0, lookup.record.time_us
        queue.calls += 1
        question = answered_by(lookup.record) if failed else message_of(lookup.record)
        queue.wanted, queue.open_until_us = self.judge(lookup.client, failed, domains, question)
        return 0
