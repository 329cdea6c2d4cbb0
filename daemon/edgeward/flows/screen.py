"""A quick test of whether a snapshot could accuse anyone, so that it is worth scoring. Compiled."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from cython.cimports.edgeward.flows.screen import MAX_BOUNDS, Test

from edgeward.flows.columns import ALL_FEATURES


class Bound(NamedTuple):
    """Holds where `sign` times the feature is at least `least`."""

    feature: str
    sign: int
    least: float


class Screen:
    """A row passes if it meets every bound of any one of the alternatives."""

    def __init__(self, alternatives: Collection[Collection[Bound]]) -> None:
        # Leaving a bound out only lets more rows pass.
        bounds = sorted({bound for each in alternatives for bound in each})[:MAX_BOUNDS]
        self.count = len(bounds)
        self.tests: Any
        for i in range(self.count):
            feature, sign, least = bounds[i]
            self.tests[i] = Test(ALL_FEATURES.index(feature), sign, least)
        bits = {bound: pow(2, place) for place, bound in enumerate(bounds)}
        masks = [sum(bits.get(bound, 0) for bound in set(each)) for each in alternatives]
        self.alternatives = np.array(masks, np.uint64)

    def passes(self, row: Any) -> Any:
        """`row` has a place for each of ALL_FEATURES. Nothing here branches on its values."""
        failed = passed = 0
        for i in range(self.count - 1, -1, -1):
            test = self.tests + i
            failed = 2 * failed + (test.sign * row[test.column] < test.least)
        for i in range(len(self.alternatives)):
            passed |= not self.alternatives[i] & failed
        return passed
