"""Every command on a small input and on ten times as much, and `train.py` likewise."""

import gzip
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import console, history, inputs, peers
from benchmarks.timing import Command, Row, costs, growth_row
from edgeward.store.history import MAX_INCIDENTS

FLOW_FILE = inputs.ROOT.parent / "shared/flows/cicids2017.csv.gz"
# `{}` stands for a folder that is new in each run.
ON_STORED = (
    "alerts", "alerts --json", "alerts 1", "devices", "devices 10.0.0.1", "traffic",
    "traffic --json", "traffic 10.0.0.1", "report -o {}/report.html", "blocks", "silence", "allow",
)  # fmt: skip
ALONE = ("--help", "bench")


def _edgeward(line: str, *more: object) -> Command:
    return lambda folder: peers.edgeward(*line.format(folder).split(), *more)


def commands(scale: float) -> Iterator[Row]:
    for line in ALONE:
        (spent,) = costs(_edgeward(line))
        yield Row(f"`{line}`", f"{spent}; {spent.wall_s:.2f} s elapsed")
    days = max(1, round(history.DAYS * scale / 10))
    incidents = max(1, round(MAX_INCIDENTS * scale / 10))
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        console.fill(Path(small), days, incidents)
        console.fill(Path(large), 10 * days, 10 * incidents)
        for line in ON_STORED:
            spent_on = costs(*(_edgeward(line, "--state-dir", each) for each in (small, large)))
            measure = f"`{line.format('.')}`, {10 * days} days and {10 * incidents:,} incidents"
            yield growth_row(measure, *spent_on)


def training(scale: float) -> Iterator[Row]:
    if not FLOW_FILE.exists():
        return
    header, *lines = gzip.decompress(FLOW_FILE.read_bytes()).splitlines(keepends=True)
    lines = lines[:: round(1 / scale)]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "small.csv"), Path(folder, "large.csv")]
        for file, rows in zip(files, (lines[::10], lines), strict=True):
            file.write_bytes(b"".join([header, *rows]))
        bundle = Path(folder, "bundle")
        for model in ("dsae", "dcnn", "maxout"):
            spent = costs(*(_train(model, file, bundle) for file in files), repeats=1)
            yield growth_row(
                f"`train.py --model {model} --search none`, {len(lines):,} rows", *spent
            )
        line = "classify -o {}/out.csv --model"
        spent = costs(*(_edgeward(line, bundle, file) for file in files))
        yield growth_row(f"`classify`, {len(lines):,} rows", *spent)


def _train(model: str, data: Path, out: Path) -> Command:
    words: Sequence[object] = ["--model", model, "--search", "none", "--data", data, "--out", out]
    return lambda _: [sys.executable, inputs.ROOT / "training/train.py", *words]
