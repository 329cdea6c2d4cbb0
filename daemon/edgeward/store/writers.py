"""A writer for each of the history, the log and the evidence.

Each holds a bounded backlog, which waits in memory while the disk refuses it.
"""

from collections import deque

from edgeward.base.bounded import BoundedDict
from edgeward.base.clock import wall_us
from edgeward.events.entries import IncidentRecord, Sample
from edgeward.store.eve_log import EveLog
from edgeward.store.evidence_folder import EvidenceFolder
from edgeward.store.history import Learned
from edgeward.store.upkeep import Upkeep

MAX_UNSAVED = 1000
MAX_UNSAVED_CAPTURES = 32
MAX_UNSAVED_SAMPLES = 7 * 24 * 60


class HistoryWriter:
    """Incidents, learned state and samples on their way to the history."""

    def __init__(self, upkeep: Upkeep) -> None:
        self._upkeep = upkeep
        self.incidents: BoundedDict[int, IncidentRecord] = BoundedDict(MAX_UNSAVED)
        self.unlogged: BoundedDict[int, None] = BoundedDict(MAX_UNSAVED)
        self._learned: Learned | None = None
        self._samples: deque[Sample] = deque(maxlen=MAX_UNSAVED_SAMPLES)

    def add_incident(self, incident: IncidentRecord) -> IncidentRecord:
        """Returns the record that will get its number. A later phase keeps the earlier's turn."""
        waiting = self.incidents.setdefault(incident.alert.incident_id, incident)
        for name in incident.__struct_fields__:
            setattr(waiting, name, getattr(incident, name))
        return waiting

    def add_state(self, learned: Learned, samples: list[Sample]) -> None:
        # An empty state stands for the last one, which the disk may not have taken yet.
        unsaved = self._learned.detectors if self._learned else {}
        states = {name: new or unsaved.get(name, b"") for name, new in learned.detectors.items()}
        self._learned = learned._replace(detectors=states)
        self._samples.extend(samples)

    def write_incidents(self) -> None:
        if self.incidents:
            waiting = self.incidents.values()
            self._upkeep.use(lambda history: history.save_incidents(waiting, wall_us()))
            self._upkeep.saved_since_prune += len(waiting)
            self.unlogged.update(dict.fromkeys(self.incidents))
            self.incidents = BoundedDict(MAX_UNSAVED)

    def mark_logged(self) -> None:
        if self.unlogged:
            self._upkeep.use(lambda history: history.mark_logged(self.unlogged))
            self.unlogged.clear()

    def write_state(self) -> None:
        if (learned := self._learned) is not None:
            self._upkeep.use(lambda history: history.save_learned(learned, wall_us()))
            self._learned = None
        if self._samples:
            self._upkeep.use(lambda history: history.save_samples(self._samples, wall_us()))
            self._samples.clear()


class LogWriter:
    """Lines on their way to eve.json. Past the limit, the oldest is lost and counted."""

    def __init__(self, log: EveLog) -> None:
        self._log = log
        self._lines: deque[bytes] = deque(maxlen=MAX_UNSAVED)
        self.lost = 0

    def add(self, line: bytes) -> None:
        self.lost += len(self._lines) == MAX_UNSAVED
        self._lines.append(line)

    def write(self) -> None:
        while self._lines:
            self._log.append(self._lines[0])
            self._lines.popleft()


class EvidenceWriter:
    """Captures on their way to the evidence folder, by incident id."""

    def __init__(self, folder: EvidenceFolder) -> None:
        self._folder = folder
        self.captures: dict[int, bytes] = {}

    def write(self) -> None:
        try:
            for incident_id, capture in list(self.captures.items()):
                self._folder.save(incident_id, capture)
                del self.captures[incident_id]
        finally:
            self.captures = dict(list(self.captures.items())[-MAX_UNSAVED_CAPTURES:])
