"""What a whole process costs, and the rows of the table of results."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

# Builds a command line, given an empty folder for its output.
Command = Callable[[Path], Sequence[object]]

REPEATS = 5
REPEAT_BUDGET_S = 12
MEMORY_GOAL_MB = 128


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    output: str = ""

    def __str__(self) -> str:
        return f"{self.cpu_s:.2f} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Row:
    """`met` is None where the figure has no goal."""

    measure: str
    ours: str
    peer: str = ""
    goal: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.measure} | {self.ours} | {self.peer} | {self.goal} | {verdict} |"


def share_row(measure: str, ours: Cost, name: str, peer: Cost, divisor: int) -> Row:
    """Our CPU against a peer's, with the goal of at most 1/`divisor` of it."""
    times = peer.cpu_s / max(ours.cpu_s, 0.01)
    against = f"{name}: {peer} ({times:.1f} times our CPU)"
    return Row(measure, str(ours), against, f"1/{divisor} of its CPU", times >= divisor)


def memory_row(measure: str, peak_mb: float, limit_mb: float = MEMORY_GOAL_MB) -> Row:
    return Row(measure, f"{peak_mb:.0f} MB", goal=f"{limit_mb:.0f} MB", met=peak_mb <= limit_mb)


def growth_row(measure: str, tenth: Cost, whole: Cost) -> Row:
    times = whole.cpu_s / max(tenth.cpu_s, 0.01)
    figures = f"{times:.1f} times ({whole}, against {tenth})"
    return Row(f"{measure}, against a tenth", figures, goal="11 times", met=times <= 11)


def cost(command: Command) -> Cost:
    return costs(command)[0]


def costs(*commands: Command, repeats: int = REPEATS) -> list[Cost]:
    """Each command's median of up to `repeats` runs, and its highest peak.

    They run in turns, so that a slow spell of the machine counts against all. Slow ones get fewer.
    """
    turns: list[list[Cost]] = []
    budget_s = REPEAT_BUDGET_S * len(commands)
    while len(turns) < repeats and sum(run.cpu_s for turn in turns for run in turn) < budget_s:
        turns.append([_run_once(command) for command in commands])
    return [
        Cost(
            statistics.median(run.cpu_s for run in runs),
            statistics.median(run.wall_s for run in runs),
            max(run.peak_mb for run in runs),
            runs[-1].output,
        )
        for runs in zip(*turns, strict=True)
    ]


def _run_once(command: Command) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        usage, words = Path(scratch, "usage"), [str(word) for word in command(Path(scratch))]
        started = time.perf_counter()
        # A child of this process would inherit its peak memory; a child of GNU time does not.
        timed = ["time", "-f", "%U %S %M", "-o", str(usage), *words]
        result = subprocess.run(timed, capture_output=True, text=True, timeout=3600)
        wall_s = time.perf_counter() - started
        if result.returncode:
            raise click.ClickException(f"{' '.join(words)} failed: {result.stderr[-2000:]}")
        user_s, system_s, peak_kib = map(float, usage.read_text().split())
    return Cost(user_s + system_s, wall_s, peak_kib * 1024 / 1e6, result.stdout)


def cpu_so_far(pid: int) -> float:
    """Seconds used by a running process, its threads and its finished children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    # The process's own clock, as clock_getcpuclockid(3) numbers it, is finer than these ticks.
    own_s = time.clock_gettime(~pid << 3 | 2)
    return own_s + sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")


def proc_figure(pid: int, file: str, name: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
