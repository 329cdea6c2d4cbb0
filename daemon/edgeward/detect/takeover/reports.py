"""Turns what the takeover rules find into sightings and notices."""

from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from edgeward.detect.detector import Sighting
from edgeward.detect.messages import Message
from edgeward.events.alert import Notice
from edgeward.inventory.device import Device
from edgeward.inventory.inventory import Inventory
from edgeward.net.packets import UDP, mac_text


class Reports:
    """The findings of one batch."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.found: list[Sighting | Notice] = []

    def take(self) -> list[Sighting | Notice]:
        found, self.found = self.found, []
        return found

    def blame(
        self, attack_class: str, message: Message, reason: str, first_us: int, **fields: Any
    ) -> None:
        """For a sender that speaks from its own address. One incident for each MAC."""
        self._add(attack_class, message.mac or message.src_ip, message, reason, first_us, fields)

    def blame_forger(
        self, attack_class: str, message: Message, reason: str, first_us: int, **fields: Any
    ) -> None:
        """For a sender that wrote another's address. With MAC 0, nobody knows who that was."""
        device = self.inventory.by_mac(mac_text(message.mac)) if message.mac else None
        own = [each for each in _addresses(device) if each != message.src_ip] if device else []
        fields |= {"posed_as": message.src_ip}
        culprit = message.mac or ("unknown", message.link, message.protocol)
        named = message._replace(src_ip=own[0]) if own else message
        self._add(attack_class, culprit, named, reason, first_us, fields)

    def notice(self, kind: str, message: Message, text: str, time_us: int) -> None:
        mac = mac_text(message.mac) if message.mac else ""
        device = self.inventory.by_mac(mac) if mac else None
        self.found.append(
            Notice(
                kind=kind,
                message=text,
                time_us=time_us,
                address=message.src_ip,
                mac=mac,
                device=device.party() if device else None,
            )
        )

    def _add(
        self,
        attack_class: str,
        culprit: Hashable,
        message: Message,
        reason: str,
        first_us: int,
        fields: dict[str, Any],
    ) -> None:
        if message.protocol == UDP:  # so that its evidence is not all that the two have said
            fields |= {"ports": (message.dest_port,), "port_count": 1}
        alert = replace(message.alert(attack_class, reason, first_us), **fields)
        self.found.append(Sighting.of(culprit, alert))


def _addresses(device: Device) -> list[str]:
    """Last come the leases that it took and never used."""
    unused = {each.address for each in device.holdings if each.leased_us and not each.proved}
    return sorted(device.addresses, key=unused.__contains__)
