"""The figures and the reason of an incident made of flows, from a census of all of them."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeward.detect.census import Census
from edgeward.detect.flow_totals import FlowTotals
from edgeward.detect.recent_flows import NO_FLOWS, joined
from edgeward.events.alert import MAX_LISTED, Alert
from edgeward.events.attack_class import Grouping
from edgeward.events.classes import flow_rule
from edgeward.events.reasons import Facts

LOOK_BACK_US = 200_000_000
# Earlier flows belong to the attack as long as their gaps are at most this many times its usual.
GAPS, LEAST_GAP_US = 5, 200_000
FEW_PORTS = 8
MAX_LATER = 256
NEVER = 1 << 62


class Figures:
    """A count of the flows between an incident's parties, from where the attack began.

    The network sees an attack only once it has passed a floor, and then only a sample of it.
    """

    def __init__(
        self,
        outline: Alert,
        totals: FlowTotals,
        grouping: Grouping,
        open_flows: Iterable[NDArray[np.void]],
        ended: NDArray[np.void],
        after_us: int,
    ) -> None:
        self.protocol = outline.protocol
        self._totals, self._grouping = totals, grouping
        self._later = NO_FLOWS
        first_us = max(outline.first_us, after_us + 1)
        self._census = census = Census(outline.protocol, first_us)
        self._narrow(outline)
        earliest_us = max(first_us - LOOK_BACK_US, after_us + 1)
        starts = [
            start_us
            for flows in chain(open_flows, [ended])
            for start_us in flows["start_us"][census.between(flows, earliest_us, first_us)].tolist()
        ]
        usual_us = (outline.last_us - outline.first_us) / max(outline.flows - 1, 1)
        times_us = np.array([first_us, *sorted(starts, reverse=True)])
        breaks = np.flatnonzero(-np.diff(times_us) > max(GAPS * usual_us, LEAST_GAP_US))
        census.since_us = int(times_us[breaks[0] if len(breaks) else -1])
        self.add_ended(ended, outline.last_us)

    def add_ended(self, flows: NDArray[np.void], until_us: int) -> None:
        """A flow may end before its row is scored, so one that began later waits its turn."""
        census = self._census
        flows = joined(self._later, flows) if len(self._later) else flows
        census.until_us = until_us
        census.add_ended(flows)
        self._later = flows[census.between(flows, until_us + 1, NEVER)[:MAX_LATER]]

    def applied(
        self,
        outline: Alert,
        until_us: int,
        open_flows: Iterable[NDArray[np.void]],
        context: Mapping[str, float],
    ) -> tuple[Alert, bool]:
        """The alert with these figures, and whether they bear out its class."""
        census = self._census
        self._narrow(outline)
        census.until_us = until_us
        sums = census.totals(chain(open_flows, [self._later]))
        found = bool(sums["packets"])
        if found:
            alert = replace(
                outline,
                first_us=sums["first_us"],
                attacker_count=census.sources.number(),
                victim_count=census.victims.number(),
                port_count=census.ports,
                flows=max(sums["flows"], 1),
                packets_to_victim=sums["packets"],
                packets_from_victim=sums["reply_packets"],
                bytes_to_victim=sums["bytes"],
                bytes_from_victim=sums["reply_bytes"],
            )
        else:  # a flood has pushed its flows out of every table; the suspect rows are all there is
            alert = outline
            sums |= {"answered": self._totals.answered, "completed": self._totals.completed}
            sums |= {"last_start_us": outline.last_us, "last_us": outline.last_us}
        facts = Facts(
            attack_class=alert.attack_class,
            seconds=(sums["last_start_us"] - alert.first_us) / 1e6,
            packet_seconds=(sums["last_us"] - alert.first_us) / 1e6,
            flows=alert.flows,
            packets=alert.packets_to_victim,
            unanswered=max(1 - sums["answered"] / alert.flows, 0),
            completed=min(sums["completed"] / alert.flows, 1),
            held_open=sums["held_open"],
            estimated=census.sources.estimated or census.victims.estimated,
            attackers=alert.attacker_count,
            victims=alert.victim_count,
            ports=alert.port_count,
            protocol=alert.protocol,
            src_port=alert.src_port,
            dest_port=alert.dest_port,
            context=context,
        )
        rule = flow_rule(alert.attack_class)
        reason = rule.reason(facts)
        answering = census.open_ports.columns()[0][:, 1].tolist() if self._grouping.explores else []
        alert = replace(alert, reason=reason, open_ports=tuple(sorted(answering)[:MAX_LISTED]))
        return alert, not found or rule.holds(facts)

    def _narrow(self, outline: Alert) -> None:
        """Keeps to the suspect rows' parties, but for what the attack varies."""
        census, totals, explores = self._census, self._totals, self._grouping.explores
        any_port = explores == "ports" or not 0 < totals.ports.size <= FEW_PORTS
        # Under the scoring budget, a forged flood's first rows show only a few of its sources.
        any_source = outline.distributed or (totals.attackers.size > 1 and not outline.verified)
        census.only_sources = None if any_source else totals.attackers
        census.only_victims = None if explores == "hosts" else totals.victims
        census.only_ports = None if any_port else totals.ports
