"""Storms: more incidents of one class, from unproved sources, than anyone could look into."""

from bisect import bisect

from msgspec.structs import replace

from edgeward.base.format import counted, duration_text
from edgeward.detect.detector import Sighting
from edgeward.events.alert import MAX_LISTED, Alert

# Of one class, this many unproved incidents start at once, and then one more each minute.
BURST, ONE_MORE_EVERY_US = 12, 60_000_000
# Decoys are cheap only while they are small and aimed anywhere. Of those that are larger than
# these numbers of flows, or that a real host answers, this many of each sort leave a storm at once.
SIZES, OUTSTANDING_BURST = (32, 128, 1024), 3


class Allowance:
    """A token bucket for the incidents of one class."""

    def __init__(self, burst: int = BURST) -> None:
        self._burst, self._full_at_us = burst, -(1 << 62)

    def spent(self, now_us: int) -> bool:
        return self._full_at_us - now_us > (self._burst - 1) * ONE_MORE_EVERY_US

    def spend(self, now_us: int) -> None:
        self._full_at_us = max(self._full_at_us, now_us) + ONE_MORE_EVERY_US


class Storm:
    """The incidents that were folded into one."""

    def __init__(self, first: Alert) -> None:
        self.last_us = first.last_us
        self._first = first
        self._count = 0
        self._attackers: dict[str, None] = {}
        self._victims: dict[str, None] = {}
        self._outstanding: dict[tuple[int, bool], Allowance] = {}

    def add(self, alert: Alert) -> None:
        self._count += 1
        self.last_us = max(self.last_us, alert.last_us)
        for listed, address in ((self._attackers, alert.src_ip), (self._victims, alert.dest_ip)):
            if len(listed) < MAX_LISTED:
                listed[address] = None

    def lets_out(self, alert: Alert, now_us: int) -> bool:
        """Whether a folded incident stands out from the others enough to be told by itself."""
        sort = bisect(SIZES, alert.flows), alert.packets_from_victim > 0
        allowance = self._outstanding.setdefault(sort, Allowance(OUTSTANDING_BURST))
        if not any(sort) or allowance.spent(now_us):
            return False
        allowance.spend(now_us)
        self._count -= 1
        return True

    def sighting(self, time_us: int) -> Sighting:
        return Sighting((self._first.attack_class, "storm"), time_us, self.last_us, self._alert)

    def _alert(self) -> Alert:
        first = self._first
        took = duration_text((self.last_us - first.first_us) / 1e6)
        folded = counted(max(self._count, 1), "more incident")
        return replace(
            first,
            reason=f"{folded} of this kind in {took}, too many to list one by one;"
            " no source is proved, so they may be forged decoys",
            last_us=self.last_us,
            storm=True,
            attackers=tuple(self._attackers),
            victims=tuple(self._victims),
            attacker_count=len(self._attackers),
            victim_count=len(self._victims),
            # Those of its first incident would pass for the storm's.
            ports=(),
            port_count=0,
            flows=0,
            packets_to_victim=0,
            packets_from_victim=0,
            bytes_to_victim=0,
            bytes_from_victim=0,
        )
