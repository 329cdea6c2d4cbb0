"""python -m benchmarks [PART...] [--scale 0.02] [--out runs/bench/results.md]"""

import compileall
import os
import platform
import shutil
from pathlib import Path

import click

from benchmarks import (
    accounting,
    commands,
    console,
    files,
    gateway,
    history,
    inputs,
    live,
    names,
    peers,
    rules,
)

PARTS = {
    part.__name__: part
    for part in (
        *(files.flows, files.scan, files.flood, files.scaling),
        *(commands.commands, commands.training),
        *(live.live, live.floods, live.pi, live.idle, live.startup),
        gateway.gateway,
        accounting.accounting,
        history.history,
        console.console,
        names.names,
        *(rules.rules, rules.domains),
    )
}
PROGRAMS = ("time", "mmdebstrap", "tcpreplay", "ip", "nft", "ethtool", "iperf3", "curl")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--scale",
    type=click.FloatRange(0.02, 1),
    default=1.0,
    help="Shrinks the inputs, for a trial: start-up then outweighs the work.",
)
@click.option("--out", type=click.Path(path_type=Path), default=inputs.FOLDER / "results.md")
def main(parts: tuple[str, ...], scale: float, out: Path) -> None:
    """Times Edgeward and its peers, and writes a Markdown table. Use a quiet machine."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise click.UsageError(f"{', '.join(missing)} not found; install .ci/packages* with apt")
    if os.geteuid():
        raise click.UsageError("run it as root: it unpacks Debian packages and makes namespaces")
    # As in an installed package, even where the environment keeps Python from writing bytecode.
    compileall.compile_dir(inputs.ROOT / "daemon", quiet=1)
    versions = peers.versions()
    with out.open("w") as table:

        def write(line: object) -> None:
            click.echo(line)
            print(line, file=table, flush=True)

        machine = f"{os.cpu_count()}-core {platform.machine()}, Python {platform.python_version()}"
        write(f"{versions}; {machine}.")
        write("Unless stated: the whole process's CPU time and peak resident memory (MB = 10^6 B).")
        write("\n| Measure | Edgeward | Peer | Goal | Met |\n|---|---|---|---|---|")
        for name in parts or PARTS:
            for row in PARTS[name](scale):
                write(row)


if __name__ == "__main__":
    main()
