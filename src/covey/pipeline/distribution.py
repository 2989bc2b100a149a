"""Quantiles and ranks of a column's values, whose rows may have weights."""

from bisect import bisect_left

import numpy as np

from covey._types import Array, Floats


class Distribution:
    """The known `values` in rising order, and their `total` weight."""

    def __init__(self, values: Array, weights: Floats | None) -> None:
        self._before: Floats | None = None  # the weight of all values before each
        if weights is None:
            ordered = np.sort(values.astype(np.float64, copy=False))
            self.values = ordered[: ordered.searchsorted(np.nan)]
        else:
            known = np.flatnonzero(~np.isnan(values) & (weights > 0))
            order = known[np.argsort(values[known])]
            self.values = values[order].astype(np.float64)
            self._before = np.append(0, weights[order].cumsum())
        self.total = float(len(self.values) if self._before is None else self._before[-1])

    def ranked(self, shares: Floats) -> Floats:
        """The values that have these shares of the weight, each under 1, before them."""
        if self._before is None:
            return self.values[(shares * self.total).astype(int)]
        return self.values[self._before[1:].searchsorted(shares * self.total, "right")]

    def quantiles(self, shares: Floats) -> Floats:
        if not len(self.values):
            return np.full(shares.shape, np.nan)
        if self._before is not None:  # midway, where a share falls between two values
            return self.ranked(shares - 1e-12) / 2 + self.ranked(shares + 1e-12) / 2
        places = shares * (len(self.values) - 1)
        low, high = self.values[places.astype(int)], self.values[np.ceil(places).astype(int)]
        return low + (high - low) * (places % 1)

    def median_without(self, part: "Distribution") -> float:
        """The median of the values that are left once a part of them is taken out."""

        def left_up_to(value: float) -> float:
            return self._up_to(value) - part._up_to(value)

        half = (self.total - part.total) / 2
        low, high = (
            self.values[bisect_left(self.values, share, hi=len(self.values) - 1, key=left_up_to)]
            for share in (half * (1 - 1e-10), half * (1 + 1e-10))
        )
        return float(low / 2 + high / 2)

    def _up_to(self, value: float) -> float:
        count = self.values.searchsorted(value, "right")
        return float(count if self._before is None else self._before[count])

    def midranks(self, points: Floats) -> Floats:
        """The weight below each point, and half of that at it."""
        first, last = self.values.searchsorted(points), self.values.searchsorted(points, "right")
        if self._before is None:
            return (first + last) / 2
        return (self._before[first] + self._before[last]) / 2
