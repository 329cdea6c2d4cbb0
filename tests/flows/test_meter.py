import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeward.flows.columns import ALL_FEATURES
from edgeward.flows.detection_meter import DetectionMeter
from edgeward.flows.meter import Meter
from edgeward.flows.snapshot_meter import SnapshotMeter
from edgeward.net.packets import PACKET, TCP, UDP


def packets(*rows, protocol=UDP):
    """Each row is a time, two hosts and a payload size."""
    made = np.zeros(len(rows), PACKET)
    for name, column in zip(("time_us", "src_lo", "dst_lo", "payload"), zip(*rows), strict=True):  # noqa: B905
        made[name] = column
    made["protocol"] = protocol
    return made


def measure(meter, traffic):
    runs = (meter.feed(traffic), meter.finish())
    return [row for run in runs for rows in run for row in rows.features.tolist()]


def test_an_established_flow_survives_a_flood_and_evictions_are_counted():
    talk = [(0, 1, 2, 9), (1, 2, 1, 9), (2, 1, 2, 9)]
    flood = [(3 + n, 100 + n, 2, 0) for n in range(1000)]
    meter = Meter("corrected", ["fwd_packets"], 64)
    rows = measure(meter, packets(*talk, *flood, (2000, 1, 2, 9)))
    assert sorted(rows) == [[1]] * 1000 + [[3]]
    assert meter.evictions == 1001 - 64


def test_in_detection_an_established_flow_survives_a_flood():
    talk = [(0, 1, 2, 9), (1, 2, 1, 9), (2, 1, 2, 9)]
    flood = [(3 + n, 100 + n, 2, 0) for n in range(1000)]
    meter = SnapshotMeter("corrected", ["fwd_packets", "bwd_packets"], 64)
    assert [3, 1] in measure(meter, packets(*talk, *flood, (2000, 1, 2, 9)))
    assert meter.evictions == 1001 - 64


def test_a_flow_expires_on_a_silent_link():
    meter = Meter("corrected", ["fwd_packets"], 16, timers=True)
    assert not [*meter.feed(packets((0, 1, 2, 9))), *meter.advance(120_000_000)]
    assert [len(rows.subjects) for rows in meter.advance(120_000_001)] == [1]


@pytest.mark.parametrize(("kind", "count"), [(Meter, 1), (DetectionMeter, 10)])
def test_only_detection_splits_super_packets(kind, count):
    meter = kind("corrected", ["fwd_packets", "fwd_bytes"], 16)
    assert measure(meter, packets((0, 1, 2, 14600), protocol=TCP)) == [[count, 14600]]


@given(st.integers(0, 2**32), st.sampled_from([1000, 100_000, 3_000_000]))
def test_rows_do_not_depend_on_how_far_the_meter_could_look_ahead(seed, gap_us):
    """Fed one packet at a time, it fetches nothing ahead and puts nothing off."""
    rng = np.random.default_rng(seed)
    traffic = np.zeros(400, PACKET)
    traffic["time_us"], traffic["protocol"] = rng.integers(0, gap_us, 400).cumsum(), TCP
    for name in ("src_lo", "dst_lo", "src_port", "dst_port", "payload"):
        traffic[name] = rng.integers(0, 3, 400)
    traffic["flags"] = rng.choice([2, 18, 16, 16, 24, 17, 4], 400)

    def rows(pieces):
        meter = SnapshotMeter("corrected", ALL_FEATURES, 32)
        runs = (*map(meter.feed, np.array_split(traffic, pieces)), meter.finish())
        return [row for run in runs for each in run for row in each.features.tolist()]

    whole = rows(1)
    assert len(whole) > 20
    assert whole == rows(400)
