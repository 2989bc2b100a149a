"""What KMeans and MiniBatchKMeans share: all that follows from having centres."""

import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from covey._types import Array, Floats, Labels
from covey.algorithms.lloyd import to_sphere
from covey.estimators.common import (
    OnDevice,
    checked_array,
    column_count,
    input_anywhere,
    result_type,
)
from covey.estimators.parameters import Values
from covey.estimators.remembered import remembered
from covey.rows.anywhere import per_row, rows_of
from covey.rows.checks import finite_ranges
from covey.rows.homes import home_of
from covey.rows.protocols import KMeansRows

Init = Literal["k-means++", "random"] | Values | Callable[..., ArrayLike]


class _Centres(NamedTuple):
    points: Floats
    corners: Floats  # of the box around them
    on_sphere: bool

    def against(
        self, values: Any, weights: Any = None, device: str | None = None
    ) -> tuple[Any, Floats]:
        """The rows, and the centres in their units."""
        rows = rows_of(
            values, weights, on_sphere=self.on_sphere, points=self.corners, device=device
        )
        return rows, rows.units.to_working(self.points)

    def nearest(self, values: Any) -> Any:
        rows, centres = self.against(values)
        return rows.nearest(centres)

    def distances(self, values: Any) -> Any:
        rows, centres = self.against(values)
        distances = rows.distances(centres)
        if self.on_sphere:
            distances *= distances
            distances /= 2
        return rows.units.from_working(distances)


class CentresEstimator(
    OnDevice, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    n_clusters: int
    init: Init
    random_state: Any
    cluster_centers_: Floats

    def __getstate__(self) -> dict[str, Any]:
        """The state without lazy labels, which would take the training rows along."""
        state = dict(super().__getstate__())
        if home_of(state.get("labels_")) == "dask":
            del state["labels_"]
        return state

    @property
    def _on_sphere(self) -> bool:
        return False

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def predict(self, X: ArrayLike) -> Labels:
        """The index of each row's nearest centre."""
        values = self._input(X, fitting=False)
        nearest = self._centres(column_count(values)).nearest
        return per_row(values, nearest, np.int32, device=self._gpu(values))

    def transform(self, X: ArrayLike) -> Array:
        """Each row's distance to each centre: float32 for float32 rows, otherwise float64."""
        return self._transform(self._input(X, fitting=False))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the inertia of X about the fitted centres."""
        values = self._input(X, fitting=False)
        fitted = self._centres(column_count(values))
        rows, centres = fitted.against(values, sample_weight, self._gpu(values))
        totals = rows.partition(len(centres)).assign(centres)
        return -float(self._inertia(rows, totals.inertia))

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags

    def _input(self, X: ArrayLike, *, fitting: bool) -> Any:
        return input_anywhere(self, X, fitting=fitting, accept_sparse="csr")

    def _transform(self, values: Any) -> Array:
        centres = self._centres(column_count(values))
        dtype, width = result_type(values), len(centres.points)
        return per_row(values, centres.distances, dtype, width, device=self._gpu(values))

    @remembered("cluster_centers_", "metric")
    def _centres(self, columns: int) -> _Centres:
        """A checked copy of the centres, which may have been set by hand."""
        centres = checked_array(self.cluster_centers_, "cluster_centers_", (None, columns))
        if not len(centres):
            raise ValueError("cluster_centers_ is empty")
        # Scaling fitted centres again could change their last bits, and so a label.
        if self._on_sphere and np.abs(np.linalg.norm(centres, axis=1) - 1).max() > 1e-12:
            centres = to_sphere(centres)
        return _Centres(centres, np.array(finite_ranges(centres)), self._on_sphere)

    def _check_count(self, count: int) -> None:
        if count < self.n_clusters:
            raise ValueError(f"n_samples={count} should be >= n_clusters={self.n_clusters}.")

    def _given_start(self, values: Any, rows: KMeansRows) -> Callable[[], Floats]:
        """A source of starting centres in working units, from an array or callable `init`."""
        init, is_seeded = self.init, isinstance(self.random_state, np.random.Generator)
        state = self.random_state if is_seeded else check_random_state(self.random_state)

        def start() -> Floats:
            centres = init(values, self.n_clusters, random_state=state) if callable(init) else init
            centres = checked_array(centres, "init", (None, None))
            if centres.shape != (self.n_clusters, rows.columns):
                raise ValueError(
                    f"The shape of the initial centers {centres.shape} does not match the number "
                    f"of clusters {self.n_clusters} and the number of features {rows.columns}."
                )
            return rows.units.to_working(centres)

        return start

    def _warn_of_duplicates(self, weights: Floats, is_weighted: bool, stacklevel: int) -> None:
        if (found := np.count_nonzero(weights)) < self.n_clusters:
            kind = "directions" if self._on_sphere else "rows"
            kind += " that have weight" if is_weighted else ""
            warnings.warn(
                f"Found {found} distinct clusters instead of n_clusters={self.n_clusters}, because "
                f"X has only {found} distinct {kind}; the rest are duplicates.",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )

    @staticmethod
    def _inertia(rows: KMeansRows, working: float | Floats) -> Floats:
        # Between unit vectors, one minus the cosine is half the squared distance.
        return rows.units.inertia(working) / (2 if rows.on_sphere else 1)
