"""The servers or routers that have been heard, and which of two rivals is the real one."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from edgeward.detect.messages import Message
from edgeward.detect.takeover.reports import Reports

MAX_SERVERS = 64
MAX_SETTINGS = 8
MINUTE_US = 60_000_000
HOUR_US, DAY_US = 60 * MINUTE_US, 1440 * MINUTE_US
# A newcomer that has raised no alert by then gets a notice.
NOTICE_AFTER_US = 2 * MINUTE_US


class Server(Struct, eq=False):
    """A DHCP server or an IPv6 router. It is stored across restarts."""

    mac: int
    address: str
    link: int
    since_us: int  # from when it has served without another taking its place
    last_us: int
    blamed_us: int | None = None
    networks: list[str] = []  # the latest that it has served
    settings: list[str] = []  # and the latest that it has handed out

    def note(self, network: str, settings: str) -> None:
        for kept, latest in ((self.networks, network), (self.settings, settings)):
            kept[:] = [*(each for each in kept if each != latest), latest][-MAX_SETTINGS:]

    def is_blamed(self, now_us: int) -> bool:
        return self.blamed_us is not None and now_us - self.blamed_us < DAY_US


class Seniority:
    """`rivals` says whether two servers would compete for the same hosts."""

    def __init__(self, reports: Reports, rivals: Callable[[Server, Server], bool]) -> None:
        self._reports, self._rivals = reports, rivals
        self.servers: list[Server] = []
        self.evictions = 0
        self.unannounced: dict[Server, tuple[str, Message, str]] = {}
        self._announced_us = -DAY_US

    def hear(self, message: Message, address: str, network: str, settings: str) -> Server:
        now_us, link = message.time_us, message.link
        identity = message.mac, address, link
        server = next((s for s in self.servers if (s.mac, s.address, s.link) == identity), None)
        if not server:
            if len(self.servers) >= MAX_SERVERS:  # forged ones come and go
                self.forget(min(self.servers, key=lambda s: s.last_us - s.since_us))
                self.evictions += 1
            self.servers.append(server := Server(*identity, now_us, now_us))
        server.note(network, settings)
        # One that was replaced, and is plugged in again, is the newcomer now.
        replaced = now_us - server.last_us > DAY_US and any(
            rival.last_us - max(rival.since_us, server.last_us) > DAY_US
            and not rival.is_blamed(now_us)
            for rival in self.rivals_of(server)
        )
        # A board without a clock may start before the times that it stored.
        server.since_us = now_us if replaced else min(server.since_us, now_us)
        server.last_us = now_us
        return server

    def forget(self, server: Server) -> None:
        self.servers.remove(server)
        self.unannounced.pop(server, None)

    def rivals_of(self, server: Server) -> Iterator[Server]:
        return (each for each in self.servers if each is not server and self._rivals(server, each))

    def intruder(self, one: Server, other: Server, now_us: int, hint: int) -> Server:
        """A `hint` above 0 speaks for `one` being real. It counts only if nothing else does."""
        lead_us, is_uplink = other.since_us - one.since_us, self._reports.inventory.is_uplink
        grounds = (
            int(lead_us / DAY_US),
            other.is_blamed(now_us) - one.is_blamed(now_us),
            is_uplink(one.mac) - is_uplink(other.mac),
            int(lead_us / HOUR_US),
            hint,
            lead_us,
        )
        return other if next(filter(None, grounds), 0) > 0 else one

    def announce_later(self, server: Server, kind: str, message: Message, text: str) -> None:
        """At most one an hour, as anybody can make up a server."""
        if message.time_us - self._announced_us >= HOUR_US:
            self._announced_us = message.time_us
            self.unannounced[server] = kind, message, text

    def announce(self, now_us: int) -> None:
        for server, (kind, message, text) in list(self.unannounced.items()):
            if now_us - message.time_us >= NOTICE_AFTER_US:
                del self.unannounced[server]
                if not server.is_blamed(now_us):
                    self._reports.notice(kind, message, text, now_us)
