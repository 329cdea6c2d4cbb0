"""The protocol that detectors follow: batches in, sightings out."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeward.base.bounded import BoundedDict
from edgeward.decode.names import Names
from edgeward.detect.devices import Devices
from edgeward.detect.exemptions import Exemptions
from edgeward.detect.host_lists import HostLists
from edgeward.detect.login_table import LoginTable
from edgeward.detect.recent_alerts import RecentAlerts
from edgeward.detect.recent_flows import OpenFlows
from edgeward.detect.scored_rows import ScoredRows
from edgeward.detect.settings import DetectionSettings
from edgeward.events.alert import Alert, Notice
from edgeward.events.attack_class import AttackClass
from edgeward.inventory.flow_names import FlowNames
from edgeward.inventory.inventory import Inventory
from edgeward.models.bundle import Card
from edgeward.models.jobs import JobModels


class Sighting(NamedTuple):
    """A detector's word that an attack is going on. The tracker decides what users hear of it."""

    key: Hashable  # sightings with one key are one incident; its `repr` must not vary by run
    time_us: int
    last_us: int  # of the attack's latest packet
    describe: Callable[[], Alert]  # called only if the alert is needed
    timeout_s: float = 0  # if not its class's

    @classmethod
    def of(cls, culprit: Hashable, alert: Alert) -> "Sighting":
        """For a detector that has the alert at hand: one incident for each class and culprit."""
        return cls((alert.attack_class, culprit), alert.time_us, alert.last_us, lambda: alert)


Findings = Iterable[Sighting | Notice]


@dataclass(slots=True)
class Shared:
    """What the engine shares with its detectors. A reload replaces the first two."""

    card: Card
    settings: DetectionSettings
    devices: Devices
    exemptions: Exemptions
    inventory: Inventory = field(default_factory=Inventory)
    models: JobModels = field(default_factory=JobModels)  # `models.score("names", rows)`
    open_flows: OpenFlows = lambda hi, lo: ()
    logins: LoginTable = field(default_factory=LoginTable)
    # When the classifier last saw a scan or flood, by "src" and source, or by "dst" and victim.
    classified: BoundedDict[tuple[str, int, int], int] = field(
        default_factory=lambda: BoundedDict(1024)
    )
    names_cut: bool = False  # by a short snap length, so that a missing name proves nothing
    host_lists: HostLists | None = None
    recent_alerts: RecentAlerts = field(default_factory=RecentAlerts)
    flow_names: FlowNames = field(init=False)  # see `Detector.on_flows`


class Detector:
    """The base of every detector, which overrides only the methods that it needs.

    Each method gets a whole batch, whose memory is used again afterwards. Work on it with numpy
    or compiled code, and keep tables of fixed size. Times are the engine's, and never go back.
    """

    name: ClassVar[str]  # its state is stored under this
    classes: ClassVar[tuple[AttackClass, ...]] = ()  # any that events/classes.py does not hold
    features: ClassVar[tuple[str, ...]] = ()  # the columns that it reads from scored rows

    def __init__(self, shared: Shared) -> None:
        self.shared = shared

    def configure(self) -> None:
        """Called before the first batch, and after each reload."""

    def on_packets(self, packets: NDArray[np.void]) -> Findings:
        """Takes rows of `net.packets.PACKET`."""
        return ()

    def on_names(self, names: Names) -> Findings:
        """Takes a batch's name records, if it has any, before its packets and flows."""
        return ()

    def on_logins(self, logins: NDArray[np.void]) -> Findings:
        """Takes a batch's rows of `decode.logins.LOGIN`, if it has any, before its flows."""
        return ()

    def on_scores(self, rows: ScoredRows) -> Findings:
        return ()

    def on_flows(self, flows: NDArray[np.void]) -> Findings:
        """Takes rows of `flows.rows.FLOW_END`. No flow is sampled away.

        `shared.flow_names.latest` has a row for each: its name's key, and how that was learnt.
        """
        return ()

    @property
    def waiting(self) -> bool:
        """Whether it has something that `on_time` must attend to."""
        return False

    def on_time(self, now_us: int) -> Findings:
        """Called up to four times a second, while it is `waiting` or an incident is open."""
        return ()

    def refine(self, key: Hashable, alert: Alert, starting: bool) -> Alert | None:
        """Called just before an alert is told, for figures that cost too much at each sighting.

        None, while `starting`, withdraws the sighting.
        """
        return alert

    def on_end(self, key: Hashable) -> None:
        """The incident of these sightings has ended, or was silenced."""

    def evictions(self) -> dict[str, int]:
        """How many entries each of its tables has given up for want of room, for the metrics."""
        return {}

    def save(self) -> bytes:
        """What it must remember across restarts. Later releases must be able to read it."""
        return b""

    def restore(self, state: bytes) -> None:
        """Takes what `save` gave, and raises ValueError if that is damaged."""
