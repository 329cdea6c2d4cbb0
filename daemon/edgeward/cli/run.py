"""`edgeward run`: the daemon."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeward.base.errors import UserError
from edgeward.cli.loading import loading
from edgeward.cli.options import config_option, state_dir_option

if TYPE_CHECKING:
    from edgeward.config.schema import Config


@click.command()
@click.option(
    "--interface",
    "-i",
    "interfaces",
    multiple=True,
    metavar="IF",
    help="What to watch; may be repeated.  [default: the LAN side]",
)
@config_option
@state_dir_option
@click.option(
    "--metrics",
    metavar="HOST:PORT",
    help="Where Prometheus scrapes, or `off`.  [default: 127.0.0.1:10478]",
)
@click.option(
    "--mode",
    type=click.Choice(["alert", "block"], case_sensitive=False),
    help="`alert` only says what it would have blocked.  [default: alert]",
)
@click.option("--model", metavar="NAME_OR_DIR", help="maxout, dcnn, dsae or a bundle's folder.")
def command(
    interfaces: tuple[str, ...],
    config_path: Path | None,
    state_dir: Path | None,
    metrics: str | None,
    mode: str | None,
    model: str | None,
) -> None:
    """Watch live traffic, and alert on attacks or block them.

    Alerts go to eve.json in the state folder. Options overrule the configuration, which SIGHUP
    reads again.
    """
    from edgeward.service.loop_queue import LoopQueue

    # First of all, as a reload that arrives while the libraries load would kill us.
    loop_queue = LoopQueue()

    with loading():
        from msgspec.structs import replace

        from edgeward.config.load import SYSTEM_CONFIG, load_config
        from edgeward.config.schema import MetricsSettings
        from edgeward.service.daemon import run_daemon
        from edgeward.service.supervision import daemon_logging
        from edgeward.store.state_dir import SYSTEM_STATE, daemon_state_dir

    def load() -> "Config":
        # For the system's own daemon, a file that it cannot read is a fault, not a stranger's.
        ours = daemon_state_dir() == SYSTEM_STATE and os.path.lexists(SYSTEM_CONFIG)
        config = load_config(config_path or (SYSTEM_CONFIG if ours else None))
        try:
            served = (
                config.metrics
                if metrics is None
                else MetricsSettings("" if metrics == "off" else metrics)
            )
        except ValueError as error:
            raise UserError(f"--metrics: {error}") from None
        names = tuple(dict.fromkeys(interfaces or config.capture.interfaces))
        return replace(
            config,
            state_dir=str(Path(state_dir or config.state_dir or daemon_state_dir()).absolute()),
            capture=replace(config.capture, interfaces=names),
            detection=replace(config.detection, model=model or config.detection.model),
            blocking=replace(config.blocking, mode=mode or config.blocking.mode),
            metrics=served,
        )

    os.umask(0o027)  # the files say who talked to whom
    with daemon_logging():
        run_daemon(load, loop_queue)
