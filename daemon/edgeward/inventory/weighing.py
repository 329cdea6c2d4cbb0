"""Weighs a device's clues into its name, vendor, kind and model, each with its reason."""

import re
from typing import NamedTuple

from edgeward.inventory.catalogue import PRODUCTS, Product
from edgeward.inventory.clues import (
    MODEL_KEYS,
    NAME_KEYS,
    NAMED_SERVICES,
    RELAY,
    RESOLVER,
    VENDOR_KEYS,
    Clue,
)
from edgeward.inventory.products import Match, matches
from edgeward.inventory.vendors import tidy, vendor_of

ENOUGH = 3  # the least weight that names a kind
LEAD, RATIO = 2, 1.5  # by which it must beat each other kind, on the clues that tell them apart
MAX_CLOUDS = 2  # a device that talks to more makers' clouds runs apps
MAX_SHOWN = 64
PERSONAL = ("phone", "computer")

_ROUTES = Match("a router", Product("router"), "role", 6)
_RANDOM_MAC = Match("a phone", Product("phone", also="computer tv speaker other"), "role", 2)
_NAME_SOURCES = (*NAME_KEYS, *NAMED_SERVICES, "DHCP", "mDNS", "DHCP FQDN", "DHCPv6", "NetBIOS")
_SERIAL = re.compile(r"(android|amazon)?[-_]?[0-9a-f]{9,}|android(-\d+)?|linux(-\d+)?", re.I)
_WORDING = {
    "model": 'announces the model "{text}"',
    "txt": 'announces "{text}"',
    "host": '{source} host name "{text}"',
    "friendly": 'announces the name "{text}"',
    "vendor": 'announces the maker "{text}"',
    "dhcp": 'DHCP vendor class "{text}"',
    "options": "the options that it asks of DHCP",
    "service": "offers {text}",
    "agent": "its software, as named in {source}",
    "domain": "asks for {text}",
    "label": 'announces "{text}"',
    "serves": "answers on TCP port {text}",
    "broadcasts": "broadcasts to UDP port {text}",
    "stack": "opens connections as {text} systems do",
    "maker": "MAC registered to {text}",
    "role": "{text}",
}


class Finding(NamedTuple):
    value: str
    basis: str


class Evidence(NamedTuple):
    clue: Clue
    match: Match

    @property
    def reason(self) -> str:
        return f"{_words(self.clue)} ({self.match.label})"


def weigh(clues: list[Clue], mac: str | None, router: bool) -> dict[str, Finding]:
    """The findings for "name", "vendor", "kind" and "model". What is unknown is left out."""
    clues = _own(clues, router)
    if maker := vendor_of(mac) if mac else None:
        clues.append(Clue("maker", "MAC", maker))
    evidence = _evidence(clues)
    if router:
        evidence.append(Evidence(Clue("role", "", "others send through it"), _ROUTES))
    elif mac and not maker and int(mac[:2], 16) & 2:
        evidence.append(Evidence(Clue("role", "", "its MAC is random"), _RANDOM_MAC))
    kind, support = _kind(evidence)
    support.sort(key=lambda each: (each.match.product.kind != kind, -each.match.weight))
    told: dict[str, str] = {}
    for each in support:
        told.setdefault(_words(each.clue), each.reason)
    reasons = "; ".join(list(told.values())[:3])
    findings = {
        "name": _name(clues),
        "vendor": _vendor(clues, support if kind else evidence, bool(kind)),
        "kind": Finding(kind, reasons) if kind else None,
        "model": _first(clues, "model", MODEL_KEYS) or _model(support, kind),
    }
    return {what: finding for what, finding in findings.items() if finding}


def _own(clues: list[Clue], router: bool) -> list[Clue]:
    """Without what the device may have said on behalf of others."""
    roles = {clue.text for clue in clues if clue.field == "role"}
    doubted = {"DNS"} if RESOLVER in roles else set()
    if router:
        doubted |= {"DNS", "HTTP", "TLS", "QUIC", "TCP"}
    relays = router or RELAY in roles
    return [clue for clue in clues if clue.source not in doubted and (clue.sure or not relays)]


def _evidence(clues: list[Clue]) -> list[Evidence]:
    found = [Evidence(clue, match) for clue in clues for match in matches(clue.field, clue.text)]
    # An Echo also looks for Hue bridges: the cloud of its own maker comes before the others.
    makers = {each.match.product.vendor for each in found if each.clue.field == "maker"} - {None}
    if any(each.match.by == "cloud" and each.match.product.vendor in makers for each in found):
        found = [e for e in found if e.match.by != "cloud" or e.match.product.vendor in makers]
    clouds = {each.match.label for each in found if each.match.by == "cloud"}
    hosts = {each.match.label for each in found if each.match.product.apps}
    if hosts or len(clouds) > MAX_CLOUDS:
        # A cloud then only backs what other clues say: the phone that dims a bulb is no bulb.
        backed = {each.match.label for each in found if each.match.by != "cloud"}
        found = [each for each in found if each.match.label in backed]
    return found


