"""What the hosts of a flow have been doing lately, in tables of fixed size. Compiled.

A flow from S to port P of D is counted in seven scopes:

    scope    flows counted        peers                 variety
    source   from S               hosts it called       ports it called
    pair     from S to D          ports it called       those where it did not only reply
    sweep    from S to port P     hosts it called       those in the /24 of the one before
    channel  from S to P of D
    target   to D                 hosts that called     ports that were called
    service  to P of D            hosts that called
    echo     to D from S's port   hosts that called

Counts fade over 2, 20 and 200 s. A distinct count is the sum of its members' presence, so it
needs no list of them. Presence is 1 at each new flow of a scope, and fades like a count.
"""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.flows.context import (
    ALIKE,
    ANSWERS,
    BYTES,
    CHANNEL,
    CLOSES,
    DENIALS,
    ECHO,
    FADE_TICKS,
    FAST,
    FLOWS,
    HALF_LIFE_TICKS,
    HOLDS,
    LAST_SIZE,
    LOGINS,
    MIDDLE,
    PACKETS,
    PAIR,
    PEERS,
    PER_SPAN,
    RECENT_ANSWERS,
    RECENT_TALKS,
    REFUSALS,
    REPLY_BYTES,
    REPLY_PACKETS,
    REQUESTS,
    SCOPES,
    SERVICE,
    SETS,
    SLOW,
    SLOW_FLOWS,
    SLOW_TICKS,
    SOURCE,
    SPANS,
    SWEEP,
    TALKS,
    TARGET,
    TICK_BITS,
    VARIETY,
    WAYS,
    WELCOMES,
    Place,
    Tally,
    Ways,
    four,
)
from cython.cimports.edgeward.flows.flow_state import asks
from cython.cimports.edgeward.net.records import (
    ANSWERED,
    CACHE_LINE,
    CLOSED,
    HELD,
    INTRODUCED,
    REFUSED,
    TALKED,
    Flow,
    mix,
    prefetch,
)
from cython.cimports.libc.math import logf
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory

# The scoring budget, as counts over the 2 s span: about 64 new flows a second for one source or
# one service, and 2,000 a second each for all known and all unknown sources.
ONE_BUDGET = cython.declare(cython.double, 128)
ALL_BUDGET = cython.declare(cython.double, 4000)


def place_of(scope: int, key: int) -> Place:
    return Place(scope * SETS + key % SETS, key >> 32 | 1, 0)


