"""From the engine's events to the firewall, the disk and people. Nothing here waits."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from edgeward.api.messages import Unsaved
from edgeward.base.bounded import BoundedDict
from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.base.faults import fault_messages
from edgeward.events.alert import Alert, Event, Notice
from edgeward.events.entries import Entry, IncidentRecord
from edgeward.events.eve import eve_record
from edgeward.events.settings import AlertSettings
from edgeward.firewall.blocker import Blocker, Decision
from edgeward.firewall.news import BLOCKED, Change
from edgeward.notify.delivery import Deliveries
from edgeward.notify.factory import configured_sinks
from edgeward.notify.sink import Sink
from edgeward.notify.test_message import trial_entry, try_sinks
from edgeward.service.publisher import Publisher
from edgeward.store.console_address import DEFAULT_PORT, read_address
from edgeward.store.packet_ring import PacketRing
from edgeward.store.recorder import Recorder
from edgeward.store.records import incident_entry

FIREWALL_WAIT_S = 2.0
MAX_ENDED = 128


class Responder:
    """Gives each event to the blocker, the recorder and the publisher, and counts the alerts.

    An alert that makes a block is held back, with those after it, until the firewall has answered,
    so that what it says of the block is true.
    """

    def __init__(
        self,
        settings: AlertSettings,
        state_dir: Path,
        interface_name: Callable[[int], str],
        blocker: Blocker,
        listeners: Sequence[Callable[[Entry], None]],
        enter: Callable[[str], None],
    ) -> None:
        self._interface_name, self._blocker = interface_name, blocker
        self.sinks = configured_sinks(settings)
        self.deliveries = Deliveries(self.sinks, enter)
        self._publisher = Publisher([self._note_delay, *listeners, self._deliver])
        self.recorder = Recorder(
            state_dir, settings, self._publisher.release, self._complain, enter
        )
        self.evidence = PacketRing(settings.evidence)
        self._ongoing: dict[int, IncidentRecord] = {}
        self._ended: BoundedDict[int, IncidentRecord] = BoundedDict(MAX_ENDED)  # with a block
        self._held: deque[tuple[Alert, Decision, float]] = deque()  # with deadlines
        self.alerts: Counter[str] = Counter()
        self.latest: Alert | None = None
        self.alert_delay_s: float | None = None
        self._state_dir, self._console_url = state_dir, ""
        with suppress(UserError):  # the console says what is wrong with its own files
            self.find_console()

    def find_console(self) -> None:
        """Reads a file, so it is not for the packet loop."""
        address = read_address(self._state_dir)
        self._console_url = address.url
        self._blocker.keep_open((address.lan.port if address.lan else DEFAULT_PORT,))

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.deliveries:
            with self.recorder.running() as left_open:
                for incident in left_open:
                    self._incident(incident)
                yield
                self._release(math.inf)
            self._publisher.release_overdue(math.inf)

    def reconfigure(self, settings: AlertSettings, sinks: dict[str, Sink]) -> None:
        self.sinks = sinks
        self.deliveries.reconfigure(sinks)
        self.recorder.reconfigure(settings)
        self.evidence.settings = settings.evidence

    def respond(self, events: Sequence[Event]) -> None:
        now_s = time.monotonic()
        for event in events:
            if isinstance(event, Alert):
                self._consider(event, now_s)
                self.evidence.follow(event, now_s)
            else:
                self._notice(Entry(event, eve_record(event)))
        self._release(now_s)
        for incident_id, capture in self.evidence.take_files(now_s).items():
            self.recorder.save_capture(incident_id, capture)
        self._publisher.release_overdue(now_s)

    def reconsider(self) -> None:
        """Block mode has begun, so the attacks that are under way get their blocks."""
        now_us = wall_us()
        for incident in list(self._ongoing.values()):
            if now_us - incident.alert.last_us < incident.alert.kind.timeout_s * 1e6:
                update = replace(incident.alert, phase="update", time_us=now_us)
                self._consider(update, time.monotonic())

    def notice(self, kind: str, message: str) -> None:
        """May be called from any thread."""
        notice = Notice(kind=kind, message=message, time_us=wall_us())
        self._notice(Entry(notice, eve_record(notice)))

    def try_receivers(self) -> dict[str, str | None]:
        """Sends a test and waits, so it is not for the packet loop. Gives each one's failure."""
        entry = trial_entry()
        self._notice(entry)
        outcomes = try_sinks(self.sinks, entry)
        self.recorder.settle(4.0)
        return {"eve.json": self.recorder.fault.message or None, **outcomes}

    def unsaved(self) -> Unsaved:
        return Unsaved(self.recorder.unsaved(), bool(self.recorder.fault.message))

    @property
    def sink_counts(self) -> dict[str, dict[str, int]]:
        return self.deliveries.describe()

    @property
    def sink_failures(self) -> dict[str, int]:
        failures = self.deliveries.failures()
        return {"eve": self.recorder.lost, **failures}

    @property
    def problems(self) -> list[str]:
        receivers = (each.fault for each in self.deliveries.by_name.values())
        return fault_messages([self.recorder.fault, *receivers])

    def _notice(self, entry: Entry) -> None:
        self.recorder.record(entry)
        self._publisher.publish(entry)

    def _complain(self, message: str) -> None:
        self.notice("storage", message)

    def _consider(self, alert: Alert, now_s: float) -> None:
        self._held.append((alert, self._blocker.consider(alert), now_s + FIREWALL_WAIT_S))

    def _release(self, now_s: float) -> None:
        held, blocker = self._held, self._blocker
        while held and (blocker.settled(held[0][1]) or held[0][2] <= now_s):
            self._alert(*held.popleft()[:2])
        # Not while an alert is held, as that will tell of its own block.
        for change in () if held else blocker.changes():
            self._tell(change)

    def _tell(self, change: Change) -> None:
        blocked, (first, *others) = change.kind == BLOCKED, change.blocks
        notice = Notice(
            kind=change.kind,
            message=change.message,
            time_us=wall_us(),
            address="" if others else next(iter(first.addresses), ""),
            mac="" if others else next(iter(first.macs), ""),
        )
        self._notice(Entry(notice, eve_record(notice), blocks=blocked))
        for incident_id in {block.incident_id for block in change.blocks}:
            known = self._ongoing if incident_id in self._ongoing else self._ended
            if earlier := known.get(incident_id):
                action = change.message if blocked else f"{earlier.action}; lifted, as {change.why}"
                still = blocked or self._blocker.holds(incident_id)
                known[incident_id] = replace(earlier, blocked=still, action=action)
                self.recorder.amend(known[incident_id])

    def _alert(self, alert: Alert, decision: Decision) -> None:
        result = self._blocker.result(decision)
        earlier = self._ongoing.pop(alert.incident_id, None) or IncidentRecord(alert)
        incident = IncidentRecord(
            alert,
            earlier.interface or self._interface_name(alert.interface),
            # At its end, an incident is said to be blocked if its block ran its course.
            blocked=result.blocked or (earlier.blocked and alert.phase == "end"),
            action=result.summary or earlier.action,
            ongoing=alert.phase != "end",
            number=earlier.number,
        )
        if incident.ongoing:
            self._ongoing[alert.incident_id] = incident
        elif incident.blocked or decision.outcome.held:
            self._ended[alert.incident_id] = incident
        if alert.phase == "start":
            self.alerts[alert.attack_class] += 1
            self.latest = alert
        self._incident(incident, result.summary, result.new)

    def _incident(self, incident: IncidentRecord, action: str = "", blocks: bool = False) -> None:
        entry = incident_entry(incident, action)
        entry.blocks = blocks
        if self._console_url:
            entry.record["link"] = f"{self._console_url}/incidents/{incident.alert.incident_id}"
        self._publisher.hold(entry)
        self.recorder.record(entry, incident)

    def _note_delay(self, entry: Entry) -> None:
        if isinstance(event := entry.event, Alert) and event.phase == "start":
            self.alert_delay_s = max(0.0, (wall_us() - event.last_us) / 1e6)

    def _deliver(self, entry: Entry) -> None:
        if not (isinstance(entry.event, Notice) and entry.event.kind == "test"):
            self.deliveries.offer(entry)
