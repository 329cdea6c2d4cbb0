"""The rules for `ipv6_spoofing` by router advertisements (RFC 6104)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from edgeward.base.bounded import BoundedDict
from edgeward.detect.messages import Message
from edgeward.detect.takeover.reports import Reports
from edgeward.detect.takeover.seniority import MAX_SERVERS, MINUTE_US, Seniority, Server
from edgeward.net.packets import mac_text

LONGEST_INTERVAL_US = 30 * MINUTE_US  # between a router's advertisements, by RFC 4861
# It takes longer than this to swap two routers, so both were there at once.
TOGETHER_US = MINUTE_US
# Unproved stations are judged after this long, as they may be the first of a flood.
SETTLE_US = 1_000_000
WITHDRAWALS = 3


class Advert(NamedTuple):
    message: Message
    routes: bool  # it offers a way to the internet, which Thread border routers do not
    preference: int  # from -1 to 1
    prefixes: tuple[str, ...]
    resolvers: tuple[str, ...]

    @property
    def settings(self) -> str:
        rank = {1: "high preference", -1: "low preference"}.get(self.preference)
        prefixes = f"prefix {', '.join(self.prefixes)}" if self.prefixes else ""
        resolvers = f"DNS {', '.join(self.resolvers)}" if self.resolvers else ""
        return ", ".join(filter(None, (rank, prefixes, resolvers))) or "no prefix"


@dataclass(slots=True)
class Recent:
    """What a router has done since the start."""

    advert: Advert
    first_us: int
    newcomer: bool  # neither heard before nor known as the way to the internet
    adverts: int = 0
    longest_gap_us: int = 0
    withdrawals: list[int] = field(default_factory=list)


class Suspect(NamedTuple):
    """To be blamed if the real router proves to be still at work."""

    message: Message
    first_us: int
    reason: str
    real_mac: int
    server: Server | None  # None if it uses the real router's address


class Ipv6Routers:
    """A router is blamed only while the real one is at work too, so a replaced one is none."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self.seniority = Seniority(reports, lambda a, b: a.link == b.link and a.mac != b.mac)
        self.watch: Callable[[int, int, int], object] = lambda mac, from_us, until_us: None
        self.started_us = 0
        self._recent: dict[Server, Recent] = {}
        self._suspects: BoundedDict[tuple[int, int], Suspect] = BoundedDict(MAX_SERVERS)
        self._resolvers: BoundedDict[int, None] = BoundedDict(MAX_SERVERS)

    def hear(self, advert: Advert) -> None:
        message, now_us = advert.message, advert.message.time_us
        if not advert.routes:
            return self._hear_other(advert)
        network = ", ".join(advert.prefixes)
        server = self.seniority.hear(message, message.src_ip, network, advert.settings)
        recent = self._note(server, advert)
        rivals = [each for each in self.seniority.rivals_of(server) if each in self._recent]
        # The real router comes first, however many others were made up.
        for rival in sorted(rivals, key=lambda each: each.since_us)[:4]:
            self._compare(rival, server, now_us)
        if recent.newcomer and self._has_just_come(recent):
            text = f"{message.sender} has begun to act as an IPv6 router, with {advert.settings}."
            if recent.adverts == 1:
                self.seniority.announce_later(server, "new_ipv6_router", message, text)
            advertising = {each.mac for each in rivals}
            for mac in self._reports.inventory.uplinks() - advertising - {message.mac}:
                why = f"though the way to the internet is {mac_text(mac)}"
                self._suspect(server, recent, mac, why)
        return None

    def posed_as(self, message: Message, real_mac: int) -> None:
        """A station has used a router's address as its own."""
        reason = f"{mac_text(message.mac)} claims to be the router {message.src_ip},"
        reason += f" which is still at work at {mac_text(real_mac)}"
        self._await(Suspect(message, message.time_us, reason, real_mac, None))

    def at_work(self, mac: int, now_us: int) -> None:
        for key, suspect in list(self._suspects.items()):
            if suspect.real_mac != mac or now_us < suspect.first_us:
                continue
            del self._suspects[key]
            if now_us - suspect.message.time_us > TOGETHER_US:
                continue
            blame = self._reports.blame if suspect.server else self._reports.blame_forger
            message = suspect.message._replace(time_us=now_us)
            blame("ipv6_spoofing", message, suspect.reason, suspect.first_us)
            if suspect.server:
                suspect.server.blamed_us = now_us

    def flooded(self, now_us: int) -> None:
        """The flood's first routers are part of its incident, and need no place here."""
        proved = self._reports.inventory.proved_macs()
        for server, recent in list(self._recent.items()):
            just_come = recent.newcomer and now_us - recent.first_us < MINUTE_US
            if just_come and recent.adverts == 1 and server.mac not in proved:
                if server in self.seniority.servers:
                    self.seniority.forget(server)
                del self._recent[server]
        for key, suspect in list(self._suspects.items()):
            if suspect.server and suspect.server not in self._recent:
                del self._suspects[key]

    def _note(self, server: Server, advert: Advert) -> Recent:
        now_us = advert.message.time_us
        if not (recent := self._recent.get(server)):
            unheard = server.since_us == now_us or server.is_blamed(now_us)
            newcomer = unheard and not self._reports.inventory.is_uplink(server.mac)
            known = self._recent
            self._recent = {each: known[each] for each in self.seniority.servers if each in known}
            recent = self._recent[server] = Recent(advert, now_us, newcomer)
        recent.longest_gap_us = max(recent.longest_gap_us, now_us - recent.advert.message.time_us)
        recent.advert = advert
        recent.adverts += 1
        return recent

    def _has_just_come(self, recent: Recent) -> bool:
        """Whether it would have been heard before, had it been there."""
        unheard_us = recent.first_us - self.started_us
        frequent = recent.adverts >= 3 and unheard_us > 3 * recent.longest_gap_us
        return frequent or unheard_us > LONGEST_INTERVAL_US

    def _compare(self, one: Server, other: Server, now_us: int) -> None:
        pushes = [self._recent[each].advert.preference > 0 for each in (one, other)]
        intruder = self.seniority.intruder(one, other, now_us, pushes[1] - pushes[0])
        real = other if intruder is one else one
        recent = self._recent[intruder]
        advert, usual = recent.advert, self._recent[real].advert
        if now_us - advert.message.time_us > TOGETHER_US:
            return
        outranks = advert.preference > usual.preference
        resolves = bool(set(advert.resolvers) - set(usual.resolvers))
        if advert.prefixes == usual.prefixes:  # a standby, unless it pushes in
            new = recent.newcomer and self._has_just_come(recent)
            harmful = outranks + resolves + (new or intruder.is_blamed(now_us)) >= 2
        else:
            harmful = resolves or advert.preference >= min(usual.preference, 0)
        if harmful:
            self._suspect(intruder, recent, real.mac, f"beside the router {real.address}")

    def _suspect(self, server: Server, recent: Recent, real_mac: int, why: str) -> None:
        message, reason = recent.advert.message, _deed(recent.advert)
        suspect = Suspect(message, recent.first_us, f"{reason}, {why}", real_mac, server)
        self._await(suspect, 0 if recent.adverts > 1 else SETTLE_US)

    def _await(self, suspect: Suspect, settle_us: int = 0) -> None:
        time_us = suspect.message.time_us
        self._suspects[suspect.message.mac, suspect.real_mac] = suspect
        self.watch(suspect.real_mac, time_us + settle_us, time_us + TOGETHER_US)

    def _hear_other(self, advert: Advert) -> None:
        """An advertisement that offers no way to the internet."""
        message, now_us = advert.message, advert.message.time_us
        for server, recent in self._recent.items():
            if (server.link, server.address) == (message.link, message.src_ip):
                return self._withdraw(recent, message)
        if advert.resolvers and message.mac not in self._resolvers:
            self._resolvers[message.mac] = None
            if now_us - self.started_us > LONGEST_INTERVAL_US:
                text = f"{message.sender} has begun to advertise {advert.settings} over IPv6."
                server = Server(message.mac, message.src_ip, message.link, now_us, now_us)
                self.seniority.announce_later(server, "new_ipv6_router", message, text)
        return None

    def _withdraw(self, recent: Recent, message: Message) -> None:
        """A router that stops says so, but not right after each time that it says the opposite."""
        now_us, offered_us = message.time_us, recent.advert.message.time_us
        if now_us - offered_us > SETTLE_US or offered_us < max(recent.withdrawals, default=0):
            return
        kept = (each for each in recent.withdrawals if now_us - each <= 3 * LONGEST_INTERVAL_US)
        recent.withdrawals = [*kept, now_us][-WITHDRAWALS:]
        if len(recent.withdrawals) == WITHDRAWALS:
            reason = f"advertisements of the router {message.src_ip} are withdrawn in its name"
            reason += " as soon as they are sent"
            forged = message._replace(mac=0)
            self._reports.blame_forger("ipv6_spoofing", forged, reason, recent.withdrawals[0])


@lru_cache(1)  # one advertisement is held against each of the other routers
def _deed(advert: Advert) -> str:
    return f"{advert.message.sender} advertises itself as a router, with {advert.settings}"
