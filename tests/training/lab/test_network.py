import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgeward_training.lab.host import LabError
from edgeward_training.lab.network import TOPOLOGIES, Lab

pytestmark = [pytest.mark.root, pytest.mark.needs("ip", "nft", "ethtool", "ping")]


def answers(host, address):
    return host.run("ping", "-nc1", "-W1", address, check=False).returncode == 0


def leftovers(name):
    return [*Path("/run/netns").glob(f"{name}-*"), *Path("/etc/netns").glob(f"{name}-*")]


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_server_sees_the_client_or_its_public_address(topology):
    with Lab(topology) as lab:
        for family, server, client, public in [
            (socket.AF_INET, lab.server.ip, lab.client.ip, lab.public_ip),
            (socket.AF_INET6, lab.server.ip6, lab.client.ip6, lab.public_ip6),
        ]:
            with lab.server.socket(family) as listener, lab.client.socket(family) as caller:
                listener.bind((server, 8000))
                listener.listen()
                caller.settimeout(20)
                caller.connect((server, 8000))
                accepted, peer = listener.accept()
                accepted.close()
            assert peer[0] == (public if topology == "nat" else client)
        assert answers(lab.client, lab.gateway.ip)
        assert lab.router.run("ip", "route", "show", "default").stdout == ""


def test_owned_ranges_answer_unless_silent():
    with Lab() as lab:
        neighbour = lab.add_host("lan")
        lab.own(lab.server, "198.19.0.0/17")
        lab.own(lab.server, "198.19.128.0/17", silent=True)
        lab.own(lab.server, "2001:db8:9::/48")
        lab.own(neighbour, "10.77.1.64/26")
        lab.own(neighbour, "10.77.1.128/26", silent=True)
        for address in ("198.19.3.4", "2001:db8:9::77", "10.77.1.70"):
            assert answers(lab.client, address)
        for address in ("198.19.200.1", "10.77.1.130"):
            assert not answers(lab.client, address)


@pytest.mark.needs("vde_switch", "wirefilter")
def test_delay_and_outage():
    with Lab(delay_ms=20) as lab:
        report = lab.client.run("ping", "-nc3", "-i0.2", lab.server.ip).stdout
        assert float(re.search(r"= ([\d.]+)/", report)[1]) >= 38
        lab.set_loss(1)
        assert not answers(lab.client, lab.server.ip)
        lab.set_loss(0)
        assert answers(lab.client, lab.server.ip)


def test_commands_are_bounded_and_an_error_cleans_up():
    lab = Lab()
    started = []

    def fail():
        with lab:
            slow = lab.client.run("sh", "-c", "sleep 100 | cat", seconds=0.2, check=False)
            started.extend([slow, lab.server.start("sleep", "100")])
            lab.client.run("false")

    with pytest.raises(LabError, match="`false` ended with status 1"):
        fail()
    assert [process.returncode for process in started] == [-signal.SIGKILL] * 2
    assert not leftovers(lab.name)
    assert not lab.folder.exists()


def test_nothing_outlives_a_killed_owner():
    script = (
        "import os; from edgeward_training.lab.network import Lab; lab = Lab().__enter__(); "
        "print(lab.name, lab.client.start('sleep', 100).pid, flush=True); "
        "lab.client.run('true'); os.kill(os.getpid(), 9)"
    )
    owner = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    name, pid = owner.stdout.split()
    deadline = time.monotonic() + 30
    while leftovers(name) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not leftovers(name)
    assert not Path("/proc", pid, "ns/net").exists()
