"""`flows` and `scan` on captures. `scale` shrinks the inputs, to try the benchmarks out."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import inputs, peers, traffic
from benchmarks.inputs import Capture
from benchmarks.timing import Command, Row, cost, costs, growth_row, memory_row, share_row
from edgeward.cli.flows import DEFAULT_FLOWS, FLOW_BYTES

ORDINARY_FLOWS = 100_000
MOST_DEVICES = 4000
FLOW_TABLE_MB = DEFAULT_FLOWS * FLOW_BYTES / 1e6


def scanning(capture: Capture) -> Command:
    return lambda folder: peers.edgeward("scan", "--json", capture.path)


def converting(capture: Capture, output: str = "flows.csv") -> Command:
    return lambda folder: peers.edgeward("flows", capture.path, "-o", Path(folder, output))


def ordinary_captures(scale: float) -> Iterator[Capture]:
    yield inputs.ordinary(round(ORDINARY_FLOWS * scale))
    yield inputs.household(round(ORDINARY_FLOWS * scale))
    if inputs.REAL_MANIFEST.exists() and scale == 1:
        yield inputs.real()


def flows(scale: float) -> Iterator[Row]:
    capture = inputs.ordinary(round(ORDINARY_FLOWS * scale))
    ours, theirs = costs(converting(capture), partial(peers.nfstream, capture.path))
    yield share_row(f"`flows`, {capture.description}", ours, "NFStream", theirs, 8)


def scan(scale: float) -> Iterator[Row]:
    for capture in ordinary_captures(scale):
        others = (partial(peer, capture.path) for peer in (peers.argus, peers.ndpi))
        ours, argus, ndpi = costs(scanning(capture), *others)
        yield share_row(f"`scan`, {capture.description}", ours, "Argus", argus, 2)
        yield share_row(f"`scan`, {capture.description}", ours, "ndpiReader", ndpi, 2)


def flood(scale: float) -> Iterator[Row]:
    """Against the household's traffic, with as many packets, so that the start counts alike."""
    usual = inputs.household(round(ORDINARY_FLOWS * scale))
    for kind in traffic.FLOODS:
        capture = inputs.flood(usual.packets, kind)
        ours, household = costs(scanning(capture), scanning(usual))
        measure, times = f"`scan`, {capture.description}", ours.cpu_s / household.cpu_s
        yield Row(measure, f"{ours}; {times:.1f} times the household's", "", "3 times", times <= 3)
        yield memory_row(f"{measure}: peak memory", ours.peak_mb)
        caught = any(
            record["event_type"] == "alert"
            and record["src_ip"] == str(traffic.SCANNER)
            and "port_scan" in record["alert"]["metadata"]["attack_class"]
            for record in map(json.loads, ours.output.splitlines())
        )
        hidden = f"{measure}: a scan of {traffic.SCANNED_PORTS:,} ports hidden in it"
        yield Row(hidden, "caught" if caught else "missed", goal="caught", met=caught)


def scaling(scale: float) -> Iterator[Row]:
    count = round(ORDINARY_FLOWS * scale)
    pairs = [
        [inputs.ordinary(count, times, inputs.HEADERS_ONLY) for times in (1, 10)],
        [inputs.flood(10 * count * times) for times in (1, 10)],
    ]
    # Ten million rows would time the disk.
    discarding = partial(converting, output="/dev/null")
    flows_limit_mb = cost(discarding(inputs.ordinary(100))).peak_mb + FLOW_TABLE_MB
    for small, large in pairs:
        for name, command in (("flows", discarding), ("scan", scanning)):
            once, tenfold = costs(command(small), command(large))
            yield growth_row(measure := f"`{name}`, {large.description}", once, tenfold)
            if name == "flows":
                yield memory_row(f"{measure}: peak memory", tenfold.peak_mb, flows_limit_mb)
    few, many = (inputs.crowd(round(MOST_DEVICES * scale * share)) for share in (0.1, 1))
    yield growth_row(f"`scan`, {many.description}", *costs(scanning(few), scanning(many)))
