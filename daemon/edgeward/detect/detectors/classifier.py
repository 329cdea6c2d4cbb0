"""Scans, floods and password guessing: the flow classifier's verdicts, added up over time."""

from collections.abc import Hashable, Iterator
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from edgeward.base.bounded import BoundedDict
from edgeward.detect.detector import Detector, Findings, Shared, Sighting
from edgeward.detect.recent_flows import RecentFlows
from edgeward.detect.scored_rows import DOUBTFUL, SUSPECT, ScoredRows
from edgeward.detect.suspicion import Suspects, Suspicion
from edgeward.events.alert import Alert
from edgeward.events.attack_class import Grouping
from edgeward.events.classes import FLOOD, HOSTS, LOGIN, SERVICE, flow_rule
from edgeward.events.reasons import REASON_FEATURES

DEFAULT_EVIDENCE = 15.0
STEP_US = 50_000
REVIEW_EVERY_US = 500_000
DISMISSED_AFTER_US = 180_000_000
FORGOTTEN_AFTER_US = 3_600_000_000  # an incident's flows have all ended long before
MAX_SUSPICIONS = 1024

Key = tuple[str, tuple[int, ...]]  # a grouping's name, and the values of its fields
# Rows of one key and one step of time: the last one's place and time, their evidence, their places.
Group = tuple[int, int, Key, float, NDArray[np.intp] | None]


class ClassifierDetector(Detector):
    """Suspect rows make a suspicion, which is confirmed once it has enough evidence."""

    name = "classifier"
    features = REASON_FEATURES

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._suspicions: BoundedDict[Key, Suspicion] = BoundedDict(MAX_SUSPICIONS)
        # Apart, so that no number of forged suspects can push them out.
        self._proved: BoundedDict[Key, Suspicion] = BoundedDict(MAX_SUSPICIONS)
        self._recent = RecentFlows()
        self._confirmed: dict[Hashable, Suspicion] = {}
        # The flows of an incident that has ended must not make a second one.
        self._told_until_us: BoundedDict[Hashable, int] = BoundedDict(MAX_SUSPICIONS)
        self._classes: tuple[str, ...] = ()
        self._context_names: tuple[str, ...] = ()
        self._reviewed_us = 0

    def configure(self) -> None:
        card = self.shared.card
        context_names = REASON_FEATURES if card.young_flows else ()
        if (card.classes, context_names) != (self._classes, self._context_names):
            self._suspicions.clear()
            self._proved.clear()
        self._classes, self._context_names = card.classes, context_names
        self._needed = card.thresholds.get("evidence", DEFAULT_EVIDENCE)
        self._rules = [flow_rule(name) for name in card.classes]
        self._groupings = {rule.grouping.name: rule.grouping for rule in self._rules}
        self._grouping_names = np.array([rule.grouping.name for rule in self._rules])

    @property
    def waiting(self) -> bool:
        return bool(self._suspicions or self._proved)

    def on_scores(self, rows: ScoredRows) -> Findings:
        self._recent.ending = rows.ended
        # Doubtful rows matter only when there is a suspicion to weaken.
        if not rows.any_above(DOUBTFUL if self.waiting else SUSPECT):
            return ()
        positions, classes, confidence = rows.verdicts
        context = rows.table(positions, self._context_names)
        suspects = Suspects(rows.meta.take(positions), classes, confidence, context)
        exempt = self.shared.exemptions.rows(suspects.meta, classes, self._classes)
        if self.shared.logins.table.claims:
            exempt |= self._told_by_logins(suspects)
        return self.add(suspects.take(np.flatnonzero(~exempt)) if exempt.any() else suspects)

    def add(self, suspects: Suspects) -> Iterator[Sighting]:
        """Rows are taken in steps of time, so the result hardly depends on the batches."""
        evidence = suspects.evidence()
        names = self._grouping_names[suspects.classes]
        groups: list[Group] = []
        for name in sorted(set(names.tolist())):
            rows = np.flatnonzero(names == name)
            groups += _groups(self._groupings[name], suspects.meta, rows, evidence)
        for _, time_us, key, total, group in sorted(groups, key=itemgetter(0)):
            yield from self.on_time(time_us)
            if group is not None:
                accusing = suspects.take(group[evidence[group] > 0])
                yield from self._accuse(key, accusing, total, time_us)
            elif suspicion := self._suspicions.get(key) or self._proved.get(key):
                suspicion.evidence += total
                if suspicion.evidence <= 0:
                    self._dismiss(key)

    def on_flows(self, flows: NDArray[np.void]) -> Findings:
        self._recent.add(flows)
        for suspicion in self._confirmed.values():
            suspicion.add_ended(flows)
        return ()

    def on_time(self, now_us: int) -> list[Sighting]:
        if now_us - self._reviewed_us < REVIEW_EVERY_US:
            return []
        self._reviewed_us = now_us
        for table in (self._suspicions, self._proved):
            while table and now_us - next(iter(table.values())).seen_us > DISMISSED_AFTER_US:
                self._dismiss(next(iter(table)))
        for times_us in (self._told_until_us, self.shared.classified):
            times_us.drop_oldest(lambda time_us: now_us - time_us > FORGOTTEN_AFTER_US)
        for each in self._confirmed.values():
            self._share(each)
        return [
            Sighting(key, now_us, each.active_us(), each.outline)
            for key, each in self._confirmed.items()
        ]

    def refine(self, key: Hashable, alert: Alert, starting: bool) -> Alert | None:
        suspicion = self._confirmed[key]
        exact, holds = suspicion.exact(
            self._uncounted_flows, self._recent.ended, self._told_until_us.get(key, 0)
        )
        if holds:
            self._share(suspicion)
        return exact if holds or not starting else None

    def on_end(self, key: Hashable) -> None:
        if (suspicion := self._confirmed.pop(key, None)) and suspicion.borne_out:
            self._told_until_us[key] = suspicion.active_us()

    def evictions(self) -> dict[str, int]:
        return {"suspicions": self._suspicions.evictions + self._proved.evictions}

    def _share(self, suspicion: Suspicion) -> None:
        """Tells the detector of slow scans which probes have an incident already."""
        if suspicion.grouping.explores or suspicion.grouping == FLOOD:
            crowd = suspicion.distributed and suspicion.grouping == FLOOD
            end = ("dst", *suspicion.victim) if crowd else ("src", *suspicion.source)
            self.shared.classified[end] = suspicion.seen_us

    def _told_by_logins(self, suspects: Suspects) -> NDArray[np.bool_]:
        """Where the outcomes of logins can be read, they alone say who is guessing."""
        followed, guessing = self.shared.logins.standing(suspects.meta)
        names = self._grouping_names[suspects.classes]
        return np.asarray(followed & (names == LOGIN.name) | guessing & (names == SERVICE.name))

    def _uncounted_flows(self, hi: int, lo: int) -> Iterator[NDArray[np.void]]:
        yield from self.shared.open_flows(hi, lo)
        yield self._recent.ending

    def _accuse(self, key: Key, rows: Suspects, evidence: float, time_us: int) -> list[Sighting]:
        if confirmed := self._confirmed.get(key):
            confirmed.add(rows, evidence, time_us)
            return []
        suspicion = self._withdraw(key) or Suspicion(
            self._groupings[key[0]], self._classes, self._context_names
        )
        suspicion.add(rows, evidence, time_us)
        needed = self._needed * self._rules[rows.classes[-1]].evidence_factor(suspicion.context)
        habit = min(2 * self.shared.devices.tolerance(suspicion.source, key[0]), 4 * self._needed)
        if suspicion.evidence < max(needed, habit):
            self._hold(key, suspicion)
            return []
        if any(_overlap(suspicion, other) for other in self._confirmed.values()):
            return []
        self._confirmed[key] = suspicion
        return [Sighting(key, time_us, time_us, suspicion.outline)]

    def _hold(self, key: Key, suspicion: Suspicion) -> None:
        (self._proved if suspicion.any_proved else self._suspicions)[key] = suspicion

    def _withdraw(self, key: Key) -> Suspicion | None:
        return self._suspicions.pop(key, None) or self._proved.pop(key, None)

    def _dismiss(self, key: Key) -> None:
        suspicion = self._withdraw(key)
        assert suspicion
        self.shared.devices.record_dismissed(suspicion.source, key[0], suspicion.peak)


