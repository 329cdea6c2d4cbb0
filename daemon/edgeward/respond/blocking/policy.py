"""From an incident to the blocks that the firewall should hold. No I/O, and no clock."""

from collections.abc import Iterable
from ipaddress import ip_network
from typing import NamedTuple

from edgeward.detect.events import Alert
from edgeward.respond.blocking import wording
from edgeward.respond.blocking.addresses import Network, parse_network
from edgeward.respond.blocking.announcements import LAN, Fact
from edgeward.respond.blocking.guard import Guard
from edgeward.respond.blocking.ledger import Block, Ledger
from edgeward.respond.blocking.listener import Heard, Hearsay
from edgeward.respond.blocking.measures import objection, propose
from edgeward.respond.blocking.ruleset import Layout
from edgeward.respond.blocking.settings import BlockingSettings
from edgeward.respond.blocking.surroundings import OWN, Surroundings
from edgeward.respond.wording import listing

ALLOWED = "on the allowlist"
CONFIGURED = "on the configuration's allowlist"


class Outcome(NamedTuple):
    held: bool  # the incident has a block, new or not
    changed: bool
    made: int
    summary: str


class Policy:
    def __init__(
        self, settings: BlockingSettings, enforced: Ledger, heard: Iterable[Heard] = ()
    ) -> None:
        self.settings = settings
        self.enforced = enforced
        # Alert mode keeps its own books, so a trial period makes nobody a repeat offender.
        self.rehearsed = Ledger(settings)
        self.hearsay = Hearsay(heard)
        self.allowlist: list[Network] = []
        self.surroundings = Surroundings()
        self.refresh()

    @property
    def enforcing(self) -> bool:
        return self.settings.mode == "block"

    @property
    def ledger(self) -> Ledger:
        return self.enforced if self.enforcing else self.rehearsed

    def consider(self, alert: Alert, now: float, *, done: bool) -> Outcome:
        ledger = self.ledger
        excuses = [reason] if (reason := objection(alert)) else []
        changed: list[Block] = []
        held, made = False, 0
        for measure in propose(alert):
            before = ledger.find(measure, alert, now)
            if ledger.pardoned(measure.address, alert):
                excuses.append(f"{measure.address} was unblocked by hand")
            elif veto := self.guard.veto(measure.kind, measure.address):
                excuses.append(veto)
            elif alert.phase != "end" and (block := ledger.enter(measure, alert, self.guard, now)):
                changed.append(block)
                made += before is None
            held = held or ledger.find(measure, alert, now) is not None
        clauses = [wording.summary(changed, now, done=done)] if changed else []
        if excuses and (changed or alert.phase == "start"):
            clauses.append(f"not blocked: {listing(tuple(excuses), 0, most=2)}")
        return Outcome(held, bool(changed), made, "; ".join(clauses))

    def hear(self, facts: Iterable[tuple[Fact, str]], now: float) -> bool:
        """Returns whether any of it was news."""
        # A host that is cut off cannot talk its way out by posing as a server.
        cut_off = {ip_network(block.address) for block in self.ledger if block.kind == "block"}
        news = [self.hearsay.note(f, where, now) for f, where in facts if f[0] not in cut_off]
        return any(news)

    def refresh(self) -> list[Block]:
        """Takes in a change of settings, allowlist or surroundings. Returns what that lifts."""
        if not self.settings.learn_servers:
            self.hearsay = Hearsay()
        heard = [(ip_network(item.network), item) for item in self.hearsay]
        self.guard = Guard(
            spared=[
                *self.surroundings.roles,
                *((parse_network(text), CONFIGURED) for text in self.settings.allowlist),
                *((network, ALLOWED) for network in self.allowlist),
                *((n, f"{h.role}, as heard on {h.interface}") for n, h in heard if h.role != LAN),
            ],
            lan=[
                *self.surroundings.lan,
                *map(parse_network, self.settings.lan),
                *(network for network, item in heard if item.role == LAN),
            ],
        )
        lifted = []
        for ledger in (self.enforced, self.rehearsed):
            ledger.settings = self.settings
            ledger.trim()
            vetoed = ledger.remove(lambda block: self.guard.veto(block.kind, block.ip))
            lifted += vetoed if ledger is self.ledger else []
        return lifted

    def expire(self, now: float) -> None:
        for ledger in (self.enforced, self.rehearsed):
            ledger.remove(lambda block: block.ends <= now)

    def layout(self) -> Layout:
        return Layout(
            devices=self.surroundings.devices,
            bridged=bool(self.surroundings.bridge_ports),
            own=self.surroundings.having(OWN),
            lan=tuple(self.guard.lan.labels),
            spared=tuple(self.guard.spared.labels),
            ssh_ports=tuple(sorted({*self.settings.ssh_ports, *self.surroundings.ssh_ports})),
            max_entries=self.settings.max_entries,
            flood_rate=self.settings.flood_packets_per_second,
        )
