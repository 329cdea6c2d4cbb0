"""Picks out a few packets of each incident, from a ring of the latest traffic."""

import struct
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeward.base.memory import table_memory
from edgeward.capture.batch import FRAME, Batch
from edgeward.events.alert import Alert
from edgeward.events.settings import EvidenceSettings
from edgeward.net.packets import ARP, PACKET, TCP, UDP, address_halves

RING_PACKETS = 4096
RING_BYTES = 1 << 20
# Only the end of a large batch is kept, so that a busy link pays next to nothing for each packet.
TAIL_BYTES = 64 << 10
MAX_OPEN = 16  # incidents that are still gathering
GATHER_S = 120.0
LOOK_EVERY_S = 0.25
SNAP_BYTES = 1600

FILE_HEADER = struct.Struct("<IHHiIII")
RECORD_HEADER = struct.Struct("<IIII")
# numpy copies opaque rows in one move, and structured ones field by field.
OPAQUE_PACKET, OPAQUE_FRAME = (np.dtype((np.void, kind.itemsize)) for kind in (PACKET, FRAME))


@dataclass(slots=True)
class Gathering:
    alert: Alert
    until_s: float
    seen: int = 0  # how far into the ring's stream it has looked
    link_type: int = -1
    records: list[bytes] = field(default_factory=list)

    def add(self, frame: Any, data: NDArray[np.uint8], at: int, most: int) -> None:
        """Takes a row of FRAME, whose bytes are in `data` from `at` on."""
        time_us, _, size, length, link_type, _ = frame
        if self.link_type not in (-1, link_type):
            return
        self.link_type = link_type
        size = min(size, most, SNAP_BYTES)
        seconds, micros = divmod(time_us, 1_000_000)
        header = RECORD_HEADER.pack(seconds & 0xFFFFFFFF, micros, size, length)
        record = header + data[at : at + size].tobytes()
        # The pieces of an offloaded packet are rows of one frame.
        if record not in self.records[-1:]:
            self.records.append(record)

    def pcap(self) -> bytes:
        header = FILE_HEADER.pack(0xA1B2C3D4, 2, 4, 0, 0, SNAP_BYTES, self.link_type)
        return header + b"".join(self.records)


