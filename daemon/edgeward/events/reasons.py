"""The figures of an incident made of flows, and the phrases that its reason is built from."""

from collections.abc import Mapping
from socket import IPPROTO_ICMP, IPPROTO_ICMPV6, IPPROTO_TCP, IPPROTO_UDP

from msgspec import Struct

from edgeward.base.format import counted

# The features that `Facts.context` holds.
REASON_FEATURES = ("channel_denials", "target_peers_20s")
PROTOCOL_NAMES: dict[int, str] = {
    IPPROTO_ICMP: "ICMP",
    IPPROTO_TCP: "TCP",
    IPPROTO_UDP: "UDP",
    IPPROTO_ICMPV6: "ICMPv6",
}


class Facts(Struct, frozen=True, kw_only=True):
    """An incident's figures, counted from all of its flows."""

    attack_class: str
    seconds: float  # from the start of its first flow to that of its last
    packet_seconds: float  # and to its last packet
    flows: int
    packets: int
    unanswered: float
    completed: float  # the share of flows that finished a TCP handshake
    held_open: int
    estimated: bool  # attackers and victims, past 4,096
    attackers: int
    victims: int
    ports: int
    protocol: int
    src_port: int
    dest_port: int
    context: Mapping[str, float]  # of its latest flow; empty if the model reads no context

    def amount(self, number: int, noun: str, where: str = "") -> str:
        """So many flows, hosts or ports, with the time that they took."""
        return f"{counted(number, noun)}{where} in {_seconds(self.seconds)}"

    @property
    def about(self) -> str:
        return "about " if self.estimated else ""

    @property
    def protocol_name(self) -> str:
        return PROTOCOL_NAMES.get(self.protocol, f"protocol {self.protocol}")

    @property
    def port(self) -> str:
        return f"port {self.dest_port}" if self.ports == 1 else counted(self.ports, "port")

    @property
    def service(self) -> str:
        if self.ports > 1:
            return counted(self.ports, f"{self.protocol_name} port")
        return f"{self.protocol_name} {self.port}" if self.ports else self.protocol_name

    @property
    def answers(self) -> str:
        if self.unanswered < 0.5:
            return f"{1 - self.unanswered:.0%} answered"
        return f"{self.unanswered:.0%} unanswered or refused"

    @property
    def senders(self) -> str:
        return f" from {self.about}{self.attackers:,} sources" if self.attackers > 1 else ""

    @property
    def flood(self) -> str:
        return f"{counted(self.packets, 'packet')} in {_seconds(self.packet_seconds)}{self.senders}"


def unexplained(facts: Facts) -> str:
    flows = facts.amount(facts.flows, "flow")
    return f"{flows}{facts.senders} to {facts.service} that the model calls {facts.attack_class}"


def _seconds(seconds: float) -> str:
    if seconds < 0.95:
        return f"{max(seconds, 0.1):.1f} s"
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
