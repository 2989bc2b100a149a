"""The SpectralClustering estimator."""

import math
import warnings
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.utils import Tags

from covey._blas import one_blas_thread
from covey._memory import require_memory
from covey._types import Array, Labels
from covey.algorithms.hierarchy.tree import Leaves
from covey.algorithms.spectral.affinity import AffinityGraph
from covey.algorithms.spectral.textbook import Assignment, Textbook
from covey.estimators.common import generator, input_array
from covey.estimators.parameters import Count, NonNegative, Seed, Whole, between, check_parameters
from covey.neighbours.affinity import gaussian_affinity, neighbour_links
from covey.neighbours.precomputed import check_distances
from covey.rows.anywhere import rows_of
from covey.rows.local import LocalRows

Affinity = Literal[
    "rbf",
    "nearest_neighbors",
    "precomputed",
    "precomputed_nearest_neighbors",
    "additive_chi2",
    "chi2",
    "cosine",
    "laplacian",
    "linear",
    "poly",
    "polynomial",
    "sigmoid",
]

_GIVEN = ("precomputed", "precomputed_nearest_neighbors")
_BYTES_PER_PAIR = 25  # the matrix, the graph, a part of that, and a mask
_MOST_DENSE_COLUMNS, _SKETCH_COLUMNS = 64, 16


class _Rows(NamedTuple):
    """What is known of the rows apart from their affinities."""

    points: Array | None  # coordinates, or a sketch of wide, sparse ones
    order: Array  # which depends on their values alone
    firsts: Array  # the distinct rows
    kinds: Array  # each row's place among those

    @classmethod
    def of(cls, values: Any) -> "_Rows":
        if sparse.issparse(values):
            axes = np.random.default_rng(0).standard_normal((values.shape[1], _SKETCH_COLUMNS))
            values = values @ axes
        rows = LocalRows(values)
        firsts, kinds = Leaves.distinct(rows)
        return cls(rows.values, np.argsort(kinds, kind="stable"), firsts, kinds)


