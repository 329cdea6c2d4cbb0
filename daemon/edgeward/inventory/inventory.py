"""The inventory: which devices there are, and which of them each record is about."""

import logging
from collections.abc import Iterable
from functools import cache

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeward.capture.batch import Batch
from edgeward.decode.names import Names
from edgeward.events.alert import Alert, Notice, Party
from edgeward.inventory.admission import Admission
from edgeward.inventory.announcements import Announcer
from edgeward.inventory.device import Device
from edgeward.inventory.edits import DeviceChange, apply_change
from edgeward.inventory.identify import Identifier
from edgeward.inventory.lease_filter import LeaseFilter
from edgeward.inventory.leases import Leases
from edgeward.inventory.register import MAX_DEVICES, Register
from edgeward.net.packets import address_halves, mac_number

log = logging.getLogger(__name__)

Ids = NDArray[np.uint32]
REVIEW_EVERY_US = 1_000_000


class Inventory:
    """The engine feeds it each batch before any detector sees that batch.

    The look-ups take any records with the fields `src_mac`, `src_hi`, `src_lo` and their `dst_`
    twins: packets, name records, rows' meta and flow ends. Id 0 means no device. Only `export`
    brings a device's counts and `last_us` up to date.
    """

    def __init__(self) -> None:
        self._register = Register()
        self.devices = self._register.devices
        self.bindings = self._register.bindings
        self._admission = Admission(self._register, self._welcome)
        self._observer = self._admission.observer
        self._leases = Leases(self._register, self._admission)
        self._lease_filter = LeaseFilter()
        self._announcer = Announcer(self.devices)
        self._identifier = Identifier(self.devices, self.bindings)
        self._reviewed_us = 0

    def sources(self, records: NDArray[np.void]) -> Ids:
        return self._ids(records, "src")

    def destinations(self, records: NDArray[np.void]) -> Ids:
        return self._ids(records, "dst")

    def id_of(self, mac: int, hi: int, lo: int) -> int:
        """For one end of one record. With MAC 0, the address's present holder."""
        return int(self.bindings.device_of(mac, hi, lo))

    def by_id(self, device_id: int) -> Device | None:
        return self.devices.get(device_id)

    def by_address(self, address: str) -> Device | None:
        """The device that holds it now."""
        return self._register.find(0, *address_halves(address))

    def by_mac(self, mac: str) -> Device | None:
        return self._register.find(mac_number(mac))

    def proved_macs(self) -> set[int]:
        proved = (each for each in self.devices.values() if each.proved)
        return {mac_number(mac) for each in proved for mac in each.macs}

    def uplinks(self) -> set[int]:
        """The MACs through which devices have sent to the internet since the start.

        Left out are one that itself sends through another, and a device with no IPv4 address: a
        forged advertisement may have sent the others there.
        """
        return self._register.uplinks()

    def is_uplink(self, mac: int) -> bool:
        return self._register.is_uplink(mac)

    def follow_clock(self, offset_us: int) -> None:
        """`offset_us` is the engine's time less the capture's."""
        self._observer.offset_us = offset_us

    def count_undecoded(self, batch: Batch, packets: NDArray[np.void]) -> None:
        """Takes all that the decoder made of the batch, to count the frames that it left."""
        if len(packets) < len(batch.frames):
            self._observer.count_undecoded(batch.data, batch.frames, packets)

    def observe(self, packets: NDArray[np.void], names: Names | None) -> None:
        done = 0
        if names:
            # In the packets' order, or a lease would come after the traffic that it explains.
            for at, index in self._lease_filter.steps(names.records):
                self._observer.observe(packets, done, index)
                done = index
                self._leases.take(names, at)
        self._observer.observe(packets, done, len(packets))
        self._identifier.observe_packets(packets)
        if names:
            self._identifier.observe(names)

    @property
    def waiting(self) -> bool:
        """Whether a device has yet to be announced."""
        return self._announcer.waiting

    def notices(self, now_us: int) -> list[Notice]:
        if now_us - self._reviewed_us < REVIEW_EVERY_US:
            return []
        self._reviewed_us, announcer, admission = now_us, self._announcer, self._admission
        admission.review(now_us)
        forged = (
            "Many stations appeared at once and none has held a conversation, so they may be"
            " forged. They are listed as devices only when they do."
        )
        full = (
            f"The list of devices is full at {MAX_DEVICES:,}, so some are left out."
            " `edgeward devices forget` makes room."
        )
        return [
            *announcer.warn("forged_stations", admission.doubted, forged, now_us),
            *announcer.warn(
                "devices_full", admission.turned_away + admission.evictions, full, now_us
            ),
            *(announcer.due(now_us) if announcer.waiting else ()),
        ]

    def with_parties(self, alert: Alert) -> Alert:
        """The alert, with the devices at its two ends. It takes the capture's times."""
        if alert.arp or alert.posed_as:  # the address in a forged message is the victim's
            sender = self.by_mac(alert.src_mac) if alert.src_mac else None
            source = sender.party() if sender else None
        else:
            source = self._party(alert.src_ip, alert.src_mac, alert.last_us)
        return replace(
            alert, src_device=source, dest_device=self._party(alert.dest_ip, "", alert.last_us)
        )

    def evictions(self) -> dict[str, int]:
        admission, observer = self._admission, self._observer
        budgets = observer.strangers, observer.news, observer.exchanges
        return {
            "devices": admission.evictions + admission.turned_away,
            "unproved_stations": admission.doubted,
            "stations": observer.evictions,
            "station_reports": sum(each.refused for each in budgets),
            "leases": self._lease_filter.refused,
            "clues": self._identifier.skipped,
        }

    def export(self) -> list[Device]:
        """Copies, which another thread may keep."""
        self._register.refresh_all()
        self._identifier.update_all()
        return [device.copy() for device in self.devices.values()]

    def restore(self, devices: Iterable[Device]) -> None:
        for device in devices:
            try:
                for holding in device.holdings:
                    _ = address_halves(holding.address), *map(mac_number, holding.carriers)
                _ = [mac_number(mac).to_bytes(6) for mac in device.macs]
            except (ValueError, OverflowError):
                log.warning("device %s is damaged in the history, and will be met anew", device.id)
                continue
            self._register.add(device.copy())
            self._announcer.first_start &= not device.announced
            if not device.announced:
                self._announcer.add(device)

    @property
    def next_id(self) -> int:
        return self._register.next_id

    def skip_ids(self, next_id: int) -> None:
        """Leaves unused the ids of devices that earlier runs have forgotten."""
        self._register.next_id = max(self._register.next_id, next_id)

    def change(self, change: DeviceChange) -> Device:
        """Gives the device as it is afterwards or, if it was forgotten, as it was."""
        copies = {device.id: device for device in self.export()}
        device = apply_change(copies, change)
        for device_id in {device.id} | self.devices.keys() - copies.keys():
            self._admission.remove(self.devices[device_id])
        if device.id in copies:
            self._register.add(device.copy())
        return device

    def _ids(self, records: NDArray[np.void], end: str) -> Ids:
        layout = _layout(records.dtype, end)
        ids: Ids = self.bindings.devices_of(np.ascontiguousarray(records), *layout)
        return ids

    def _party(self, address: str, mac: str, time_us: int) -> Party | None:
        try:
            hi, lo = address_halves(address)
        except ValueError:
            return None
        device = self.by_id(self.id_of(mac_number(mac), hi, lo)) if mac else None
        if not device and (device := self.by_address(address)):
            holding = device.holding(address)
            if holding and holding.first_us > time_us:  # the address has changed hands since
                had = (each for each in self.devices.values() if each.had(address, time_us))
                device = next(had, device)
        return device.party() if device else None

    def _welcome(self, device: Device, now_us: int) -> None:
        self._announcer.add(device, now_us)
        self._identifier.update(device)
        if device.mac and (names := self._leases.unclaimed.pop(mac_number(device.mac), None)):
            self._identifier.observe(names)


@cache
def _layout(record: np.dtype[np.void], end: str) -> tuple[int, ...]:
    """A record's size, and the offsets of one end's MAC and address."""
    fields = dict(record.fields or {})
    return record.itemsize, *(fields[f"{end}_{name}"][1] for name in ("mac", "hi", "lo"))
