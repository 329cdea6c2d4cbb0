"""Gathers each client's evidence of working through generated domains.

Each test is a cumulative sum of what the network says of new domains. One takes all that the
client asks for. The other takes those that do not exist, so that it needs fewer, and so that no
amount of ordinary browsing can water it down.
"""

import math
from collections.abc import Callable, Hashable
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from edgeward.base.bounded import BoundedDict
from edgeward.base.format import counted, duration_text
from edgeward.decode.names import printable
from edgeward.detect.domains.new_domains import NewDomain
from edgeward.detect.domains.reports import Number, Points, Time, to_resolver
from edgeward.detect.messages import Message
from edgeward.events.alert import Alert
from edgeward.events.classes import DAYS_LONG_S
from edgeward.models.characters import encode, log_odds
from edgeward.models.jobs import JobModels

MAX_CLIENTS, MAX_SCORES, RECENT = 512, 2048, 24
THRESHOLD = 16.0
WITH_HOST = -2.0  # added to the log-odds of a name such as www.example.com

# Takes an incident's key, its alert as of now, and a way to get that alert at a later time.
Sight = Callable[[Hashable, Alert, Callable[[], Alert]], None]


class Test(NamedTuple):
    """A domain's points are `gain` * (its log-odds + `bias`), kept between `least` and `most`."""

    bias: float
    gain: float
    least: float
    most: float
    drain_an_hour: float

    def points(self, odds: float) -> float:
        return min(max(self.gain * (odds + self.bias), self.least), self.most)

    def needs(self, evidence: float) -> int:
        """The fewest domains that could bring it to the threshold."""
        return max(math.ceil((THRESHOLD - evidence) / self.most), 1)


ASKED = Test(bias=1.0, gain=0.8, least=-1.0, most=1.0, drain_an_hour=4)
FAILED = Test(bias=1.5, gain=0.7, least=-1.5, most=2.05, drain_an_hour=6)


class Run(Struct):
    """One test's domains, since its evidence was last at zero."""

    evidence: Points = 0
    first_us: Time = 0
    last_us: Time = 0  # of the latest domain that counted against the client
    drained_us: Time = 0
    count: Number = 0
    odds: float = 0  # summed over those counted
    recent: Annotated[list[bytes], Meta(max_length=RECENT)] = []


class Client(Struct):
    asked: Run
    failed: Run
    sighted_us: Time = 0  # 0 if it has had no incident


class GeneratedDomains:
    """Judges the queues of `NewDomains`, and tells `sight` of clients that reach the threshold."""

    def __init__(self, models: JobModels, sight: Sight) -> None:
        self.clients: BoundedDict[int, Client] = BoundedDict(MAX_CLIENTS)
        self._models, self._sight = models, sight
        self._odds: dict[bytes, float] = {}  # by label
        self._told_us: BoundedDict[int, int] = BoundedDict(MAX_CLIENTS)

    def forget_scores(self) -> None:
        self._odds.clear()

    def judge(
        self, key: int, failed: bool, domains: list[NewDomain], question: Message
    ) -> tuple[int, int]:
        client = self.clients.get(key) or Client(Run(), Run())
        test, run = (FAILED, client.failed) if failed else (ASKED, client.asked)
        if question.time_us - client.sighted_us > DAYS_LONG_S * 1e6:
            client.sighted_us = 0
        reached = False
        for new, odds in zip(domains, self._score(domains), strict=True):
            reached |= _add(run, test, new, odds, bool(client.sighted_us))
        if reached:
            self._tell(key, client, question)
        if client.asked.evidence or client.failed.evidence or client.sighted_us:
            self.clients[key] = client
        else:
            self.clients.pop(key, None)
        open_until_us = client.sighted_us and client.sighted_us + round(DAYS_LONG_S * 1e6)
        return test.needs(run.evidence), open_until_us

    def _score(self, domains: list[NewDomain]) -> list[float]:
        labels = [new.domain.partition(b".")[0] for new in domains]
        if len(self._odds) >= MAX_SCORES:
            self._odds.clear()
        if unknown := list(set(labels).difference(self._odds)):
            scores = self._models.score("names", encode(unknown))
            self._odds.update(zip(unknown, log_odds(scores.probabilities).tolist(), strict=True))
        return [self._odds[label] for label in labels]

    def _tell(self, key: int, client: Client, question: Message) -> None:
        """What has gone on for longer is told of more seldom, down to once an hour."""
        now_us = client.sighted_us = question.time_us
        gap_us = min(max((now_us - _lead(client).first_us) / 4, 5e6), 3600e6)
        if key not in self._told_us or now_us - self._told_us[key] >= gap_us:
            self._told_us[key] = now_us
            self._sight(("dga", key), _alert(client, question), lambda: _alert(client, question))


def _add(run: Run, test: Test, new: NewDomain, odds: float, sighted: bool) -> bool:
    """Whether the domain counts against the client, and the evidence is then enough."""
    evidence, domain, time_us = run.evidence, new.domain, new.time_us
    if time_us > run.drained_us:
        evidence = max(evidence - (time_us - run.drained_us) / 3600e6 * test.drain_an_hour, 0)
    run.evidence, run.drained_us = evidence, time_us
    if run.count and not (evidence or sighted):
        run.count, run.odds, run.recent = 0, 0, []
    points = test.points(odds + WITH_HOST * new.has_host)
    if points <= 0:
        run.evidence = max(evidence + points, 0)
        return False
    if not sighted:
        # A brand has one label under many suffixes, and a restart makes known domains new.
        label = domain.partition(b".")[0] + b"."
        if domain in run.recent or sum(each.startswith(label) for each in run.recent) >= 2:
            return False
    run.evidence = min(evidence + points, 1.5 * THRESHOLD)
    run.first_us, run.last_us = run.first_us if run.count else time_us, time_us
    run.count, run.odds = run.count + 1, run.odds + odds
    run.recent.append(domain)
    del run.recent[:-RECENT]
    return run.evidence >= THRESHOLD


def _lead(client: Client) -> Run:
    """The run that tells more."""
    return client.failed if 2 * client.failed.count >= client.asked.count else client.asked


def _alert(client: Client, question: Message) -> Alert:
    run = _lead(client)
    outcome = " and do not exist" if run is client.failed else ""
    reason = (
        f"it asked for {counted(run.count, 'domain')} in"
        f" {duration_text((run.last_us - run.first_us) / 1e6)} that look made up by a program"
        f"{outcome}, such as {', '.join(map(printable, run.recent[-3:]))}; malware does this to"
        " find its server"
    )
    confidence = 1 / (1 + math.exp(-min(max(run.odds / max(run.count, 1), 0), 20)))
    alert = question.alert("dga", reason, run.first_us)
    last_us = max(run.last_us, question.time_us)
    return to_resolver(
        replace(alert, confidence=confidence, last_us=last_us, packets_to_victim=run.count)
    )
