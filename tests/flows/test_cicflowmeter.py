"""`edgeward flows` against CICFlowMeter's own output, and on every kind of file."""

import csv
import gzip
import subprocess
import sys

import pytest
from tests.support import SHARED, edgeward

from edgeward.capture.files import CaptureFile
from edgeward.errors import UserError
from edgeward.flows.decode import Decoder

pytestmark = pytest.mark.shared


def listed(path):
    return list(csv.DictReader((SHARED / path).read_text().splitlines()))


@pytest.mark.parametrize("dialect", ["corrected", "legacy"])
def test_rows_agree_with_cicflowmeter(dialect, tmp_path):
    out = tmp_path / "flows.csv"
    for pair in listed("reference/pairs.csv"):
        expected = SHARED / f"reference/expected/{pair['name']}.{dialect}.csv.gz"
        done = edgeward("flows", SHARED / pair["capture"], "-o", out, "--dialect", dialect)
        assert done.returncode == 0, done.stderr
        header = gzip.decompress(expected.read_bytes()).decode().splitlines()[0]
        assert out.read_text().splitlines()[0] == header
        compare = [sys.executable, SHARED / "reference/compare_flows.py", expected, out]
        result = subprocess.run(compare, capture_output=True, text=True, check=False)
        assert result.returncode == 0, (pair, result.stdout)


def test_every_format_is_read_or_refused_by_its_link_type():
    for row in listed("formats/manifest.csv"):
        capture, decoder = CaptureFile(SHARED / "formats" / row["path"]), Decoder()
        if row["linktype"] in ("104", "127", "253"):
            with pytest.raises(UserError, match=f"link type {row['linktype']}"):
                list(capture)
            continue
        for batch in capture:
            decoder.decode(batch)
        assert decoder.frames == int(row["packets"]), row["path"]
        assert bool(capture.warning) == row["path"].startswith("cut-short"), row["path"]
