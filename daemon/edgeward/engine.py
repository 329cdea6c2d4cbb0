"""The engine: the one path from frames to events, for `scan`, `run` and training alike."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import add, attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeward.base.errors import UserError
from edgeward.capture.batch import Batch
from edgeward.decode.intake import Intake
from edgeward.decode.login_reader import LoginReader
from edgeward.decode.name_reader import NameReader
from edgeward.decode.names import Names
from edgeward.detect.counters import Counters
from edgeward.detect.detector import Detector, Findings, Shared, Sighting
from edgeward.detect.detectors import DETECTORS
from edgeward.detect.devices import Devices
from edgeward.detect.exemptions import Exemptions
from edgeward.detect.floor_bounds import floor_bounds
from edgeward.detect.host_lists import HostLists
from edgeward.detect.pressure import TablePressure
from edgeward.detect.scored_rows import Columns, ScoredRows
from edgeward.detect.settings import DetectionSettings
from edgeward.detect.tracker import IncidentTracker
from edgeward.events.alert import Alert, Event
from edgeward.events.classes import CLASSES
from edgeward.events.silence import Scope, Silence
from edgeward.flows.clock import SteadyClock
from edgeward.flows.columns import ALL_FEATURES, FLOW_FEATURES, HEADERS, KEY_FEATURES
from edgeward.flows.detection_meter import DetectionMeter
from edgeward.flows.rows import Rows
from edgeward.flows.screen import Screen
from edgeward.flows.snapshot_meter import SnapshotMeter
from edgeward.inventory.inventory import Inventory
from edgeward.inventory.traffic import Traffic
from edgeward.inventory.traffic_format import HOUR_US
from edgeward.inventory.traffic_rows import HourlyRows
from edgeward.models.bundle import FLOWS
from edgeward.models.jobs import JobModels
from edgeward.models.metered import for_meter
from edgeward.models.scorer import Model
from edgeward.net.packets import PACKET

log = logging.getLogger(__name__)

# Packets this recent may still be in a block that the kernel has not handed over.
IN_FLIGHT_US = 350_000
HELD_TIMEOUT_S, MIN_TIMEOUT_S, MAX_TIMEOUT_S = 0.05, 0.15, 5.0
REVIEW_EVERY_US = 250_000
NAMES_CUT_FOR_US = 3_600_000_000  # after the last frame that a short snap length cut
ESTABLISHED_US = 60_000_000
HOOKS = ("on_packets", "on_names", "on_logins", "on_scores", "on_flows", "on_time")
NEXT_DEVICE_ID = "next_device_id"  # stored beside the detectors' states
# Scoring costs less by the row in a full batch, so rows wait for company: briefly on a live link,
# and longer in a file, where nobody is waiting.
LIVE_HOLD_US, FILE_HOLD_US = 100_000, 5_000_000


class Engine:
    """Decodes, meters and scores traffic, and hands each kind of batch to every detector.

    It reads no clock, and no file but the bundles of `JobModels`, for which `job_models` may
    stand in. `enter` is told the name of each stage as it begins. Unless `screened` is off, the
    network is spared the rows that meet no class's floor.
    """

    def __init__(
        self,
        scorer: Model,
        settings: DetectionSettings,
        enter: Callable[[str], None] = lambda stage: None,
        hold_us: int = LIVE_HOLD_US,
        job_models: Mapping[str, Model] | None = None,
        detectors: Sequence[type[Detector]] = DETECTORS,
        screened: bool = True,
    ) -> None:
        self._kinds, self._screened = detectors, screened
        self._models = JobModels(enter, job_models)
        self.packets: NDArray[np.void] = np.empty(0, PACKET)
        self._enter, self._hold_us = enter, hold_us
        self._intake = Intake()
        self._name_reader = NameReader()
        self._exemptions = Exemptions()
        self._events: list[Event] = []
        self._host_lists: HostLists | None = None
        self._past: tuple[int, ...] = (0, 0, 0, 0)  # the totals of meters that were replaced
        self._delay_s = 0.0
        self._fed = self._recording = False
        self._begin(scorer, settings)

    def _begin(self, scorer: Model, settings: DetectionSettings) -> None:
        self.inventory = self._exemptions.inventory = Inventory()
        self.traffic = Traffic(self.inventory, self._recording)
        self._clock = SteadyClock()
        self._login_reader = LoginReader()
        self._hour_ends_us = self._cut_us = 0
        self._shared = Shared(
            scorer.card, settings, Devices(self.inventory), self._exemptions, self.inventory
        )
        self._shared.models = self._models
        self._shared.host_lists = self._host_lists
        self._shared.flow_names = self.traffic.names
        self._detectors = [kind(self._shared) for kind in self._kinds]
        self._hearing = {hook: _overriding(self._detectors, hook) for hook in HOOKS}
        self._tracker = IncidentTracker(
            self._exemptions.covers, self._detectors, self._is_established
        )
        self._pressure = TablePressure(self._evictions)
        self._metering: tuple[bool, str, int] | None = None
        self._reviewed_us = self._ticked_us = self._offset_us = 0
        self.reconfigure(scorer, settings)

    @staticmethod
    def check(scorer: Model) -> None:
        """Refuses a model whose inputs the meter cannot give."""
        scorer.card.check_job(FLOWS)
        card = for_meter(scorer).card
        if card.dialect not in HEADERS:
            raise UserError(
                f"the model {card.name} knows flows of the {card.dialect!r} dialect, which "
                "the meter does not make; it can only be used with `edgeward classify`"
            )
        known = ALL_FEATURES if card.young_flows else FLOW_FEATURES + KEY_FEATURES
        if unknown := [name for name in card.features if name not in known]:
            raise UserError(
                f"the model {card.name} needs {unknown[0]!r}, which the meter does not measure"
            )

    def reconfigure(self, scorer: Model, settings: DetectionSettings) -> None:
        """Keeps flows and incidents, unless the new model needs them cut or named differently."""
        self.check(scorer)
        self._models.configure(settings.job_models, settings.precision)
        scorer = for_meter(scorer)
        card = scorer.card
        columns = Columns(card, (name for each in self._detectors for name in each.features))
        metering = (card.young_flows, card.dialect, settings.max_flows)
        if (
            metering == self._metering
            and card.classes == self._shared.card.classes
            and self._meter.measures(columns.names)
        ):
            self._take(self._meter.drain())
            self._meter.select(columns.names)
        else:
            if self._metering:
                self._events = self.finish()
                self._past = self._totals()
            kind = SnapshotMeter if card.young_flows else DetectionMeter
            self._meter: DetectionMeter = kind(card.dialect, columns.names, settings.max_flows)
        if isinstance(self._meter, SnapshotMeter):
            screened = self._screened and columns.floors_apply
            self._meter.screen = Screen(floor_bounds(columns.rules[1:])) if screened else None
        self._scorer, self._columns, self._metering = scorer, columns, metering
        self._shared.card, self._shared.settings = card, settings
        self._shared.open_flows = self._meter.open_flows
        for detector in self._detectors:
            detector.configure()

    def restart(self) -> None:
        """After `finish`, forgets all but the totals, for the traffic of another network."""
        self._past = self._totals()
        self._intake.restart()
        self._begin(self._scorer, self._shared.settings)

    @property
    def class_names(self) -> tuple[str, ...]:
        """Every class that an alert can have."""
        own = (kind.name for detector in self._detectors for kind in detector.classes)
        return tuple(dict.fromkeys((*CLASSES, *self._shared.card.classes[1:], *own)))

    def export_state(self) -> dict[str, bytes]:
        """What must be remembered across restarts, beside the devices, by detectors' names."""
        states = {each.name: state for each in self._detectors if (state := each.save())}
        return states | {NEXT_DEVICE_ID: self.inventory.next_id.to_bytes(4)}

    def restore_state(self, states: Mapping[str, bytes]) -> None:
        self.inventory.skip_ids(int.from_bytes(states.get(NEXT_DEVICE_ID, b"")[:4]))
        for detector in self._detectors:
            if state := states.get(detector.name):
                try:
                    detector.restore(state)
                except ValueError as error:
                    log.warning("the %s detector begins afresh: %s", detector.name, error)

    def record_traffic(self, wanted: bool) -> None:
        """While it is wanted, call `take_traffic` now and then, and when `traffic.full`."""
        if wanted != self._recording:
            self._take(self._meter.flush_totals())
        self._recording = self.traffic.recording = wanted

    def take_traffic(self) -> HourlyRows:
        """The bytes since the last call, those of open flows too."""
        self._flush_traffic()
        return self.traffic.take()

    def ignore_local(self, addresses: set[str], endpoints: set[tuple[str, int]]) -> None:
        self._exemptions.ignore_local(addresses, endpoints)

    def watch_for(self, lists: HostLists | None) -> None:
        """Takes what was read from the files of `detection.host_lists`."""
        self._host_lists = self._shared.host_lists = lists
        for detector in self._detectors:
            detector.configure()

    def open_tunnels(self, wanted: bool) -> None:
        """Not where alerts block: the sender of a tunnel packet makes up all that is in it."""
        self._intake.decoder.open_tunnels = wanted

    def is_silenced(self, attack_class: str, scope: Scope) -> bool:
        return self._exemptions.covers_scope(attack_class, scope)

    def silence(self, silences: Iterable[Silence]) -> None:
        """Takes all that hold now, and ends the open incidents that they cover."""
        self._exemptions.silenced = tuple(silences)
        self._emit(self._tracker.end_all(self._clock.now_us, self._exemptions.covers))

    def feed(self, batch: Batch) -> list[Event]:
        self._enter("features")
        shortened = self._intake.decoder.shortened
        packets = self._intake.packets(batch)
        if cut := self._intake.decoder.shortened > shortened:
            self._shared.names_cut = True
        self.inventory.count_undecoded(batch, packets)
        events = self.feed_packets(packets, self._name_reader.read(batch, packets), batch)
        if cut:
            self._cut_us = self._clock.now_us
        self._shared.names_cut &= self._clock.now_us - self._cut_us < NAMES_CUT_FOR_US
        return events

    def feed_packets(
        self, packets: NDArray[np.void], names: Names | None = None, batch: Batch | None = None
    ) -> list[Event]:
        """Takes decoded packets and the names in them, whose times it makes steady in place.

        Without the `batch` that they came from, only SSH's logins can be followed.
        """
        self.packets, self._fed = packets, True
        self._clock.steady(packets)
        self._follow_clock()
        if names is not None and len(names.records):
            names.records["time_us"] = packets["time_us"][names.records["packet"]]
        else:
            names = None
        self.inventory.observe(packets, names)
        if names:
            self.traffic.observe_names(names)
            self._offer("on_names", names)
        earlier = len(self._events)
        if len(logins := self._login_reader.read(batch, packets)):
            self._offer("on_logins", logins)
        meter = self._meter
        self._meter_by_hour(packets)
        if meter.now_us - meter.held_us >= self._hold_us:
            self._take(meter.drain())
        for detector, hear in self._hearing["on_packets"]:
            if findings := hear(packets):
                self._enter("alerting")
                self._track(detector, findings)
        if len(logins):  # they were judged ahead of the flows among them
            self._events[earlier:] = sorted(self._events[earlier:], key=attrgetter("time_us"))
        return self._review()

    def tick(self, now_us: int) -> list[Event]:
        """Lets timers run on a silent link. On a busy one, the packets keep the time."""
        self._ticked_us = now_us
        if self._fed:
            self._fed = False
            return []
        steady_us = self._clock.read(now_us - IN_FLIGHT_US, 1)
        self._follow_clock()
        if self._meter.due_us < steady_us or self._meter.held_us <= self._meter.now_us:
            self._enter("features")
            self._take(self._meter.advance(steady_us))
        return self._review()

    @property
    def timeout_s(self) -> float:
        """How long the caller may sleep before the next `tick`."""
        if self._meter.held_us <= self._meter.now_us:
            return HELD_TIMEOUT_S
        # While blocks keep coming, their packets run the timers before this time is up.
        wait_s = (self._meter.due_us + IN_FLIGHT_US - self._ticked_us - self._offset_us) / 1e6
        return min(max(wait_s, MIN_TIMEOUT_S), 0.5 if self._tracker.active else MAX_TIMEOUT_S)

    def finish(self) -> list[Event]:
        """Scores what is left, and ends every incident."""
        self._enter("features")
        self._take(self._meter.finish())
        self._enter("alerting")
        self._emit(self._tracker.end_all(self._now_us()))
        events, self._events = self._events, []
        return events

    def counters(self) -> Counters:
        flows, snapshots, flow_evictions, context_evictions = self._totals()
        return Counters(
            packets=self._intake.decoder.frames,
            bytes=self._intake.decoder.bytes,
            flows=flows,
            flows_scored=snapshots,
            flows_active=self._meter.table.active,
            flow_capacity=self._meter.table.capacity,
            flow_evictions=flow_evictions,
            context_evictions=context_evictions,
            skipped=self._intake.skipped(),
            warnings=self._intake.warnings(),
            scoring_delay_s=self._delay_s,
            incidents_open=self._tracker.open,
            names_dropped=self._name_reader.dropped(),
            class_names=self.class_names,
            other_evictions={"incidents": self._tracker.evictions}
            | {"login_sessions": self._login_reader.evictions()}
            | self.inventory.evictions()
            | self.traffic.evictions()
            | self._detector_evictions(),
        )

    def _detector_evictions(self) -> dict[str, int]:
        return {name: n for each in self._detectors for name, n in each.evictions().items()}

    def _evictions(self) -> dict[str, int]:
        """Of the tables that detection depends on. The others have notices of their own."""
        return {"flows": self._meter.evictions} | self._detector_evictions()

    def _is_established(self, alert: Alert) -> bool:
        """Whether the source is a device that had real exchanges before the attack began."""
        alert = self.inventory.with_parties(alert.shifted(self._offset_us))
        device = self.inventory.by_id(alert.src_device.id) if alert.src_device else None
        return bool(device and device.proved and alert.first_us - device.first_us >= ESTABLISHED_US)

    def _totals(self) -> tuple[int, ...]:
        meter = self._meter
        own = meter.flows, meter.judged, meter.evictions, meter.context_evictions()
        return tuple(map(add, self._past, own))

    def _flush_traffic(self) -> None:
        if self._recording:
            self._take(self._meter.flush_totals())

    def _meter_by_hour(self, packets: NDArray[np.void]) -> None:
        """Open flows tell their bytes at the end of each hour, so each byte is in its own."""
        while self._recording and len(packets) and packets["time_us"][-1] >= self._hour_ends_us:
            cut = bisect_left(packets["time_us"], self._hour_ends_us)
            self._take(self._meter.feed(packets[:cut]))
            self._flush_traffic()
            packets = packets[cut:]
            now_us = int(packets["time_us"][0])
            self._hour_ends_us = now_us + HOUR_US - (now_us - self._offset_us) % HOUR_US
        self._take(self._meter.feed(packets))

    def _follow_clock(self) -> None:
        if (offset_us := self._clock.offset_us) != self._offset_us:
            self._take(self._meter.drain())  # those rows are from before the clock was set
            self._flush_traffic()
            self._hour_ends_us = 0
            self._offset_us = offset_us
            self.inventory.follow_clock(offset_us)

    def _take(self, batches: Iterable[Rows]) -> None:
        for rows in batches:
            if len(rows.subjects):
                self._score(rows)
            if len(rows.ended):
                self.traffic.observe_flows(rows.ended, self._offset_us)
                self._offer("on_flows", rows.ended)

    def _score(self, rows: Rows) -> None:
        self._enter("inference")
        # Each model rounds for itself: one of CSV rows first takes differences of large sums.
        inputs: NDArray[Any] = rows.features[:, : len(self._scorer.card.features)]
        scores = self._scorer.score(inputs)
        self._enter("alerting")
        self._delay_s = max(self._clock.now_us - int(rows.subjects["time_us"][0]), 0) / 1e6
        self._offer("on_scores", ScoredRows(rows, scores, self._columns))
        self._enter("features")

    def _offer(self, hook: str, batch: object) -> None:
        for detector, hear in self._hearing[hook]:
            if findings := hear(batch):
                self._track(detector, findings)

    def _track(self, detector: Detector, findings: Findings) -> None:
        for finding in findings:
            if isinstance(finding, Sighting):
                self._emit(self._tracker.report(detector, finding))
            else:
                self._emit([finding])

    def _emit(self, events: Iterable[Event]) -> None:
        for event in events:
            told = event.shifted(self._offset_us)
            if isinstance(told, Alert):
                told = self.inventory.with_parties(told)
                self._shared.recent_alerts.note(told, told.last_us + self._offset_us)
            self._events.append(told)

    def _now_us(self) -> int:
        # Rows that are held back may yet keep an incident alive.
        return min(max(self._clock.now_us, self._meter.now_us), self._meter.held_us)

    def _review(self) -> list[Event]:
        now_us = self._now_us()
        if now_us - self._reviewed_us >= REVIEW_EVERY_US and (
            self._tracker.open or any(detector.waiting for detector in self._detectors)
        ):
            self._enter("alerting")
            self._reviewed_us = now_us
            self._offer("on_time", now_us)
            self._emit(self._tracker.expire(now_us))
        if now_us >= self._pressure.due_us:
            self._emit(self._pressure.check(now_us))
        if notices := self.inventory.notices(self._clock.now_us):
            self._emit(notices)
        events, self._events = self._events, []
        return events


def _overriding(
    detectors: Iterable[Detector], hook: str
) -> list[tuple[Detector, Callable[[Any], Findings]]]:
    """Those that have this method of their own, each with it. Even an empty call takes time."""
    default = getattr(Detector, hook)
    methods = ((each, getattr(each, hook)) for each in detectors)
    return [(each, method) for each, method in methods if method.__func__ is not default]
