import statistics
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeward.flows.clock import SteadyClock
from edgeward.flows.meter import Meter
from edgeward.flows.packets import PACKET, TCP, UDP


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


@given(st.lists(st.tuples(st.integers(0, 10**6), st.booleans(), st.integers(0, 1400)), min_size=3))
def test_statistics_match_a_plain_calculation(steps):
    steps = steps[:100]
    times = np.cumsum([gap for gap, _, _ in steps]).tolist()
    rows = [(t, 1 + back, 2 - back, n) for t, (_, back, n) in zip(times, steps, strict=True)]
    sizes, gaps = [n for *_, n in rows], [b - a for a, b in pairwise(times)]
    expected = {
        "duration": times[-1] - times[0],
        "fwd_bytes": sum(n for _, source, _, n in rows if source == rows[0][1]),
        "len_std": statistics.stdev(sizes),
        "len_min": min(sizes),
        "iat_mean": statistics.mean(gaps),
        "iat_std": statistics.stdev(gaps),
    }
    (row,) = measure(Meter("export", "corrected", list(expected), 16), packets(*rows))
    assert row == pytest.approx(list(expected.values()), abs=1e-6)


def test_an_established_flow_survives_a_flood_and_evictions_are_counted():
    talk = [(0, 1, 2, 9), (1, 2, 1, 9), (2, 1, 2, 9)]
    flood = [(3 + n, 100 + n, 2, 0) for n in range(1000)]
    meter = Meter("export", "corrected", ["fwd_packets"], 64)
    rows = measure(meter, packets(*talk, *flood, (2000, 1, 2, 9)))
    assert sorted(rows) == [[1]] * 1000 + [[3]]
    assert meter.evictions == 1001 - 64


def test_a_flow_expires_on_a_silent_link():
    meter = Meter("stream", "corrected", ["fwd_packets"], 16)
    assert not [*meter.feed(packets((0, 1, 2, 9))), *meter.advance(120_000_000)]
    assert [len(rows.subjects) for rows in meter.advance(120_000_001)] == [1]


@pytest.mark.parametrize(("purpose", "count"), [("export", 1), ("finished", 10)])
def test_only_detection_splits_super_packets(purpose, count):
    meter = Meter(purpose, "corrected", ["fwd_packets", "fwd_bytes"], 16)
    assert measure(meter, packets((0, 1, 2, 14600), protocol=TCP)) == [[count, 14600]]


@given(st.lists(st.integers(0, 2**52), min_size=1))
def test_the_steady_clock_never_runs_backwards(times):
    traffic = packets(*((time, 1, 2, 0) for time in times))
    SteadyClock().steady(traffic)
    assert (np.diff(traffic["time_us"]) >= 0).all()