class SpectralClustering(ClusterMixin, BaseEstimator):
    """Cuts a graph of affinities where few links cross, with scikit-learn's interface.

    Equal rows share a label, and a few outliers join the nearest cluster and do not take one.

    Parameters
    ----------
    n_clusters : int, default=8
        At most 1,000.
    affinity : str or callable, default="rbf"
        "nearest_neighbors" links each row to its nearest, in memory linear in the rows.
        "precomputed" takes a square matrix of affinities, and "precomputed_nearest_neighbors" one
        of distances, dense or sparse. Any other is a kernel of scikit-learn's `pairwise_kernels`.
        A negative affinity is no link. If a kernel is too narrow or too wide to show clusters, the
        graph of nearest neighbours is cut in its place, with a warning.
    n_neighbors : int, default=10
        The row itself counts.
    gamma, degree, coef0 : float, default=1.0, 3 and 1
        For the named kernels that take them.
    kernel_params : dict, optional
        Keywords for a callable kernel.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        How eigenvectors become labels. With "kmeans" and no `n_components`, a graph of
        neighbours, or a given sparse one, is also searched for a clearly lower normalised cut.
    n_components : int, optional
        The eigenvectors that k-means sees; by default `n_clusters`, which the others always take.
    n_init : int, default=10
        The runs of k-means.
    random_state : int, RandomState, Generator or None
    eigen_solver, eigen_tol, n_jobs, verbose
        Have no effect: covey picks its own solver, and a tolerance that suits the eigenvalues.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
    affinity_matrix_ : array or sparse matrix of shape (n_samples, n_samples)
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import SpectralClustering
    >>> SpectralClustering(2, random_state=0).fit_predict([[0], [1], [2], [7], [8]]).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        eigen_solver: Literal["arpack", "lobpcg", "amg"] | None = None,
        n_components: Count | None = None,
        random_state: Seed = None,
        n_init: Count = 10,
        gamma: NonNegative = 1.0,
        affinity: Affinity | Callable[..., float] = "rbf",
        n_neighbors: Count = 10,
        eigen_tol: NonNegative | Literal["auto"] = "auto",
        assign_labels: Assignment = "kmeans",
        degree: NonNegative = 3,
        coef0: Annotated[float, between(-math.inf, math.inf)] = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: Whole | bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in _GIVEN
        tags.input_tags.positive_only = self.affinity == "precomputed_nearest_neighbors"
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the clusters of X."""
        check_parameters(self, SpectralClustering)
        values: Any = input_array(self, X, fitting=True, accept_sparse="csr", ensure_min_samples=2)
        count, k, rng = values.shape[0], int(self.n_clusters), generator(self.random_state)
        self._check_size(values)
        if self.affinity in _GIVEN:
            self.affinity_matrix_ = affinity = self._given_affinity(values)
            graph = AffinityGraph(affinity, np.arange(count), k)
            self.labels_ = self._cut(graph, None, rng)
            return self
        if sparse.issparse(values) and values.shape[1] <= _MOST_DENSE_COLUMNS:
            values = values.toarray()
        rows_of(values)  # says where a value is not finite
        rows = _Rows.of(values)
        is_kernel = self.affinity != "nearest_neighbors"
        affinity = self._kernel(values) if is_kernel else self._neighbours(values, rows, rng)
        self.affinity_matrix_ = affinity
        labels = rows.kinds if len(rows.firsts) <= k else self._labels(values, rows, rng)
        found, numbers = np.unique(labels[rows.firsts], return_inverse=True)
        self.labels_ = numbers.astype(np.int32)[rows.kinds]
        if len(found) < k:
            is_few = len(rows.firsts) < k
            cause = (
                f"X has only {len(found)} distinct rows" if is_few else "the graph shows no more"
            )
            warnings.warn(
                f"Found {len(found)} distinct clusters instead of n_clusters={k}, because {cause}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _check_size(self, values: Any) -> None:
        count, is_given = values.shape[0], self.affinity in _GIVEN
        if is_given and values.shape[1] != count:
            raise ValueError(f"a precomputed matrix must be square, but is {values.shape}")
        if self.n_clusters > count:
            raise ValueError(f"n_samples={count} should be >= n_clusters={self.n_clusters}")
        if self.affinity in ("nearest_neighbors", "precomputed_nearest_neighbors"):
            if self.n_neighbors > count:
                raise ValueError(f"n_samples={count} should be >= n_neighbors={self.n_neighbors}")
        elif not (is_given and sparse.issparse(values)):
            advice = "affinity='nearest_neighbors' needs little"
            require_memory(_BYTES_PER_PAIR * count**2, f"a graph of all {count:,} rows", advice)

    def _given_affinity(self, matrix: Any) -> Any:
        if self.affinity == "precomputed":
            rows_of(matrix)  # says where a value is not finite
            is_symmetric = not (matrix != matrix.T).sum()
            return matrix if is_symmetric else _averaged(matrix.astype(np.float64))
        check_distances(matrix)
        search = NearestNeighbors(n_neighbors=int(self.n_neighbors), metric="precomputed")
        return _averaged(search.fit(matrix).kneighbors_graph(matrix))

    def _kernel(self, values: Any) -> Array:
        if self.affinity == "rbf" and not sparse.issparse(values):
            return gaussian_affinity(values, float(self.gamma))
        named = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        keywords = (self.kernel_params or {}) if callable(self.affinity) else named
        with one_blas_thread():
            kernel = pairwise_kernels(
                values.astype(np.float64), metric=self.affinity, filter_params=True, **keywords
            )
        if not np.isfinite(kernel).all():
            first, second = np.argwhere(~np.isfinite(kernel))[0]
            raise ValueError(f"the kernel of rows {first} and {second} is {kernel[first, second]}")
        return kernel

    def _neighbours(self, values: Any, rows: _Rows, rng: np.random.Generator) -> sparse.csr_matrix:
        count, distinct = min(int(self.n_neighbors), values.shape[0]), len(rows.firsts)
        if distinct < values.shape[0] or self.affinity != "nearest_neighbors":
            count = min(count, max(distinct // int(self.n_clusters), 2), distinct)
        if sparse.issparse(values):
            return _averaged(kneighbors_graph(values.astype(np.float64), count, include_self=True))
        seed = int(rng.integers(2**31))
        links = neighbour_links(values, rows.firsts, rows.kinds, count - 1, seed)
        return sparse.csr_matrix(_averaged(links))

    def _labels(self, values: Any, rows: _Rows, rng: np.random.Generator) -> Labels:
        k = int(self.n_clusters)
        if k == 1:
            return np.zeros(values.shape[0], np.int32)
        graph = AffinityGraph(self.affinity_matrix_, rows.order, k)
        if self.affinity == "nearest_neighbors":
            return self._cut(graph, rows.points, rng)
        if graph.is_informative():
            labels = self._cut(graph, rows.points, rng)
            if not graph.is_cut_at_outliers(labels):
                return labels
        warnings.warn(
            "The kernel is too narrow or too wide for these rows, so their graph of nearest "
            "neighbours was cut instead. To use the kernel, scale X or change gamma.",
            ConvergenceWarning,
            stacklevel=3,
        )
        graph = AffinityGraph(self._neighbours(values, rows, rng), rows.order, k)
        return self._cut(graph, rows.points, rng)

    def _cut(self, graph: AffinityGraph, points: Array | None, rng: np.random.Generator) -> Labels:
        textbook = Textbook(self.assign_labels, self.n_components, int(self.n_init))
        is_plain = self.assign_labels == "kmeans" and self.n_components is None
        search = is_plain and self.affinity in ("nearest_neighbors", *_GIVEN)
        return graph.cut(points, textbook, rng, search)


def _averaged(matrix: Any) -> Any:
    return matrix / 2 + matrix.T / 2
