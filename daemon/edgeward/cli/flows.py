"""`edgeward flows`"""

import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeward.cli.options import output_option
from edgeward.errors import UserError
from edgeward.output import replacing

if TYPE_CHECKING:
    from edgeward.flows.conversion import Conversion


@click.command()
@click.argument("captures", nargs=-1, type=click.Path(path_type=Path, readable=False))
@output_option
@click.option(
    "--dialect",
    type=click.Choice(["corrected", "legacy"], case_sensitive=False),
    default="corrected",
    show_default=True,
    help="legacy has the cuts and quirks of the published CIC data sets.",
)
@click.option("--interface", "interfaces", multiple=True, metavar="IF", help="Meter live traffic.")
@click.option("--filter", "expression", default="", help="A tcpdump expression for --interface.")
@click.option(
    "--max-flows",
    type=click.IntRange(16, 1 << 26),
    default=1 << 19,
    show_default=True,
    metavar="N",
    help="Flows followed at one time, at about 600 bytes each.",
)
def command(
    captures: tuple[Path, ...],
    output: Path,
    dialect: str,
    interfaces: tuple[str, ...],
    expression: str,
    max_flows: int,
) -> None:
    """Write CICFlowMeter's CSV for captures.

    CAPTURES are pcap or pcapng files (gzipped or not), folders of them, or - for standard input.
    """
    if bool(captures) == bool(interfaces) or (expression and captures):
        raise UserError("give either capture files, or --interface with an optional --filter")
    # The work comes in small pieces, for which threads cost more CPU than they save.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from edgeward.capture.sequence import CaptureSequence
    from edgeward.flows.conversion import Conversion

    sequence = CaptureSequence(captures) if captures else None
    if sequence:
        sequence.refuse_to_overwrite(output)
    live = not sequence or sequence.streamed
    with replacing(output) as file:
        conversion = Conversion(file, dialect, max_flows, live=live, copies=len(interfaces) > 1)
        if not sequence:
            _meter_live(conversion, interfaces, expression)
        for batch in sequence or ():
            if batch is None:
                conversion.restart()
            else:
                conversion.feed(batch)
        conversion.finish()
    click.echo("\n".join(conversion.summary()), err=True)
    if sequence:
        sequence.conclude()


def _meter_live(conversion: "Conversion", interfaces: tuple[str, ...], expression: str) -> None:
    from edgeward.capture.live import LiveCapture
    from edgeward.capture.settings import CaptureSettings

    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stopping.append(number))
    with LiveCapture(CaptureSettings(interfaces, expression, ring_mb=32)) as capture:
        click.echo(f"Metering {', '.join(capture.names)} until Ctrl-C", err=True)
        last_round = False
        while not last_round:
            last_round = bool(stopping)
            # Older packets have left the ring by the time that `read` is done with it.
            settled_us = time.time_ns() // 1000 - 1_000_000
            for batch in capture.read(0.25):
                conversion.feed(batch)
            conversion.advance(settled_us)
    if capture.dropped:
        click.echo(f"edgeward: the kernel dropped {capture.dropped:,} packets", err=True)
