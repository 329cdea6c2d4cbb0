"""The devices of the local network: notices for new ones, and their norms, minute by minute."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeward.detect.events import Alert, Notice
from edgeward.detect.incident import Address
from edgeward.detect.norms import LASTING_MINUTES, Device, Minute
from edgeward.flows.packets import ICMPV6, address_halves, address_text, is_private, mac_text
from edgeward.flows.rows import ANSWERED

MAX_DEVICES = 1024
MINUTE_US = 60_000_000
FORGET_AFTER_US = 86_400_000_000  # only to make room
FOLD_EVERY_US, FOLD_ROWS = 2_000_000, 4096
# A longer absence counts as this much watching.
MAX_GAP_US = 30 * MINUTE_US


@dataclass(slots=True)
class Present:
    """A device's minute in progress."""

    number: int
    flow: Any  # the subject of its strangest row
    snapshots: float = 0
    rows: int = 0
    hosts: float = 0
    bytes: float = 0
    error: float = 0
    suspect: bool = False
    departed: int = 0  # minutes in a row, before this one


class Devices:
    """A device is an address that speaks ARP or neighbour discovery, or is private and answered.

    So none of this needs a configured home network, and forged sources make no devices.
    """

    def __init__(self) -> None:
        self.offset_us = 0
        self._known: dict[Address, Device] = {}
        self._present: dict[Address, Present] = {}
        self._waiting: list[tuple[NDArray[Any], ...]] = []
        self._waiting_rows = self._folded_us = 0
        self._model, self._strange, self._learning_us = "", np.inf, 0.0

    def configure(self, model: str, strange: float, learning_hours: float) -> None:
        self._model, self._strange, self._learning_us = model, strange, learning_hours * 3.6e9

    def export(self) -> list[dict[str, Any]]:
        return [msgspec.to_builtins(device) for device in list(self._known.values())]

    def restore(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            try:
                device = msgspec.convert(row, Device)
                self._known[address_halves(device.address)] = device
            except ValueError:  # damaged; the device will be learned again
                continue

    def tolerance(self, address: Address, family: str) -> float:
        """The evidence that the device is known to give innocently."""
        device = self._known.get(address)
        return device.habits.get(family, 0) if device and device.model == self._model else 0

    def excuse(self, address: Address, family: str, peak: float) -> None:
        """Notes a suspicion that came to nothing."""
        if device := self._known.get(address):
            device.habits[family] = max(device.habits.get(family, 0), peak)

    def greet(self, arp: NDArray[np.void]) -> Iterator[Notice]:
        """Meets the senders of ARP requests. Replies may be forged, or come from a proxy."""
        asking = arp[(arp["icmp_type"] == 1) & (arp["sequence"] != 0)]
        _, first = np.unique(asking["src_lo"], return_index=True)
        for lo, mac, time_us in asking[["src_lo", "src_mac", "time_us"]][first[:64]].tolist():
            yield from self._meet((0, lo), mac, time_us)

    def observe(
        self,
        subjects: NDArray[np.void],
        hosts: NDArray[Any],
        errors: NDArray[np.float32],
        suspect: NDArray[np.bool_],
    ) -> None:
        self._waiting.append((subjects.copy(), hosts.copy(), errors, suspect))
        self._waiting_rows += len(subjects)

    def review(self, now_us: int, ending: bool = False) -> Iterator[Notice | Alert]:
        due = ending or self._waiting_rows >= FOLD_ROWS or now_us - self._folded_us >= FOLD_EVERY_US
        if not (due and self._waiting):
            return
        subjects, hosts, errors, suspect = map(_joined, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_rows, self._folded_us = [], 0, now_us
        local = is_private(subjects["src_hi"], subjects["src_lo"])
        local &= subjects["marks"] & ANSWERED != 0
        local |= (subjects["protocol"] == ICMPV6) & np.isin(subjects["icmp_type"], (133, 135, 136))
        if len(self._known) >= MAX_DEVICES and not self._make_room(now_us):
            local[:] = False
        known = np.fromiter((lo for _, lo in self._known), np.uint64, len(self._known))
        rows = np.flatnonzero(local | np.isin(subjects["src_lo"], known))
        if not len(rows):
            return
        keys = np.stack(
            [
                subjects["src_hi"][rows],
                subjects["src_lo"][rows],
                (subjects["time_us"][rows] // MINUTE_US).astype(np.uint64),
            ]
        )
        order = np.lexsort((errors[rows], *keys))
        keys, rows = keys[:, order], rows[order]
        starts = np.flatnonzero(np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)])
        ends = np.r_[starts[1:], len(rows)]
        weights = subjects["weight"][rows]
        packets = subjects["packets"][rows] + subjects["reply_packets"][rows]
        sent, received = subjects["bytes"][rows] * weights, subjects["reply_bytes"][rows] * weights
        sums = [weights, errors[rows], sent, received, packets * weights]
        peaks = [hosts[rows], suspect[rows], local[rows], subjects["time_us"][rows]]
        for (hi, lo, number), strangest, count, totals, most, guilty, new, time_us in zip(
            keys[:, starts].T.tolist(),
            subjects[rows[ends - 1]],
            (ends - starts).tolist(),
            np.add.reduceat(np.stack(sums), starts, axis=1).T.tolist(),
            *(np.maximum.reduceat(column, starts).tolist() for column in peaks),
            strict=True,
        ):
            address = (hi, lo)
            if new and address not in self._known:
                yield from self._meet(address, int(strangest["src_mac"]), time_us)
            if not (device := self._known.get(address)):
                continue
            present = self._present.get(address)
            if not present or present.number != number:
                yield from self._close(device, present, number) if present else ()
                departed = present.departed if present and number - present.number <= 2 else 0
                present = self._present[address] = Present(number, None, departed=departed)
            present.flow = strangest.copy()
            present.rows += count
            present.snapshots += totals[0]
            present.error += totals[1]
            present.bytes += totals[2]
            present.hosts = max(present.hosts, most)
            present.suspect |= guilty
            device.bytes += round(totals[2] + totals[3])
            device.packets += round(totals[4])
            device.last_us = time_us - self.offset_us

    def _meet(self, address: Address, mac: int, time_us: int) -> Iterator[Notice]:
        if address in self._known or address == (0, 0) or len(self._known) >= MAX_DEVICES:
            return
        time_us -= self.offset_us
        text, hardware = address_text(*address), mac_text(mac) if mac else ""
        # The same device under another address: a new lease, or one of IPv6's many.
        familiar = hardware and any(device.mac == hardware for device in self._known.values())
        self._known[address] = Device(
            address=text, mac=hardware, first_us=time_us, last_us=time_us, model=self._model
        )
        if not familiar:
            message = f"New device {text}" + (f" ({hardware})" if hardware else "")
            yield Notice(
                kind="new_device", message=message, time_us=time_us, address=text, mac=hardware
            )

    def _make_room(self, now_us: int) -> bool:
        stale_us = now_us - self.offset_us - FORGET_AFTER_US
        for address in [a for a, device in self._known.items() if device.last_us < stale_us]:
            del self._known[address]
            self._present.pop(address, None)
        return len(self._known) < MAX_DEVICES

    def _close(self, device: Device, present: Present, next_number: int) -> Iterator[Alert]:
        if device.model != self._model:  # another network finds other things strange
            device.model, device.habits, device.watched_us = self._model, {}, 0
            device.peak = device.peak._replace(strangeness=0)
        minute = Minute(
            present.snapshots, present.hosts, present.bytes, present.error / present.rows
        )
        if present.suspect:  # that is the networks' business, and must not become the norm
            present.departed = 0
        elif device.watched_us < self._learning_us:
            device.learn(minute)
            gap_us = (next_number - present.number) * MINUTE_US
            device.watched_us += min(max(gap_us, MINUTE_US), MAX_GAP_US)
        elif departure := device.departure(minute, self._strange):
            present.departed += 1
            if present.departed >= LASTING_MINUTES:
                yield _anomaly(device, present, departure)
        else:
            present.departed = 0
            device.adapt(minute)


def _joined(parts: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _anomaly(device: Device, present: Present, departure: str) -> Alert:
    flow, end_us = present.flow, (present.number + 1) * MINUTE_US
    peer = address_text(int(flow["dst_hi"]), int(flow["dst_lo"]))
    return Alert(
        incident_id=0,
        phase="start",
        attack_class="anomaly",
        reason=f"{departure}, of a kind unlike its usual traffic, for {present.departed} minutes",
        confidence=0.5,  # unusual is not known to be hostile
        time_us=end_us,
        first_us=end_us - present.departed * MINUTE_US,
        last_us=end_us,
        src_ip=device.address,
        dest_ip=peer,
        src_port=int(flow["src_port"]),
        dest_port=int(flow["dst_port"]),
        protocol=int(flow["ip_protocol"]),
        interface=int(flow["interface"]),
        attackers=(device.address,),
        victims=(peer,),
    )
