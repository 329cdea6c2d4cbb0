"""A day's probes, by source and by prefix, in fixed space. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.name_rows import memory_of
from cython.cimports.edgeward.decode.spans import Span
from cython.cimports.edgeward.detect.probe_table import (
    ADMITTED,
    FLOOD_US,
    PREFIXES,
    RECENT_US,
    SERVED,
    SOURCES,
)
from cython.cimports.edgeward.detect.probe_tally import (
    MAX_TARGETS,
    OUTWARD,
    SINGLE,
    SPREAD,
    TARGETS,
    Probes,
    clear,
    count,
    is_probe,
    seeks_login,
    threshold,
    weight_of,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.prefixes import prefix_of
from cython.cimports.edgeward.net.records import (
    ANSWERED,
    REFUSED,
    SECOND,
    TALKED,
    TCP,
    UDP,
    FlowEnd,
    mix,
)
from cython.cimports.edgeward.net.scope import is_local
from numpy.typing import NDArray

from edgeward.base.memory import table_memory
from edgeward.detect.probe_tally import PROBES
from edgeward.flows.rows import FLOW_END

DAY_US = cython.declare(cython.longlong, 86_400_000_000)
MOST_OF_ONE_SOURCE = cython.declare(cython.uint, 5)  # new targets that count for its prefix
MOST_PER_POINT = cython.declare(cython.float, 40)  # new targets; more make a fast scan
FLOW_BYTES = cython.declare(cython.longlong, cython.sizeof(FlowEnd))


class ProbeTable:
    """A tally's place is earned by its score, which a forger can only build up slowly too."""

    def __init__(self) -> None:
        self.served: Any  # which clients have had an answer from which services inside
        self.admitted: Any  # the targets for which tallies were last begun
        self.admitted_us: Any
        self.rows = table_memory(SOURCES + PREFIXES, PROBES)
        self.tallies: Any = self.rows
        # Apart, as a prefix's score can be built up in a moment.
        self.sources, self.prefixes = KeyTable(SOURCES), KeyTable(PREFIXES)
        self.seed = int.from_bytes(os.urandom(8))
        self.evictions = self.now_us = 0
        self.due = -1

    def add(self, flows: NDArray[np.void], at: int) -> int:
        """Takes ended flows from `at` until the slot of a scan is `due`. Gives where to go on."""
        if flows.dtype is not FLOW_END and flows.dtype != FLOW_END:
            raise TypeError("probes are read from flow-end records")
        return self.run(memory_of(flows), at)

    def run(self, rows: Span, at: int) -> int:
        self.due = -1
        while at < rows.size // FLOW_BYTES and self.due < 0:
            flow = cython.cast(cython.pointer(FlowEnd), rows.start) + at
            self.now_us = max(self.now_us, flow.last_us)
            if not flow.partial and not flow.continued:
                self.take(flow)
            at += 1
        return at

    def forget(self, slot: int) -> None:
        """For probes that belong to a fast scan or a flood."""
        clear(cython.address(self.tallies[slot]))
        self.tallies[slot].fast = True

    def export(self) -> NDArray[np.void]:
        kept = (self.rows["score"] >= 1) & (self.rows["last_us"] > self.now_us - DAY_US)
        rows: NDArray[np.void] = self.rows[kept]
        return rows

    def restore(self, saved: Any) -> None:
        flow = cython.declare(FlowEnd)
        for i in range(len(saved)):
            tally = cython.address(saved[i])
            flow.src_hi, flow.src_lo, flow.start_us = tally.src_hi, tally.src_lo, tally.last_us
            flow.dst_hi, flow.dst_lo, flow.dst_port = tally.dst_hi, tally.dst_lo, tally.dst_port
            slot = self.claim(tally.scope, cython.address(flow))
            self.tallies[slot] = saved[i]
            self.rank(slot)

    def key(self, scope: int, flow: FlowEnd) -> Any:
        key = mix(self.seed, scope)
        if scope == SPREAD:
            key = mix(key, prefix_of(flow.src_hi, flow.src_lo))
        else:
            key = mix(mix(key, flow.src_hi), flow.src_lo)
        if scope == OUTWARD:
            return mix(key, flow.dst_port)
        inside = is_local(flow.dst_hi, flow.dst_lo)
        return mix(mix(key, flow.dst_hi), flow.dst_lo | 255 if inside else flow.dst_lo)

    def take(self, flow: FlowEnd) -> int:
        inside = is_local(flow.dst_hi, flow.dst_lo)
        talked = flow.marks & TALKED and flow.protocol in (TCP, UDP)
        if talked and not inside:
            return 0
        target = mix(mix(self.seed, flow.dst_port << 8 | flow.protocol) + flow.dst_hi, flow.dst_lo)
        pair = mix(target + flow.src_hi, flow.src_lo)
        if talked:
            self.served[pair % SERVED] = pair >> 48 | 1
            return 0
        # A service that is down for now is no stranger's guess.
        if not is_probe(flow) or self.served[pair % SERVED] == pair >> 48 | 1:
            return 0
        if not flow.marks & (ANSWERED | REFUSED) and flow.reply_packets:
            return 0  # the meter of a model of finished flows gives no marks
        weight = weight_of(flow)
        if weight < 0:
            return 0
        outward = not inside and is_local(flow.src_hi, flow.src_lo)
        seeking = outward and seeks_login(flow)
        # Devices dial many hosts outside, which must not fill the table.
        may_begin = not (outward and (seeking or weight == 0 or flow.marks & ANSWERED))
        known = self.sources.find(self.key(SINGLE, flow)) >= 0
        if known or (may_begin and self.admits(target, flow.start_us)):
            self.note(SINGLE, flow, weight, not outward)
        if seeking and not flow.marks & ANSWERED:
            self.note(OUTWARD, flow, weight, False)
        if self.due >= 0:
            self.accuse(cython.address(self.tallies[self.due]))
        return 0

    def admits(self, target: int, now_us: int) -> Any:
        """A flood from forged sources begins one tally, not one for each."""
        way = cython.cast(cython.int, target % ADMITTED)
        if self.admitted[way] == target and now_us - self.admitted_us[way] < FLOOD_US:
            return False
        self.admitted[way], self.admitted_us[way] = target, now_us
        return True

    def note(self, scope: int, flow: FlowEnd, weight: float, for_prefix: bool) -> int:
        slot = self.claim(scope, flow)
        tally = cython.address(self.tallies[slot])
        fresh = not tally.probes and not tally.fast
        new = count(tally, flow, weight)
        if not tally.accused and tally.found > MOST_PER_POINT * (tally.score + 1):
            self.forget(slot)
        if new and tally.score >= threshold(tally):
            self.due = slot
        self.rank(slot)
        return self.spread(tally, flow, weight, fresh) if for_prefix else 0

    def accuse(self, tally: Probes) -> int:
        """A scan is due once a second, or before its ring of targets runs over."""
        filling = tally.told + TARGETS <= tally.found + 8 <= MAX_TARGETS + TARGETS
        if tally.accused and tally.last_us - tally.told_us < SECOND and not filling:
            self.due = -1
        else:
            tally.accused, tally.told, tally.told_us = True, tally.found, tally.last_us
        return 0

    def spread(self, single: Probes, flow: FlowEnd, weight: float, fresh: bool) -> int:
        """Counts a probe for its prefix, which speaks for a source that does not stand out."""
        alone, share = single.accused, single.probes
        minor = single.found <= MOST_OF_ONE_SOURCE and not single.fast
        slot = self.claim(SPREAD, flow)
        tally = cython.address(self.tallies[slot])
        tally.sources += fresh
        new = count(tally, flow, weight if minor or tally.accused else 0)
        if alone or (self.due >= 0 and 3 * share > tally.probes):
            return self.rank(slot)
        if tally.sources >= 4 and tally.score >= threshold(tally):
            self.due = slot if new else -1
        return self.rank(slot)

    def claim(self, scope: int, flow: FlowEnd) -> Any:
        table = self.prefixes if scope == SPREAD else self.sources
        slot = table.claim(self.key(scope, flow), flow.start_us) + SOURCES * (scope == SPREAD)
        tally = cython.address(self.tallies[slot])
        if table.fresh:
            self.evictions += tally.score >= 1 and flow.start_us - tally.last_us < RECENT_US
        # A tally from the future was saved under a clock that has since been set back.
        if tally.last_us - flow.start_us > RECENT_US:
            tally.first_us -= tally.last_us - flow.start_us
            tally.last_us = tally.new_us = flow.start_us
        if table.fresh or flow.start_us - max(tally.new_us, tally.first_us) > DAY_US:
            clear(tally)
            tally.scope, tally.new_us, tally.fast = scope, 0, False
        return slot

    def rank(self, slot: int) -> int:
        """Two hours for each point, but less for a fast scan, which is cheap to forge."""
        tally = cython.address(self.tallies[slot])
        if tally.scope == SPREAD:
            worth = min(tally.score, tally.sources)
        else:
            worth = tally.score * min(4 * tally.score / max(tally.found, 1), 1)
        rank = tally.last_us + cython.cast(cython.longlong, (worth + 12 * tally.accused) * 7.2e9)
        table = self.prefixes if tally.scope == SPREAD else self.sources
        table.ranks[slot % SOURCES] = rank
        return 0
