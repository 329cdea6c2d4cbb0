"""The `edgeward` command."""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from edgeward.base.errors import UserError

# Each is the `command` of the module with its name, in the order that --help shows.
COMMANDS = (
    "scan", "run", "status", "console", "alerts", "devices", "block", "blocks", "unblock", "allow",
    "silence", "test-alert", "traffic", "report", "energy", "doctor", "bench", "flows", "classify",
)  # fmt: skip
# The flow table is the one large thing whose size the user chooses.
MEMORY_ADVICE = {
    "flows": "; lower --max-flows",
    **dict.fromkeys(("scan", "run"), "; lower detection.max_flows in the configuration"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"edgeward.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edgeward")
def edgeward() -> None:
    """Find and stop network attacks on a Raspberry Pi gateway."""


def main() -> None:
    # No matrix here is large enough for BLAS threads, and they spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    succeeded: list[bool] = []
    atexit.register(_skip_teardown, succeeded)  # first, so that it runs last
    try:
        edgeward(prog_name="edgeward")
    except SystemExit as leaving:
        succeeded.append(not leaving.code)
        raise
    except UserError as error:
        click.echo(f"edgeward: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo(f"edgeward: not enough memory{MEMORY_ADVICE.get(sys.argv[1], '')}", err=True)
        sys.exit(2)


def _skip_teardown(succeeded: list[bool]) -> None:
    """Python would now free each object and library in turn: a tenth of a short command's time."""
    if any(succeeded):
        with suppress(OSError, ValueError, AttributeError):  # Python's own exit reports those
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
