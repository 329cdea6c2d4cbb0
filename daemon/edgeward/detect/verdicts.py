"""From a network's probabilities to the rows that count as evidence."""

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.incident import SUSPECT, Suspects
from edgeward.detect.reasons import REASON_FEATURES
from edgeward.detect.support import SUPPORT_FEATURES, ripe, supported
from edgeward.flows.columns import CONTEXT_FEATURES
from edgeward.flows.rows import Rows
from edgeward.models.bundle import Card

# Rows below this are plainly other traffic. They must not speak for an attack that hides in it.
DOUBTFUL = 0.01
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

    def suspects(
        self, rows: Rows, probabilities: NDArray[np.float32], watching: bool
    ) -> tuple[NDArray[np.intp], Suspects | None]:
        """Their positions among the rows; and, with the doubtful rows, their evidence if any.

        Doubtful rows matter only when there is a suspicion to weaken.
        """
        benign = probabilities[:, 0]
        if benign.min() >= 1 - (DOUBTFUL if watching else SUSPECT):
            return np.empty(0, np.intp), None
        found = np.flatnonzero(benign < 1 - DOUBTFUL)
        verdicts = probabilities[found, 1:].argmax(axis=1) + 1
        features = rows.features[found]
        keep = np.ones(len(found), np.bool_)
        if self._knows_context:
            row = {name: features[:, self.columns.index(name)] for name in SUPPORT_FEATURES}
            for verdict in set(verdicts.tolist()):
                name = self.classes[verdict]
                keep &= (verdicts != verdict) | (supported(name, row) & ripe(name, row))
        found, context = found[keep], features[keep][:, self._context]
        suspects = Suspects(rows.subjects[found], verdicts[keep], 1 - benign[found], context)
        return found[suspects.confidence > SUSPECT], suspects if len(found) else None

    def hosts(self, rows: Rows) -> NDArray[np.float64]:
        if not self._young:
            return np.zeros(len(rows.subjects))
        return rows.features[:, self.columns.index(HOSTS_FEATURE)]
