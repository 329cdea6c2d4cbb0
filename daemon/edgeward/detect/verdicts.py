"""From a network's probabilities to the rows that count as evidence."""

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.incident import Suspects
from edgeward.detect.reasons import REASON_FEATURES
from edgeward.detect.support import SUPPORT_FEATURES, ripe, supported
from edgeward.flows.columns import CONTEXT_FEATURES
from edgeward.flows.rows import Rows
from edgeward.models.bundle import Card

DEFAULT_SUSPECT = 0.9
HOSTS_FEATURE = "source_peers_20s"


class Verdicts:
    """`columns` is what the meter must give: the model's inputs first, then our own needs."""

    def __init__(self, card: Card) -> None:
        self.classes = card.classes
        self.context_names = REASON_FEATURES if card.young_flows else ()
        own = (*SUPPORT_FEATURES, *REASON_FEATURES, HOSTS_FEATURE) if card.young_flows else ()
        self.columns = tuple(dict.fromkeys((*card.features, *own)))
        self._young = card.young_flows
        self._knows_context = not set(card.features).isdisjoint(CONTEXT_FEATURES)
        self._context = [self.columns.index(name) for name in self.context_names]
        self._least = max(card.thresholds.get("suspect", DEFAULT_SUSPECT), 0.5)

    def suspects(
        self, rows: Rows, probabilities: NDArray[np.float32]
    ) -> tuple[NDArray[np.intp], Suspects | None]:
        """Their positions among the rows, and the suspects if there are any."""
        found = np.flatnonzero(probabilities[:, 0] < 1 - self._least)
        if not len(found):
            return found, None
        verdicts = probabilities[found, 1:].argmax(axis=1) + 1
        features = rows.features[found]
        keep = np.ones(len(found), np.bool_)
        if self._knows_context:
            row = {name: features[:, self.columns.index(name)] for name in SUPPORT_FEATURES}
            for verdict in np.unique(verdicts).tolist():
                name = self.classes[verdict]
                keep &= (verdicts != verdict) | (supported(name, row) & ripe(name, row))
        suspects = Suspects(
            rows.subjects[found], verdicts, 1 - probabilities[found, 0], features[:, self._context]
        )
        return found[keep], suspects.take(keep) if keep.any() else None

    def hosts(self, rows: Rows) -> NDArray[np.float64]:
        if not self._young:
            return np.zeros(len(rows.subjects))
        return rows.features[:, self.columns.index(HOSTS_FEATURE)]
