"""The HDBSCAN estimator."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils.validation import check_is_fitted

from covey._types import NOISE, Array, Floats, Labels, Mask
from covey.algorithms.hdbscan import Selection, cut, fit_hdbscan
from covey.estimators.density import Algorithm, DensityEstimator
from covey.estimators.parameters import Count, NonNegative, Positive, at_least, check_parameters
from covey.neighbours.metrics import embedded


class HDBSCAN(DensityEstimator):
    """Density-based clustering for groups of different densities, with scikit-learn's interface.

    Parameters
    ----------
    min_cluster_size : int, default=5
    min_samples : int, optional
        A row's density is read from its distance to this many rows, itself included. The default
        is `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that are at most this far apart are merged.
    max_cluster_size : int, optional
        For "eom": larger clusters are passed over in favour of their parts.
    metric : str or callable, default="euclidean"
        "haversine" takes latitude and longitude in radians. "precomputed" takes a square matrix of
        distances, dense or sparse. Those two, "euclidean", "cosine" and "manhattan" are quick.
        scikit-learn's other metrics, and sparse rows, compare all pairs.
    metric_params : dict, optional
        Keywords for the metric.
    alpha : float, default=1.0
        Distances between rows, but not core distances, are divided by this.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The clusters that last longest, or the finest ones.
    allow_single_cluster : bool, default=False
    store_centers : {"centroid", "medoid", "both"}, optional
    algorithm, leaf_size, n_jobs, copy
        Have no effect: covey picks its own search, and never writes to X.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Noise is -1.
    probabilities_ : array of shape (n_samples,)
        1 at the heart of a cluster, less towards its edge, and 0 for noise.
    centroids_, medoids_ : arrays of shape (n_clusters, n_features)
        As `store_centers` asks, weighted by `probabilities_`.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import HDBSCAN
    >>> HDBSCAN(3).fit_predict([[0], [0.1], [0.2], [10], [12], [14], [90]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    def __init__(
        self,
        min_cluster_size: Annotated[int, at_least(2)] = 5,
        min_samples: Count | None = None,
        cluster_selection_epsilon: NonNegative = 0.0,
        max_cluster_size: Count | None = None,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: Positive = 1.0,
        algorithm: Algorithm = "auto",
        leaf_size: Count = 40,
        n_jobs: int | None = None,
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        allow_single_cluster: bool = False,
        store_centers: Literal["centroid", "medoid", "both"] | None = None,
        copy: bool | Literal["warn"] = True,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the clusters of X."""
        check_parameters(self, HDBSCAN)
        precomputed = self.metric == "precomputed"
        if precomputed and self.store_centers:
            raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        values = self._input(X, fitting=True, ensure_min_samples=2)
        count, min_samples = values.shape[0], int(self.min_samples or self.min_cluster_size)
        if min_samples > count:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({count})"
            )
        self._tree = self._neighbours(values).spanning_tree(min_samples, float(self.alpha))
        selection = Selection(
            int(self.min_cluster_size),
            self.cluster_selection_method,
            float(self.cluster_selection_epsilon),
            self.max_cluster_size,
            bool(self.allow_single_cluster),
        )
        fit = fit_hdbscan(self._tree, selection)
        self.labels_, self.probabilities_ = fit.labels, fit.probabilities
        self._reaches = fit.reaches
        self._known = np.arange(count) if precomputed else values.copy()
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = self._centres(self._centroid)
        if self.store_centers in ("medoid", "both"):
            self.medoids_ = self._centres(self._medoid)
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster of each row's nearest fitted row, or -1 if it is beyond that cluster's reach.

        With precomputed distances, X holds those from the new rows to the fitted ones.
        """
        values = self._input(X, fitting=False)
        nearest, distances = self._nearest(values, float(self._reaches.max(initial=0) * self.alpha))
        labels = np.where(nearest >= 0, self.labels_[nearest], np.int32(NOISE))
        labels[distances / self.alpha > np.append(self._reaches, 0)[labels]] = NOISE
        return labels

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Labels:
        """The labels that DBSCAN gives its core rows at ``eps=cut_distance``; other rows get -1."""
        check_is_fitted(self)
        return cut(self._tree, cut_distance, min_cluster_size)

    def _anchor_rows(self) -> tuple[Any, Mask]:
        return self._known, np.broadcast_to(True, len(self.labels_))

    def _centres(self, centre_of: Any) -> Floats:
        order = np.argsort(self.labels_, kind="stable")
        starts = np.searchsorted(self.labels_[order], np.arange(len(self._reaches)))
        centres = []
        for members in np.split(order, starts)[1:]:
            points: Any = self._known[members]
            points = points.toarray() if sparse.issparse(points) else points
            centres.append(centre_of(points.astype(np.float64), self.probabilities_[members]))
        return np.reshape(centres, (-1, self.n_features_in_))

    def _centroid(self, points: Floats, weights: Floats) -> Floats:
        if self._metric()[0] != "haversine":
            return points[0] + np.average(points - points[0], axis=0, weights=weights)
        x, y, z = weights @ embedded(points, "haversine").values  # right across the date line too
        return np.array([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])

    def _medoid(self, points: Floats, weights: Floats) -> Array:
        metric, extras = self._metric()
        # Differences keep their digits far from the origin; other metrics may need the rows.
        shifted = points - points[0] if metric in ("euclidean", "manhattan") else points
        if metric in ("euclidean", "manhattan", "cosine"):
            shifted = shifted / (np.abs(shifted).max() or 1)  # so that squares stay in range
        chunks = pairwise_distances_chunked(shifted, metric=metric, working_memory=64, **extras)
        return points[np.concatenate([chunk @ weights for chunk in chunks]).argmin()]
