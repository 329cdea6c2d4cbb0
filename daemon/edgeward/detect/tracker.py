"""The life cycle of incidents: from sightings to one start, a few updates and one end."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from edgeward.detect.detector import Detector, Shared, Sighting
from edgeward.detect.incident import UPDATES_EVERY_US, Incident, PartKey, tunnel_remark
from edgeward.detect.storms import Allowance, Storm
from edgeward.events.alert import MIN_REFUSALS, Alert, Event, Notice

CHANGES_EVERY_US, LONGEST_CHECK_PAUSE_US = 1_000_000, 5_000_000
# For each detector, so that a storm in one cannot end the incidents of another.
MAX_INCIDENTS = 256
MAX_FOLDED = 1024
# Decoys come and go. A source that keeps on for this long may leave the storm.
LASTING_US, FOLDED_CHECK_US = 30_000_000, 2_000_000
FULL_NOTICE_EVERY_US = 3_600_000_000
NEVER = 1 << 62


def incident_number(*parts: object) -> int:
    """The same for the same incident, whenever its capture is read."""
    text = repr(parts).encode()
    return (zlib.crc32(text) << 19 ^ zlib.crc32(text[::-1])) or 1


@dataclass(slots=True)
class Folded:
    """Sightings that count towards a storm, in place of an incident of their own."""

    attack_class: str
    first_us: int
    checked_us: int
    last_us: int = 0  # of its latest packet, as of that check


class IncidentTracker:
    """Every open incident. Alerts leave it with the engine's times."""

    def __init__(
        self,
        silenced: Callable[[Alert], bool],
        order: Iterable[Detector] = (),
        established: Callable[[Alert], bool] = lambda alert: False,
    ) -> None:
        """`established` says whether an alert's source is a device that was there before."""
        self.open = self.evictions = 0
        self._silenced, self._established = silenced, established
        self._full_notice_us = -NEVER
        # By the detector that started them. Dictionaries serve as ordered sets.
        self._incidents: dict[Detector, dict[Incident, None]] = defaultdict(dict)
        self._incidents.update((detector, {}) for detector in order)
        self._by_part: dict[PartKey, Incident] = {}
        self._due_us: dict[Detector, int] = {}  # nothing of the detector's ends sooner
        self._allowances: dict[str, Allowance] = defaultdict(Allowance)
        self._storms: dict[str, Storm] = {}  # by class
        self._folded: dict[PartKey, Folded] = {}
        self._storm_source = Detector(cast(Shared, None))

    def report(self, detector: Detector, sighting: Sighting) -> list[Event]:
        key = detector, sighting.key
        if self._storms and detector is not self._storm_source:
            if ends := self._expire(self._storm_source, sighting.time_us):
                return [*ends, *self.report(detector, sighting)]
            if key in self._folded:
                return self._follow_folded(key, sighting)
        incident = self._by_part.get(key)
        if incident and sighting.last_us <= incident.parts[key].ends_us:
            incident.parts[key].latest = sighting
            incident.last_us = max(incident.last_us, sighting.last_us)
        # Only this detector's: another may still hold earlier traffic that keeps its own alive.
        ends = self._expire(detector, sighting.time_us)
        if key in self._by_part:
            return [*ends, *self._update(self._by_part[key], sighting)]
        if sighting.time_us - sighting.last_us > UPDATES_EVERY_US:
            detector.on_end(sighting.key)
            return [*ends]  # old news, of a part or a storm that has just ended
        return [*ends, *self._admit(key, sighting)]

    def expire(self, now_us: int) -> list[Alert]:
        """Ends the incidents that have been quiet for their class's timeout."""
        return [alert for each in list(self._incidents) for alert in self._expire(each, now_us)]

    def end_all(self, now_us: int, which: Callable[[Alert], bool] = bool) -> list[Alert]:
        return [
            self._end(home, incident, now_us)
            for home, incidents in self._incidents.items()
            for incident in list(incidents)
            if which(incident.outline())
        ]

    @property
    def active(self) -> bool:
        """Whether any incident is going on, and not merely waiting for another round."""
        return bool(self._by_part)

    def _admit(self, key: PartKey, sighting: Sighting, allowed: bool = False) -> list[Event]:
        """Joins new sightings to an incident, starts one, or folds them into a storm."""
        detector, outline = key[0], sighting.describe()
        own = next((kind for kind in detector.classes if kind.name == outline.attack_class), None)
        outline = replace(outline, own_class=own) if own else outline
        if self._silenced(outline):
            detector.on_end(sighting.key)
            return []
        trusted = bool(outline.verified) or self._established(outline)
        related = self._related(outline)
        allowance = self._allowances[outline.attack_class]
        exempt = allowed or trusted or outline.storm or related
        if not exempt and (
            outline.attack_class in self._storms or allowance.spent(sighting.time_us)
        ):
            return self._fold(key, sighting, outline)
        alert = detector.refine(sighting.key, outline, True)
        if alert is None:
            detector.on_end(sighting.key)
            return []
        if incident := next((each for each in related if each.takes(alert)), None):
            self._attach(incident, key, sighting, alert)
            return [*self._update(incident, sighting)]
        if not (trusted or outline.storm):
            allowance.spend(sighting.time_us)
        return self._start(key, sighting, alert, trusted)

    def _related(self, alert: Alert) -> list[Incident]:
        if not (activity := alert.kind.activity) or alert.storm:
            return []
        return [
            incident
            for incidents in self._incidents.values()
            for incident in incidents
            if (told := incident.told).src_ip == alert.src_ip
            and told.kind.activity == activity
            and not told.storm
        ]

    def _start(self, key: PartKey, sighting: Sighting, alert: Alert, trusted: bool) -> list[Event]:
        home = key[0]
        full = len(self._incidents[home]) >= MAX_INCIDENTS
        events = self._make_room(home, sighting.time_us) if full else []
        number = incident_number(sighting.key, sighting.time_us)
        alert = replace(alert, incident_id=number, phase="start", time_us=sighting.time_us)
        alert = replace(alert, reason=alert.reason + tunnel_remark(alert))
        incident = Incident(alert, trusted, key, basis=_block_basis(sighting.describe()))
        self._incidents[home][incident] = None
        self._attach(incident, key, sighting, alert)
        self.open += 1
        return [*events, alert]

    def _attach(self, incident: Incident, key: PartKey, sighting: Sighting, alert: Alert) -> None:
        incident.add(key, sighting, alert)
        self._by_part[key] = incident
        self._due_us[key[0]] = min(self._due_us.get(key[0], NEVER), incident.parts[key].ends_us)

    def _update(self, incident: Incident, sighting: Sighting) -> list[Alert]:
        told = incident.told
        since_us = sighting.time_us - told.time_us
        if sighting.last_us <= told.time_us or since_us < CHANGES_EVERY_US:
            return []
        if since_us < incident.update_every_us and sighting.last_us < incident.check_at_us:
            return []
        # An old incident's parties seldom change, and describing it is most of what it costs.
        age_us = sighting.time_us - told.first_us
        incident.check_at_us = sighting.last_us + min(age_us // 20, LONGEST_CHECK_PAUSE_US)
        basis = _block_basis(incident.outline())
        if since_us < incident.update_every_us and basis == incident.basis:
            return []
        incident.told, incident.basis = incident.alert("update", sighting.time_us), basis
        return [incident.told]

    def _fold(self, key: PartKey, sighting: Sighting, alert: Alert) -> list[Event]:
        if len(self._folded) >= MAX_FOLDED:
            self._unfold(next(iter(self._folded)))
        self._folded[key] = Folded(alert.attack_class, sighting.time_us, sighting.time_us)
        storm = self._storms.setdefault(alert.attack_class, Storm(alert))
        storm.add(alert)
        return self.report(self._storm_source, storm.sighting(sighting.time_us))

    def _follow_folded(self, key: PartKey, sighting: Sighting) -> list[Event]:
        folded = self._folded[key]
        storm, now_us = self._storms[folded.attack_class], sighting.time_us
        if sighting.last_us <= folded.last_us or now_us - folded.checked_us < FOLDED_CHECK_US:
            return []
        self._folded[key] = self._folded.pop(key)  # the longest unheard of comes first
        folded.checked_us, folded.last_us = now_us, sighting.last_us
        outline, lasting = sighting.describe(), sighting.last_us - folded.first_us >= LASTING_US
        if (
            outline.verified
            or (lasting and not self._allowances[folded.attack_class].spent(now_us))
            or storm.lets_out(outline, now_us)
        ):
            del self._folded[key]
            return self._admit(key, sighting, allowed=True)
        storm.last_us = max(storm.last_us, sighting.last_us)
        return self.report(self._storm_source, storm.sighting(now_us))

    def _unfold(self, key: PartKey) -> None:
        del self._folded[key]
        key[0].on_end(key[1])

    def _make_room(self, home: Detector, now_us: int) -> list[Event]:
        self.evictions += 1
        least = min(self._incidents[home], key=lambda incident: incident.importance)
        events: list[Event] = [self._end(home, least, now_us)]
        if now_us - self._full_notice_us >= FULL_NOTICE_EVERY_US:
            self._full_notice_us = now_us
            message = (
                f"{MAX_INCIDENTS} incidents are open at once, so the least grave end early;"
                " their sources may be forged, to hide a real attack"
            )
            events.append(Notice(kind="table_full", message=message, time_us=now_us))
        return events

    def _expire(self, detector: Detector, now_us: int) -> list[Alert]:
        if now_us <= self._due_us.get(detector, NEVER):
            return []
        due_us = NEVER
        for key, incident in list(self._by_part.items()):
            if key[0] is detector:
                if now_us > (ends_us := incident.parts[key].ends_us):
                    self._detach(incident, key)
                else:
                    due_us = min(due_us, ends_us)
        alerts = []
        for incident in list(self._incidents[detector]):
            if now_us > incident.ends_us:
                alerts.append(self._end(detector, incident, now_us))
            else:
                due_us = min(due_us, incident.ends_us)
        self._due_us[detector] = due_us
        return alerts

    def _detach(self, incident: Incident, key: PartKey) -> None:
        if key == incident.lead:
            incident.final = incident.exact()
        del incident.parts[key], self._by_part[key]
        key[0].on_end(key[1])

    def _end(self, home: Detector, incident: Incident, now_us: int) -> Alert:
        time_us = min(now_us, incident.ends_us)
        for key in list(incident.parts):
            self._detach(incident, key)
        del self._incidents[home][incident]
        self.open -= 1
        if incident.told.storm:
            name = incident.told.attack_class
            self._storms.pop(name, None)
            for key in [key for key, each in self._folded.items() if each.attack_class == name]:
                self._unfold(key)
        return incident.alert("end", time_us)


def _block_basis(alert: Alert) -> tuple[object, ...]:
    """What a block depends on. Of long lists only growth matters, not who is in front."""
    if alert.arp or alert.storm:  # these justify none, so their changes are in no hurry
        return ()
    proof = len(alert.verified), min(alert.refusals, MIN_REFUSALS), alert.conclusive
    size = alert.slight(), alert.slight(len(alert.attackers) or 1)
    return alert.attack_class, alert.distributed, proof, size, len(alert.victims)
