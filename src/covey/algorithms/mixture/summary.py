"""A few weighted rows that stand for all while starts are made and compared."""

import math
from typing import Any

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.algorithms.mixture.em import Safeguards
from covey.algorithms.mixture.model import CovarianceType, Mixture, diagonals, per_component
from covey.rows.homes import on_host
from covey.rows.local import LocalRows
from covey.rows.protocols import Rows

_FEWEST_ROWS, _USUAL_ROWS = 1000, 4000
_NARROW = 4  # columns in which passes are so cheap that a summary can have more rows
_MOST_VALUES = 2**23
_SLIGHT_SHARE, _JUDGE_TIMES = 1 / 4, 5
_FLOOR_SHARE = 1e-6


class Summary:
    def __init__(self, rows: Rows, components: int, rng: np.random.Generator) -> None:
        usual = _USUAL_ROWS * (3 if rows.columns <= _NARROW else 1)
        least = min(max(math.ceil(rows.count * _SLIGHT_SHARE), _FEWEST_ROWS), usual)
        self._whole, self._components, self._rng = rows, components, rng
        self._wanted = max(least, 30 * components * rows.columns, 100 * components)
        self.points, self.weights, share = self._drawn(self._wanted)
        # Searching a slight summary costs little beside the passes over all rows.
        self.is_complete, self.is_slight = share == 1, share < _SLIGHT_SHARE
        self.rows = rows.holding(self.points, self.weights)
        self.matrix = _core.Matrix(self.points, self.weights)
        self._sorted = self.points.T.copy()
        self._sorted.sort()
        # Not the mean, which one huge value would drag so far that the rest round to one number.
        self.middle = self._sorted[:, (len(self.points) - 1) // 2].copy()
        offsets, shares = self.points - self.middle, self.weights / len(self.points)
        offsets -= shares @ offsets
        self.deviations = np.sqrt(shares @ np.square(offsets, out=offsets))

    def _drawn(self, wanted: int) -> tuple[Floats, Floats, float]:
        """Points, their weights, and the share of the rows that was drawn."""
        rows = self._whole
        wanted = rows.count if wanted < rows.count <= 1.5 * wanted else wanted
        size = max(min(wanted, _MOST_VALUES // rows.columns), 2 * self._components)
        points, weights = rows.summary(size, self._rng)
        # One row weighs 1 on average, so that priors can be given in rows.
        return points, weights / weights.mean(), min(size / rows.count, 1)

    @cached_property
    def _larger(self) -> tuple[Floats, Floats]:
        if self.is_complete:
            return self.points, self.weights
        return self._drawn(_JUDGE_TIMES * self._wanted)[:2]

    @cached_property
    def judge(self) -> Any:
        """More of the rows, as a mixture overfits those that it was made on."""
        return self.rows if self.is_complete else self._whole.holding(*self._larger)

    def of_region(self, mixture: Mixture, region: Array) -> "Summary | None":
        """A summary of the judge's rows that belong to some components, unless they are too few."""
        inside = np.isin(on_host(self.judge.likeliest(mixture.gaussians)[0]), region)
        points, weights = (values[inside] for values in self._larger)
        if len(points) < _FEWEST_ROWS:
            return None
        return Summary(self._whole.holding(points, weights), len(region), self._rng)

    def sent(self, values: Floats) -> Any:
        """Values for each row, placed where `rows` are."""
        return values if isinstance(self.rows, LocalRows) else self.rows.sent(values)

    @cached_property
    def standardised(self) -> Floats:
        return (self.points - self.middle) / np.where(self.deviations > 0, self.deviations, 1)

    @cached_property
    def standard_matrix(self) -> _core.Matrix:
        return _core.Matrix(self.standardised, self.weights)

    def space(self, kind: CovarianceType) -> _core.Matrix:
        """The points to measure distances among. Only spherical components care about units."""
        return self.matrix if kind == "spherical" else self.standard_matrix

    @cached_property
    def standard_rows(self) -> LocalRows:
        return LocalRows(self.standardised, self.weights)

    @cached_property
    def _distinct(self) -> tuple[Floats, Array]:
        """Each column's distinct values in order, padded with NaN, and how many they are."""
        is_repeat = self._sorted[:, 1:] == self._sorted[:, :-1]
        values = self._sorted
        if is_repeat.any():
            values = values.copy()
            values[:, 1:][is_repeat] = np.nan
            values.sort()
        return values, len(self.points) - is_repeat.sum(axis=1)

    def _short_spans(self, steps: int, one_in: int) -> Floats:
        """Per column: a span of so many distinct values, which only one in so many is under."""
        (values, counts), spans = self._distinct, self._sorted[:, -1] - self._sorted[:, 0]
        widths = values[:, steps:] - values[:, :-steps]
        widths.sort()
        columns = np.flatnonzero(counts > steps)
        spans[columns] = widths[columns, (counts[columns] - steps) // one_in]
        return spans

    @cached_property
    def _rounding_variances(self) -> Floats:
        return np.square(self._short_spans(1, one_in=4)) / 12

    @cached_property
    def _rare_squares(self) -> Floats:
        """Per column: the mean square of its departures from the middle, if they are rare, else 0.

        Rare is on a minority of rows, and on no more than there are columns, as with a pixel near
        the edge. A covariance can fit so few by chance.
        """
        offsets = self._sorted - self.middle[:, None]
        departures = np.count_nonzero(offsets, axis=1)
        squares = np.square(offsets).sum(axis=1) / np.maximum(departures, 1)
        return np.where(departures <= min(len(offsets), (offsets.shape[1] - 1) / 2), squares, 0)

    def _floor(self, kind: CovarianceType) -> Floats:
        """A variance per column that is negligible even beside its tightest groups."""
        scales = np.minimum(self.deviations, 30 * self._short_spans(4, one_in=20))
        least = scales[scales > 0].min() if scales.any() else 1.0
        scales = np.where((scales > 0) & (kind != "spherical"), scales, least)
        return _FLOOR_SHARE * np.square(scales)

    def safeguards(self, kind: CovarianceType) -> Safeguards:
        return Safeguards(self._floor(kind), fewest_rows(kind, self.points.shape[1]))

    def mixture_of(
        self, labels: Array, components: int, kind: CovarianceType, floor: Floats
    ) -> Mixture:
        return partition_mixture(self.matrix, labels, components, kind, floor)

    def merit(self, mixture: Mixture, supports: Floats, rows: Rows) -> float:
        """The likelihood once no component is thinner than its rows can show.

        Each borrows one row's worth of the pooled covariance, and rounded columns gain the variance
        of their rounding. Columns that rarely vary get that of their rare values, or the component
        that takes those few rows would leave all the others flat. A collapsed fit loses its lead.
        """
        covariances = mixture.covariances.copy()
        if len(covariances) > 1:
            covariances += (mixture.pooled - covariances) / per_component(supports + 1, covariances)
        # Added, not a floor: columns that follow from one another are flat in no single column.
        diagonals(covariances)[:] += self._rounding_variances + self._rare_squares
        blunted = Mixture(mixture.kind, mixture.weights, mixture.means, covariances)
        return float(rows.evidence(blunted.gaussians, False)[0] / rows.total_weight)


def fewest_rows(kind: CovarianceType, columns: int) -> float:
    """A covariance from fewer rows than this is singular, or nearly so by chance."""
    return columns + 1.5 if kind == "full" else 2.5


def partition_mixture(
    matrix: _core.Matrix, labels: Array, components: int, kind: CovarianceType, floor: Floats
) -> Mixture:
    """The mixture of a partition. Small clusters borrow from the others' covariance."""
    form = kind in ("diag", "spherical"), kind == "tied", kind == "spherical"
    few = fewest_rows(kind, len(floor))
    return Mixture(kind, *_core.partition_mixture(matrix, labels, components, *form, floor, few))