class Context:
    """A visit is `find_places`, perhaps `expect`, `look_up`, `count_flow` if new, and `settle`."""

    def __init__(self) -> None:
        size = (1 + SCOPES * SETS * WAYS) * cython.sizeof(Tally)
        self.tallies = table_memory(size, huge_pages=True)
        self.sets = table_memory(SCOPES * SETS * cython.sizeof(Ways))
        seconds = np.arange(FADE_TICKS + 1)[:, None] * ((1 << TICK_BITS) / 1e6)
        # Flushed to 0 before they become denormal, which is slow.
        fading = np.exp(-seconds / (2, 20, 200)).round(6).astype(np.float32)
        fading[FADE_TICKS] = 0
        self.fading = fading.ravel()
        self.seed = int.from_bytes(os.urandom(8))
        self.draws = 0
        self.evictions = 0
        self.found: Any
        self.no_news: Any
        self.nothing = self.tally(0)  # stays empty
        self.everyone: Tally

    def tally(self, slot: int) -> Tally:
        return cython.cast("Tally*", cython.address(self.tallies[slot * cython.sizeof(Tally)]))

    def ways(self, number: int) -> Ways:
        return cython.cast("Ways*", cython.address(self.sets[number * cython.sizeof(Ways)]))

    def fade(self, since: int) -> Any:
        ticks = self.tick - since  # they wrap after nine years
        row = min(cython.cast(cython.longlong, ticks), FADE_TICKS)
        return cython.address(self.fading[SPANS * row])

    def update(self, tally: Tally, news: Any) -> int:
        """Fades the counts up to the present, and adds to them."""
        faded = self.fade(tally.tick)
        counts, added = cython.cast("Four*", tally.count), cython.cast("Four*", news)
        counts[0] = counts[0] * faded[FAST] + added[0]
        counts[1] = counts[1] * faded[MIDDLE] + added[1]
        for i in range(2, 5):
            counts[i] = counts[i] * faded[SLOW] + added[i]
        counts[5] = counts[5] * four(faded[SLOW], faded[MIDDLE], faded[MIDDLE]) + added[5]
        counts[6] = counts[6] * four(faded[MIDDLE], faded[MIDDLE], 1) + added[6]
        tally.tick = self.tick
        return 0

    def find(self, place: Place) -> Any:
        # Where the tag is cannot be predicted, so there is no branch. No two ways have one tag.
        found, tags = 0, self.ways(place.set).tags
        for way in range(WAYS):
            found += (tags[way] == place.tag) * (way + 1)
        return (place.set * WAYS + found) * (found != 0)

    def weakest_way(self, ways: Ways) -> Any:
        weakest, least = 0, 1 << 30
        for way in range(WAYS):
            left = ways.spent[way] - self.tick if ways.tags[way] else -(1 << 30)
            weakest = way if left < least else weakest
            least = min(left, least)
        return weakest

    def is_provoked(self, flow: Flow) -> bool:
        """After `settle`: whether flows the other way hold enough packets to explain this one."""
        key = cython.address(flow.key)
        seed = self.seed + key.tunnel
        source = mix(mix(seed, key.dst_hi), key.dst_lo)
        place = place_of(PAIR, mix(source, mix(mix(~seed, key.src_hi), key.src_lo)))
        back = self.tally(self.find(cython.address(place)))
        self.update(back, self.no_news)
        at = MIDDLE * PER_SPAN + PACKETS
        # A growing flow tells its packets only each time that they have doubled.
        return bool(4 * back.count[at] > self.found[PAIR].count[at])

    def repeats(self) -> float:
        """After `settle`: the pair's flows of the middle span, less the ports that they called."""
        count = self.found[PAIR].count + MIDDLE * PER_SPAN
        return float(max(count[FLOWS] - count[PEERS], 0))

    def find_places(self, flow: Flow, places: Any) -> int:
        """Writes the flow's place in each scope, and begins to fetch their sets."""
        key = cython.address(flow.key)
        seed = self.seed + key.tunnel  # what a tunnel claims of a host is kept apart from it
        source = mix(mix(seed, key.src_hi), key.src_lo)
        target = mix(mix(~seed, key.dst_hi), key.dst_lo)
        port = key.protocol << 16 | key.dst_port | flow.stats.icmp_type
        pair = mix(source, target)
        places[SOURCE] = place_of(SOURCE, source)
        places[PAIR] = place_of(PAIR, pair)
        places[SWEEP] = place_of(SWEEP, mix(source, port))
        places[CHANNEL] = place_of(CHANNEL, mix(pair, port))
        places[TARGET] = place_of(TARGET, target)
        places[SERVICE] = place_of(SERVICE, mix(target, port))
        places[ECHO] = place_of(ECHO, mix(target, key.protocol << 16 | key.src_port))
        for scope in range(SCOPES):
            prefetch(self.ways(places[scope].set))
        return 0

    def expect(self, places: Any, claiming: bool) -> int:
        """Begins to fetch the tallies or, if `claiming`, those that absent ones will replace."""
        for scope in range(SCOPES):
            place = places + scope
            slot = place.slot = self.find(place)
            if claiming and not slot:
                slot = place.set * WAYS + self.weakest_way(self.ways(place.set)) + 1
            tally = self.tally(slot)
            prefetch(tally)
            prefetch(cython.cast("char*", tally) + CACHE_LINE)
        return 0

    def look_up(self, places: Any, now_us: int) -> int:
        """Points `found` at the tallies, or at `nothing` for those that are not kept."""
        self.tick: int = now_us >> TICK_BITS
        for scope in range(SCOPES):
            place, slot = places + scope, places[scope].slot
            if not slot or self.ways(place.set).tags[(slot - 1) % WAYS] != place.tag:
                slot = self.find(place)
            self.found[scope] = self.tally(slot)
        return 0

    def claim(self, place: Place) -> Tally:
        """Takes the place of the least active tally, so one-off senders displace each other."""
        ways = self.ways(place.set)
        way = self.weakest_way(ways)
        left = ways.spent[way] - self.tick
        self.evictions += ways.tags[way] != 0 and left > -HALF_LIFE_TICKS
        ways.tags[way] = place.tag
        tally = self.tally(place.set * WAYS + way + 1)
        memset(tally, 0, cython.sizeof(Tally))
        tally.tick = self.tick
        tally.flow_tick = self.tick - FADE_TICKS
        return tally

    def sample(self, load: float) -> float:
        """`load` with a chance of one in `load`, otherwise 0. Repeatable from run to run."""
        if load <= 1:
            return 1
        self.draws += 1
        return load if (mix(0, self.draws) >> 40) * load < 1 << 24 else 0

    def count_flow(self, flow: Flow, places: Any) -> Any:
        """Counts a new flow, and gives its weight under the scoring budget."""
        found = self.found
        for scope in range(SCOPES):
            self.update(found[scope], self.no_news)
        known = found[SOURCE] != self.nothing
        # Charged to whoever is busy, so that a scan beside a flood keeps its own budget.
        if known and found[SOURCE].count[SLOW_FLOWS] > 1.5:
            load = found[SOURCE].count[FLOWS]
        elif found[SERVICE].count[FLOWS] > ONE_BUDGET:
            load = found[SERVICE].count[FLOWS]
        else:
            load = found[TARGET].count[VARIETY]
        weight = self.sample(load / ONE_BUDGET)
        if weight:
            self.update(cython.address(self.everyone), self.no_news)
            self.everyone.count[known] += 1
            weight *= self.sample(self.everyone.count[known] / ALL_BUDGET)

        # Unknown sources that go unscored get no tallies: forged ones would flush the tables.
        for scope in range(SOURCE if weight or known else TARGET, SCOPES):
            if found[scope] == self.nothing:
                found[scope] = self.claim(places + scope)
            if found[scope].count[SLOW_FLOWS] < 0.3:
                found[scope].since_us = flow.stats.start_us
        self.nothing.flow_tick = self.tick - FADE_TICKS
        novelty: Any
        for scope in range(SCOPES):
            presence = self.fade(found[scope].flow_tick)
            for span in range(SPANS):
                novelty[scope][span] = 1 - presence[span]
        for scope in range(SOURCE if weight or known else TARGET, SCOPES):
            found[scope].flow_tick = self.tick
            for span in range(SPANS):
                found[scope].count[span * PER_SPAN + FLOWS] += 1
            slot = found[scope] - self.nothing - 1
            lasts = cython.cast(cython.uint, SLOW_TICKS * logf(found[scope].count[SLOW_FLOWS]))
            self.ways(slot // WAYS).spent[slot % WAYS] = self.tick + lasts
        asking = asks(flow)
        subnet = mix(flow.key.dst_hi, flow.key.dst_lo >> 8) >> 41 | 1 << 23  # exact in a float
        nearby = found[SWEEP].count[LAST_SIZE] == subnet
        if weight or known:
            found[SWEEP].count[LAST_SIZE] = subnet
        for span in range(SPANS):
            at = span * PER_SPAN
            found[TARGET].count[at + PEERS] += novelty[PAIR][span]
            found[TARGET].count[at + VARIETY] += novelty[SERVICE][span]
            found[SERVICE].count[at + PEERS] += novelty[CHANNEL][span]
            found[ECHO].count[at + PEERS] += novelty[PAIR][span]
            if weight or known:
                found[SOURCE].count[at + PEERS] += novelty[PAIR][span]
                found[SOURCE].count[at + VARIETY] += novelty[SWEEP][span]
                found[PAIR].count[at + PEERS] += novelty[CHANNEL][span]
                found[PAIR].count[at + VARIETY] += novelty[CHANNEL][span] * asking
                found[SWEEP].count[at + PEERS] += novelty[CHANNEL][span]
                found[SWEEP].count[at + VARIETY] += novelty[CHANNEL][span] * nearby
        return weight

    def settle(self, flow: Flow) -> int:
        """Tells the tallies in `found` what has happened in the flow since they last heard."""
        stats = cython.address(flow.stats)
        news: Any
        memset(news, 0, cython.sizeof(news))
        marks = 0 if flow.continued else stats.marks & ~stats.told_marks
        news[ANSWERS] = marks & ANSWERED != 0
        news[REFUSALS] = marks & REFUSED != 0
        news[TALKS] = marks & TALKED != 0
        news[HOLDS] = marks & HELD != 0
        news[LOGINS] = marks & INTRODUCED != 0
        channel = self.found[CHANNEL]
        if marks & CLOSED and stats.marks & HELD:
            news[CLOSES] = 1
            if channel != self.nothing:
                size = stats.side[0].length.total + stats.side[1].length.total
                news[ALIKE] = abs(size - channel.count[LAST_SIZE]) <= size / 20
                channel.count[LAST_SIZE] = size
        # An outcome fades with the flow that it belongs to, which keeps shares within 0 and 1.
        since_start = self.fade(stats.start_us >> TICK_BITS)
        news[RECENT_ANSWERS] = news[ANSWERS] * since_start[MIDDLE]
        news[RECENT_TALKS] = news[TALKS] * since_start[MIDDLE]
        for i in range(ANSWERS, DENIALS):
            news[i] *= since_start[SLOW]
        news[REQUESTS] = stats.requests - stats.told_requests
        news[DENIALS] = stats.denials - stats.told_denials
        news[WELCOMES] = stats.welcomes - stats.told_welcomes
        packets = stats.side[0].packets - stats.told.packets[0]
        for span in range(SPANS):
            news[span * PER_SPAN + PACKETS] = packets
        news[BYTES] = stats.side[0].length.total - stats.told.bytes[0]
        news[REPLY_PACKETS] = stats.side[1].packets - stats.told.packets[1]
        news[REPLY_BYTES] = stats.side[1].length.total - stats.told.bytes[1]
        for scope in range(SCOPES):
            if self.found[scope] != self.nothing:
                self.update(self.found[scope], news)
        return 0

    def put(self, row: Any, now_us: int) -> Any:
        """Writes the tallies in `found` in the order of `columns.MEASURES`; shares are of 4."""
        for scope in range(SCOPES):
            count = self.found[scope].count
            for span in range(SPANS):
                row[span] = count[span * PER_SPAN + FLOWS]
                row[SPANS + span] = count[span * PER_SPAN + PEERS]
                row[2 * SPANS + span] = count[span * PER_SPAN + PACKETS]
            row += 3 * SPANS
            middle = count + MIDDLE * PER_SPAN
            slow = count + SLOW * PER_SPAN
            per_middle = 4 / (middle[FLOWS] + 0.01)
            per_slow = 4 / (slow[FLOWS] + 0.01)
            row[0] = middle[VARIETY]
            row[1] = slow[VARIETY]
            row[2] = count[RECENT_ANSWERS] * per_middle
            row[3] = count[ANSWERS] * per_slow
            row[4] = count[RECENT_TALKS] * per_middle
            row[5] = count[TALKS] * per_slow
            row[6] = count[REFUSALS] * per_slow
            row[7] = count[HOLDS] * per_slow
            row[8] = count[CLOSES] * per_slow
            row[9] = count[ALIKE] * per_slow
            for i in range(2, 10):  # a tally that was displaced has lost flows, but hears of them
                row[i] = min(row[i], 4)
            row[10] = max(count[HOLDS] - count[CLOSES], 0)
            row[11] = count[LOGINS]
            row[12] = count[REQUESTS]
            row[13] = count[DENIALS]
            row[14] = count[WELCOMES]
            row[15] = count[BYTES] / (middle[PACKETS] + 0.01)
            row[16] = 4 * count[REPLY_PACKETS] / (middle[PACKETS] + count[REPLY_PACKETS] + 0.01)
            row[17] = count[REPLY_BYTES] / (count[REPLY_PACKETS] + 0.01)
            row[18] = min((now_us - self.found[scope].since_us) / 1e6, 200) if slow[FLOWS] else 0
            row += 19
        return row
