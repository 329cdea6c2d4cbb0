"""The devices with their addresses, kept in step with the compiled table of bindings."""

from collections.abc import Iterator

import numpy as np

from edgeward.inventory.bindings import (  # type: ignore[attr-defined]
    CURRENT,
    FORWARDS,
    LINKED,
    SETTLED,
    UPLINK,
    USES_ROUTER,
    Bindings,
)
from edgeward.inventory.device import Device, Holding
from edgeward.net.packets import address_halves, mac_number

MAX_DEVICES = 4096
# For each family. Privacy addresses come about one a day for each prefix.
MAX_HOLDINGS = {4: 8, 6: 24}
MAX_CARRIERS = 4
# Routers that have shown no address of their own.
MAX_BARE_ROUTERS = 64


class Register:
    """Holds the devices, and changes them and their bindings together. It decides nothing."""

    def __init__(self) -> None:
        self.devices: dict[int, Device] = {}
        self.bindings = Bindings()
        self.next_id = 1
        self._bare_routers: list[int] = []
        self._marked: set[int] = set()  # the MACs that have been given UPLINK

    def find(self, mac: int, hi: int = 0, lo: int = 0) -> Device | None:
        return self.devices.get(self.bindings.owner(mac, hi, lo))

    def flags(self, mac: int, hi: int = 0, lo: int = 0) -> int:
        return int(self.bindings.flags(mac, hi, lo))

    def add(self, device: Device) -> None:
        self.devices[device.id] = device
        self.next_id = max(self.next_id, device.id + 1, *(n + 1 for n in device.merged_ids))
        self.bind_macs(device)
        for holding in device.holdings:
            self.bind(device, holding)

    def remove(self, device: Device) -> None:
        for holding in list(device.holdings):
            self._unbind(device, holding)
        for mac in map(mac_number, device.macs):
            self._collect(device, mac, 0, 0)
            self.bindings.unbind(mac, 0, 0)
        del self.devices[device.id]

    def bind_macs(self, device: Device) -> None:
        for mac in map(mac_number, device.macs):
            flags = self.flags(mac) | (FORWARDS if device.router else 0)
            device.router = bool(flags & FORWARDS)
            self.bindings.bind(mac, 0, 0, device.id, flags)

    def bind(self, device: Device, holding: Holding) -> None:
        """Call after each change to a holding."""
        hi, lo = address_halves(holding.address)
        settled = SETTLED if holding.proved and holding.current else 0
        flags = settled | (LINKED if device.mac else 0) | (CURRENT if holding.current else 0)
        for mac in _keys(holding):
            other = self.find(mac, hi, lo) or device
            if holding.current or (mac and other is device):
                self._collect(other, mac, hi, lo)
                self.bindings.bind(mac, hi, lo, device.id, flags)

    def hold(self, device: Device, address: str, carrier: str | None, now_us: int) -> Holding:
        """The device's holding of the address. A new one is only claimed, and is not yet bound."""
        if not (holding := device.holding(address)):
            family = [each for each in device.holdings if (":" in each.address) == (":" in address)]
            if len(family) >= MAX_HOLDINGS[6 if ":" in address else 4]:
                self.refresh(device)
                self.drop(device, min(family, key=lambda each: (each.proved, each.last_us)))
            holding = Holding(address, now_us, now_us, current=False, claimed=True)
            device.holdings.append(holding)
        if carrier and carrier not in holding.carriers:
            if len(holding.carriers) >= MAX_CARRIERS:
                self._release(device, mac_number(holding.carriers.pop()), holding)
            holding.carriers.append(carrier)
        return holding

    def drop(self, device: Device, holding: Holding) -> None:
        self._unbind(device, holding)
        device.holdings.remove(holding)

    def mark_router(self, mac: int, uplink: bool) -> None:
        device = self.find(mac)
        if device:
            device.router = True
        elif mac not in self._bare_routers:
            self._bare_routers.append(mac)
            if len(self._bare_routers) > MAX_BARE_ROUTERS and not self.find(
                oldest := self._bare_routers.pop(0)
            ):
                self.bindings.unbind(oldest, 0, 0)
        flags = self.flags(mac) | FORWARDS | (UPLINK if uplink else 0)
        self.bindings.bind(mac, 0, 0, device.id if device else 0, flags)
        if uplink:
            self._marked.add(mac)
            if len(self._marked) > 2 * MAX_DEVICES:
                self.uplinks()

    def is_uplink(self, mac: int) -> bool:
        if self.flags(mac) & (UPLINK | USES_ROUTER) != UPLINK:
            return False
        device = self.find(mac)
        has_ipv4 = device and device.router and any("." in h.address for h in device.holdings)
        return bool(has_ipv4 or mac in self._bare_routers)

    def uplinks(self) -> set[int]:
        self._marked = {mac for mac in self._marked if self.flags(mac) & UPLINK}
        return set(filter(self.is_uplink, self._marked))

    def refresh(self, device: Device) -> None:
        """Brings its counts and times up to date."""
        for mac in map(mac_number, device.macs):
            self._collect(device, mac, 0, 0)
        for holding in device.holdings:
            for mac in _keys(holding):
                last_us = self._collect(device, mac, *address_halves(holding.address))
                holding.last_us = last_us or holding.last_us

    def refresh_all(self) -> None:
        rows = self.bindings.array
        for device_id in np.unique(rows["device"][rows["packets"] != 0]).tolist():
            if device := self.devices.get(device_id):
                self.refresh(device)

    def _collect(self, device: Device, mac: int, hi: int, lo: int) -> int:
        """Moves a binding's counts to its device. Gives when it last sent, if it has since."""
        if not (counts := self.bindings.collect(mac, hi, lo, device.id)):
            return 0
        sent, received, packets, last_us = counts
        credit(device, sent, received, packets)
        device.last_us = max(device.last_us, last_us)
        return last_us

    def _unbind(self, device: Device, holding: Holding) -> None:
        for mac in _keys(holding):
            self._release(device, mac, holding)

    def _release(self, device: Device, mac: int, holding: Holding) -> None:
        hi, lo = address_halves(holding.address)
        if self.find(mac, hi, lo) is device:
            self._collect(device, mac, hi, lo)
            self.bindings.unbind(mac, hi, lo)


def credit(device: Device, sent: int, received: int, packets: int) -> None:
    device.bytes_sent += sent
    device.bytes_received += received
    device.packets += packets


def _keys(holding: Holding) -> Iterator[int]:
    yield 0
    yield from map(mac_number, holding.carriers)
