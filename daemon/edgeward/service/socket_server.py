"""What the control socket and the metrics endpoint share: a thread a client, up to a limit."""

import logging
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

log = logging.getLogger(__name__)


class BoundedServer(socketserver.ThreadingTCPServer):
    """A stream server of any address family. Clients past `max_clients` are turned away."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(
        self,
        family: socket.AddressFamily,
        address: Any,
        handler: Callable[..., socketserver.BaseRequestHandler],
        max_clients: int,
    ) -> None:
        self.address_family = family
        self._room = threading.Semaphore(max_clients)
        self.closed = threading.Event()
        super().__init__(address, handler)

    @contextmanager
    def serving(self, name: str) -> Iterator[None]:
        """Serves from a thread of this name, and closes the socket afterwards."""
        with self:
            # With no timeout an idle daemon never wakes for this; shutting the socket wakes it.
            threading.Thread(target=self.serve_forever, args=[None], name=name, daemon=True).start()
            try:
                yield
            finally:
                self.closed.set()
                self.socket.shutdown(socket.SHUT_RDWR)
                self.shutdown()

    def get_request(self) -> tuple[socket.socket, Any]:
        try:
            return super().get_request()
        except OSError:
            self.closed.wait(0.5)  # out of descriptors for now, which must not spin
            raise

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except (ConnectionError, TimeoutError):
            pass  # the client gave up
        finally:
            self._room.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Through the log's queue: a stalled stderr would keep the daemon from exiting."""
        log.exception("serving a client failed")
