"""`edgeward flows --interface` on the gateway of a lab."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import Dot1AD, Dot1Q
from tests.capture.crafting import ether, ip
from tests.events.samples import eventually
from tests.flows.metering import convert, parsed, pick
from tests.support import EDGEWARD

from edgeward.capture.batch import FRAME
from edgeward.capture.live import LiveCapture, seconds_to_fill
from edgeward.capture.settings import CaptureSettings
from edgeward.decode.frames import Decoder
from edgeward.flows.detection_meter import DetectionMeter
from edgeward.flows.meter import Meter
from edgeward.flows.snapshot_meter import SnapshotMeter
from edgeward_training.lab.network import TOPOLOGIES, Lab

pytestmark = [pytest.mark.root, pytest.mark.needs("ip", "nft", "ethtool")]

# The command on a clock that is two minutes fast, so that its timers need no waiting for.
HURRIED = """
import time
from edgeward.cli.main import main
now = time.time_ns
time.time_ns = lambda: now() + 120 * 10**9
main()
"""


class Metering:
    def __init__(self, lab, *interfaces, expression="", program=EDGEWARD):
        self.out, self.log = (lab.folder / f"{id(self)}.{end}" for end in ("csv", "log"))
        arguments = [f"--interface={name}" for name in interfaces] + [f"--filter={expression}"]
        with self.log.open("w") as log:
            command = [*program, "flows", "-o", self.out, *arguments]
            self.process = lab.gateway.start(*command, stderr=log)
        self.await_saying("Metering")

    def await_saying(self, words, times=1):
        eventually(lambda: self.log.read_text().count(words) == times or self.process.poll(), 60)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.log.read_text()
        return parsed(self.out.read_text())


@pytest.fixture(scope="module")
def lab():
    with Lab("routed") as lab:
        yield lab


def addressed(lab, version):
    return (socket.AF_INET, lab.server.ip) if version == 4 else (socket.AF_INET6, lab.server.ip6)


def echo(lab, port, count=1, version=4):
    """Like datagrams there and back, in bursts."""
    family, address = addressed(lab, version)
    with (
        lab.client.socket(family, socket.SOCK_DGRAM) as client,
        lab.server.socket(family, socket.SOCK_DGRAM) as server,
    ):
        server.bind((address, port))
        client.settimeout(30)
        server.settimeout(30)
        for left in range(count, 0, -20):
            burst = range(min(left, 20))
            for _ in burst:
                client.sendto(bytes(100), (address, port))
            for _ in burst:
                server.sendto(*server.recvfrom(200))
            for _ in burst:
                client.recv(200)


def upload(lab, port, size, version=4, times=1):
    family, address = addressed(lab, version)
    with lab.server.socket(family) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind((address, port))
        listener.listen()
        listener.settimeout(30)

        def receive():
            with listener.accept()[0] as connection:
                while connection.recv(1 << 20):
                    pass

        for _ in range(times):
            with lab.client.socket(family) as client:
                received = pool.submit(receive)
                client.settimeout(30)
                client.connect((address, port))
                client.sendall(bytes(size))
                client.shutdown(socket.SHUT_WR)
                client.recv(1)
                received.result()


def carried(rows, *names):
    """Of TCP and UDP, as neighbour discovery comes and goes as it likes."""
    return pick([row for row in rows if row["protocol"] in (6, 17)], *names)


def test_a_filter_keeps_what_it_names(lab):
    metering = Metering(lab, "lan", expression="udp port 7001")
    echo(lab, 7000)
    echo(lab, 7001, 3)
    assert pick(metering.stop(), "dst_port", "fwd_packets", "bwd_packets") == [(7001, 3, 3)]


@pytest.mark.parametrize("expression", ["port eighty and", "vlan 5"])
def test_a_bad_filter_is_one_line_and_loses_no_file(lab, expression, tmp_path):
    (out := tmp_path / "out.csv").write_text("earlier\n")
    arguments = ["--interface", "lan", "--filter", expression, "-o", out]
    done = lab.gateway.run(*EDGEWARD, "flows", *arguments, check=False)
    assert (done.returncode, done.stderr.count("\n"), out.read_text()) == (2, 1, "earlier\n")
    assert "capture filter" in done.stderr


def test_a_row_shows_in_the_file_while_the_link_is_silent(lab):
    metering = Metering(lab, "lan", expression="udp", program=[sys.executable, "-c", HURRIED])
    echo(lab, 7000)
    eventually(lambda: metering.out.read_text().count("\n") > 1)
    assert pick(metering.stop(), "dst_port", "fwd_packets", "bwd_packets") == [(7000, 1, 1)]


def test_tags_that_the_kernel_strips_change_nothing(lab):
    metering = Metering(lab, "lan")
    datagram = ip(src=lab.client.ip, dst=lab.gateway.ip) / UDP(sport=7, dport=9) / b"four"
    link = ether(src=lab.client.mac, dst=lab.gateway.mac)
    with lab.client.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("eth0", 0))
        for tagged in (link / Dot1Q(vlan=5), link / Dot1AD(vlan=6) / Dot1Q(vlan=5)):
            wire.send(bytes(tagged / datagram).ljust(68, b"\0"))
    assert carried(metering.stop(), "dst_port", "fwd_packets", "fwd_bytes") == [(9, 2, 8)]


@pytest.mark.needs("tcpdump")
def test_a_live_run_and_a_simultaneous_file_give_the_same_flows(lab, tmp_path):
    metering, path = Metering(lab, "lan", expression="tcp or udp"), tmp_path / "same.pcap"
    with path.open("wb") as file:
        record = ["tcpdump", "-Ui", "lan", "-B", 32768, "-w", "-", "tcp or udp"]
        tcpdump = lab.gateway.start(*record, stdout=file, stderr=subprocess.PIPE)
    assert "listening" in tcpdump.stderr.readline()
    upload(lab, 8000, 3000, times=300)
    upload(lab, 8001, 1_000_000, version=6)
    echo(lab, 7000, 200)
    live = metering.stop()
    echo(lab, 7999)  # once tcpdump has written this, it has written all before
    eventually(lambda: any(row["dst_port"] == 7999 for row in convert(path)[0]))
    tcpdump.terminate()
    tcpdump.communicate()
    recorded = [row for row in convert(path)[0] if row["dst_port"] != 7999]
    assert len(live) == 302
    # Each tap may read the clock for itself, and two cores may reach the taps in either order.
    timed = ("iat", "per_s", "time", "duration", "bulk", "subflow", "active", "idle")
    exact = [name for name in live[0] if not any(part in name for part in timed)]
    for ours, theirs in zip(*(pick(r, *exact, "duration") for r in (live, recorded)), strict=True):
        assert ours[:-1] == pytest.approx(theirs[:-1])
        assert ours[-1] == pytest.approx(theirs[-1], abs=100_000)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_forwarded_packet_counts_once(topology):
    with Lab(topology, offloads=True) as lab:
        # Super-packets come in whole and leave in segments, as from eth0 to a USB adapter.
        lab.gateway.run("ethtool", "-K", "wan", "tso", "off", "gso", "off")
        every = ["lan", "wan", *["br0"] * (topology == "bridge")]
        one, several = Metering(lab, "lan"), Metering(lab, *every)
        for version in (4, 6):
            echo(lab, 7000, 1000, version)
            upload(lab, 8000, 2_000_000, version)
        names = "src_ip", "dst_port", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"
        expected = carried(one.stop(), *names)
        assert [row[:4] for row in expected[::2]] == [
            (address, 7000, 1000, 1000) for address in (lab.client.ip, lab.client.ip6)
        ]
        assert carried(several.stop(), *names) == expected
        assert "seen on another interface" in several.log.read_text()


def test_super_packets_are_one_packet_in_the_csv_and_segments_to_a_model():
    def measured(offloads):
        with (
            Lab("routed", offloads=offloads) as lab,
            lab.gateway.inside(),
            LiveCapture(CaptureSettings(("lan",), "tcp")) as capture,
        ):
            upload(lab, 8000, 1_000_000)
            decoder = Decoder()
            parts = [decoder.decode(batch).copy() for batch in capture.read_last()]
        found = {}
        for kind in (Meter, DetectionMeter, SnapshotMeter):
            meter = kind("corrected", ["fwd_len_max", "fwd_len_mean"], 16)
            runs = [*(meter.feed(part.copy()) for part in parts), meter.finish()]
            found[kind] = [rows.features[-1].tolist() for run in runs for rows in run][-1]
        return found

    plain, merged = measured(False), measured(True)
    assert merged[Meter][0] > 10_000
    for kind in (DetectionMeter, SnapshotMeter):
        assert merged[kind][0] == plain[kind][0] == 1448
        assert merged[kind][1] == pytest.approx(plain[kind][1], rel=0.1)


@pytest.mark.parametrize("others", [[], ["wan"]], ids=["alone", "among several"])
def test_an_interface_that_goes_down_vanishes_or_appears_late_is_picked_up(lab, others):
    name = f"usb{len(others)}"
    device = lab.bare_host(name)

    def plug():
        lab.cable(device, "eth0", lab.gateway, name)
        device.configure("address add 10.77.9.2/24 dev eth0")
        lab.gateway.configure(f"address add 10.77.9.1/24 dev {name}")

    def speak(port):
        with (
            lab.gateway.socket(kind=socket.SOCK_DGRAM) as listener,
            device.socket(kind=socket.SOCK_DGRAM) as sender,
        ):
            listener.bind(("10.77.9.1", port))
            listener.settimeout(30)
            sender.sendto(b"here", ("10.77.9.1", port))
            listener.recv(9)

    if not others:  # a lone name that does not exist is taken for a mistake
        plug()
    metering = Metering(lab, name, *others, expression="udp")
    faults = [(lambda: None, plug)] * len(others) + [
        (
            lambda: lab.gateway.configure(f"link set {name} down"),
            lambda: lab.gateway.configure(f"link set {name} up"),
        ),
        (lambda: lab.gateway.configure(f"link delete {name}"), plug),
    ]
    for number, (harm, mend) in enumerate(faults, 1):
        harm()
        metering.await_saying(f"{name} is down or absent", number)
        mend()
        metering.await_saying(f"{name} is back", number)
        speak(number)
    assert pick(metering.stop(), "dst_port") == [(n + 1,) for n in range(len(faults))]
    lab.gateway.configure(f"link delete {name}")


def test_the_wait_for_more_blocks_follows_the_pace_of_the_latest_frames():
    frames = np.zeros(400, FRAME)
    frames["offset"] = np.arange(400) * 1250
    # A quiet link, and then 200,000 whole frames a second.
    frames["time_us"] = np.where(np.arange(400) < 100, 1000, 5).cumsum()
    assert seconds_to_fill(4_000_000, frames) == pytest.approx(0.016)
    assert seconds_to_fill(4_000_000, frames[:100]) == pytest.approx(3.2)
    assert seconds_to_fill(4_000_000, frames[:1]) == 0
