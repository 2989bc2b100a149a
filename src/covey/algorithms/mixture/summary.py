"""A few weighted rows that stand for all while starts are made and compared."""

from typing import Any

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats
from covey.algorithms.mixture.model import CovarianceType, Mixture, diagonals, per_component
from covey.rows.local import LocalRows
from covey.rows.protocols import Rows

_LEAST_ROWS = 4000
_MOST_VALUES = 2**23
_FLOOR_SHARE = 1e-6
_WINDOW = 4


class Summary:
    def __init__(
        self, rows: Rows, components: int, rng: np.random.Generator, times: int = 1
    ) -> None:
        wanted = max(_LEAST_ROWS, 30 * components * rows.columns, 100 * components)
        size = max(min(times * wanted, _MOST_VALUES // rows.columns), 2 * components)
        self.points, weights = rows.summary(size, rng)
        self.is_complete = rows.count <= size
        # One row weighs 1 on average, so that priors can be given in rows.
        self.weights = weights / weights.mean()
        self.rows = rows.holding(self.points, self.weights)
        # Not the mean, which one huge value would drag so far that the rest round to one number.
        self.middle = np.quantile(self.points, 0.5, axis=0, method="lower")
        offsets = self.points - self.middle
        squares = np.square(offsets - np.average(offsets, axis=0, weights=self.weights))
        self.deviations = np.sqrt(np.average(squares, axis=0, weights=self.weights))

    def sent(self, values: Floats) -> Any:
        """Values for each row, placed where `rows` are."""
        return values if isinstance(self.rows, LocalRows) else self.rows.sent(values)

    @cached_property
    def standardised(self) -> Floats:
        return (self.points - self.middle) / np.where(self.deviations > 0, self.deviations, 1)

    @cached_property
    def _grain(self) -> tuple[Floats, Floats]:
        """Per column: a small gap between values, and the span of a few where they are densest."""
        gaps, spans = np.zeros((2, self.points.shape[1]))
        for column in np.flatnonzero(self.deviations):
            values = np.unique(self.points[:, column])
            gaps[column] = np.sort(np.diff(values))[(len(values) - 1) // 4]
            window = min(_WINDOW, len(values) - 1)
            widths = np.sort(values[window:] - values[:-window])
            spans[column] = widths[len(widths) // 20]
        return gaps, spans

    @cached_property
    def _rare_squares(self) -> Floats:
        """Per column: the mean square of its departures from the middle, if they are rare, else 0.

        Rare is on a minority of rows, and on no more than there are columns, as with a pixel near
        the edge. A covariance can fit so few by chance.
        """
        offsets = self.points - self.middle
        departures = np.count_nonzero(offsets, axis=0)
        squares = np.square(offsets).sum(axis=0) / np.maximum(departures, 1)
        return np.where(departures <= min(offsets.shape[1], len(offsets) / 2), squares, 0)

    def floor(self, kind: CovarianceType) -> Floats:
        """A variance per column that is negligible even beside its tightest groups."""
        scales = np.minimum(self.deviations, 30 * self._grain[1])
        least = scales[scales > 0].min() if scales.any() else 1.0
        scales = np.where((scales > 0) & (kind != "spherical"), scales, least)
        return _FLOOR_SHARE * np.square(scales)

    def mixture_of(
        self, labels: Array, components: int, kind: CovarianceType, floor: Floats
    ) -> Mixture:
        return partition_mixture(self.points, self.weights, labels, components, kind, floor)

    def merit(self, mixture: Mixture, supports: Floats) -> float:
        """The likelihood once no component is thinner than its rows can show.

        Each borrows one row's worth of the pooled covariance, and rounded columns get the variance
        of their rounding. Columns that rarely vary get that of their rare values, or the component
        that takes those few rows would leave all the others flat. A collapsed fit loses its lead.
        """
        covariances = mixture.covariances.copy()
        if len(covariances) > 1:
            covariances += (mixture.pooled - covariances) / per_component(supports + 1, covariances)
        variances = diagonals(covariances)
        variances += np.maximum(np.square(self._grain[0]) / 12 - variances, 0) + self._rare_squares
        blunted = Mixture(mixture.kind, mixture.weights, mixture.means, covariances)
        return float(self.rows.evidence(blunted.gaussians, False)[0] / self.rows.total_weight)


def fewest_rows(kind: CovarianceType, columns: int) -> float:
    """A covariance from fewer rows than this is singular, or nearly so by chance."""
    return columns + 1.5 if kind == "full" else 2.5


def partition_mixture(
    all_points: Floats,
    row_weights: Floats,
    labels: Array,
    components: int,
    kind: CovarianceType,
    floor: Floats,
) -> Mixture:
    """The mixture of a partition. Small clusters borrow from the others' covariance."""
    columns = all_points.shape[1]
    means = np.tile(all_points.mean(axis=0), (components, 1))
    scatters = np.zeros((components, columns, columns)[: 3 if kind in ("full", "tied") else 2])
    weights = np.bincount(labels, row_weights, minlength=components).astype(np.float64)
    for j in np.flatnonzero(weights):
        points, own = all_points[labels == j], row_weights[labels == j]
        means[j] = points[0] + own @ (points - points[0]) / weights[j]
        offsets = (points - means[j]) * np.sqrt(own)[:, None]
        scatters[j] = offsets.T @ offsets if scatters.ndim == 3 else np.square(offsets).sum(axis=0)
    pooled = scatters.sum(axis=0, keepdims=True) / weights.sum()
    if kind == "tied":
        covariances = pooled
    else:
        few = np.bincount(labels, minlength=components) < fewest_rows(kind, columns)
        borrowed = per_component(np.where(few, np.maximum(weights, 1), 0), scatters)
        covariances = (scatters + borrowed * pooled) / (per_component(weights, scatters) + borrowed)
    if kind == "spherical":
        covariances[:] = covariances.mean(axis=1, keepdims=True)
    diagonals(covariances)[:] += floor
    return Mixture(kind, weights / weights.sum(), means, covariances)
