"""`edgeward flows`: CICFlowMeter's CSV for captures or live traffic."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeward.base.errors import UserError
from edgeward.base.output import replacing, show_early, would_replace
from edgeward.cli.options import output_option
from edgeward.cli.stopping import stop_on_signals

if TYPE_CHECKING:
    from edgeward.capture.sequence import CaptureSequence
    from edgeward.cicflow.conversion import Conversion

DEFAULT_FLOWS = 1 << 19
FLOW_BYTES = 750  # a slot of the table, with its link and its share of the index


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
    default=DEFAULT_FLOWS,
    show_default=True,
    metavar="N",
    help=f"Flows followed at one time, at up to {FLOW_BYTES} bytes each.",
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

    CAPTURES are pcap or pcapng files, compressed or not, folders of them, or - for standard input.
    """
    if bool(captures) == bool(interfaces) or (expression and captures):
        raise UserError("give either capture files, or --interface with an optional --filter")
    from edgeward.capture.sequence import CaptureSequence
    from edgeward.cicflow.conversion import Conversion
    from edgeward.cli.output_check import check_output

    sequence = CaptureSequence(captures) if captures else None
    check_output(output, sequence.paths if sequence else ())
    live = not sequence or sequence.streamed
    if sequence:
        stop_on_signals(sequence.stop)
    with replacing(output) as file:
        conversion = Conversion(file, dialect, max_flows, live=live, copies=len(interfaces) > 1)
        if sequence:
            _meter_files(conversion, sequence, output)
        else:
            _meter_live(conversion, interfaces, expression, output)
        conversion.finish()
    click.echo("\n".join(conversion.summary()), err=True)
    if sequence:
        sequence.conclude()


def _meter_files(conversion: "Conversion", sequence: "CaptureSequence", output: Path) -> None:
    replaces = would_replace(output)
    hidden = sequence.streamed  # a pipe's rows show as they come, once it has given packets
    for batch in sequence:
        if batch is None:
            conversion.restart()
            continue
        conversion.feed(batch)
        if hidden:
            hidden = False
            show_early(output)
    if replaces and not sequence.complete:
        sequence.conclude(kept=output)


def _meter_live(
    conversion: "Conversion", interfaces: tuple[str, ...], expression: str, output: Path
) -> None:
    from edgeward.capture.live import LiveCapture
    from edgeward.capture.settings import CaptureSettings
    from edgeward.capture.source import StopRequest

    stop_on_signals(stop := StopRequest())
    with LiveCapture(CaptureSettings(interfaces, expression, ring_mb=32)) as capture:
        show_early(output)
        click.echo(f"Metering {', '.join(capture.names)} until Ctrl-C", err=True)
        missing: list[str] = []
        last_round = False
        while not last_round:
            last_round = bool(stop.signal)
            # Older packets have left the ring by the time that `read` is done with it.
            settled_us = time.time_ns() // 1000 - 1_000_000
            for batch in capture.read_last() if last_round else capture.read(0.25):
                conversion.feed(batch)
            conversion.advance(settled_us)
            for name in sorted(set(missing) ^ set(capture.missing)):
                state = "is back" if name in missing else "is down or absent; waiting for it"
                click.echo(f"edgeward: {name} {state}", err=True)
            missing = capture.missing
    if capture.dropped:
        click.echo(f"edgeward: the kernel dropped {capture.dropped:,} packets", err=True)
