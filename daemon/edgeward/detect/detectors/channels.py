"""Devices that check in with a command server, or upload far beyond their habit."""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.channels import rows
from edgeward.detect.channels.features import (
    columns,
    habits_of,
    is_everyday,
    is_nameless_service,
    is_regular,
    matrix,
)
from edgeward.detect.channels.reasons import check_in_reason, upload_reason
from edgeward.detect.channels.saving import restore_table, save_table
from edgeward.detect.channels.table import ChannelTable
from edgeward.detect.channels.uploads import is_exfiltration, upload_habit
from edgeward.detect.detector import Detector, Findings, Shared, Sighting
from edgeward.events.alert import Alert
from edgeward.flows.rows import ROW_META
from edgeward.net.packets import TUNNEL_NAMES, address_text

JOB = "channels"
COMMAND, EXFILTRATION = "botnet_c2", "exfiltration"
CLASSES = {rows.CHECK_INS: COMMAND, rows.UPLOAD: EXFILTRATION}
HOUR_US = 3_600_000_000
UPLOAD_CONFIDENCE = 0.8  # a rule's


class ChannelDetector(Detector):
    """The table sums every flow. Python sees a channel only each time it has grown by a third."""

    name = "channels"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._table = ChannelTable(shared.flow_names)
        self._profiled_us = np.zeros(len(self._table.profile_array), np.int64)

    def configure(self) -> None:
        self._table.learning_us = round(self.shared.settings.learning_hours * HOUR_US)

    def on_flows(self, flows: NDArray[np.void]) -> Findings:
        table = self._table
        sightings, at = [], 0
        while at < len(flows):
            at = table.add(flows, self.shared.flow_names.latest, at)
            if table.due_count:
                sightings += self.judge(table.due_array[: table.due_count].copy())
            if table.now_us > table.pause_us:
                self._profile_devices()
        return sightings

    def evictions(self) -> dict[str, int]:
        return {"channels": self._table.evictions, "known_parties": self._table.known.evictions}

    def save(self) -> bytes:
        return save_table(self._table)

    def restore(self, state: bytes) -> None:
        restore_table(self._table, state)

    def _habits(self, device_id: int) -> int:
        return habits_of(self.shared.inventory.by_id(device_id))

    def _profile_devices(self) -> None:
        """A new channel is judged by its device as it was before, not as malware makes it look."""
        table, profiles = self._table, self._table.profile_array
        table.pause_us = table.now_us + min(max(table.learning_us // 6, 10**7), HOUR_US)
        # A device that has been silent since the last time is as it was.
        used = np.flatnonzero(profiles["last_us"] != self._profiled_us)
        self._profiled_us[used] = profiles["last_us"][used]
        profiles["kind"][used] = [self._habits(n) for n in profiles["device"][used].tolist()]
        profiles["breadth"][used] = np.minimum(profiles["parties"][used], 0xFFFF)

    def judge(self, due: NDArray[np.void]) -> list[Sighting]:
        """Takes copies of the channels that are due for a look, or for news of an incident."""
        for at in np.flatnonzero(due["traits"] & rows.SETTLED == 0):
            due["kind"][at] = self._habits(int(due["device"][at]))
        asked = is_regular(due)
        if asked.any() and (asked := asked & ~is_everyday(due)).any():
            models = self.shared.models
            scores = models.score(JOB, matrix(columns(due[asked]))).probabilities[:, 1]
            due["confidence"][asked] = scores
            asked[asked] = scores >= models.card(JOB).thresholds[COMMAND]
            due["accused"][asked] |= rows.CHECK_INS
        for at in np.flatnonzero(due["due"] & ~due["accused"] & rows.UPLOAD):
            due["accused"][at] |= rows.UPLOAD * is_exfiltration(due[at], self._profile(due[at]))
        return [
            self._sighting(channel, name)
            for channel in due[due["accused"] != 0]
            for charge, name in CLASSES.items()
            if channel["accused"] & charge and not self._excused(channel, name)
        ]

    def _profile(self, channel: np.void) -> np.void:
        profiles = self._table.profile_array
        profile: np.void = profiles[np.argmax(profiles["device"] == channel["device"])]
        return profile

    def _excused(self, channel: np.void, attack_class: str) -> bool:
        """A well-known service, what is exempt, or what another alert already covers."""
        subject = np.zeros(1, ROW_META)
        for field in ("src_hi", "src_lo", "dst_hi", "dst_lo", "src_mac", "dst_port"):
            subject[field] = channel[field]
        subject["ip_protocol"], verdict = channel["protocol"], np.zeros(1, np.intp)
        party = _address(channel, "dst")
        since_us = int(channel["told_us"]) - self._table.shift_us - 3 * HOUR_US
        others = self.shared.recent_alerts.classes(int(channel["device"]), party, since_us=since_us)
        return bool(
            is_nameless_service(channel)
            or (attack_class == COMMAND and self.shared.names_cut and not channel["name"])
            or self.shared.exemptions.rows(subject, verdict, [attack_class])[0]
            or others - {COMMAND, EXFILTRATION}
        )

    def _sighting(self, channel: np.void, attack_class: str) -> Sighting:
        table = self._table
        table.accuse(channel["key"], channel["accused"], channel["confidence"])
        name = self.shared.flow_names.text(int(channel["name"]))
        key = attack_class, int(channel["device"]), name or _address(channel, "dst")
        # A flow is told up to two minutes after its last packet, so the sighting is as of now.
        now_us = int(channel["told_us"]) - table.shift_us
        habit = upload_habit(channel, self._profile(channel)) if attack_class == EXFILTRATION else 0
        describe = cache(partial(self._alert, channel, attack_class, name, habit))
        return Sighting(key, now_us, now_us, describe)

    def _alert(self, channel: np.void, attack_class: str, name: str | None, habit: float) -> Alert:
        table, source, address = self._table, _address(channel, "src"), _address(channel, "dst")
        party = f"{name} ({address})" if name else address
        if attack_class == EXFILTRATION:
            reason, confidence = upload_reason(channel, party, habit), UPLOAD_CONFIDENCE
        else:
            reason, confidence = check_in_reason(channel, party), float(channel["confidence"])
        return Alert(
            attack_class=attack_class,
            reason=reason.text,
            conclusive=reason.conclusive,
            confidence=confidence,
            time_us=int(channel["told_us"]) - table.shift_us,
            first_us=int(channel["first_us"]) - table.shift_us,
            last_us=int(channel["last_us"]) - table.shift_us,
            src_ip=source,
            dest_ip=address,
            src_port=int(channel["src_port"]),
            dest_port=int(channel["dst_port"]),
            protocol=int(channel["protocol"]),
            interface=int(channel["interface"]),
            tunnel=TUNNEL_NAMES[channel["tunnel"]],
            attackers=(source,),
            victims=(address,),
            ports=(int(channel["dst_port"]),),
            port_count=1,
            flows=max(int(channel["opened"]), 1),
            packets_to_victim=int(channel["packets"]),
            packets_from_victim=int(channel["reply_packets"]),
            bytes_to_victim=int(channel["bytes"]),
            bytes_from_victim=int(channel["reply_bytes"]),
        )


def _address(channel: np.void, end: str) -> str:
    return address_text(int(channel[f"{end}_hi"]), int(channel[f"{end}_lo"]))
