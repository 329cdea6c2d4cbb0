import csv
import subprocess
import sys

import pytest
from scapy.layers.inet import ICMP
from scapy.utils import rdpcap

from edgeward_training.lab.host import LabError
from edgeward_training.lab.record import Take, find_scenes, record_take, write_manifest
from edgeward_training.lab.scene import Stage, scene

pytestmark = [pytest.mark.root, pytest.mark.needs("ip", "nft", "ethtool", "tcpdump", "ping")]


@scene("icmp_flood", variants=2, seconds=(2, 2), impaired=False)
def endless(lab, rng):
    """Pings until it is stopped."""
    lab.client.run("ping", "-nc1", "-s7", lab.server.ip)
    lab.begin(attackers=[lab.client.ip], victims=[lab.server.ip, lab.server.ip6])
    lab.client.run("ping", "-ni0.05", "-s1000", lab.server.ip)


@scene(impaired=False)
def broken(lab, rng):
    lab.begin()
    lab.client.run("false")


def test_a_take_ends_on_time_without_its_set_up_and_is_listed(tmp_path):
    take = Take(tmp_path, "endless", 0, seed=0)
    assert not take.is_current(endless)
    record_take(take, endless)
    pings = [packet for packet in rdpcap(str(take.capture)) if ICMP in packet]
    assert {(len(ping), ping.wirelen) for ping in pings} == {(400, 1042)}
    assert take.is_current(endless)
    assert not take.is_current(broken)
    assert not Take(tmp_path, "endless", 0, seed=1).is_current(endless)

    write_manifest(tmp_path, {"endless": endless}, seed=0)
    (row,) = csv.DictReader((tmp_path / "manifest.csv").read_text().splitlines())
    assert (row["path"], row["group"], row["tier"]) == ("endless-0.pcap.gz", "endless", "core")
    assert row["victim_ips"] == "198.18.0.10;2001:db8:2::10"


def test_a_failed_scene_leaves_no_capture(tmp_path):
    with pytest.raises(LabError, match="false"):
        record_take(Take(tmp_path, "broken", 0, seed=0), broken)
    assert not list(tmp_path.iterdir())


def test_the_seed_decides_the_conditions():
    def conditions(seed):
        stage = Stage(find_scenes()["download"], 2, seed)
        return stage.seconds, stage.delay_ms, stage.loss

    assert conditions(0) == conditions(0) != conditions(1)


def test_an_unknown_scene_is_refused_with_the_known_ones(tmp_path):
    command = [sys.executable, "-m", "edgeward_training.lab.record", "nope", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "page_loads" in result.stderr
