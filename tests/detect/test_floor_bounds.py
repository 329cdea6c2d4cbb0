from collections import defaultdict

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tests.support import ROOT

from edgeward.capture.files import CaptureFile
from edgeward.detect.floor_bounds import floor_bounds
from edgeward.detect.floors import FLOOR_FEATURES, meets_floor
from edgeward.detect.settings import DetectionSettings
from edgeward.engine import FILE_HOLD_US, Engine
from edgeward.events.attack_class import FlowRule
from edgeward.events.classes import BY_VICTIM, CLASSES, flow_rule
from edgeward.flows.screen import Bound
from edgeward.models.bundle import load_bundle
from edgeward.models.scorer import Scorer

LEARNED = [name for name, kind in CLASSES.items() if kind.flow_rule]
EDGES = [0, 0, 1, 1, 3.5, 4.5, 8, 9.5, 11.5, 30, 40, 50, 53, 80, 500, 5000]


def within(alternatives, row):
    def holds(bound):
        return bound.sign * row[bound.feature] >= bound.least

    every = np.ones(len(row["asks"]), bool)
    return np.any([np.all([every, *map(holds, each)], axis=0) for each in alternatives], axis=0)


@pytest.mark.parametrize("name", LEARNED)
@given(seed=st.integers(0, 2**32))
def test_no_row_that_meets_a_floor_is_left_out(name, seed):
    rng = np.random.default_rng(seed)
    row = {feature: rng.choice(EDGES, 5000) for feature in FLOOR_FEATURES}
    met, passed = meets_floor(name, row), within(floor_bounds([flow_rule(name)]), row)
    assume(met.any())
    assert passed[met].all()


def test_a_quiet_flow_is_left_out():
    row = defaultdict(lambda: np.ones(1))
    assert not within(floor_bounds(map(flow_rule, LEARNED)), row)


def test_what_is_no_plain_bound_counts_as_met():
    def floor(row):
        return (row["asks"] > row["talked"]) & ((row["age"] < 5) == 0) & (row["age"] <= 9)

    grouping = BY_VICTIM.grouping
    assert floor_bounds([FlowRule(grouping, floor=floor)]) == [{Bound("age", -1, -9)}]
    assert floor_bounds([FlowRule(grouping), flow_rule("port_scan")]) == [set()]


class Counting(Scorer):
    rows = 0

    def score(self, raw):
        self.rows += len(raw)
        return super().score(raw)


def test_the_screen_spares_the_network_and_changes_no_incident():
    def scan(screened):
        scorer = Counting(load_bundle("maxout"))
        engine = Engine(scorer, DetectionSettings(), hold_us=FILE_HOLD_US, screened=screened)
        events = [
            e for batch in CaptureFile(ROOT / "demo/home.pcap.gz") for e in engine.feed(batch)
        ]
        ends = [e for e in events + engine.finish() if getattr(e, "phase", "") == "end"]
        found = sorted((end.attack_class, end.src_ip, end.victims) for end in ends)
        return found, engine.counters().flows_scored, scorer.rows

    (found, judged, rows), (all_found, all_judged, all_rows) = scan(True), scan(False)
    assert found == all_found != []
    assert judged == all_judged
    assert rows < 0.9 * all_rows
