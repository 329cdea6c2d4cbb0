"""The bounds that the classes' floors imply, found by running the floors on symbols.

The meter tests them in compiled code, and leaves unscored a row that no floor could let through.
Whatever cannot be put as a bound counts as met, so no row that meets a floor is ever left out.
"""

from collections.abc import Iterable
from math import inf, nextafter

from edgeward.events.attack_class import FlowRule
from edgeward.flows.columns import CONTEXT_FEATURES, DERIVED_FEATURES, TRAIT_FEATURES
from edgeward.flows.screen import Bound

# CICFlowMeter's columns are worked out only for rows that have passed.
SCREENED = frozenset((*TRAIT_FEATURES, *CONTEXT_FEATURES, *DERIVED_FEATURES))

Alternatives = frozenset[frozenset[Bound]]
ALWAYS: Alternatives = frozenset([frozenset()])


class Symbol:
    """A feature, or a condition that needs one of `alternatives`, or else any value at all."""

    def __init__(self, feature: str = "", alternatives: Alternatives = ALWAYS) -> None:
        self.feature, self.alternatives = feature, alternatives

    def __ge__(self, other: object) -> "Symbol":
        return self._bounded(1, other, strict=False)

    def __gt__(self, other: object) -> "Symbol":
        return self._bounded(1, other, strict=True)

    def __le__(self, other: object) -> "Symbol":
        return self._bounded(-1, other, strict=False)

    def __lt__(self, other: object) -> "Symbol":
        return self._bounded(-1, other, strict=True)

    def __and__(self, other: object) -> "Symbol":
        pairs = (ours | theirs for ours in self.alternatives for theirs in _alternatives(other))
        return Symbol(alternatives=frozenset(pairs))

    def __or__(self, other: object) -> "Symbol":
        return Symbol(alternatives=self.alternatives | _alternatives(other))

    def __bool__(self) -> bool:
        raise TypeError("a floor joins its conditions with & and |")

    def _unknown(self, other: object = None) -> "Symbol":
        return Symbol()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _unknown
    __invert__ = _unknown
    __eq__ = __ne__ = _unknown  # type: ignore[assignment]

    def _bounded(self, sign: int, other: object, strict: bool) -> "Symbol":
        if self.feature not in SCREENED or not isinstance(other, int | float):
            return Symbol()
        least = nextafter(sign * other, inf) if strict else sign * other
        return Symbol(alternatives=frozenset([frozenset([Bound(self.feature, sign, least)])]))


class _Row(dict[str, Symbol]):
    def __missing__(self, feature: str) -> Symbol:
        return Symbol(feature)


def floor_bounds(rules: Iterable[FlowRule]) -> list[frozenset[Bound]]:
    """A row that meets any of these rules' floors meets every bound of one of the sets."""
    found = {each for rule in rules for each in _alternatives(rule.floor(_Row()))}
    return [each for each in found if not any(other < each for other in found)]


def _alternatives(condition: object) -> Alternatives:
    return condition.alternatives if isinstance(condition, Symbol) else ALWAYS
