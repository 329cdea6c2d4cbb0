"""Forged noise beside real attacks."""

import random
from collections import Counter

import pytest
from tests.capture.crafting import START_US
from tests.decode.scanning import demo
from tests.detect.probing import TARGET, arp_request, events_of, incidents, port_scan

from edgeward.detect.storms import BURST, OUTSTANDING_BURST
from edgeward.events.alert import Alert


def forged_scans(from_s, seconds, each_second):
    chance = random.Random(1)
    return [
        record
        for n in range(seconds * each_second)
        for record in port_scan(
            from_s + n / each_second,
            chance.sample(range(1, 9000), 24),
            400,
            closed="dropped",
            source=f"100.{64 + n // 62500}.{n // 250 % 250}.{n % 250 + 1}",
            target=f"10.0.9.{n % 200 + 1}",
        )
    ]


def test_a_storm_of_forged_scans_is_one_incident_and_hides_no_guessing():
    (real,) = (each for each in incidents(demo()) if each.attack_class == "brute_force")
    from_s = (real.first_us - START_US) / 1e6 - 2
    events = events_of(demo() + forged_scans(from_s, 20, 100), 2000)
    ends = [each for each in events if isinstance(each, Alert) and each.phase == "end"]
    (found,) = (each for each in ends if each.attack_class == "brute_force")
    assert (found.src_ip, found.verified, found.flows) == (real.src_ip, real.verified, real.flows)
    assert Counter(each.storm for each in ends if each.attack_class == "port_scan")[True] == 1
    decoys = Counter(each.attack_class for each in ends if each.dest_ip.startswith("10.0.9."))
    assert decoys.pop("port_scan") <= BURST + 1 + OUTSTANDING_BURST
    # A decoy whose tallies gave way, as the random hash decides, may look like a small flood.
    assert decoys.total() <= BURST // 2


def test_a_lasting_scanner_comes_out_of_the_storm():
    real = port_scan(10, range(1, 1500), 10)
    named = [each for each in incidents(forged_scans(0, 30, 5) + real) if not each.storm]
    assert TARGET in {each.dest_ip for each in named}


@pytest.mark.parametrize(("ports", "closed"), [(20, "refused"), (300, "dropped")])
def test_a_short_scan_that_is_answered_or_larger_comes_out_of_the_storm(ports, closed):
    real = port_scan(5, range(1, ports + 1), 2000, closed=closed)
    named = [each for each in incidents(forged_scans(0, 12, 10) + real) if not each.storm]
    assert (TARGET, ports) in {(each.dest_ip, each.port_count) for each in named}


def test_a_hub_that_looks_again_every_ten_minutes_is_one_incident():
    rounds = [
        arp_request(600 * turn + host / 50, "10.0.0.5", f"10.0.0.{host}")
        for turn in range(4)
        for host in range(30, 230)
    ]
    (alert,) = incidents(rounds)
    assert alert.reason.endswith("4 rounds so far")
