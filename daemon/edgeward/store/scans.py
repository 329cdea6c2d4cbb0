"""Stores what a scan finds in a state folder, beside what the folder already holds.

Each stretch of traffic is stored as one scan, which is known by the first frames of its files.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.base.format import printable
from edgeward.capture.batch import Batch
from edgeward.events.alert import Alert, Event, Notice, Party
from edgeward.events.entries import Entry, IncidentRecord, Sample
from edgeward.events.eve import eve_record
from edgeward.events.settings import AlertSettings
from edgeward.events.usage import Usage
from edgeward.inventory.device import Device
from edgeward.inventory.joining import join, present_ids, same_device_finder
from edgeward.inventory.traffic_format import HOUR_US
from edgeward.inventory.traffic_rows import HourlyRows
from edgeward.store.database import STORAGE_ERRORS, open_writable
from edgeward.store.devices import write_devices
from edgeward.store.eve_log import EveLog
from edgeward.store.evidence_folder import EvidenceFolder
from edgeward.store.history import History
from edgeward.store.packet_ring import Gathering
from edgeward.store.records import incident_entry
from edgeward.store.scan_evidence import ScanEvidence
from edgeward.store.state_dir import claim
from edgeward.store.traffic import TrafficHistory, pack, unpack

MB = 1_000_000
NEXT_DEVICE_ID = "next_device_id"  # as the engine names it among the detectors' states

Counts = list[tuple[int, int, int, int]]  # a device, its packets, bytes sent and bytes received


@contextmanager
def storing(state_dir: Path, alerts: AlertSettings) -> Iterator["Scans"]:
    """Refuses the folder of a running daemon."""
    with claim(state_dir):
        with _writing(state_dir):
            history = History(open_writable(state_dir))
        with closing(history):
            yield Scans(state_dir, history, alerts)


@contextmanager
def _writing(state_dir: Path) -> Iterator[None]:
    try:
        yield
    except STORAGE_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot store the scan in {state_dir}: {reason}") from None


class Scans:
    """Gathers one stretch in memory, and stores it at its end unless the folder has it already."""

    def __init__(self, state_dir: Path, history: History, alerts: AlertSettings) -> None:
        self._state_dir, self._history, self._db = state_dir, history, history.db
        self._alerts = alerts
        self._traffic = TrafficHistory(history.db)
        self._log = EveLog(state_dir, int(alerts.log_mb * MB))
        self._folder = EvidenceFolder(
            state_dir, int(alerts.evidence.max_mb * MB), history.ids_by_importance
        )
        self.stored = 0
        self.remarks: list[str] = []
        self._begin()

    def _begin(self) -> None:
        self._evidence = ScanEvidence(self._alerts.evidence)
        self._gathered: list[Gathering] = []
        self._events: list[Event] = []
        self._chunks: list[tuple[int, bytes]] = []
        self._files: dict[int, str] = {}  # each one's digest, by its place in the scan
        self._name = ""

    def add_batch(self, batch: Batch, packets: NDArray[np.void], file: int, name: str) -> None:
        if file not in self._files:
            time_us, offset, captured, *_ = batch.frames.item(0)
            first = b"%d " % time_us + batch.data[offset : offset + captured].tobytes()
            self._files[file] = hashlib.sha256(first).hexdigest()[:32]
            self._name = self._name or printable(name)
        self._evidence.remember(batch, packets)

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._events.append(event)
            if isinstance(event, Alert) and event.phase == "start":
                self._gathered.append(self._evidence.gather(event))
            elif isinstance(event, Alert) and event.phase == "end":
                self._evidence.end(event)

    def add_traffic(self, hourly: HourlyRows) -> None:
        self._chunks += ((hour, pack(rows)) for hour, rows in hourly)

    def end_stretch(self, devices: Sequence[Device], samples: Sequence[Sample]) -> None:
        with _writing(self._state_dir):
            self._log.prepare()
            if samples:
                self._store(devices, samples)
        self._begin()

    def finish(self, usage: Usage) -> None:
        """The energy was spent now, so it has today's date."""
        with _writing(self._state_dir), self._db:
            if self.stored:
                self._history.add_usage({wall_us() // HOUR_US: usage})
            # Pruning by age and size is left to a daemon, under its own settings.
            self._traffic.join_and_roll_up(wall_us())

    def _store(self, devices: Sequence[Device], samples: Sequence[Sample]) -> None:
        files, packets = set(self._files.values()), sum(sample.packets for sample in samples)
        earlier = [
            (number, set(digests.split()), count)
            for number, digests, count in self._db.execute("SELECT id, files, packets FROM scans")
            if files.intersection(digests.split())
        ]
        known = self._history.devices()
        if self._seen_live(devices, samples, known):
            self.remarks.append(
                f"{self._name}: the daemon saw this time, so it is not stored again"
            )
            return
        has_more = packets > sum(count for *_, count in earlier)
        is_new = has_more and all(digests <= files for _, digests, _ in earlier)
        if is_new:
            with self._db:
                self._replace([number for number, *_ in earlier], known, devices, samples)
            self.stored += 1
        else:
            part = "in part " * any(not files <= digests for _, digests, _ in earlier)
            self.remarks.append(
                f"{self._name}: {part}stored before, so only new incidents are added"
            )
        find = same_device_finder(known)
        ids = {each.id: same.id for each in devices if (same := find(each))}
        self._events = [_with_ids(event, ids) for event in self._events]
        self._store_events(with_notices=is_new and not earlier)

    def _seen_live(
        self, devices: Iterable[Device], samples: Sequence[Sample], known: Collection[Device]
    ) -> bool:
        find = same_device_finder(known)
        watched_s = self._db.execute(
            "SELECT total(min(time_us + seconds * 1e6, ?2) - max(time_us, ?1)) / 1e6 FROM samples"
            " WHERE packets AND time_us < ?2 AND time_us + seconds * 1e6 > ?1",
            (first_us := samples[0].time_us, last_us := _end_us(samples[-1])),
        ).fetchone()[0]
        return bool(2e6 * watched_s > last_us - first_us) and any(map(find, devices))

    def _replace(
        self,
        earlier: list[int],
        known: list[Device],
        devices: Sequence[Device],
        samples: Sequence[Sample],
    ) -> None:
        db, by_id, ids = self._db, {device.id: device for device in known}, present_ids(known)
        for number in earlier:
            ((body,),) = db.execute("DELETE FROM scans WHERE id = ? RETURNING counts", (number,))
            self._traffic.remove_scan(number)
            for old, packets, sent, received in msgspec.json.decode(body, type=Counts):
                if device := by_id.get(ids.get(old, 0)):
                    device.packets -= packets
                    device.bytes_sent -= sent
                    device.bytes_received -= received
        stored_id = int.from_bytes(self._history.learned().detectors.get(NEXT_DEVICE_ID, b"")[:4])
        new_ids = join(known, devices, stored_id)
        write_devices(db, known, wall_us())
        next_id = max(stored_id, max(new_ids.values(), default=0) + 1).to_bytes(4)
        db.execute(
            "INSERT OR REPLACE INTO detector_states VALUES (?, ?)", (NEXT_DEVICE_ID, next_id)
        )
        counts = [(new_ids[d.id], d.packets, d.bytes_sent, d.bytes_received) for d in devices]
        row = (
            " ".join(self._files.values()),
            sum(sample.packets for sample in samples),
            wall_us(),
            _end_us(samples[-1]),
            *map(msgspec.json.encode, (counts, samples)),
        )
        scan = db.execute("INSERT INTO scans VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        hourly = ((hour, unpack(body).with_devices(new_ids)) for hour, body in self._chunks)
        self._traffic.add(hourly, known, wall_us(), scan or 0)

    def _store_events(self, with_notices: bool) -> None:
        history = self._history
        latest = {each.incident_id: each for each in self._events if isinstance(each, Alert)}
        new = {each for each in latest if not history.number_of(each)}
        history.save_incidents([IncidentRecord(alert) for alert in latest.values()], wall_us())
        for event in self._events:
            if isinstance(event, Notice):
                if with_notices:
                    self._log.append(Entry(event, eve_record(event)).line)
            elif event.incident_id in new:
                self._log.append(incident_entry(IncidentRecord(event)).line)
        history.mark_logged(latest)
        for gathering in self._gathered:
            if gathering.records and gathering.alert.incident_id in new:
                self._folder.save(gathering.alert.incident_id, gathering.pcap())


def _with_ids(event: Event, ids: dict[int, int]) -> Event:
    """With the folder's ids for the devices that it names."""

    def party(old: Party | None) -> Party | None:
        return old and replace(old, id=ids.get(old.id, 0))

    if isinstance(event, Notice):
        return replace(event, device=party(event.device))
    return replace(event, src_device=party(event.src_device), dest_device=party(event.dest_device))


def _end_us(sample: Sample) -> int:
    return sample.time_us + round(sample.seconds * 1e6)