def _kind(evidence: list[Evidence]) -> tuple[str | None, list[Evidence]]:
    """A kind with signs of its own also gains the signs that it shares with other kinds."""
    own: dict[str, list[Evidence]] = {}
    for each in evidence:
        own.setdefault(each.match.product.kind, []).append(each)
    support = {
        kind: signs + [each for each in evidence if kind in each.match.product.also.split()]
        for kind, signs in own.items()
        if _total(signs) >= ENOUGH
    }
    for kind, signs in support.items():
        if all(_beats(signs, other) for other in support.values() if other is not signs):
            return (None, []) if _is_borrowed(kind, evidence) else (kind, signs)
    return None, []


def _is_borrowed(kind: str, evidence: list[Evidence]) -> bool:
    """A camera can run Android, and an extender can put its MAC on a laptop's frames."""
    made = {
        other
        for clue, match in evidence
        if clue.field == "maker" and match.weight >= ENOUGH
        for other in (match.product.kind, *match.product.also.split())
    }
    return kind in PERSONAL and bool(made) and made.isdisjoint(PERSONAL)


def _beats(signs: list[Evidence], rival: list[Evidence]) -> bool:
    ours = _total([each for each in signs if each not in rival])
    theirs = _total([each for each in rival if each not in signs])
    return ours >= max(theirs + LEAD, theirs * RATIO)


def _total(evidence: list[Evidence]) -> int:
    """Clues of one field repeat each other, so only the strongest of each counts.

    So do the faintest signs of one product: however often a device shows Apple, it may be a Mac.
    """
    strongest: dict[str, int] = {}
    for clue, match in evidence:
        if match.weight > 1:
            strongest[clue.field] = max(strongest.get(clue.field, 0), match.weight)
    faint = [each for each in evidence if each.clue.field not in strongest]
    fields, labels = {each.clue.field for each in faint}, {each.match.label for each in faint}
    return sum(strongest.values()) + min(len(fields), len(labels))


def _name(clues: list[Clue]) -> Finding | None:
    named = [clue for clue in clues if clue.field in ("friendly", "host") and clue.text.strip()]
    readable = [clue for clue in named if not _SERIAL.fullmatch(clue.text)]
    best = min(readable or named, key=lambda clue: _rank(clue, _NAME_SOURCES), default=None)
    if not best:
        return None
    basis = f"{best.source} host name" if best.field == "host" else "mDNS name"
    return Finding(best.text[:MAX_SHOWN].strip(), basis)


def _vendor(clues: list[Clue], evidence: list[Evidence], decided: bool) -> Finding | None:
    """The brand comes before the MAC's vendor, who often made only the radio."""
    if said := _first(clues, "vendor", VENDOR_KEYS):
        return Finding(tidy(said.value), said.basis)
    registered = _first(clues, "maker", ())
    branded = [each for each in evidence if each.match.product.vendor]
    for each in branded:
        strong = each.match.weight > ENOUGH and decided
        agreed = len({other.match.product.vendor for other in branded}) == 1
        # Any computer with iTunes talks to Apple, so the faintest signs name no vendor.
        if strong or (agreed and not registered and each.match.weight > 1):
            return Finding(each.match.product.vendor or "", each.reason)
    return registered


def _model(support: list[Evidence], kind: str | None) -> Finding | None:
    for each in support:
        if (product := each.match.product).model and product.kind == kind:
            return Finding(product.model, each.reason)
    return None


def _first(clues: list[Clue], field: str, order: tuple[str, ...]) -> Finding | None:
    given = [clue for clue in clues if clue.field == field and clue.text.strip()]
    best = min(given, key=lambda clue: _rank(clue, order), default=None)
    return Finding(best.text[:MAX_SHOWN], _words(best)) if best else None


def _rank(clue: Clue, order: tuple[str, ...]) -> int:
    return order.index(clue.source) if clue.source in order else len(order)


def _words(clue: Clue) -> str:
    if clue.field == "domain" and clue.text in PRODUCTS:
        return "the servers that it asks for"
    return _WORDING[clue.field].format(source=clue.source, text=clue.text[:MAX_SHOWN])
