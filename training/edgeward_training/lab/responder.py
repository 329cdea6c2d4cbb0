"""A UDP service that answers every datagram: `responder.py PORT LOW HIGH REPLIES`.

Each reply has LOW to HIGH bytes, and comes from whichever of the host's addresses was asked.
"""

import random
import socket
import sys
from contextlib import suppress


def serve(port: int, low: int, high: int, replies: int) -> None:
    rng = random.Random(port)
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as service:
        service.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        service.bind(("::", port))
        while True:
            request, asked, _, peer = service.recvmsg(2048, 64)
            for _ in range(replies):
                # The first bytes are a transaction id in most protocols.
                reply = (request[:2] + rng.randbytes(high))[: rng.randint(low, high)]
                with suppress(OSError):
                    service.sendmsg([reply], asked, 0, peer)


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
