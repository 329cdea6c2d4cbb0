"""A day's failed logins, by client, prefix and service, in fixed space. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.decode.login_session import (
    FAILED,
    HIDDEN,
    HTTP_LOGIN,
    READ,
    SERVED,
    SSH_LOGIN,
    SUCCEEDED,
    Login,
)
from cython.cimports.edgeward.detect.login_table import (
    AT_ONCE_US,
    FOLLOWED_US,
    FORGIVEN,
    STALE_PASSWORDS,
    STALE_REPEATS,
    TALLIES,
)
from cython.cimports.edgeward.detect.login_tally import (
    GUESSED,
    GUESSING,
    IMPLICATED,
    PAIR,
    PREFIX,
    SERVICE,
    SOURCE,
    STALE,
    Tally,
    add_guess,
    clear,
    count,
    has_seen,
    is_going_on,
    is_guess,
    is_inside,
    patience,
    place,
    stands,
    threshold,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.prefixes import prefix_of
from cython.cimports.edgeward.net.records import SECOND, mix
from cython.cimports.libc.string import memset
from numpy.typing import NDArray

from edgeward.base.memory import table_memory
from edgeward.decode.logins import LOGIN
from edgeward.detect.login_tally import TALLY

DAY_US = cython.declare(cython.longlong, 86_400_000_000)


class LoginTable:
    """Logins without a handshake are counted apart and give way first, as anyone can forge them."""

    def __init__(self) -> None:
        self.rows = table_memory(TALLIES, TALLY)
        self.tallies: Any = self.rows
        self.table = KeyTable(TALLIES)
        self.seed = int.from_bytes(os.urandom(8))
        self.due: list[tuple[int, int]] = []

    def add(self, logins: Any, at: int) -> tuple[int, list[tuple[int, int]]]:
        """Takes logins from `at` until something is due.

        Gives where to go on, and what is due in which slots.
        """
        self.due = []
        while at < len(logins) and not self.due:
            self.take(cython.address(logins[at]))
            at += 1
        return at, self.due

    def patience_us(self, slot: int) -> int:
        """How long after its latest guess the attack is taken to be over."""
        return int(patience(cython.address(self.tallies[slot])))

    def standing(self, flows: NDArray[np.void]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each flow: are its client's logins there being read, and is it guessing there?"""
        logins, found = np.zeros(len(flows), LOGIN), np.zeros(len(flows), np.uint8)
        for name in ("time_us", "src_hi", "src_lo", "dst_hi", "dst_lo", "dst_port"):
            logins[name] = flows[name]
        self.look_up(logins, found)
        return found > 0, found > 1

    def look_up(self, logins: Any, found: Any) -> int:
        for i in range(len(logins)):
            login = cython.address(logins[i])
            login.verified = True
            pair = self.find(PAIR, login)
            if pair == cython.NULL:
                login.verified = False
                pair = self.find(PAIR, login)
            if pair != cython.NULL and login.time_us - pair.seen_us < FOLLOWED_US:
                found[i] = 2 if is_going_on(pair, login.time_us) else 1
        return 0

    def export(self) -> NDArray[np.void]:
        """Without the digests of passwords."""
        rows: NDArray[np.void] = self.rows[(self.rows["failures"] > 0) | (self.rows["logins"] > 0)]
        secret = rows["service"] != SSH_LOGIN
        for name in ("credentials", "good_credential", "resource"):
            rows[name][secret] = 0
        return rows

    def restore(self, rows: NDArray[np.void]) -> None:
        logins = np.zeros(len(rows), LOGIN)
        for name in ("src_hi", "src_lo", "dst_hi", "dst_lo", "dst_port", "verified"):
            logins[name] = rows[name]
        logins["time_us"] = rows["seen_us"]
        self.put_back(rows, logins)

    def put_back(self, saved: Any, logins: Any) -> int:
        for i in range(len(saved)):
            tally = self.claim(saved[i].scope, cython.address(logins[i]))
            tally[0] = saved[i]
            self.rank(tally)
        return 0

    def key(self, scope: int, login: Login) -> Any:
        key = mix(self.seed, 2 * scope + login.verified)
        if scope != SOURCE:
            key = mix(mix(mix(key, login.dst_port), login.dst_hi), login.dst_lo)
        if scope == SERVICE:
            return mix(key, is_inside(login))
        if scope == PREFIX:
            return mix(key, prefix_of(login.src_hi, login.src_lo))
        return mix(mix(key, login.src_hi), login.src_lo)

    def find(self, scope: int, login: Login) -> Any:
        slot = self.table.find(self.key(scope, login))
        return cython.address(self.tallies[slot]) if slot >= 0 else cython.NULL

    def claim(self, scope: int, login: Login) -> Any:
        slot = self.table.claim(self.key(scope, login), login.time_us)
        tally = cython.address(self.tallies[slot])
        if self.table.fresh:
            memset(tally, 0, cython.sizeof(Tally))
            tally.scope = scope
            place(tally, login)
        if tally.seen_us > login.time_us:  # it was saved under a clock that has been set back
            tally.first_us -= tally.seen_us - login.time_us
            tally.last_us -= tally.seen_us - login.time_us
            tally.guess_us -= tally.seen_us - login.time_us
            tally.told_us = tally.good_us = 0
        tally.seen_us = login.time_us
        if tally.failures and login.time_us - tally.last_us > DAY_US:
            clear(tally)
        return tally

    def rank(self, tally: Tally) -> Any:
        rank = tally.seen_us + DAY_US * (2 * tally.verified + tally.accused + (tally.logins > 0))
        rank += cython.cast(cython.longlong, tally.score) * (DAY_US // 64)
        return self.table.keep(tally - cython.address(self.tallies[0]), rank)

    def report(self, what: int, tally: Tally) -> int:
        self.due.append((what, tally - cython.address(self.tallies[0])))
        return 0

    def take(self, login: Login) -> Any:
        pair = self.claim(PAIR, login)
        if login.outcome == SERVED:
            tally = pair if pair.failures else self.find(PREFIX, login)
            if tally != cython.NULL and tally.refusals and tally.resource == login.resource:
                login.outcome = SUCCEEDED  # this form says so when it refuses
        if login.outcome == SUCCEEDED:
            self.succeed(pair, login)
        elif login.outcome == FAILED or (
            login.outcome == SERVED and login.clarity == READ and not pair.logins
        ):
            return self.fail(pair, login)
        return self.rank(pair)

    def fail(self, pair: Tally, login: Login) -> int:
        fresh = not pair.failures
        if fresh:
            lately = login.time_us - pair.good_us < AT_ONCE_US
            pair.known = pair.logins > 1 or (pair.logins == 1 and not lately)
        new = is_guess(pair, login)
        count(pair, login)
        points = login.tries + (not login.repeated) if login.outcome == FAILED else 1
        if new:
            add_guess(pair, login, points)
        elif login.outcome == FAILED:
            pair.repeats += 1
            few = pair.guesses <= STALE_PASSWORDS and not pair.accused
            if few and pair.repeats >= STALE_REPEATS and not pair.noticed:
                pair.noticed = True
                self.report(STALE, pair)
        service = self.find(SERVICE, login)
        if fresh and service != cython.NULL:
            pair.others_before = service.failures
        if new:
            self.judge(pair, login)
        self.rank(pair)
        if login.outcome == SERVED:  # many people, each with their own password, are no attack
            return 0
        if pair.guesses == 1 and is_inside(login) and login.clarity != HIDDEN:
            points = 0 if pair.known else points / 4  # a changed password makes every device fail
        covered = stands(pair, login.time_us)
        before = pair.others_before
        for scope in range(SOURCE, SERVICE + 1):
            tally = self.claim(scope, login)
            if not tally.failures:
                tally.others_before = before
            count(tally, login)
            tally.peers += fresh
            again = scope != SOURCE and login.clarity == READ and has_seen(tally, login.credential)
            if new and not again and not covered:
                add_guess(tally, login, points)
                self.judge(tally, login)
            self.rank(tally)
            covered = covered or stands(tally, login.time_us)
        return 0

    def judge(self, tally: Tally, login: Login) -> int:
        """Reports a tally that has just had a guess, if it is an attack."""
        crowd = 5 if tally.scope == SERVICE else 3
        if tally.scope == PAIR:
            # Faster than anyone types.
            enough = tally.burst >= 7.5 and tally.score >= 9.5 and login.outcome == FAILED
            if not (enough or tally.score >= threshold(PAIR, login)):
                return 0
            tally.score = max(tally.score, threshold(PAIR, login) + 1)
        elif tally.score < threshold(tally.scope, login) or tally.peers < crowd:
            return 0
        newly = not tally.accused
        tally.accused = True
        tally.reported = tally.reported or not self.is_covered(tally, login)
        if tally.reported and login.time_us - tally.told_us >= SECOND:
            tally.told_us = login.time_us
            self.report(GUESSING, tally)
        # Of guesses that are made at once, the right one is answered before the wrong ones.
        if newly and tally.logins == 1 and not tally.known and not tally.entered:
            tally.entered, tally.logins = login.time_us - tally.good_us < AT_ONCE_US, 0
            if tally.entered:
                self.report(GUESSED, tally)
        return 0

    def is_covered(self, tally: Tally, login: Login) -> Any:
        """Whether a wider incident stands for it. None does for one that stands out."""
        if tally.scope == PAIR:
            prefix = self.find(PREFIX, login)
            if stands(prefix, login.time_us):
                return True
        if tally.scope == SOURCE or tally.scope == SERVICE:
            return False
        service = self.find(SERVICE, login)
        if not stands(service, login.time_us):
            return False
        return 3 * tally.failures + tally.others_before < service.failures

    def succeed(self, pair: Tally, login: Login) -> int:
        pair.good_us, pair.repeats = login.time_us, 0
        if not pair.failures:
            pair.known = pair.logins > 0
            place(pair, login)
        usual = pair.known and pair.good_credential in (0, login.credential)
        # A page that needs no password accepts any.
        elsewhere = login.service == HTTP_LOGIN and pair.resource not in (0, login.resource)
        if self.is_implicated(pair, login):
            if not (usual or elsewhere or pair.entered):
                pair.entered, pair.src_port = True, login.src_port
                self.report(GUESSED, pair)
            return 0
        if pair.entered:
            return 0
        pair.logins += 1
        pair.good_credential = login.credential
        if pair.logins > 1:
            pair.burst = 0
        if not pair.failures:
            return 0
        for scope in range(SOURCE, SERVICE + 1):
            tally = self.find(scope, login)
            if tally != cython.NULL and not tally.accused:
                tally.score = max(tally.score - min(pair.score, FORGIVEN), 0)
        pair.score = max(pair.score - FORGIVEN, 0)
        if not pair.score and (not pair.burst or login.time_us - pair.guess_us > AT_ONCE_US):
            clear(pair)
        return 0

    def is_implicated(self, pair: Tally, login: Login) -> Any:
        """Whether the client has been guessing within a day, alone or with others."""
        if pair.accused and login.time_us - pair.guess_us < DAY_US:
            return True
        for scope in range(SOURCE, SERVICE + 1):
            tally = self.find(scope, login)
            if tally == cython.NULL or not tally.accused or login.time_us - tally.guess_us > DAY_US:
                continue
            if pair.score >= IMPLICATED or (scope == SOURCE and pair.failures):
                return True
            same_party = scope == SOURCE or (scope == PREFIX and not is_inside(login))
            if same_party and not pair.known and is_going_on(tally, login.time_us):
                return tally.service == login.service
        return False