class PacketRing:
    """The latest packets. It runs in the packet loop, so it leaves its files to `take_files`."""

    def __init__(self, settings: EvidenceSettings) -> None:
        self.settings = settings
        self._data = table_memory(RING_BYTES, np.uint8)
        self._packets = table_memory(RING_PACKETS, PACKET)
        self._frames = table_memory(RING_PACKETS, FRAME)
        self._opaque_packets = self._packets.view(OPAQUE_PACKET)
        self._opaque_frames = self._frames.view(OPAQUE_FRAME)
        self._shifts = np.zeros(RING_PACKETS, np.int64)  # from a frame's offset to the stream's
        self._packets_written = self._bytes_written = 0
        self._open: dict[int, Gathering] = {}
        self._files: dict[int, bytes] = {}
        self._next_look_s = 0.0

    def remember(self, batch: Batch, packets: NDArray[np.void]) -> None:
        if not len(packets) or not self.settings.packets:
            return
        packets = packets[-RING_PACKETS // 4 :]
        frames = batch.frames.view(OPAQUE_FRAME).take(packets["frame"])
        _, last_offset, last_size, *_ = frames.view(FRAME).item(-1)
        offsets = frames.view(FRAME)["offset"]
        start, end = offsets.item(0), last_offset + min(last_size, SNAP_BYTES)
        if end - start > TAIL_BYTES:
            first = int(offsets.searchsorted(end - TAIL_BYTES))
            packets, frames, start = packets[first:], frames[first:], offsets.item(first)

        # Neither ring splits a piece: one that does not fit starts the next round.
        at = self._bytes_written = fitting(self._bytes_written, end - start, RING_BYTES)
        self._data[at % RING_BYTES : at % RING_BYTES + end - start] = batch.data[start:end]
        self._bytes_written += end - start
        row = self._packets_written % RING_PACKETS
        if row + len(packets) > RING_PACKETS:
            self._shifts[row:] = -(1 << 62)  # marks the skipped rows as overwritten
            self._packets_written += RING_PACKETS - row
            row = 0
        rows = slice(row, row + len(packets))
        self._opaque_packets[rows] = packets.view(OPAQUE_PACKET)
        self._opaque_frames[rows] = frames
        self._shifts[rows] = at - start
        self._packets_written += len(packets)

    def follow(self, alert: Alert, now_s: float) -> None:
        if alert.phase == "start" and self.settings.packets:
            gathering = Gathering(alert, now_s + GATHER_S)
            self._look(gathering)
            self._publish(gathering)
            if len(gathering.records) < self.settings.packets and len(self._open) < MAX_OPEN:
                self._open[alert.incident_id] = gathering
        elif known := self._open.get(alert.incident_id):
            known.alert = alert
            if alert.phase == "end":
                self._look(known)
                self._publish(self._open.pop(alert.incident_id))

    def take_files(self, now_s: float) -> dict[int, bytes]:
        """Captures by incident id. Each comes twice at most: at the start, and when complete."""
        if self._open and now_s >= self._next_look_s:
            self._next_look_s = now_s + LOOK_EVERY_S
            for incident_id, gathering in list(self._open.items()):
                self._look(gathering)
                if len(gathering.records) >= self.settings.packets or now_s > gathering.until_s:
                    self._publish(self._open.pop(incident_id))
        files, self._files = self._files, {}
        return files

    def _publish(self, gathering: Gathering) -> None:
        if gathering.records:
            self._files[gathering.alert.incident_id] = gathering.pcap()

    def _look(self, gathering: Gathering) -> None:
        first = max(gathering.seen, self._packets_written - RING_PACKETS)
        gathering.seen = self._packets_written
        if first == self._packets_written:
            return
        # Most of a busy link's packets are ruled out by the victims alone, without a copy.
        rows = np.flatnonzero(concerns(self._packets, gathering.alert))
        ages = np.sort((rows - first) % RING_PACKETS)
        rows = (first + ages[ages < self._packets_written - first]) % RING_PACKETS
        places = self._frames["offset"][rows] + self._shifts[rows]
        rows = rows[places >= max(0, self._bytes_written - RING_BYTES)]
        if len(rows):
            rows = rows[belongs(self._opaque_packets[rows].view(PACKET), gathering.alert)]
        for row in rows:
            if len(gathering.records) >= self.settings.packets:
                break
            frame = self._frames.item(row)
            most = SNAP_BYTES if self.settings.payload else int(self._packets["headers_end"][row])
            gathering.add(frame, self._data, (frame[1] + self._shifts[row]) % RING_BYTES, most)


def fitting(position: int, size: int, ring_size: int) -> int:
    used = position % ring_size
    return position if used + size <= ring_size else position + ring_size - used


def among(values: NDArray[Any], listed: NDArray[Any]) -> NDArray[np.bool_]:
    """As `np.isin`, which takes far longer for a short list. `listed` is sorted."""
    found = listed.take(listed.searchsorted(values), mode="clip") if len(listed) > 1 else listed
    return np.asarray(values == found)


@lru_cache(4 * MAX_OPEN)
def address_keys(addresses: tuple[str, ...]) -> NDArray[np.uint64]:
    return np.array(sorted({hi ^ lo for hi, lo in map(address_halves, addresses)}), np.uint64)


def one_of(packets: NDArray[np.void], side: str, addresses: tuple[str, ...]) -> NDArray[np.bool_]:
    return among(packets[f"{side}_hi"] ^ packets[f"{side}_lo"], address_keys(addresses))


def is_sweep(alert: Alert) -> bool:
    """A sweep goes on to hosts that its first alert could not list, so its ports must tell."""
    rule = alert.kind.flow_rule
    by_ports = alert.protocol in (TCP, UDP) and 0 < alert.port_count <= len(alert.ports)
    return bool(rule and rule.grouping.explores == "hosts" and by_ports)


def concerns(packets: NDArray[np.void], alert: Alert) -> NDArray[np.bool_]:
    """A quick look for the packets that may belong."""
    if alert.arp:
        return np.asarray(packets["kind"] == ARP)
    parties = (alert.src_ip,) if is_sweep(alert) else (alert.dest_ip, *alert.victims)
    return one_of(packets, "src", parties) | one_of(packets, "dst", parties)


def belongs(packets: NDArray[np.void], alert: Alert) -> NDArray[np.bool_]:
    """Only the incident's own packets: evidence must not sweep up a bystander's traffic."""
    timely: NDArray[np.bool_] = packets["time_us"] >= alert.first_us
    if alert.arp:
        mac = int(alert.src_mac.replace(":", ""), 16)
        return timely & (packets["kind"] == ARP) & (packets["src_mac"] == mac)  # type: ignore[no-any-return]

    attackers = (alert.posed_as,) if alert.posed_as else (alert.src_ip, *alert.attackers)
    victims = (alert.dest_ip, *alert.victims)
    all_ports_known = alert.protocol in (TCP, UDP) and 0 < alert.port_count <= len(alert.ports)
    # A scan goes on to ports that its first alert could not list.
    keep_to_ports = all_ports_known and alert.attack_class != "port_scan"
    chosen = np.zeros(len(packets), np.bool_)
    for attacker_side, victim_side in (("src", "dst"), ("dst", "src")):
        between = one_of(packets, attacker_side, attackers)
        if not is_sweep(alert):
            between &= one_of(packets, victim_side, victims)
        if keep_to_ports:
            between &= among(
                packets[f"{victim_side}_port"], np.array(sorted(alert.ports), np.uint16)
            )
        chosen |= between
    return timely & chosen & (packets["kind"] != ARP)  # type: ignore[no-any-return]
