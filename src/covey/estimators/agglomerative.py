"""The AgglomerativeClustering estimator."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_memory

from covey._types import Array, Floats, Labels
from covey.algorithms.hierarchy.connectivity import connected_edges
from covey.algorithms.hierarchy.pairwise import connected_pairwise_linkage, pairwise_linkage
from covey.algorithms.hierarchy.tree import cut, most_clusters
from covey.algorithms.hierarchy.ward import connected_ward_linkage, ward_linkage
from covey.estimators.common import input_array
from covey.estimators.parameters import Count, Rule, Values, check_parameters
from covey.estimators.remembered import remembered
from covey.neighbours.metrics import canonical_metric
from covey.neighbours.pairs import coordinate_pairs, pairs_of
from covey.rows.checks import finite_ranges, readable
from covey.rows.local import LocalRows

Height = Annotated[
    float, Rule("a number of at least 0", lambda value: isinstance(value, Real) and value >= 0)
]
Memory = Annotated[
    Any, Rule("a folder or a joblib.Memory", lambda v: isinstance(v, str) or hasattr(v, "cache"))
]


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Exact hierarchical clustering, with scikit-learn's interface.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if `distance_threshold` is given. Equal rows are not parted to reach it.
    metric : str or callable, default="euclidean"
        Ward's linkage takes only the default. The others take "manhattan", "cosine", "haversine",
        SciPy's other names, or "precomputed" for a square matrix of distances. A callable turns X
        into that matrix; with `connectivity`, it measures between two rows.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : matrix or callable, optional
        Only clusters that it joins may merge. A callable makes the matrix from X. Components that
        it leaves apart are joined where they are nearest, with a warning.
    compute_full_tree : "auto" or bool, default="auto"
        With `connectivity`, whether `children_` and `distances_` go on above the cut.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        Without `connectivity`, "complete" and "average" need 8 bytes times the square of the
        number of distinct rows.
    distance_threshold : float, optional
        Clusters this far apart or more are not merged.
    compute_distances : bool, default=False
        Set `distances_` even without `distance_threshold`.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
    linkage_ : array of shape (n_samples - 1, 4)
        The whole tree in SciPy's format: each merge's two children, height and number of rows.
    children_ : int array of shape (n_samples - 1, 2)
    distances_ : array of shape (n_samples - 1,)
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2, linkage="average").fit([[0], [1], [10], [12]])
    >>> model.labels_.tolist(), model.linkage_[:, 2].tolist()
    ([1, 1, 0, 0], [1.0, 2.0, 10.5])
    """

    def __init__(
        self,
        n_clusters: Count | None = 2,
        *,
        metric: str | Callable[..., Any] = "euclidean",
        memory: Memory | None = None,
        connectivity: Values | Callable[..., Any] | None = None,
        compute_full_tree: Literal["auto"] | bool = "auto",
        linkage: Literal["ward", "complete", "average", "single"] = "ward",
        distance_threshold: Height | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Build the tree of X, and cut it."""
        self._check_parameters()
        values = input_array(self, X, fitting=True, ensure_min_samples=2)
        if (self.n_clusters or 1) > (count := len(values)):
            raise ValueError(
                f"Cannot extract more clusters than samples: {self.n_clusters} clusters were "
                f"given for a tree with {count} leaves."
            )
        graph = self.connectivity(values) if callable(self.connectivity) else self.connectivity
        graph = None if graph is None else check_array(graph, accept_sparse="csr")
        build = _tree_of if self.memory is None else check_memory(self.memory).cache(_tree_of)
        tree, components = build(values, self.linkage, self._metric(), graph)
        if components > 1:
            warnings.warn(
                f"the number of connected components of the connectivity matrix is {components} "
                "> 1. Completing it to avoid stopping the tree early.",
                stacklevel=2,
            )
        k = self._cluster_count(tree)
        stops_early = self._stops_early(count)
        self.labels_ = cut(tree, k, in_order=stops_early)
        self.linkage_, self.n_clusters_ = tree, k
        self.n_leaves_, self.n_connected_components_ = count, components
        shown = tree[: count - k] if stops_early and self.linkage != "single" else tree
        self.children_ = shown[:, :2].astype(np.intp)
        self.__dict__.pop("distances_", None)
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = shown[:, 2].copy()
        self._known = None if self.metric == "precomputed" else values.copy()
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster of each row's nearest fitted row.

        With precomputed distances, X holds those from the new rows to the fitted ones.
        """
        values, metric = input_array(self, X, fitting=False), self._metric()
        finite_ranges(readable(values))
        if (known := self._known) is None:
            return self.labels_[values.argmin(axis=1)]
        if callable(metric) and self.connectivity is None:
            distances = np.asarray(metric(np.vstack([known, values])))[len(known) :, : len(known)]
            return self.labels_[distances.argmin(axis=1)]
        return self.labels_[self._pairs(metric).nearest(values)]

    @remembered("_known")
    def _pairs(self, metric: Any) -> Any:
        assert self._known is not None
        return coordinate_pairs(self._known, metric)

    def _metric(self) -> Any:
        return canonical_metric(self.metric, {})[0]

    def _check_parameters(self) -> None:
        check_parameters(self, AgglomerativeClustering)
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other "
                "needs to be None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if self.linkage == "ward" and self._metric() != "euclidean":
            raise ValueError(
                f"{self.metric} was provided as metric. Ward can only work with euclidean "
                "distances (i.e. 'euclidean' and 'l2')."
            )

    def _cluster_count(self, tree: Floats) -> int:
        if self.distance_threshold is not None:
            return 1 + int(np.count_nonzero(tree[:, 2] >= self.distance_threshold))
        assert self.n_clusters is not None
        if self.connectivity is not None or (most := most_clusters(tree)) >= self.n_clusters:
            return int(self.n_clusters)
        warnings.warn(
            f"Found {most} distinct clusters instead of n_clusters={self.n_clusters}, because "
            f"X has only {most} distinct rows; the rest are duplicates.",
            ConvergenceWarning,
            stacklevel=3,
        )
        return most

    def _stops_early(self, count: int) -> bool:
        """Whether scikit-learn would, which decides how it numbers the clusters."""
        if self.connectivity is None or self.n_clusters is None:
            return False
        if self.compute_full_tree == "auto":
            return bool(self.n_clusters >= max(100, 0.02 * count))
        return not self.compute_full_tree


def _tree_of(values: Array, linkage: str, metric: Any, connectivity: Any) -> tuple[Floats, int]:
    """The tree, and the number of connected components."""
    if connectivity is not None:
        pairs = pairs_of(values, metric)
        edges, components = connected_edges(connectivity, pairs)
        if linkage == "ward":
            return connected_ward_linkage(LocalRows(values), edges), components
        return connected_pairwise_linkage(pairs, linkage, edges), components
    if linkage == "ward":
        return ward_linkage(LocalRows(values)), 1
    if callable(metric):
        values, metric = check_array(metric(values), input_name="metric(X)"), "precomputed"
    return pairwise_linkage(pairs_of(values, metric), linkage), 1
