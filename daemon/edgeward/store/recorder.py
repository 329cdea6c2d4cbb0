"""What the daemon sees of the disk: it hands things over, and one thread writes them in order."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.base.faults import FaultLatch
from edgeward.events.entries import Entry, IncidentRecord, Sample
from edgeward.events.settings import AlertSettings
from edgeward.events.usage import Usage
from edgeward.inventory.device import Device
from edgeward.inventory.settings import TrafficSettings
from edgeward.inventory.traffic_rows import HourlyRows
from edgeward.store.database import STORAGE_ERRORS
from edgeward.store.eve_log import EveLog
from edgeward.store.evidence_folder import EvidenceFolder
from edgeward.store.history import History, Learned, reading
from edgeward.store.job_queue import JobQueue
from edgeward.store.records import incident_entry
from edgeward.store.traffic_changes import TrafficChange, change_traffic
from edgeward.store.traffic_writer import TrafficWriter
from edgeward.store.upkeep import PRUNE_EVERY_S, Upkeep
from edgeward.store.writers import EvidenceWriter, HistoryWriter, LogWriter

MB = 1_000_000
RETRY_S = 5.0
CHANGE_TIMEOUT_S = 25.0

Result = TypeVar("Result")


class Recorder:
    """Writes the history, the log and the evidence. Of a running one, only `settle` waits.

    `numbered` gets each incident's entry as soon as the history has taken or refused it.
    """

    def __init__(
        self,
        state_dir: Path,
        settings: AlertSettings,
        numbered: Callable[[Entry], None],
        complain: Callable[[str], None],
        enter: Callable[[str], None],
    ) -> None:
        self._state_dir, self._numbered, self._enter = state_dir, numbered, enter
        self._log = EveLog(state_dir, 0)
        self._folder = EvidenceFolder(
            state_dir, 0, lambda: self._read(History.ids_by_importance) or []
        )
        self._upkeep = Upkeep(state_dir, complain)
        self._history = HistoryWriter(self._upkeep)
        self._traffic = TrafficWriter(self._upkeep)
        self._lines, self._evidence = LogWriter(self._log), EvidenceWriter(self._folder)
        self._jobs = JobQueue("recorder", self._write)
        self._unnumbered: list[tuple[Entry, IncidentRecord]] = []
        self.fault = FaultLatch(f"{state_dir} can be written again", complain)
        self.reconfigure(settings)

    def reconfigure(self, settings: AlertSettings) -> None:
        self._days = settings.history_days
        self._log.cap_bytes = int(settings.log_mb * MB)
        self._folder.cap_bytes = int(settings.evidence.max_mb * MB)

    def limit_traffic(self, settings: TrafficSettings) -> None:
        self._traffic.settings = settings

    def learned(self) -> Learned:
        """What earlier runs saved. Call before `running`."""
        return self._read(History.learned) or Learned()

    @contextmanager
    def running(self) -> Iterator[list[IncidentRecord]]:
        """Gives the end of each incident that a crash left open, for the caller to record."""
        with suppress(OSError):
            self._log.prepare()
        ends = self._recover()
        with self._jobs:
            yield ends
        if not self.working:
            self._upkeep.close()

    @property
    def working(self) -> bool:
        return self._jobs.working

    @property
    def lost(self) -> int:
        return self._jobs.refused + self._lines.lost

    def record(self, entry: Entry, incident: IncidentRecord | None = None) -> None:
        if not self._jobs.submit(partial(self._take, entry, incident)) and incident:
            self._numbered(entry)

    def amend(self, incident: IncidentRecord) -> None:
        """Changes the history alone."""
        self._jobs.submit(partial(self._history.add_incident, incident))

    def save_capture(self, incident_id: int, capture: bytes) -> None:
        self._jobs.submit(lambda: self._evidence.captures.update({incident_id: capture}))

    def save_state(self, learned: Learned, samples: list[Sample]) -> None:
        self._jobs.submit(partial(self._history.add_state, learned, samples))

    def save_traffic(self, rows: HourlyRows, usage: Mapping[int, Usage]) -> None:
        """Call after `save_state`, which brings the devices that the rows are about."""
        self._jobs.submit(partial(self._traffic.add, rows, usage))

    def change_traffic(self, change: TrafficChange) -> Device | None:
        """Waits for the disk, so it is not for the packet loop."""
        outcome: Future[Device | None] = Future()

        def write() -> None:
            self._write_state()
            outcome.set_result(self._upkeep.use(lambda history: change_traffic(history, change)))

        def run() -> None:
            if fault := attempt(write):
                outcome.set_exception(UserError(fault))

        self._jobs.submit(run)
        try:
            return outcome.result(CHANGE_TIMEOUT_S)
        except TimeoutError:
            raise UserError(f"the disk of {self._state_dir} is slow; check back later") from None

    def settle(self, timeout_s: float = 10.0) -> None:
        """Wait until everything handed over so far has been tried."""
        self._jobs.settle(timeout_s)

    def unsaved(self) -> list[IncidentRecord]:
        """The incidents that the disk has not taken yet."""
        return list(self._history.incidents.values())

    def _read(self, query: Callable[[History], Result]) -> Result | None:
        """A full disk refuses a writer but not a reader. The thread reports either's fault."""
        with suppress(*STORAGE_ERRORS):
            return self._upkeep.use(query)
        with suppress(UserError), reading(self._state_dir) as history:
            return query(history)
        return None

    def _recover(self) -> list[IncidentRecord]:
        """A crash may fall between the history and the log, so each is mended from the other."""
        unfinished, ends = self._read(History.unfinished) or [], []
        in_log = self._log.recent_phases() if unfinished else set()
        for incident, logged in unfinished:
            alert = incident.alert
            if not logged and (alert.incident_id, alert.phase) not in in_log:
                self._lines.add(incident_entry(incident).line)
            self._history.unlogged[alert.incident_id] = None
            if incident.ongoing:
                last = replace(alert, phase="end", time_us=max(wall_us(), alert.time_us))
                end = replace(incident, alert=last, ongoing=False)
                if (alert.incident_id, "end") in in_log:
                    self._history.add_incident(end)
                else:
                    ends.append(end)
        return ends

    def _take(self, entry: Entry, incident: IncidentRecord | None) -> None:
        self._lines.add(entry.line)
        if incident:
            self._unnumbered.append((entry, self._history.add_incident(incident)))

    def _write(self) -> float:
        self._enter("alerting")
        history_fault = attempt(self._history.write_incidents)
        for entry, incident in self._unnumbered:
            entry.number = incident.number
            self._numbered(entry)
        self._unnumbered.clear()
        faults = [
            # Of all the faults, the log's has the plainest words.
            attempt(self._lines.write) or attempt(self._history.mark_logged),
            history_fault,
            *map(attempt, (self._evidence.write, self._write_state, self._tend)),
        ]
        if fault := next(filter(None, faults), ""):
            self.fault.begin(
                f"cannot write to {self._state_dir}: {fault}; detection and notifications go on,"
                " and the latest alerts wait in memory"
            )
            return RETRY_S
        self.fault.end()
        return PRUNE_EVERY_S

    def _write_state(self) -> None:
        self._history.write_state()
        self._traffic.write()

    def _tend(self) -> None:
        for incident_id in self._upkeep.prune(self._days):
            self._folder.remove(incident_id)
        self._upkeep.check_once()


def attempt(step: Callable[[], None]) -> str:
    """Why the step failed; empty if it did not."""
    try:
        step()
    except (*STORAGE_ERRORS, UserError) as error:
        return getattr(error.__cause__ or error, "strerror", None) or str(error)
    return ""
