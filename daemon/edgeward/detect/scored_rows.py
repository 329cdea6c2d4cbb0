"""Rows of flow features with the network's scores, and which of them look like an attack."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.floors import FLOOR_FEATURES
from edgeward.events.classes import flow_rule
from edgeward.flows.columns import CONTEXT_FEATURES
from edgeward.flows.rows import Rows
from edgeward.models.bundle import Card
from edgeward.models.scorer import Scores

# A row above this probability of an attack adds to the evidence, and one below takes from it.
SUSPECT = 0.9
# Rows below this are plainly other traffic. They must not speak for an attack that hides in it.
DOUBTFUL = 0.01


class Columns:
    """What the meter must measure: the model's inputs first, then what detectors ask for."""

    def __init__(self, card: Card, wanted: Iterable[str]) -> None:
        # A meter of finished flows keeps no context.
        extra = (*FLOOR_FEATURES, *wanted) if card.young_flows else ()
        self.names = tuple(dict.fromkeys((*card.features, *extra)))
        self.places = {name: place for place, name in enumerate(self.names)}
        self.rules = [flow_rule(name) for name in card.classes]
        self.numbers = {name: number for number, name in enumerate(card.classes)}
        self.floors_apply = not set(card.features).isdisjoint(CONTEXT_FEATURES)


class Verdicts(NamedTuple):
    """The rows that may be an attack, and meet the floor of their likeliest class."""

    positions: NDArray[np.intp]
    classes: NDArray[np.intp]  # places in the card's classes
    confidence: NDArray[np.float32]


class ScoredRows:
    """A batch of scored rows, in order of time. Valid only during the call that it is given to."""

    def __init__(self, rows: Rows, scores: Scores, columns: Columns) -> None:
        self.meta, self._features, self._columns = rows.subjects, rows.features, columns
        self.ended = rows.ended  # what `Detector.on_flows` will be given next
        self.probabilities = scores.probabilities
        self._least_benign = self.probabilities[:, 0].min()

    def any_above(self, probability: float) -> bool:
        """Whether any row is likelier than this to be an attack."""
        return bool(self._least_benign < 1 - probability)

    def column(self, name: str) -> NDArray[np.float64]:
        """One of a detector's `features`; zeros if the model's meter does not measure it."""
        place = self._columns.places.get(name)
        return np.zeros(len(self.meta)) if place is None else self._features[:, place]

    def table(self, positions: NDArray[np.intp], names: Sequence[str]) -> NDArray[np.float64]:
        places = np.array([self._columns.places[name] for name in names], np.intp)
        return self._features[positions[:, None], places]

    @cached_property
    def verdicts(self) -> Verdicts:
        benign = self.probabilities[:, 0]
        found = np.flatnonzero(benign < 1 - DOUBTFUL)
        classes = self.probabilities[found, 1:].argmax(axis=1) + 1
        if self._columns.floors_apply:
            features, places = self._features[found], self._columns.places
            row: dict[str, Any] = {name: features[:, places[name]] for name in FLOOR_FEATURES}
            for verdict in set(classes.tolist()):
                for name, test in self._columns.rules[verdict].renamed.items():
                    classes[(classes == verdict) & test(row)] = self._columns.numbers.get(
                        name, verdict
                    )
            keep = np.ones(len(found), np.bool_)
            for verdict in set(classes.tolist()):
                rule = self._columns.rules[verdict]
                keep &= (classes != verdict) | (rule.floor(row) & rule.old_enough(row))
            found, classes = found[keep], classes[keep]
        return Verdicts(found, classes, 1 - benign[found])
