import json
import random
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from tests.events.samples import device, entry, incident
from tests.support import ROOT

from edgeward.base.clock import wall_us
from edgeward.events.entries import Selection
from edgeward.events.settings import AlertSettings, EvidenceSettings
from edgeward.store import upkeep
from edgeward.store.database import open_writable
from edgeward.store.evidence_folder import evidence_path
from edgeward.store.history import DAY_US, History, Learned, reading
from edgeward.store.job_queue import MAX_QUEUED
from edgeward.store.recorder import Recorder
from edgeward.store.records import incident_entry
from edgeward.store.writers import HistoryWriter


def make(folder, **settings):
    heard = SimpleNamespace(entries=[], complaints=[])
    settings = AlertSettings(**settings)
    return Recorder(folder, settings, heard.entries.append, heard.complaints.append, str), heard


@contextmanager
def running(folder, **settings):
    recorder, _ = make(folder, **settings)
    with recorder.running():
        yield recorder


def restart(folder):
    """Returns the ends that the receivers would get."""
    recorder, heard = make(folder, log_mb=1000, history_days=3650)
    with recorder.running() as ends:
        for end in ends:
            recorder.record(incident_entry(end), end)
    return [each.event.incident_id for each in heard.entries]


def logged(folder):
    records = map(json.loads, (folder / "eve.json").read_text().splitlines())
    return [
        (record["flow_id"], record["incident"]["phase"])
        for record in records
        if "flow_id" in record
    ]


def record(recorder, *ids):
    for incident_id in ids:
        recorder.record(entry(incident_id=incident_id), incident(incident_id=incident_id))
    recorder.settle()


def stored(folder):
    with reading(folder) as history:
        assert history.is_sound()
        return [each.alert.incident_id for each in history.incidents(Selection(limit=10**6))]


@pytest.mark.parametrize(
    ("in_history", "in_log", "told"),
    [
        ("start", ["start"], [1]),
        ("start", [], [1]),
        ("end", ["start"], []),  # the receivers were told when the history took it
        ("end", ["start", "end"], []),
        ("start", ["start", "end"], []),  # the history had refused the end
    ],
)
def test_wherever_a_crash_falls_an_incident_starts_and_ends_once(
    tmp_path, in_history, in_log, told
):
    with closing(History(open_writable(tmp_path))) as history:
        history.save_incidents([incident(incident_id=1, phase=in_history)], wall_us())
    lines = [entry(incident_id=1, phase=phase).line + b"\n" for phase in in_log]
    (tmp_path / "eve.json").write_bytes(b"".join(lines) + b'{"torn')
    assert (restart(tmp_path), restart(tmp_path)) == (told, [])
    assert logged(tmp_path) == [(1, "start"), (1, "end")]
    with reading(tmp_path) as history:
        assert history.unfinished() == []
        assert [each.alert.phase for each in history.incidents(Selection())] == ["end"]


def test_a_log_that_was_moved_away_gets_the_end_but_no_second_alert(tmp_path):
    with running(tmp_path) as recorder:
        record(recorder, 1)
    (tmp_path / "eve.json").unlink()
    restart(tmp_path)
    assert logged(tmp_path) == [(1, "end")]


def test_phases_in_one_burst_share_a_number_and_numbers_go_by_arrival(tmp_path):
    recorder, heard = make(tmp_path)
    for incident_id, phase in [(9, "start"), (4, "start"), (9, "end")]:
        fields = {"incident_id": incident_id, "phase": phase}
        recorder.record(entry(**fields), incident(**fields))
    with recorder.running():
        recorder.settle()
    assert [each.number for each in heard.entries] == [1, 2, 1]


WRITER = """
import sys, time
from pathlib import Path
from tests.store.test_recorder import *
recorder, _ = make(Path(sys.argv[1]), log_mb=1000)
recorder._numbered = lambda entry: print(entry.event.incident_id, flush=True)
with recorder.running():
    for n in range(int(sys.argv[2]), int(sys.argv[2]) + 3000, 3):
        recorder.save_state(Learned([device(packets=n)]), [])
        record(recorder, n, n + 1, n + 2)
"""


