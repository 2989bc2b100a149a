"""What DBSCAN and HDBSCAN share: their metrics, and the input that goes with each."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import pairwise_distances
from sklearn.utils import Tags

from covey._types import Array, Floats, Mask
from covey.estimators.common import input_array
from covey.estimators.remembered import remembered
from covey.neighbours.known import KnownRows
from covey.neighbours.metrics import METRICS, canonical_metric, widened
from covey.neighbours.precomputed import (
    ComputedMatrix,
    MatrixNeighbours,
    check_distances,
    nearest_columns,
)
from covey.neighbours.protocol import Neighbours
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.anywhere import rows_of

Algorithm = Literal["auto", "ball_tree", "kd_tree", "brute"]


class DensityEstimator(ClusterMixin, BaseEstimator):
    metric: str | Callable[..., float]
    metric_params: dict[str, Any] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.pairwise = inputs.positive_only = self.metric == "precomputed"
        inputs.sparse = True
        return tags

    def _metric(self) -> tuple[Any, dict[str, Any]]:
        """The metric by its usual name, and its parameters."""
        extras = dict(self.metric_params or {})
        if self.metric == "minkowski":
            extras.setdefault("p", getattr(self, "p", None))
        metric, extras = canonical_metric(self.metric, extras)
        if metric in METRICS and extras:
            raise ValueError(f"the {metric} metric takes no metric_params, but got {[*extras]}")
        return metric, extras

    def _input(self, X: ArrayLike, *, fitting: bool, **checks: Any) -> Any:
        return input_array(self, X, fitting=fitting, accept_sparse="csr", **checks)

    def _has_kernel(self, *arrays: Any) -> bool:
        return self._metric()[0] in METRICS and not any(map(sparse.issparse, arrays))

    def _computed(self, values: Any, others: Any) -> ComputedMatrix:
        """A lazy matrix of scikit-learn's distances, for metrics that have no kernel."""
        rows_of(values)  # says where a value is not finite
        metric, extras = self._metric()
        distances = partial(pairwise_distances, metric=metric, **extras)
        return ComputedMatrix(widened(values), widened(others), distances)

    def _neighbours(self, values: Any) -> Neighbours:
        metric = self._metric()[0]
        if metric == "precomputed":
            return MatrixNeighbours(values)
        if self._has_kernel(values):
            return CoordinateNeighbours(values, metric)
        return MatrixNeighbours(self._computed(values, values))

    def _anchor_rows(self) -> tuple[Any, Mask]:
        """The rows that new ones are labelled by, and which of them are usable.

        With precomputed distances they are column numbers, and otherwise coordinates.
        """
        raise NotImplementedError

    @remembered("components_", "_anchors", "_known")
    def _searchable(self, metric: str) -> tuple[KnownRows, Array]:
        known, usable = self._anchor_rows()
        return KnownRows(known[usable], metric), np.append(np.flatnonzero(usable), -1)

    def _nearest(self, values: Any, radius: float) -> tuple[Array, Floats]:
        """For each row, the nearest usable anchor within the radius or -1, and how far."""
        (known, usable), metric = self._anchor_rows(), self._metric()[0]
        if metric == "precomputed":
            check_distances(values, self.n_features_in_)
            places = np.full(self.n_features_in_ + 1, -1)
            places[known[usable]] = np.flatnonzero(usable)
            nearest, distances = nearest_columns(values, radius, places[:-1] >= 0)
            return places[nearest], distances
        if not self._has_kernel(values, known):
            return nearest_columns(self._computed(values, known), radius, usable)
        search, numbers = self._searchable(metric)
        nearest, distances = search.nearest(values, radius)
        return numbers[nearest], distances
