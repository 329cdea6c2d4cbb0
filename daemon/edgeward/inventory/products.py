"""Which products of the catalogue a clue points to."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from edgeward.inventory.catalogue import PRODUCTS, Product

# For each field of a clue: the product's pattern that it is tried on, and what a match counts.
WEIGHTS = {
    "model": ("name", 8),
    "txt": ("txt", 8),
    "host": ("name", 6),
    "friendly": ("name", 3),  # people call a plug after the lamp or TV that it feeds
    "label": ("name", 3),
    "dhcp": ("dhcp", 5),
    "service": ("service", 5),
    "agent": ("agent", 4),
    "options": ("options", 4),
    "maker": ("maker", 3),
}
# The same for the fields that are looked up in the products' lists.
LIST_WEIGHTS = {
    "domain": {"domains": 4, "cloud": 3},
    "serves": {"serves": 4},
    "broadcasts": {"broadcasts": 4},
    "stack": {"stack": 4},
}


class Match(NamedTuple):
    label: str
    product: Product
    by: str  # the product's field that matched
    weight: int


@cache
def listed(field: str) -> dict[str, tuple[Match, ...]]:
    """Each text that a clue of this field can have, with what it points to."""
    found: dict[str, tuple[Match, ...]] = {}
    for label, product in PRODUCTS.items():
        for by, weight in LIST_WEIGHTS[field].items():
            match = Match(label, product, by, min(weight, product.weight))
            for text in getattr(product, by).split():
                found[text] = (*found.get(text, ()), match)
    return found


@lru_cache(maxsize=1024)
def matches(field: str, text: str) -> tuple[Match, ...]:
    if field == "domain" and (product := PRODUCTS.get(text)):  # a discreet one
        weight = min(LIST_WEIGHTS[field]["domains"], product.weight)
        return (Match(text, product, "domains", weight),)
    if field in LIST_WEIGHTS:
        return listed(field).get(text, ())
    if field not in WEIGHTS:
        return ()
    (by, weight), text = WEIGHTS[field], text.lower()
    return tuple(
        Match(label, product, by, min(weight, product.weight))
        for pattern, label, product in _patterns(by)
        if (pattern.fullmatch if by == "options" else pattern.search)(text)
    )


@cache
def _patterns(by: str) -> list[tuple[re.Pattern[str], str, Product]]:
    return [
        (re.compile(pattern), label, product)
        for label, product in PRODUCTS.items()
        if (pattern := getattr(product, by))
    ]
