"""What detection hands to the rest of the program."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from edgeward.events.attack_class import AttackClass
from edgeward.events.classes import describe

Phase = Literal["start", "update", "end"]

# An alert lists at most this many attackers, victims and ports; its counts go on past that.
MAX_LISTED = 64
# Fewer refusals prove no guessing: they may be a browser's first try, or a slip of the hand.
MIN_REFUSALS = 3


class Party(Struct, frozen=True):
    """A device of the inventory, as it was called when the event was made."""

    id: int
    name: str | None
    mac: str | None


class Alert(Struct, frozen=True, kw_only=True):
    """An incident as it stood at `time_us`. Times are microseconds since the epoch."""

    # The tracker sets these two. The id is below 2**51, so that JavaScript reads it exactly.
    incident_id: int = 0
    phase: Phase = "start"
    attack_class: str
    reason: str
    confidence: float
    time_us: int
    first_us: int
    last_us: int
    # One real flow of the incident, from attacker to victim. ARP has protocol 0 and no ports.
    src_ip: str
    dest_ip: str
    src_port: int = 0  # for ICMP, the type
    dest_port: int = 0  # for ICMP, the code
    protocol: int = 0
    arp: bool = False  # the evidence is ARP messages, whose addresses may be anyone's
    # The source that a forger wrote. It is `src_ip` too, if the forger's own address is unknown.
    posed_as: str = ""
    tunnel: str = ""  # the kind that carried the evidence, whose sender chose its addresses
    src_mac: str = ""  # of the station that sent it, where that is known
    src_device: Party | None = None  # the engine sets these two
    dest_device: Party | None = None
    interface: int = 0  # index into the capture's interfaces
    attackers: tuple[str, ...] = ()
    victims: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()  # the victims'
    attacker_count: int = 1
    victim_count: int = 1
    port_count: int = 0
    # Attackers that completed TCP handshakes in this incident's own flows, with matching
    # sequence numbers. Any other source address may be forged.
    verified: tuple[str, ...] = ()
    distributed: bool = False  # too many sources to treat one by one: spoofed or reflected
    refusals: int = 0  # of logins, read from the packets and not inferred from sizes or timing
    storm: bool = False  # many incidents from unproved sources, folded into this one
    open_ports: tuple[int, ...] = ()  # those that answered a scan
    conclusive: bool = False  # there is evidence beyond timing, which "restrict_party" needs
    flows: int = 0
    packets_to_victim: int = 0
    packets_from_victim: int = 0
    bytes_to_victim: int = 0
    bytes_from_victim: int = 0
    # A detector's own class travels with its alerts, so that every reader of them knows it.
    own_class: AttackClass | None = None

    @property
    def kind(self) -> AttackClass:
        return self.own_class or describe(self.attack_class)

    @property
    def sender(self) -> str:
        """The source's address or, where that is someone else's, its MAC. Empty if unknown."""
        return self.src_mac if self.arp or self.posed_as == self.src_ip else self.src_ip

    def slight(self, sources: int = 1) -> bool:
        """Whether, shared among so many sources, it is no more than ordinary programs do."""
        seconds = max((self.last_us - self.first_us) / 1e6, 1)
        flows, packets = self.flows / sources, self.packets_to_victim / sources
        least = self.kind.least_flood
        if least and self.bytes_to_victim > least.most_packet_bytes * self.packets_to_victim:
            packets = 0  # an upload
        return least is not None and not (
            flows >= max(least.flows, least.flows_per_s * seconds)
            or packets >= max(least.packets, least.packets_per_s * seconds)
        )

    def shifted(self, offset_us: int) -> "Alert":
        """With the steady clock's times turned back into the capture's."""
        # A clock that was set back to 1970 would put what came earlier before the epoch.
        return replace(
            self,
            time_us=max(self.time_us - offset_us, 0),
            first_us=max(self.first_us - offset_us, 0),
            last_us=max(self.last_us - offset_us, 0),
        )


class Notice(Struct, frozen=True, kw_only=True):
    """Worth knowing, but no attack."""

    kind: str  # such as "new_device" or "no_packets"
    message: str
    time_us: int
    address: str = ""
    mac: str = ""
    device: Party | None = None

    def shifted(self, offset_us: int) -> "Notice":
        return replace(self, time_us=max(self.time_us - offset_us, 0))


Event = Alert | Notice
