"""The socket that Prometheus connects to.

prometheus_client's own server looks its address up in the DNS before it starts, which stalls a
gateway whose uplink is down, and it waits for a silent client for ever.
"""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

MAX_CONNECTIONS = 16

Handler = type[socketserver.BaseRequestHandler]


class ScrapeServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, handler: Callable[[], Handler]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), socketserver.BaseRequestHandler)
        self._handler = handler
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        # With no timeout an idle daemon never wakes for this; `stop` wakes it by the socket.
        threading.Thread(
            target=self.serve_forever, args=(None,), name="metrics", daemon=True
        ).start()

    def stop(self) -> None:
        self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(ConnectionError):  # the scraper gave up
                self._handler()(request, client_address, self)
        finally:
            self._room.release()
