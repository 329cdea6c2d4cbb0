"""`edgeward run` on the lab's gateway: under load, idle and starting."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import click

from benchmarks import inputs, peers, traffic
from benchmarks.files import ORDINARY_FLOWS
from benchmarks.inputs import Capture
from benchmarks.timing import Cost, Row, cost, cpu_so_far, memory_row, proc_figure, share_row
from edgeward.api.client import NotRunning, request
from edgeward_training.lab.network import Lab

PACKETS_PER_S, LIGHT_PACKETS_PER_S, LIGHT_S = 200_000, 2_000, 20
IDLE_S = 60
# Assumed, not measured: how much longer a Pi 4B's core takes than a server's for the same work.
PI_SLOWDOWN = (5, 10)
# Preamble, checksum and gap, which take time on the wire but are not in a capture.
ETHERNET_OVERHEAD = 24


@dataclass(frozen=True)
class Load:
    cost: Cost
    packets_per_s: float
    lost: int


@contextmanager
def started(
    lab: Lab, command: list[object], ready: Callable[[], object]
) -> Iterator[subprocess.Popen[str]]:
    log = lab.gateway.folder / "output.log"
    log.write_text("")
    process = lab.gateway.start(*command, seconds=600)
    while not ready():
        if process.poll() is not None:
            raise click.ClickException(f"{command[0]} did not start: {log.read_text()[-2000:]}")
        time.sleep(0.01)
    yield process
    process.terminate()
    process.wait()


@contextmanager
def daemon(lab: Lab) -> Iterator[tuple[int, Path]]:
    """The process id and state folder of a daemon with default settings."""
    state = Path(tempfile.mkdtemp(dir=lab.folder))

    def answers() -> object:
        with suppress(NotRunning):
            return request(state, "status")
        return None

    with started(lab, peers.edgeward("run", "-i", "lan", "--state-dir", state), answers) as process:
        yield process.pid, state


def peak_mb(pid: int) -> float:
    return proc_figure(pid, "status", "VmHWM") * 1024 / 1e6


def offer(lab: Lab, capture: Capture, rate: int, pid: int) -> tuple[Cost, float]:
    """Plays generated traffic to the gateway, as a mirror port would. Returns cost and rate."""
    before = cpu_so_far(pid)
    pace = [f"--pps={rate}", f"--pps-multi={max(rate // 6000, 1)}", "--timer=nano"]
    report = lab.switch.run("tcpreplay", "-K", "-i", "gateway", *pace, capture.path, seconds=300)
    # The backlog, and flows that end by timer, belong to the load too.
    time.sleep(3)
    (reached,) = re.findall(r"([\d.]+) pps", report.stdout)
    return Cost(cpu_so_far(pid) - before, 0, peak_mb(pid)), float(reached)


@contextmanager
def lab_for_load() -> Iterator[Lab]:
    with Lab() as lab:
        lab.own(lab.client, str(traffic.CLIENTS), silent=True)
        lab.own(lab.server, str(traffic.INTERNET), silent=True)
        yield lab


@cache
def edgeward_load(capture: Capture, offered: int) -> Load:
    with lab_for_load() as lab, daemon(lab) as (pid, state):
        # As Prometheus would, so that the peak memory includes what serves it.
        lab.gateway.run("curl", "--silent", "--fail", request(state, "status")["metrics"])
        used, rate = offer(lab, capture, offered, pid)
        status = request(state, "status")
    return Load(used, rate, max(status["dropped"], capture.packets - status["packets"]))


def suricata_load(capture: Capture, offered: int) -> Load:
    with lab_for_load() as lab:
        log = lab.gateway.folder / "output.log"
        command = peers.suricata(None, lab.gateway.folder)
        with started(lab, command, lambda: "Engine started" in log.read_text()) as process:
            used, rate = offer(lab, capture, offered, process.pid)
        ((seen, dropped),) = re.findall(r"packets: (\d+), drops: (\d+)", log.read_text())
    return Load(used, rate, int(dropped) + max(0, capture.packets - int(seen)))


def live(scale: float) -> Iterator[Row]:
    flows = round(ORDINARY_FLOWS * scale)
    few = LIGHT_PACKETS_PER_S * LIGHT_S // traffic.PACKETS_PER_FLOW
    loads = [
        (make(count), rate)
        for count, rate in ((flows, PACKETS_PER_S), (few, LIGHT_PACKETS_PER_S))
        for make in (inputs.ordinary, inputs.household)
    ]
    for capture, rate in (*loads, (inputs.flood(flows * traffic.PACKETS_PER_FLOW), PACKETS_PER_S)):
        ours, theirs = edgeward_load(capture, rate), suricata_load(capture, rate)
        measure = f"`run`, {capture.description}, {rate:,} a second"
        # A packet that was dropped cost nothing, so both are charged as if they had kept up.
        whole = [
            Cost(load.cost.cpu_s / max(1 - load.lost / capture.packets, 0.01), 0, load.cost.peak_mb)
            for load in (ours, theirs)
        ]
        scaled = ", CPU scaled up for the packets lost" * bool(ours.lost or theirs.lost)
        yield share_row(measure + scaled, whole[0], "Suricata", whole[1], 2)
        drops = [f"{load.lost:,} at {load.packets_per_s:,.0f}/s" for load in (ours, theirs)]
        met = ours.lost == 0 and ours.packets_per_s >= 0.99 * rate
        goal = f"none at {rate:,}/s"
        yield Row(f"{measure}: packets lost", drops[0], f"Suricata: {drops[1]}", goal, met)
        yield memory_row(f"{measure}: peak memory", ours.cost.peak_mb)


def floods(scale: float) -> Iterator[Row]:
    usual = inputs.household(round(ORDINARY_FLOWS * scale))
    for kind in traffic.FLOODS:
        capture = inputs.flood(usual.packets, kind)
        ours, household = (edgeward_load(each, PACKETS_PER_S) for each in (capture, usual))
        measure, times = f"`run`, {capture.description}", ours.cost.cpu_s / household.cost.cpu_s
        figure = f"{ours.cost}; {times:.1f} times the household's; {ours.lost:,} packets lost"
        yield Row(measure, figure, "", "3 times, none lost", times <= 3 and not ours.lost)
        yield memory_row(f"{measure}: peak memory", ours.cost.peak_mb)


def pi(scale: float) -> Iterator[Row]:
    """Live CPU per packet here, times the slowdown, times the packets in a gigabit."""
    capture = inputs.ordinary(round(ORDINARY_FLOWS * scale))
    load = edgeward_load(capture, PACKETS_PER_S)
    per_packet_s = load.cost.cpu_s / (capture.packets - load.lost)
    frame_bytes = capture.path.stat().st_size / capture.packets - 16
    rate = 1e9 / 8 / (frame_bytes + ETHERNET_OVERHEAD)
    low, high = (per_packet_s * slowdown * rate for slowdown in PI_SLOWDOWN)
    yield Row(
        f"Projection, not measured: `run` on a Pi 4B at 1 Gbit/s. {per_packet_s * 1e6:.2f} µs a"
        f" packet here, times an assumed slowdown of {PI_SLOWDOWN[0]} to {PI_SLOWDOWN[1]}, times"
        f" {rate:,.0f} packets/s of {frame_bytes:.0f} bytes; the kernel's forwarding and its copy"
        " to the ring come on top",
        f"{low:.0%} to {high:.0%} of one core",
    )


def idle(scale: float) -> Iterator[Row]:
    seconds = max(5, IDLE_S * scale)
    with Lab() as lab, daemon(lab) as (pid, _):
        # New links announce themselves, and the devices thus found are saved.
        time.sleep(seconds * 1.5)
        cpu_s, written = cpu_so_far(pid), proc_figure(pid, "io", "write_bytes")
        time.sleep(seconds)
        share = (cpu_so_far(pid) - cpu_s) / seconds
        written = proc_figure(pid, "io", "write_bytes") - written
        measure = f"`run`, idle for {seconds:.0f} s"
        yield Row(f"{measure}: CPU", f"{share:.3%} of a core", goal="0.1%", met=share <= 0.001)
        yield Row(f"{measure}: disk writes", f"{written:,} bytes", goal="none", met=not written)
        yield memory_row(f"{measure}: peak memory", peak_mb(pid))


def startup(scale: float) -> Iterator[Row]:
    def row(measure: str, wall_s: float, limit_s: float) -> Row:
        return Row(
            f"{measure}, by the clock", f"{wall_s:.2f} s", "", f"{limit_s} s", wall_s <= limit_s
        )

    with Lab() as lab:
        waits = []
        for _ in range(5):
            began = time.perf_counter()
            with daemon(lab):
                waits.append(time.perf_counter() - began)
        yield row("`run`, start to ready", statistics.median(waits), 1)
        yield row("`--help`", cost(lambda _: peers.edgeward("--help")).wall_s, 0.3)
        with daemon(lab) as (_, state):
            status = cost(lambda _: peers.edgeward("status", "--state-dir", state))
        yield row("`status`", status.wall_s, 0.3)
