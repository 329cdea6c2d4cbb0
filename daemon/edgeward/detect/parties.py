"""The base of detectors whose incidents are between a device and its remote parties."""

from collections.abc import Hashable

from msgspec.structs import replace

from edgeward.base.bounded import BoundedDict
from edgeward.detect.detector import Detector, Findings, Shared, Sighting
from edgeward.detect.tracker import CHANGES_EVERY_US
from edgeward.events.alert import MAX_LISTED, Alert

MAX_INCIDENTS = 1024


class PartyDetector(Detector):
    """An alert lists all its conclusive parties, which are blocked, or else the latest one."""

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.parties: BoundedDict[Hashable, dict[str, Alert]] = BoundedDict(MAX_INCIDENTS)
        # A new party may come too soon after an alert for an update, and then say no more.
        self._repeats: dict[Hashable, Alert] = {}

    def sighting(self, key: Hashable, alert: Alert) -> Sighting:
        """`alert` tells of one party."""
        known = self.parties.get(key, {})
        parties = {party: each for party, each in known.items() if each.conclusive}
        news = alert.conclusive and alert.dest_ip not in parties
        if alert.conclusive or not parties:
            parties[alert.dest_ip] = alert
        if len(parties) > MAX_LISTED:
            del parties[min(parties, key=lambda party: parties[party].last_us)]
        self.parties[key] = parties
        lead = parties.get(alert.dest_ip) or next(iter(parties.values()))
        told = replace(lead, victims=tuple(parties), victim_count=len(parties))
        if news and known:
            self._repeats[key] = told
        return _sighting(key, told, alert.time_us)

    @property
    def waiting(self) -> bool:
        return bool(self._repeats)

    def on_time(self, now_us: int) -> Findings:
        if not self._repeats:
            return ()
        due = [
            key for key, told in self._repeats.items() if now_us - told.time_us > CHANGES_EVERY_US
        ]
        return [_sighting(key, self._repeats.pop(key), now_us) for key in due]

    def on_end(self, key: Hashable) -> None:
        self.parties.pop(key, None)
        self._repeats.pop(key, None)


def _sighting(key: Hashable, alert: Alert, time_us: int) -> Sighting:
    return Sighting(key, time_us, time_us, lambda: replace(alert, time_us=time_us, last_us=time_us))
