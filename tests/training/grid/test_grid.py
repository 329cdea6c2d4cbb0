from pathlib import Path

import pytest
from msgspec.structs import replace

from edgeward.events.alert import Alert
from edgeward_training.grid import judging
from edgeward_training.grid.runs import grid_scenes
from edgeward_training.grid.tools import TOOLS
from edgeward_training.lab.record import Take, find_scenes, record_take, write_manifest
from edgeward_training.traffic.evaluation import Outcome
from edgeward_training.traffic.features import CLASSES
from edgeward_training.traffic.manifest import Capture, Parties, read_manifest


def test_it_covers_every_class_and_is_not_among_the_training_scenes():
    assert sum(tool.runs for tool in TOOLS) >= 300
    assert {tool.label for tool in TOOLS} == set(CLASSES[1:])
    assert not any(s.play.__module__.endswith("grid.runs") for s in find_scenes().values())


def test_a_seed_uses_every_value_and_another_combines_them_differently():
    tool = TOOLS[0]
    first, second = ([tool.settings(seed, run) for run in range(tool.runs)] for seed in (0, 1))
    assert first != second
    for axis, values in tool.axes.items():
        assert {run[axis] for run in first} == set(map(str, values))


def test_an_alert_that_names_the_victim_as_its_source_is_blame_and_no_catch():
    parties = map(Parties.parse, ("192.0.2.1", "10.0.0.9"))
    capture = Capture(Path("scan.pcap"), "port_scan", "core", "scan", 0, *parties)
    times = dict.fromkeys(("time_us", "first_us", "last_us"), 0)
    ends = {"src_ip": "192.0.2.1", "dest_ip": "10.0.0.9"}
    right = Alert(attack_class="port_scan", reason="", confidence=1, **times, **ends)
    misnamed = replace(right, attack_class="syn_flood")
    turned = replace(right, src_ip=right.dest_ip, dest_ip=right.src_ip)
    outcomes = [Outcome(capture, alerts) for alerts in ([right], [misnamed], [turned], [])]
    assert judging.table(outcomes).endswith("| All | 4 | 2 | 1 | 1 |")
    assert len(judging.mistakes(outcomes)) == 3


@pytest.mark.root
@pytest.mark.proof
@pytest.mark.needs("ip", "nft", "ethtool", "tcpdump", "hping3", "nginx")
def test_forged_sources_are_the_labs_own(tmp_path):
    scenes = grid_scenes()
    record_take(Take(tmp_path, "hping_udp_forged", 0, seed=0), scenes["hping_udp_forged"])
    write_manifest(tmp_path, scenes, seed=0)
    (capture,) = read_manifest(tmp_path / "manifest.csv")
    datagrams = capture.packets[capture.packets["protocol"] == 17]
    assert len(set(datagrams["src_lo"])) >= 30
    assert Parties.parse("100.96.0.0/11").at(datagrams, "src").all()
