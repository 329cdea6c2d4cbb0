"""An exact count of an incident's flows, sampled or not, for its alerts' figures. Compiled."""

from __future__ import annotations

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.detect.census import (
    EXACT,
    REGISTER_BITS,
    REGISTERS,
    Sums,
    leading_zeros,
)
from cython.cimports.edgeward.detect.flow_totals import CountTable
from cython.cimports.edgeward.net.records import ANSWERED, CLOSED, HELD, VERIFIED, FlowEnd, mix
from cython.cimports.edgeward.net.views import flow_at, flows_of


class Distinct:
    """The number of different addresses: exact up to 4,096, and then by HyperLogLog, within 10%."""

    def __init__(self) -> None:
        self.table = CountTable(EXACT)
        self.registers = np.zeros(REGISTERS, np.uint8)
        self.estimated = False

    def add(self, hi: int, lo: int) -> int:
        self.estimated |= self.table.add(hi, lo) < 0
        hashed = mix(mix(1, hi), lo)
        at = hashed % REGISTERS
        self.registers[at] = max(self.registers[at], leading_zeros(hashed | 1 << REGISTER_BITS) + 1)
        return 0

    def number(self) -> int:
        if not self.estimated:
            return int(self.table.size)
        harmonic = float(np.exp2(-np.asarray(self.registers, float)).sum())
        estimate = max(0.72 * len(self.registers) ** 2 / harmonic, self.table.size + 1)
        return round(round(estimate, 2 - int(math.log10(estimate))))


class Census:
    """Counts the flows of `protocol` that began from `since_us` to `until_us`.

    Each of the `only_` tables that is not None narrows them to its keys.
    """

    def __init__(self, protocol: int, since_us: int) -> None:
        self.protocol = protocol
        self.since_us = self.until_us = since_us
        self.only_sources: Any = None
        self.only_victims: Any = None
        self.only_ports: Any = None
        self.sources = Distinct()
        self.victims = Distinct()
        self.port_bits = np.zeros(1 << 13, np.uint8)
        self.ports = 0
        self.open_ports = CountTable(EXACT)
        self.ended: Sums
        self.ended.first_us = 1 << 62

    def matches(self, flow: FlowEnd) -> bool:
        return bool(
            flow.protocol == self.protocol
            and (self.only_sources is None or self.only_sources.find(flow.src_hi, flow.src_lo) >= 0)
            and (self.only_victims is None or self.only_victims.find(flow.dst_hi, flow.dst_lo) >= 0)
            and (self.only_ports is None or self.only_ports.find(0, flow.dst_port) >= 0)
        )

    def between(self, flows: Any, since_us: int, until_us: int) -> list[int]:
        """The places of the flows that began in this time, and would count but for that."""
        found = []
        view = flows_of(flows)
        for i in range(view.count):
            flow = flow_at(view, i)
            if since_us <= flow.start_us < until_us and self.matches(flow):
                found.append(i)
        return found

    def count(self, flows: Any, sums: Sums) -> int:
        view = flows_of(flows)
        for i in range(view.count):
            flow = flow_at(view, i)
            if not (self.since_us <= flow.start_us <= self.until_us and self.matches(flow)):
                continue
            sums.packets += flow.packets
            sums.reply_packets += flow.reply_packets
            sums.bytes += flow.bytes
            sums.reply_bytes += flow.reply_bytes
            sums.first_us = min(sums.first_us, flow.start_us)
            sums.last_us = max(sums.last_us, flow.last_us)
            self.sources.add(flow.src_hi, flow.src_lo)
            self.victims.add(flow.dst_hi, flow.dst_lo)
            if flow.dst_port:
                self.ports += not self.port_bits[flow.dst_port >> 3] >> (flow.dst_port & 7) & 1
                self.port_bits[flow.dst_port >> 3] |= 1 << (flow.dst_port & 7)
            if flow.partial:
                continue
            sums.held_open += flow.marks & (HELD | CLOSED) == HELD
            if not flow.continued:
                answered = flow.marks & ANSWERED != 0
                sums.flows += 1
                sums.answered += answered
                sums.completed += flow.marks & VERIFIED != 0
                sums.last_start_us = max(sums.last_start_us, flow.start_us)
                if answered and flow.dst_port:
                    self.open_ports.add(0, flow.dst_port)
        return 0

    def add_ended(self, flows: Any) -> int:
        return self.count(flows, cython.address(self.ended))

    def totals(self, open_flows: Any) -> Any:
        """The fields of `Sums` as a dictionary, for the flows that ended and these."""
        sums = self.ended
        sums.held_open = 0
        for part in open_flows:
            self.count(part, cython.address(sums))
        return sums
