"""The captures that are timed. Each is made once and kept."""

import csv
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scapy.utils import RawPcapNgReader, RawPcapReader

from benchmarks import traffic
from edgeward.capture.snap import SNAP_BYTES

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "runs/bench"
REAL_MANIFEST = ROOT.parent / "shared/captures/manifest.csv"
HEADERS_ONLY = 54
LEAST_REAL = 2_000_000


@dataclass(frozen=True)
class Capture:
    path: Path
    packets: int
    description: str


def ordinary(flows: int, times: int = 1, snap_length: int = 1514) -> Capture:
    packets = flows * times * traffic.PACKETS_PER_FLOW
    parts = (traffic.ordinary(flows, part) for part in range(times))
    name = f"{'headers' if snap_length == HEADERS_ONLY else 'ordinary'}-{packets}"
    path = _kept(name, lambda path: traffic.write_capture(path, parts, snap_length))
    return Capture(path, packets, f"{packets:,} packets in {flows * times:,} generated flows")


def household(flows: int) -> Capture:
    packets = flows * traffic.PACKETS_PER_FLOW
    parts = (traffic.ordinary(flows, part, named=True) for part in range(1))
    path = _kept(f"household-{packets}", lambda path: traffic.write_capture(path, parts))
    return Capture(path, packets, f"{packets:,} packets of a generated household")


def crowd(devices: int) -> Capture:
    """A household's traffic, with as many flows for each device however many they are."""
    flows = 25 * devices

    def write(path: Path) -> None:
        traffic.write_capture(path, [traffic.ordinary(flows, named=True, clients=devices)])

    path = _kept(f"crowd-{devices}", write)
    packets = flows * traffic.PACKETS_PER_FLOW
    return Capture(path, packets, f"{packets:,} packets of {devices:,} generated devices")


def flood(flows: int, kind: str = "SYNs") -> Capture:
    """The sixth tenth of it hides a port scan."""
    parts = (traffic.flood(flows // 10, part, part == 5, kind) for part in range(10))
    name = f"flood-{traffic.FLOODS.index(kind)}-{flows}"
    path = _kept(name, lambda path: traffic.write_capture(path, parts))
    return Capture(path, flows, f"a flood of {flows:,} {kind}")


def downloads(packets: int) -> Capture:
    """Cut as the capture ring cuts them."""
    parts = [traffic.downloads(packets)]
    path = _kept(f"downloads-{packets}", lambda to: traffic.write_capture(to, parts, SNAP_BYTES))
    return Capture(path, packets, f"{packets:,} packets of generated downloads")


def real(manifest: Path = REAL_MANIFEST) -> Capture:
    """The manifest's Ethernet captures, one after another, as often as it takes to pass
    two million packets. It is only ever read from disk."""
    with manifest.open() as listing:
        rows = [row for row in csv.DictReader(listing) if row["linktype"] == "1"]
    once = sum(int(row["packets"]) for row in rows)
    times = -(-LEAST_REAL // once)
    captures = [manifest.parent / row["path"] for row in rows] * times
    path = _kept(f"real-{times * once}", lambda path: _join(captures, path))
    return Capture(path, times * once, f"{times * once:,} packets of {len(rows)} real captures")


def _join(captures: list[Path], path: Path) -> None:
    """Moves each capture in time to follow the last, and cuts silences to a minute."""
    now_us = traffic.START_US
    with path.open("wb") as joined:
        joined.write(traffic.PCAP_HEADER)
        for capture in captures:
            last_us = None
            with RawPcapReader(str(capture)) as reader:
                for frame, about in reader:
                    if isinstance(about, RawPcapNgReader.PacketMetadata):
                        seen_us = ((about.tshigh << 32) + about.tslow) * 10**6 // about.tsresol
                    else:
                        seen_us = about.sec * 10**6 + about.usec // (1000 if reader.nano else 1)
                    now_us += min(max(seen_us - (last_us or seen_us), 0), 60 * 10**6)
                    last_us = seen_us
                    header = struct.pack("<4I", *divmod(now_us, 10**6), len(frame), about.wirelen)
                    joined.write(header + frame)


def _kept(name: str, make: Callable[[Path], None]) -> Path:
    path = FOLDER / f"{name}.pcap"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        make(partial := path.with_suffix(".partial"))
        partial.replace(path)
    # Into the kernel's cache, or whichever program came first would pay for the disk.
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
    return path
