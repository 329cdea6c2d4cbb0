"""The flows that are open, and those that ended last, for a look back when an incident starts."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from edgeward.base.memory import table_memory
from edgeward.flows.rows import FLOW_END

KEPT = 8192
# numpy copies opaque rows in one move, and structured ones field by field.
OPAQUE = np.dtype((np.void, FLOW_END.itemsize))
NO_FLOWS = np.empty(0, FLOW_END)

# From the two halves of an address to FLOW_END records of the open flows from or to it. They come
# in parts, each valid until the next.
OpenFlows = Callable[[int, int], Iterable[NDArray[np.void]]]


def joined(first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.void]:
    return np.concatenate([first.view(OPAQUE), second.view(OPAQUE)]).view(FLOW_END)


class RecentFlows:
    """A ring of FLOW_END records, in no order."""

    def __init__(self) -> None:
        self._ring = table_memory(KEPT, OPAQUE)
        self._written = 0
        self.ending = NO_FLOWS  # no longer open, and not yet added

    def add(self, flows: NDArray[np.void]) -> None:
        rows, at = flows.view(OPAQUE)[-KEPT:], self._written % KEPT
        first = min(len(rows), KEPT - at)
        self._ring[at : at + first] = rows[:first]
        self._ring[: len(rows) - first] = rows[first:]
        self._written += len(rows)
        self.ending = NO_FLOWS

    @property
    def ended(self) -> NDArray[np.void]:
        return self._ring[: self._written].view(FLOW_END)
