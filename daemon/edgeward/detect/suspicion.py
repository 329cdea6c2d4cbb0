"""A possible attack, as the suspect flows that were gathered for it."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.figures import Figures
from edgeward.detect.flow_totals import FlowTotals
from edgeward.detect.recent_flows import OpenFlows
from edgeward.detect.scored_rows import SUSPECT
from edgeward.events.alert import MAX_LISTED, Alert
from edgeward.events.attack_class import Grouping
from edgeward.flows.rows import ROW_META, VERIFIED
from edgeward.net.packets import ICMP, ICMPV6, TUNNEL_NAMES, address_text

# In log-odds. No single row can raise an alert, nor undo much.
ROW_EVIDENCE = (-3.0, 5.0)
EVIDENCE_FADES_US = 120e6
MAX_PENDING = 256  # rows that are held as they came, before they are added to the totals

Address = tuple[int, int]


class Suspects(NamedTuple):
    """Rows that the network took for an attack, or was in doubt about."""

    meta: NDArray[np.void]
    classes: NDArray[np.intp]
    confidence: NDArray[np.float32]
    context: NDArray[np.float64]

    def take(self, places: NDArray[np.intp]) -> "Suspects":
        meta, classes, confidence, context = self
        return Suspects(meta.take(places), classes[places], confidence[places], context[places])

    def evidence(self) -> NDArray[np.float32]:
        odds = self.confidence / np.maximum(1 - self.confidence, 1e-6)
        evidence: NDArray[np.float32] = np.log(odds * (1 - SUSPECT) / SUSPECT).clip(*ROW_EVIDENCE)
        return evidence


class Suspicion:
    """The evidence for one attack. Most come to nothing, so totals are made only on demand."""

    def __init__(
        self, grouping: Grouping, classes: Sequence[str], context_names: Sequence[str]
    ) -> None:
        self.grouping = grouping
        self.evidence = self.peak = 0.0
        self.seen_us = 0
        self.latest: Any = None  # the meta of its latest row
        self.context: dict[str, float] = {}  # and that row's features
        self._classes = classes
        self._context_names = context_names
        self._pending: list[Suspects] = []
        self._pending_rows = 0
        self._totals: FlowTotals | None = None
        self._votes: Counter[int] = Counter()
        self._confidence = 0.0
        self._alert: Alert | None = None
        self._figures: Figures | None = None
        self._active = (0, 0.0, 0.0)  # when it last was, and its targets and flows by then
        self.any_proved = self.borne_out = False
        self.source = self.victim = (0, 0)  # of its latest row

    def add(self, rows: Suspects, evidence: float, time_us: int) -> None:
        self.evidence *= math.exp(min(self.seen_us - time_us, 0) / EVIDENCE_FADES_US)
        self.evidence = max(self.evidence + evidence, 0)
        self.peak = max(self.peak, self.evidence)
        self.seen_us = time_us
        self.latest = latest = rows.meta[-1]
        self.source = int(latest["src_hi"]), int(latest["src_lo"])
        self.victim = int(latest["dst_hi"]), int(latest["dst_lo"])
        self.any_proved |= bool(latest["marks"] & VERIFIED)
        self.context = dict(zip(self._context_names, rows.context[-1].tolist(), strict=True))
        self._alert = None
        self._pending.append(rows)
        self._pending_rows += len(rows.meta)
        if self._pending_rows > MAX_PENDING:
            self._summed()

    def has_victim(self, hi: int, lo: int) -> bool:
        """As of the last time that the totals were made; so is `distributed`."""
        return bool(self._totals and self._totals.victims.find(hi, lo) >= 0)

    @property
    def distributed(self) -> bool:
        sources = self._totals.attackers.size if self._totals else 0
        return sources >= 16 or (sources >= 3 and self.context.get("target_peers_20s", 0) >= 32)

    def active_us(self) -> int:
        """When the attack was last going on.

        For minutes after a scan, the context makes its source's ordinary flows look suspect too.
        Those go to a few old targets, so a scan lives on only by new ones, or by a whole repeat.
        """
        active_us, targets, flows = self._active
        if self.grouping.explores and self.seen_us > active_us:
            totals = self._summed()
            now = totals.victims.size + totals.more_victims + totals.ports.size
            if now > targets or totals.flows - flows >= max(10, targets / 2):
                self._active = self.seen_us, now, totals.flows
        return self._active[0] if self.grouping.explores else self.seen_us

    def outline(self) -> Alert:
        """Its parties and class, from the suspect rows alone. It has no reason yet."""
        self._alert = self._alert or self._describe(self._summed())
        return self._alert

    def exact(
        self, open_flows: OpenFlows, ended: NDArray[np.void], after_us: int
    ) -> tuple[Alert, bool]:
        """The alert with figures from all of its flows, and whether those bear the verdict out."""
        outline, totals = self.outline(), self._summed()
        # Each grouping has one end in common.
        end = self.source if "src_lo" in self.grouping.fields else self.victim
        if self._figures is None or self._figures.protocol != outline.protocol:
            flows = open_flows(*end)
            self._figures = Figures(outline, totals, self.grouping, flows, ended, after_us)
        flows = open_flows(*end)
        alert, holds = self._figures.applied(outline, self.active_us(), flows, self.context)
        self.borne_out |= holds
        return alert, holds

    def add_ended(self, flows: NDArray[np.void]) -> None:
        if self._figures:
            self._figures.add_ended(flows, self.seen_us)

    def _summed(self) -> FlowTotals:
        totals = self._totals = self._totals or FlowTotals()
        if self._pending:
            metas, verdicts, confidences, _ = zip(*self._pending, strict=True)
            # As bytes, since numpy joins structured arrays field by field.
            meta = np.frombuffer(bytearray().join([each.tobytes() for each in metas]), ROW_META)
            classes, confidence = np.concatenate(verdicts), np.concatenate(confidences)
            self._pending, self._pending_rows = [], 0
            totals.add(meta)
            self._votes.update(classes.tolist())
            self._confidence += float(confidence.sum())
        return totals

    def _describe(self, totals: FlowTotals) -> Alert:
        # Blocks act on these lists, so bystanders must stay off them: the clients of a flooded
        # service, and the real peers of a host whose address is being forged.
        sources, flows, proved = totals.attackers.columns()
        attackers = _foremost(flows)
        verified = attackers[proved[attackers] >= np.maximum(3, flows[attackers] / 2)]
        forged = totals.any_proved and not len(verified)
        targets, victim_flows = _attacked(*totals.victims.columns(), forged)
        ports, port_flows = _attacked(*totals.ports.columns(), forged)

        flow = totals.example()
        icmp = flow["ip_protocol"] in (ICMP, ICMPV6)
        return Alert(
            attack_class=self._classes[self._votes.most_common(1)[0][0]],
            reason="",
            confidence=self._confidence / self._votes.total(),
            time_us=self.seen_us,
            first_us=totals.first_us,
            last_us=self.active_us(),
            src_ip=address_text(flow["src_hi"], flow["src_lo"]),
            dest_ip=address_text(flow["dst_hi"], flow["dst_lo"]),
            src_port=flow["icmp_type" if icmp else "src_port"],
            dest_port=flow["icmp_code" if icmp else "dst_port"],
            protocol=flow["ip_protocol"],
            tunnel=TUNNEL_NAMES[flow["tunnel"]],
            interface=flow["interface"],
            attackers=_texts(sources[attackers]),
            victims=_texts(targets[_foremost(victim_flows)]),
            ports=tuple(sorted(ports[_busiest(port_flows), 1].tolist())),
            attacker_count=len(sources) + round(totals.more_attackers),
            victim_count=len(targets) + round(totals.more_victims),
            port_count=len(ports),
            verified=_texts(sources[verified]),
            distributed=self.distributed,
            refusals=round(self.context.get("channel_denials", 0)),
            flows=round(totals.flows),
            packets_to_victim=round(totals.packets),
            packets_from_victim=round(totals.reply_packets),
            bytes_to_victim=round(totals.bytes),
            bytes_from_victim=round(totals.reply_bytes),
        )


def _attacked(
    keys: NDArray[np.uint64], flows: NDArray[np.int64], proved: NDArray[np.int64], forged: bool
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """If the source is forged, flows with a handshake are its real owner's, and do not count."""
    return keys, flows - proved if forged and (flows > proved).any() else flows


def _busiest(flows: NDArray[np.int64]) -> NDArray[np.intp]:
    order = np.argsort(-flows, kind="stable")[:MAX_LISTED]
    return order.compress(flows[order] > 0)


def _foremost(flows: NDArray[np.int64]) -> NDArray[np.intp]:
    """Those with at least a fifth as many flows as the busiest."""
    order = _busiest(flows)
    return order.compress(5 * flows[order] >= flows[order[0]])


def _texts(addresses: NDArray[np.uint64]) -> tuple[str, ...]:
    return tuple(address_text(hi, lo) for hi, lo in addresses.tolist())