@pytest.mark.parametrize("rounds", [3, pytest.param(100, marks=pytest.mark.proof)])
def test_kill_9_in_mid_write_loses_nothing_that_was_reported(tmp_path, rounds):
    chance = random.Random(6)
    for number in range(rounds):
        command = [sys.executable, "-c", WRITER, tmp_path, str(10_000 * (number + 1))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as writer:
            first = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.05))
            writer.kill()
            reported = {int(line) for line in [first, *writer.stdout] if line.endswith("\n")}
        assert reported
        assert reported <= set(stored(tmp_path))
        restart(tmp_path)
        for phase in ("start", "end"):
            ids = [incident_id for incident_id, each in logged(tmp_path) if each == phase]
            assert len(ids) == len(set(ids))
            assert reported <= set(ids)
    assert len(make(tmp_path)[0].learned().devices) == 1
    with reading(tmp_path) as history:
        assert not any(each.ongoing for each in history.incidents(Selection()))


@pytest.mark.parametrize("offset", [0, 4096 * 30], ids=["header", "a page of incidents"])
def test_a_damaged_database_is_set_aside_with_one_message(tmp_path, offset):
    with running(tmp_path) as recorder:
        record(recorder, *range(1, 200))
    restart(tmp_path)
    with (tmp_path / "history.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 8192)
    recorder, heard = make(tmp_path)
    assert recorder.learned() == ([], {})
    with recorder.running():
        recorder.settle()
        record(recorder, 500)
    assert stored(tmp_path) == [500]
    assert len(heard.complaints) == 1
    assert (tmp_path / "history.db.damaged").stat().st_size > 100_000


def test_a_clock_step_of_years_ages_nothing_but_time_still_does(tmp_path, monkeypatch):
    clock = SimpleNamespace(wall_us=10**9, steady_s=100.0)
    fake = SimpleNamespace(time_ns=lambda: clock.wall_us * 1000, monotonic=lambda: clock.steady_s)
    monkeypatch.setattr(upkeep, "time", fake)
    monkeypatch.setattr("edgeward.base.clock.time", fake)
    with running(tmp_path, history_days=30) as recorder:
        record(recorder, 1)
        recorder.save_state(Learned([device()]), [])
        recorder.save_capture(1, b"packets")
        recorder.settle()
        clock.wall_us, clock.steady_s = 57 * 365 * DAY_US, 7200.0
        record(recorder, 2)
        assert stored(tmp_path) == [1, 2]
        assert evidence_path(tmp_path, 1).exists()
        clock.wall_us, clock.steady_s = clock.wall_us + 31 * DAY_US, clock.steady_s + 31 * 86400
        record(recorder, 3)
        assert stored(tmp_path) == [3]
        assert not evidence_path(tmp_path, 1).exists()


def test_a_disk_that_hangs_stalls_neither_the_caller_nor_the_sinks_for_ever(tmp_path):
    recorder, heard = make(tmp_path)
    released = threading.Event()
    recorder._log.append = lambda _: released.wait(60)
    with recorder.running():
        for n in range(2 * MAX_QUEUED):
            recorder.record(entry(incident_id=n), incident(incident_id=n))
        assert len(heard.entries) >= recorder.lost > 0
        released.set()


def test_evidence_is_capped_private_and_oldest_out_first(tmp_path):
    for ids in (range(20), range(20, 40)):  # the cap counts the files of earlier runs
        with running(tmp_path, evidence=EvidenceSettings(max_mb=0.1)) as recorder:
            for incident_id in ids:
                recorder.save_capture(incident_id, bytes(5000))
    files = list((tmp_path / "evidence").iterdir())
    assert sorted(int(file.stem) for file in files) == list(range(28, 40))
    assert not any(path.stat().st_mode & 0o027 for path in [*files, tmp_path / "evidence"])


def test_the_evidence_of_a_proved_incident_outlasts_that_of_forged_ones(tmp_path):
    with running(tmp_path, evidence=EvidenceSettings(max_mb=0.1)) as recorder:
        for n in range(40):
            fields = {"incident_id": n, "verified": () if n else ("192.0.2.7",)}
            recorder.record(entry(**fields), incident(**fields))
            recorder.save_capture(n, bytes(5000))
    assert evidence_path(tmp_path, 0).exists()
    assert not evidence_path(tmp_path, 1).exists()


def test_a_state_that_the_disk_refused_is_not_lost_to_a_later_save_without_it():
    saved = []
    history = SimpleNamespace(save_learned=lambda learned, now_us: saved.append(learned.detectors))
    writer = HistoryWriter(SimpleNamespace(use=lambda job: job(history)))
    writer.add_state(Learned((), {"large": b"1", "small": b"1", "gone": b"1"}), [])
    writer.add_state(Learned((), {"large": b"", "small": b"2"}), [])
    writer.write_state()
    assert saved == [{"large": b"1", "small": b"2"}]
