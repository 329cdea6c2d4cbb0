"""Queries and changes of devices, and look-ups by name. None needs a daemon."""

from collections import Counter
from datetime import UTC
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edgeward.api import calls
from edgeward.api.client import NotRunning, ask
from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.base.format import local_time
from edgeward.events.alert import Alert, Party
from edgeward.events.alert_text import named
from edgeward.inventory.device import Device
from edgeward.inventory.edits import DeviceChange, apply_change
from edgeward.inventory.naming import find_device, with_address
from edgeward.net.addresses import is_mac, parse_address, parse_network, spell
from edgeward.store.history import changing, reading
from edgeward.store.traffic_changes import erase_forgotten


class DeviceView(Struct, frozen=True, kw_only=True):
    """What `edgeward devices --json` prints, so its fields are public."""

    id: int
    mac: str | None
    addresses: list[str]
    name: str | None
    vendor: str | None
    kind: str | None
    model: str | None
    first_seen: str
    last_seen: str
    bytes_sent: int
    bytes_received: int
    former_addresses: list[str]  # those of `addresses` that another device has now
    other_macs: list[str]
    private_mac: bool
    via: str | None
    router: bool
    proved: bool
    basis: dict[str, str]

    @classmethod
    def of(cls, device: Device) -> "DeviceView":
        current = device.current_addresses
        own = {
            "first_seen": iso_text(device.first_us),
            "last_seen": iso_text(device.last_us),
            "former_addresses": [each for each in device.addresses if each not in current],
            "basis": device.basis | ({"name": "given by the owner"} if device.given_name else {}),
        }
        same = {name: getattr(device, name) for name in cls.__struct_fields__ if name not in own}
        return cls(**same, **own)  # type: ignore[arg-type]


def iso_text(time_us: int) -> str:
    return local_time(time_us).astimezone(UTC).isoformat(timespec="microseconds")


def devices(state_dir: Path) -> list[Device]:
    try:
        return ask(state_dir, calls.DEVICES, calls.Nothing())
    except NotRunning:
        with reading(state_dir) as history:
            return history.devices()


def change_device(state_dir: Path, change: DeviceChange) -> Device:
    """Gives the device as it is afterwards or, if it was forgotten, as it was."""
    try:
        return ask(state_dir, calls.CHANGE_DEVICE, change)
    except NotRunning:
        with reading(state_dir) as history:  # a mistake must not make a folder, or migrate one
            apply_change({each.id: each for each in history.devices()}, change)
    with changing(state_dir) as history:
        known = {each.id: each for each in history.devices()}
        device = apply_change(known, change)
        history.save_devices(known.values(), wall_us())
        if change.action == "forget":
            erase_forgotten(history)
    return device


class Directory:
    """Translates between what people call devices and what each command works with.

    An address or network always stands for itself too, so it works with no device behind it.
    """

    def __init__(self, state_dir: Path) -> None:
        try:
            self._devices = devices(state_dir)
        except UserError:  # the command's own call says what is wrong with the folder
            self._devices = []
        self._by_id = {n: each for each in self._devices for n in (each.id, *each.merged_ids)}
        self._by_address = {
            key: each for each in self._devices for key in (*each.macs, *each.current_addresses)
        }

    @property
    def devices(self) -> list[Device]:
        return self._devices

    def by_id(self, device_id: int) -> Device | None:
        return self._by_id.get(device_id)

    def by_address(self, address: str) -> Device | None:
        return self._by_address.get(address)

    def label(self, address: str) -> str:
        device = self._by_address.get(address)
        return named(address, device.party() if device else None)

    def renamed(self, alert: Alert) -> Alert:
        """The alert, with its devices under the names that they have now."""

        def now(party: Party | None) -> Party | None:
            device = self._by_id.get(party.id) if party else None
            return Party(party.id, device.name, party.mac) if party and device else party

        return replace(alert, src_device=now(alert.src_device), dest_device=now(alert.dest_device))

    def networks(self, text: str, unproved: bool = False) -> list[str]:
        """For the firewall: the addresses that a device has now."""
        address = parse_address(text)
        if "/" in text or (address and not is_mac(address)):
            return [spell(parse_network(text))]
        device = find_device(self._devices, text)
        # It can claim any free address, such as an attacker's, but not converse from it.
        held = [each for each in device.holdings if each.current]
        if found := [each.address for each in held if unproved or each.proved or each.leased_us]:
            return found
        raise UserError(f"{device.label} has not been seen to use an address; give the address")

    def handle(self, text: str) -> str:
        """For `block`: one address or MAC, by which the daemon finds the device again."""
        if "/" in text and (network := parse_network(text)).num_addresses == 1:
            return spell(network)
        if "/" in text:
            raise UserError("give one device or address; a whole network cannot be blocked")
        if address := parse_address(text):
            return address
        device = find_device(self._devices, text)
        return device.mac or self.networks(text)[0]

    def identifiers(self, text: str) -> list[str]:
        """For `unblock`: a network or an address, or a device's MACs and addresses."""
        address = parse_address(text)
        if "/" in text or (address and not is_mac(address)):
            return self.networks(text)
        device = (
            with_address(self._devices, address) if address else find_device(self._devices, text)
        )
        return [*device.macs, *device.current_addresses] if device else [address or text]

    def senders(self, text: str) -> list[str]:
        """For silences: a device's MACs or, if it has none that can be seen, its addresses."""
        if address := parse_address(text):
            return [address]
        device = find_device(self._devices, text)
        return device.macs or self.networks(text)

    def parties(self, text: str) -> list[str]:
        """For the incidents' filter: all that means this device and has meant no other."""
        if "/" in text:
            return [str(parse_network(text))]
        address = parse_address(text)
        device = (
            with_address(self._devices, address) if address else find_device(self._devices, text)
        )
        found = [address] if address else []
        if device:
            holders = Counter(address for each in self._devices for address in each.addresses)
            own = [each for each in device.addresses if holders[each] == 1]
            found += device.macs + (own if device.macs else device.addresses)
        return list(dict.fromkeys(found))
