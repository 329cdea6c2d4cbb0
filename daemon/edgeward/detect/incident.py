"""An open incident, and the sightings that it is made of."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from msgspec.structs import replace

from edgeward.base.format import counted
from edgeward.detect.detector import Detector, Sighting
from edgeward.events.alert import MAX_LISTED, Alert, Phase

# A scanner goes from one step to the next, such as from ARP to ports, within this time.
SAME_ROUND_US = 10_000_000
MAX_KINDS_OF_ROUND = 16
UPDATES_EVERY_US, LONGEST_UPDATE_PAUSE_US = 30_000_000, 3_600_000_000

PartKey = tuple[Detector, Hashable]


@dataclass(slots=True)
class Part:
    """One detector's view of an incident, for as long as its sightings go on."""

    latest: Sighting
    timeout_us: int

    @property
    def ends_us(self) -> int:
        return self.latest.last_us + self.timeout_us


@dataclass(slots=True, eq=False)
class Incident:
    """One activity. It may be seen by several detectors, and may come back in rounds."""

    told: Alert  # its latest start or update
    trusted: bool  # its source is proved, or is a device that was there before
    lead: PartKey  # the part that describes it
    parts: dict[PartKey, Part] = field(default_factory=dict)
    basis: tuple[object, ...] = ()  # what a block depends on, as of `told`
    kinds: set[tuple[object, ...]] = field(default_factory=set)  # of the parts that it has had
    victims: dict[str, PartKey] = field(default_factory=dict)  # of its scans of one host each
    rounds: int = 1
    last_us: int = 0
    check_at_us: int = 0  # when its basis is next compared
    linger_us: int = 0  # how long after its last sighting it waits for another round
    final: Alert | None = None  # the lead's last description, once that part has ended

    @property
    def ends_us(self) -> int:
        return max([self.last_us + self.linger_us, *(p.ends_us for p in self.parts.values())])

    @property
    def update_every_us(self) -> int:
        """Longer as it ages, but within its timeout, as each update renews a block."""
        age_us = self.told.time_us - self.told.first_us
        timeout_us = min(part.timeout_us for part in self.parts.values())
        return max(min(age_us // 4, timeout_us, LONGEST_UPDATE_PAUSE_US), UPDATES_EVERY_US)

    @property
    def importance(self) -> tuple[bool, int, int]:
        """A forger can make any number of incidents, but none with a proved source."""
        return self.trusted or bool(self.told.verified), -self.told.kind.severity, self.last_us

    def takes(self, alert: Alert) -> bool:
        """Whether a new sighting of the same source and activity is part of this incident."""
        next_step = alert.first_us - self.last_us <= SAME_ROUND_US
        return next_step or bool(alert.kind.recurs_within_s and _kind_of(alert) in self.kinds)

    def add(self, key: PartKey, sighting: Sighting, alert: Alert) -> None:
        self.rounds += bool(self.kinds) and alert.first_us - self.last_us > SAME_ROUND_US
        timeout_us = round((sighting.timeout_s or alert.kind.timeout_s) * 1e6)
        recurs_us = 0 if alert.storm else round(alert.kind.recurs_within_s * 1e6)
        self.parts[key] = Part(sighting, timeout_us)
        self.last_us = max(self.last_us, sighting.last_us)
        self.linger_us = max(self.linger_us, timeout_us, recurs_us)
        if len(self.kinds) < MAX_KINDS_OF_ROUND:
            self.kinds.add(_kind_of(alert))
        if alert.victim_count == 1 and not alert.arp and len(self.victims) < MAX_LISTED:
            self.victims[alert.victims[0] if alert.victims else alert.dest_ip] = key
        # Flows tell more than ARP does, and only they can justify a block.
        if not alert.arp or self.lead not in self.parts:
            self.lead, self.final = key, None

    def outline(self) -> Alert:
        """The lead's description, with figures that may be rough."""
        return self.final or self.parts[self.lead].latest.describe()

    def exact(self) -> Alert:
        (detector, key), outline = self.lead, self.outline()
        return self.final or detector.refine(key, outline, False) or outline

    def alert(self, phase: Phase, time_us: int) -> Alert:
        now, told = self.exact(), self.told
        if others := self._other_victims(now):
            now = replace(
                now,
                reason=f"{now.reason}; {counted(len(others), 'other host')} too",
                victims=(*now.victims, *others)[:MAX_LISTED],
                victim_count=now.victim_count + len(others),
            )
        again = f"; {counted(self.rounds, 'round')} so far" if self.rounds > 1 else ""
        return replace(
            now,
            incident_id=told.incident_id,
            phase=phase,
            reason=now.reason + again + tunnel_remark(now),
            time_us=time_us,
            first_us=min(now.first_us, told.first_us),
            last_us=max(now.last_us, self.last_us),
            own_class=told.own_class,
        )

    def _other_victims(self, lead: Alert) -> list[str]:
        """Those of its other parts, if the lead lists all of its own."""
        if lead.arp or lead.victim_count > len(lead.victims):
            return []
        return [v for v, key in self.victims.items() if key != self.lead and v not in lead.victims]


def tunnel_remark(alert: Alert) -> str:
    return f"; seen inside {alert.tunnel}, whose sender can forge addresses" if alert.tunnel else ""


def _kind_of(alert: Alert) -> tuple[object, ...]:
    return alert.attack_class, alert.protocol, alert.ports