def _groups(
    grouping: Grouping,
    meta: NDArray[np.void],
    rows: NDArray[np.intp],
    evidence: NDArray[np.float32],
) -> Iterator[Group]:
    own = meta.take(rows)
    keys = np.stack(
        [own[name].astype(np.uint64) for name in grouping.fields]
        + [(own["time_us"] // STEP_US).astype(np.uint64)]
    )
    order = np.lexsort(keys)
    keys, rows = keys[:, order], rows[order]
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    stops = np.append(starts[1:], len(rows))
    lasts = rows[stops - 1]
    for last, time_us, key, total, most, start, stop in zip(
        lasts.tolist(),
        meta["time_us"][lasts].tolist(),
        keys[:-1, starts].T.tolist(),
        np.add.reduceat(evidence[rows], starts, dtype=float).tolist(),
        np.maximum.reduceat(evidence[rows], starts).tolist(),
        starts.tolist(),
        stops.tolist(),
        strict=True,
    ):
        # Most groups only weaken a suspicion, if there is one, and need no array of their own.
        group = rows[start:stop] if most > 0 else None
        yield last, time_us, (grouping.name, tuple(key)), total, group


def _overlap(new: Suspicion, other: Suspicion) -> bool:
    """Whether a suspicion is just another face of an incident that is going on."""
    if new.seen_us - other.seen_us > 3_000_000:
        return False
    same_victim = other.has_victim(*new.victim)
    if new.grouping == other.grouping:  # a distributed flood brings other protocols with it
        return new.grouping == FLOOD and same_victim and other.distributed
    return (
        new.grouping.overlaps
        and other.grouping.overlaps
        and new.source == other.source
        and new.latest["ip_protocol"] == other.latest["ip_protocol"]
        and (same_victim or new.grouping == HOSTS)
    )
