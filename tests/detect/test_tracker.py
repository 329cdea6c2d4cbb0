from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from edgeward.detect.detector import Detector, Sighting
from edgeward.detect.storms import BURST
from edgeward.detect.tracker import MAX_INCIDENTS, IncidentTracker
from edgeward.events.alert import Alert, Notice
from edgeward.events.classes import describe

DAY_S = 86_400


class Plain(Detector):
    classes = (
        replace(describe("brief"), timeout_s=5),
        replace(describe("minor"), severity=3),
        replace(describe("daily"), timeout_s=2 * DAY_S),
    )


def seen(at_s, name="port_scan", culprit=1, **fields):
    times = dict.fromkeys(("time_us", "first_us", "last_us"), round(at_s * 1e6))
    ends = {"src_ip": "10.0.0.1", "dest_ip": "10.0.0.2"}
    alert = Alert(attack_class=name, reason="", confidence=1, **times, **ends, **fields)
    return Sighting.of(culprit, alert)


def track(*sightings, tracker=None):
    tracker, detector = tracker or IncidentTracker(lambda alert: False), Plain(None)
    return [event for each in sightings for event in tracker.report(detector, each)]


def test_each_class_has_its_own_timeout():
    events = track(*(seen(at_s, name) for at_s in (0, DAY_S) for name in ("brief", "daily")))
    assert [(e.attack_class, e.phase, e.time_us / 1e6) for e in events] == [
        ("brief", "start", 0),
        ("daily", "start", 0),
        ("brief", "end", 5),
        ("brief", "start", DAY_S),
        ("daily", "update", DAY_S),
    ]
    assert events[-1].first_us == 0


def test_what_a_block_depends_on_is_told_at_once_and_the_rest_later():
    proved = {"verified": ("10.0.0.1",)}
    events = track(seen(0), seen(2, flows=9), seen(3, **proved), seen(40, flows=99, **proved))
    assert [(e.phase, e.time_us / 1e6) for e in events] == [
        ("start", 0),
        ("update", 3),
        ("update", 40),
    ]


def test_a_full_table_ends_neither_the_proved_nor_the_grave_and_says_so():
    tracker = IncidentTracker(lambda alert: False, established=lambda alert: True)
    real = seen(0, "brute_force"), seen(0, "syn_flood")
    many = [seen(1 + n / 100, "minor", culprit=n) for n in range(MAX_INCIDENTS + 9)]
    events = track(*real, *many, tracker=tracker)
    ended = {e.incident_id for e in events if isinstance(e, Alert) and e.phase == "end"}
    assert len(ended) == 11
    assert ended.isdisjoint(e.incident_id for e in events[:2])
    assert [e.kind for e in events if isinstance(e, Notice)] == ["table_full"]


def test_unproved_sources_fold_into_a_storm_and_a_proved_one_does_not():
    forged = [seen(n / 100, "syn_flood", culprit=n) for n in range(1000)]
    real = seen(10, "syn_flood", culprit="real", verified=("10.0.0.1",))
    started = [e for e in track(*forged, real) if e.phase == "start"]
    assert [e.storm for e in started] == [False] * BURST + [True, False]
    assert started[-1].verified


def test_one_source_that_scans_two_hosts_is_one_incident_with_both():
    tracker = IncidentTracker(lambda alert: False)
    track(*(seen(n, culprit=n, victims=(f"10.0.0.{n}",)) for n in (2, 3)), tracker=tracker)
    (end,) = tracker.end_all(9_000_000)
    assert (set(end.victims), end.victim_count) == ({"10.0.0.2", "10.0.0.3"}, 2)


def test_updates_of_a_long_incident_grow_rare():
    events = track(*(seen(at_s, "daily") for at_s in range(0, DAY_S, 30)))
    assert 24 < len(events) < 60


def test_a_storm_in_one_detector_leaves_another_alone():
    tracker = IncidentTracker(lambda alert: False)
    (real,) = track(seen(0, culprit="real"), tracker=tracker)
    track(*(seen(1, "arp_spoofing", n) for n in range(2 * MAX_INCIDENTS)), tracker=tracker)
    assert real.incident_id in {alert.incident_id for alert in tracker.end_all(2_000_000)}


def test_a_silenced_sighting_starts_nothing():
    tracker = IncidentTracker(lambda alert: alert.attack_class == "port_scan")
    events = track(seen(0), seen(1, "brief"), tracker=tracker)
    assert [event.attack_class for event in events] == ["brief"]


@given(
    st.lists(
        st.tuples(st.floats(0, 2000), st.sampled_from(["brief", "port_scan"]), st.integers(0, 3))
    )
)
def test_every_incident_starts_once_and_ends_once(sightings):
    tracker = IncidentTracker(lambda alert: False)
    events = track(*(seen(*each) for each in sorted(sightings)), tracker=tracker)
    events += tracker.expire(10**10)
    assert not tracker.open
    for number in Counter(event.incident_id for event in events):
        first, *between, last = (e.phase for e in events if e.incident_id == number)
        assert (first, last, set(between) - {"update"}) == ("start", "end", set())
