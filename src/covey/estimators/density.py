"""What DBSCAN and HDBSCAN share: their metrics, and the input that goes with each."""

from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from covey._types import Array, Floats, Mask
from covey.estimators.common import input_array
from covey.neighbours.metrics import METRICS
from covey.neighbours.precomputed import MatrixNeighbours, check_distances, nearest_columns
from covey.neighbours.protocol import Neighbours
from covey.neighbours.search import CoordinateNeighbours, nearest_known

Algorithm = Literal["auto", "ball_tree", "kd_tree", "brute"]

_OTHER_NAMES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


class DensityEstimator(ClusterMixin, BaseEstimator):
    metric: str
    metric_params: dict[str, Any] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.pairwise = inputs.sparse = inputs.positive_only = self.metric == "precomputed"
        return tags

    def _metric_name(self) -> str:
        extras = dict(self.metric_params or {})
        name = _OTHER_NAMES.get(self.metric, self.metric) if isinstance(self.metric, str) else None
        if name == "minkowski":
            power = extras.pop("p", getattr(self, "p", None))
            if power is None or (isinstance(power, Real) and power in (1, 2)):
                name = "manhattan" if power == 1 else "euclidean"
        if name not in METRICS:
            raise ValueError(
                f"The 'metric' parameter must be one of {', '.join(METRICS)}, or minkowski with "
                f"p of 1 or 2; got {self.metric!r}. For another, pass its distances as precomputed."
            )
        if extras:
            raise ValueError(f"the {name} metric takes no metric_params, but got {sorted(extras)}")
        return name

    def _input(self, X: ArrayLike, *, fitting: bool, **checks: Any) -> Any:
        sparse = "csr" if self._metric_name() == "precomputed" else False
        return input_array(self, X, fitting=fitting, accept_sparse=sparse, **checks)

    def _neighbours(self, values: Any) -> Neighbours:
        metric = self._metric_name()
        return (
            MatrixNeighbours(values)
            if metric == "precomputed"
            else CoordinateNeighbours(values, metric)
        )

    def _nearest(
        self, X: ArrayLike, known: Array, usable: Mask, radius: float
    ) -> tuple[Array, Floats]:
        """For each row of X, the nearest usable known row within the radius or -1, and how far.

        With precomputed distances `known` holds column numbers, and otherwise coordinates.
        """
        values, metric = self._input(X, fitting=False), self._metric_name()
        if metric == "precomputed":
            check_distances(values, self.n_features_in_)
            places = np.full(self.n_features_in_ + 1, -1)
            places[known[usable]] = np.flatnonzero(usable)
            nearest, distances = nearest_columns(values, radius, places[:-1] >= 0)
            return places[nearest], distances
        nearest, distances = nearest_known(known[usable], values, metric, radius)
        return np.append(np.flatnonzero(usable), -1)[nearest], distances
