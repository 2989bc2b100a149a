"""The DBSCAN estimator."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._types import NOISE, Labels, Mask
from covey.algorithms.dbscan import fit_dbscan
from covey.estimators.density import Algorithm, DensityEstimator
from covey.estimators.parameters import Count, NonNegative, Positive, check_parameters
from covey.rows.checks import checked_weights
from covey.rows.parallel import gathered


class DBSCAN(DensityEstimator):
    """Density-based clustering, with scikit-learn's interface, in memory linear in the rows.

    Parameters
    ----------
    eps : float, default=0.5
        Rows at most this far apart are neighbours.
    min_samples : int, default=5
        The rows, or the weight, that make a row core; the row itself counts.
    metric : str or callable, default="euclidean"
        "haversine" takes latitude and longitude, and `eps`, in radians. "precomputed" takes a
        square matrix of distances, dense or sparse. Those two, "euclidean", "cosine" and
        "manhattan" are quick. scikit-learn's other metrics, and sparse rows, compare all pairs.
    metric_params : dict, optional
        Keywords for the metric.
    p : float, optional
        The power of ``metric="minkowski"``; by default 2.
    algorithm, leaf_size, n_jobs
        Have no effect: covey picks its own search, and the result is the same.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        Noise is -1. A row that is not core joins its nearest core row within `eps`.
    core_sample_indices_ : array of shape (n_core_samples,)
    components_ : array of shape (n_core_samples, n_features)
        A copy of the core rows.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import DBSCAN
    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [6], [20]])
    >>> model.labels_.tolist(), model.predict([[7], [10]]).tolist()
    ([0, 0, 1, 1, -1], [1, -1])
    """

    def __init__(
        self,
        eps: Positive = 0.5,
        *,
        min_samples: Count = 5,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: Algorithm = "auto",
        leaf_size: Count = 30,
        p: NonNegative | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters of X. A weight counts as that many copies of its row."""
        check_parameters(self, DBSCAN)
        values = self._input(X, fitting=True)
        weights = checked_weights(sample_weight, values.shape[0], allow_negative=True)
        fit = fit_dbscan(self._neighbours(values), float(self.eps), int(self.min_samples), weights)
        self.labels_ = fit.labels
        self.core_sample_indices_ = core = _core.nonzero(fit.core)
        self.components_ = (
            gathered(values, core) if isinstance(values, np.ndarray) else values[core]
        )
        self._anchors = gathered(fit.anchors, core)
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster of each row's nearest core row within `eps`, or -1.

        With precomputed distances, X holds those from the new rows to the fitted ones.
        """
        nearest = self._nearest(self._input(X, fitting=False), float(self.eps))[0]
        labels, is_found = np.full(len(nearest), NOISE, np.int32), nearest >= 0
        labels[is_found] = self.labels_[self.core_sample_indices_[nearest[is_found]]]
        return labels

    def _anchor_rows(self) -> tuple[Any, Mask]:
        is_matrix = self.metric == "precomputed"
        return self.core_sample_indices_ if is_matrix else self.components_, self._anchors
