"""`edgeward flows` against CICFlowMeter's own output."""

import csv
import gzip
import subprocess
import sys

import pytest
from tests.flows.metering import convert, parsed, pick
from tests.support import SHARED, edgeward

pytestmark = pytest.mark.shared
PAIRS = SHARED / "reference/pairs.csv"
each_pair = pytest.mark.parametrize(
    ("name", "capture"), list(csv.reader(PAIRS.read_text().split()))[1:] if PAIRS.exists() else []
)
both_dialects = pytest.mark.parametrize("dialect", ["corrected", "legacy"])


def expected(name, dialect):
    return SHARED / f"reference/expected/{name}.{dialect}.csv.gz"


@each_pair
@both_dialects
def test_rows_agree_with_cicflowmeter(name, capture, dialect, tmp_path):
    out = tmp_path / "flows.csv"
    done = edgeward("flows", SHARED / capture, "-o", out, "--dialect", dialect)
    assert done.returncode == 0, done.stderr
    with gzip.open(expected(name, dialect), "rt") as theirs, out.open() as ours:
        assert ours.readline() == theirs.readline()
    compare = [sys.executable, SHARED / "reference/compare_flows.py", expected(name, dialect), out]
    result = subprocess.run(compare, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    # That build loses packets with an IP length of 0, which three flows of this capture have.
    known = (name, dialect) == ("montimage-http-bot", "legacy")
    assert ("2023 of 2026" if known else "100.00%") in result.stdout


@each_pair
@both_dialects
def test_identities_times_and_icmp_agree_too(name, capture, dialect):
    """The script leaves these out. Protocol 0 also holds CICFlowMeter's misread packets."""
    theirs = parsed(gzip.decompress(expected(name, dialect).read_bytes()).decode(), dialect)
    ours, _ = convert(SHARED / capture, dialect)
    ours, theirs = (
        [r for r in rows if r["protocol"] and ":" not in r["src_ip"] and r["src_ip"] != r["dst_ip"]]
        for rows in (ours, theirs)
    )
    names = "flow_id", "src_ip", "src_port", "timestamp", "label"
    assert pick(ours, *names) == pick(theirs, *names)
    ours, theirs = (
        pick([row for row in rows if row["protocol"] not in (6, 17)], *theirs[0])
        for rows in (ours, theirs)
    )
    for row, wanted in zip(ours, theirs, strict=True):
        assert row == pytest.approx(wanted)
