"""Follows a block's source and victims to their other addresses, as the inventory knows them."""

from ipaddress import ip_address
from typing import Protocol

from msgspec.structs import replace

from edgeward.firewall.block import Block, Identity
from edgeward.firewall.guard import Guard
from edgeward.inventory.device import Device

# For each IP version, the latest. A device's MAC covers all that it sends from any other.
MAX_ADDRESSES = 4
MAX_MACS = 4


class KnownDevices(Protocol):
    """What blocking asks of the inventory. Only the packet loop may ask."""

    def by_id(self, device_id: int) -> Device | None: ...
    def by_address(self, address: str) -> Device | None: ...
    def by_mac(self, mac: str) -> Device | None: ...


def identity(device: Device, guard: Guard, named: str = "") -> Identity:
    """`named` is the address that an incident or the owner gave."""

    def own(address: str) -> bool:
        # It can claim any free address, such as a server's, but not converse from it.
        holding = device.holding(address)
        used = bool(holding and (holding.proved or holding.leased_us))
        return used and guard.in_lan(ip_address(address))

    current = device.current_addresses
    kept = [named] if named in current else []
    for ipv6 in (False, True):
        kept += [each for each in current if (":" in each) == ipv6 and own(each)][:MAX_ADDRESSES]
    serves = any(guard.role(each) and guard.in_lan(ip_address(each)) for each in current)
    shared = device.via or device.router or serves
    macs = () if shared else tuple(device.macs[:MAX_MACS])
    return Identity(device.id, tuple(sorted(set(kept))), macs)


def followed(block: Block, devices: KnownDevices, guard: Guard) -> Block:
    """The block with its parties as they are now; the same object if nothing has changed."""
    source = block.device
    if source:
        # A device that was merged has another id, and one that was forgotten stays as it was.
        found = (devices.by_id(source.id), *map(devices.by_mac, source.macs))
        device = next(filter(None, found), None)
    else:
        device = None if block.kind == "limit" else _in_lan(block.address, devices, guard)
    if device:
        source = identity(device, guard, block.address)
        if block.by_owner and block.macs and not source.macs:
            source = replace(source, macs=block.macs)  # it cannot get away by posing as a router
        dropped = block.address in block.addresses and block.address not in source.addresses
        if dropped and not source.macs and not devices.by_address(block.address):
            # A device's list of addresses is short, and crowding this one out must not free it.
            source = replace(source, addresses=tuple(sorted((*source.addresses, block.address))))
    victims = {}
    if block.kind in ("deny", "restrict"):
        for host in dict.fromkeys(target.host for target in block.targets if target.is_host):
            if victim := _in_lan(host, devices, guard):
                victims[host] = replace(identity(victim, guard, host), macs=())
    if (source, victims) == (block.device, block.victims):
        return block
    return replace(block, device=source, victims=victims)


def _in_lan(address: str, devices: KnownDevices, guard: Guard) -> Device | None:
    device = devices.by_address(address)
    return device if device and (device.mac or guard.in_lan(ip_address(address))) else None
