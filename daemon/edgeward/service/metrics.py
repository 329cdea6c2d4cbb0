"""The endpoint that Prometheus scrapes.

prometheus_client's own server looks its address up in the DNS before it starts, which stalls a
gateway whose uplink is down, and it waits for a silent client for ever.
"""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from socketserver import BaseRequestHandler
from typing import Any

from edgeward.base.errors import UserError
from edgeward.config.schema import MetricsSettings
from edgeward.energy.health import Health
from edgeward.service.snapshot import Snapshot
from edgeward.service.socket_server import BoundedServer

MAX_CONNECTIONS = 16


class ScrapeServer(BoundedServer):
    allow_reuse_address = True


@contextmanager
def serving_metrics(
    settings: MetricsSettings, snapshot: Callable[[], Snapshot], health: Callable[[], Health]
) -> Iterator[str | None]:
    """Gives the URL, or None if metrics are off. Each scrape calls `snapshot` from a thread."""
    if not (endpoint := settings.endpoint()):
        yield None
        return
    family = socket.AF_INET6 if ":" in endpoint[0] else socket.AF_INET

    @cache
    def handler() -> type[BaseRequestHandler]:
        """Made at the first scrape, as its libraries take 5 MB and many owners never scrape."""
        from edgeward.service.exposition import request_handler

        return request_handler(snapshot, health)

    def handle(*connection: Any) -> BaseRequestHandler:
        return handler()(*connection)

    try:
        server = ScrapeServer(family, endpoint, handle, MAX_CONNECTIONS)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "not a host name"
        raise UserError(
            f"cannot serve metrics on {settings.listen}: {reason}; "
            "choose another address with --metrics or metrics.listen"
        ) from error
    with server.serving("metrics"):
        yield f"http://{settings.listen.rpartition(':')[0]}:{server.server_address[1]}/metrics"
