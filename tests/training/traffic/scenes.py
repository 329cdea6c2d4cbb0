"""Small captures for the tests of training: the demo's attacks, and generated ordinary traffic."""

import gzip
import struct

from benchmarks import traffic
from tests.support import ROOT

# When each attack begins, in seconds of the demo, with its attacker and victim.
ATTACKS = {
    "port_scan": (0, "198.18.0.10", "10.77.1.10"),
    "syn_flood": (100, "100.64.0.0/10", "10.77.1.10"),
    "brute_force": (200, "10.77.1.10", "198.18.0.10"),
}


def write_scenes(folder):
    """Returns the manifest. Every attack is listed in folds 0 and 1."""
    demo = gzip.decompress((ROOT / "demo/attacks.pcap.gz").read_bytes())
    records, at = [], 24
    while at < len(demo):
        second, _, size = struct.unpack_from("<3I", demo, at)
        records.append((second, demo[at : at + 16 + size]))
        at += 16 + size
    scan_s = records[0][0] // 100 * 100 + 100
    lines = ["path,label,group,fold,attacker_ips,victim_ips"]
    for label, (begin, attacker, victim) in ATTACKS.items():
        part = [record for second, record in records if 0 <= second - scan_s - begin < 100]
        (folder / f"{label}.pcap").write_bytes(demo[:24] + b"".join(part))
        lines += [f"{label}.pcap,{label},{label}{n},{n},{attacker},{victim}" for n in (0, 1)]
    for n in range(6):
        traffic.write_capture(folder / f"home{n}.pcap", [traffic.ordinary(60, n)])
        lines.append(f"home{n}.pcap,benign,home{n},{n % 3},,")
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n")
    return folder / "manifest.csv"
