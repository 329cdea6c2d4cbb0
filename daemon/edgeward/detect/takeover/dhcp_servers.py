"""The rules for `rogue_dhcp`: when a second DHCP server is an intruder, and which one it is."""

from typing import NamedTuple

from edgeward.detect.messages import Message
from edgeward.detect.takeover.reports import Reports
from edgeward.detect.takeover.seniority import HOUR_US, MINUTE_US, Seniority, Server
from edgeward.net.packets import mac_number


class Offer(NamedTuple):
    """A lease that a server offers or grants. What it leaves out is empty."""

    message: Message
    server: str
    address: str
    seconds: int
    network: str
    router: str
    resolvers: tuple[str, ...]
    type: int
    layout: int  # a digest of the order of its options, which tells the server's software

    @property
    def relayed(self) -> bool:
        return self.server != self.message.src_ip

    @property
    def settings(self) -> str:
        named = (("router", self.router), ("DNS", ", ".join(self.resolvers)))
        return " and ".join(f"{role} {text}" for role, text in named if text) or "no router or DNS"


class DhcpServers:
    """A server is blamed only while another is at work too, so a replaced router is none."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self.seniority = Seniority(reports, _share_a_network)
        self.starved_us = (0, -HOUR_US)  # when the latest starvation began, and was last seen

    def hear(self, offer: Offer) -> None:
        server, now_us = self._note(offer), offer.message.time_us
        if offer.address.startswith("fe80:"):
            reason = f"leases the link-local address {offer.address}, which no real server does"
            return self._blame(server, offer, f"{reason}, with {offer.settings}")
        for rival in self.seniority.rivals_of(server):
            why = self._objection(server, rival, now_us)
            if not why and server.since_us != now_us:
                continue
            if self.seniority.intruder(rival, server, now_us, 0) is not server:
                continue
            if why:
                return self._blame(server, offer, f"hands out {offer.settings}, {why}")
            text = f"{offer.message.sender} has begun to hand out addresses, with"
            text += f" {offer.settings}. Until now {rival.address} did."
            self.seniority.announce_later(server, "new_dhcp_server", offer.message, text)
        return None

    def race(self, first: Offer, second: Offer) -> None:
        """Two servers have answered one client."""
        offers = {self._note(offer): offer for offer in (first, second)}
        if len(offers) < 2 or _are_partners(first, second):
            return
        one, other = offers
        hint = _looks_real(first, second) - _looks_real(second, first)
        if not hint and abs(one.since_us - other.since_us) < MINUTE_US:
            hint = -1  # an intruder must be the quicker, and there is nothing else to go by
        intruder = self.seniority.intruder(one, other, second.message.time_us, hint)
        offer = offers.pop(intruder)
        (real,) = offers.values()
        if offer.settings == real.settings:
            reason = (
                f"offered {offer.address} to a client of {real.server}, but is no partner of it"
            )
        else:
            reason = f"offered a client {offer.settings}, where {real.server} offered"
            reason += f" {real.settings}"
        self._blame(intruder, offer, reason, second.message.time_us)

    def passed_over(self, offer: Offer, request: Message, chosen: str, wanted: str) -> None:
        """A client that had this offer asks the server `chosen` for the address `wanted`."""
        real, now_us = self._note(offer), request.time_us
        # If its offers can be seen, they are judged. And a blamed server's loss is no news.
        if real.is_blamed(now_us) or any(s.address == chosen for s in self.seniority.servers):
            return
        # Whoever is passed over for the gateway is more likely the intruder.
        inventory = self._reports.inventory
        device = inventory.by_address(chosen)
        is_gateway = device and device.mac and inventory.is_uplink(mac_number(device.mac))
        if is_gateway and not inventory.is_uplink(real.mac):
            return
        message = offer.message._replace(time_us=now_us, mac=0, src_ip=chosen, dest_ip=wanted)
        reason = f"a client took {wanted} from this server, though {offer.server} had made an offer"
        self._reports.blame("rogue_dhcp", message, reason, offer.message.time_us)

    def serving(self, link: int, now_us: int) -> str | None:
        """The address of the link's real server of IPv4."""
        servers = [s for s in self.seniority.servers if s.link == link and ":" not in s.address]
        best = max(servers, key=lambda s: (not s.is_blamed(now_us), s.last_us), default=None)
        return best.address if best else None

    def _objection(self, server: Server, rival: Server, now_us: int) -> str:
        """Why a later server with other settings is not simply its rival's successor."""
        began_us, ended_us = self.starved_us
        if rival.since_us >= server.since_us:
            return ""
        if server.since_us < rival.last_us and now_us - rival.last_us < HOUR_US:
            why = f"while {rival.address} hands out {rival.settings[-1]}"
        elif server.since_us >= began_us and now_us - ended_us < HOUR_US:
            why = f"after forged clients drained {rival.address}"
        else:
            return ""
        return why if set(server.settings).isdisjoint(rival.settings) else ""

    def _note(self, offer: Offer) -> Server:
        return self.seniority.hear(offer.message, offer.server, offer.network, offer.settings)

    def _blame(self, server: Server, offer: Offer, reason: str, now_us: int = 0) -> None:
        server.blamed_us = now_us = now_us or offer.message.time_us
        message = offer.message._replace(time_us=now_us)
        reason = f"{offer.message.sender} {reason}"
        posing = any(
            each.address == message.src_ip and each.mac != server.mac and not each.is_blamed(now_us)
            for each in self.seniority.servers
        )
        blame = self._reports.blame_forger if posing else self._reports.blame
        blame("rogue_dhcp", message, reason, offer.message.time_us)


def _share_a_network(one: Server, other: Server) -> bool:
    latest = one.networks[-1]
    return latest in other.networks and bool(latest) and one.link == other.link


def _are_partners(one: Offer, other: Offer) -> bool:
    """A pair has one software, one configuration and one place. Two relays give one address."""
    alike = (one.seconds, one.relayed) == (other.seconds, other.relayed)
    alike &= one.type != other.type or one.layout == other.layout
    same_settings = (one.network, one.settings) == (other.network, other.settings)
    return same_settings and (alike or one.address == other.address)


def _looks_real(offer: Offer, rival: Offer) -> int:
    """By custom, a network's server is its router, at either end of its addresses."""
    sender = offer.message.src_ip
    return 2 * (sender == rival.router) + sender.endswith((".1", ".254"))
