"""Spectral clustering of any matrix of affinities, as the estimator is given them."""

import numpy as np
from scipy import sparse

from covey._cached import cached_property
from covey._types import NOISE, Array, Labels
from covey.algorithms.spectral.fit import TINY_SHARE, fit_spectral
from covey.algorithms.spectral.graph import Graph, islands_of
from covey.algorithms.spectral.textbook import Textbook
from covey.neighbours.search import nearest_known

_NEGLIGIBLE = 1e-6  # of the median row's total affinity
_FLAT = 1e-6  # of the greatest affinity: smaller differences are lost in the solver
_MOST_SPARSE_FILL = 0.1
_SOLID_ROWS = 10  # so many are a group, and not outliers, among however many others
_LEAST_NEIGHBOURS, _FEW_NEIGHBOURS = 1.5, 5
_LOPSIDED = 0.25  # of an even cluster


class AffinityGraph:
    """The links that count in a symmetric matrix, to be cut in k.

    Nodes are the rows in the given `order`. Loops, and negative and negligible links, are left out.
    """

    def __init__(self, affinity: Graph, order: Array, k: int) -> None:
        self._affinity, self._order, self._k = affinity, order, k
        self._graph = _pruned(affinity, order)
        self._sizes = np.bincount(islands_of(self._graph))
        self._even = len(order) / k
        self._least = _least_cluster(self._sizes, k, TINY_SHARE * self._even)

    @cached_property
    def _strongest(self) -> Array:
        """Each node's strongest link."""
        found = self._graph.max(axis=1)
        return found.toarray().ravel() if sparse.issparse(found) else found

    @cached_property
    def _neighbours(self) -> float:
        """How many links as strong as its strongest make up the median node's degree."""
        return float(np.median(self._graph.sum(axis=1) / np.maximum(self._strongest, _NEGLIGIBLE)))

    def is_informative(self) -> bool:
        """Whether links differ, reach past the nearest row, and leave out no possible cluster."""
        left_out = self._sizes[self._sizes < max(self._least, 2)].sum()
        if left_out > self._even / 2 or self._neighbours < min(_LEAST_NEIGHBOURS, self._even / 4):
            return False
        return self._neighbours < (1 - _FLAT) * (len(self._order) - 1)

    def is_cut_at_outliers(self, labels: Labels) -> bool:
        """Whether a cluster is small, though rows have too few neighbours to vouch for that."""
        is_lopsided = np.bincount(labels).min() < _LOPSIDED * self._even
        return bool(is_lopsided and self._neighbours < _FEW_NEIGHBOURS)

    def cut(
        self, points: Array | None, textbook: Textbook, rng: np.random.Generator, search: bool
    ) -> Labels:
        """Each row's cluster. Rows in tiny pieces go by their `points`, or else their links."""
        order, graph = self._order, self._graph
        search = search and sparse.issparse(graph)
        fit = fit_spectral(
            graph.astype(np.float32) if search else graph,
            np.zeros((len(order), 1)) if points is None else points[order],
            self._k,
            rng,
            least=self._least,
            textbook=textbook,
            search=search,
        )
        labels = np.empty_like(fit.labels)
        labels[order] = fit.labels
        if (left := labels == NOISE).any():
            labels[left] = labels[~left][self._nearest(left, points)]
        return labels

    def _nearest(self, left: Array, points: Array | None) -> Array:
        """For each row that is left, the nearest of the others."""
        if points is not None:
            return nearest_known(points[~left], points[left], "euclidean", np.inf)[0]
        return np.ravel(self._affinity[np.ix_(left, ~left)].argmax(axis=1))


def _pruned(affinity: Graph, order: Array) -> Graph:
    """The graph, scaled to a median degree of 1. It is sparse if few links are left."""
    if sparse.issparse(affinity):
        graph = sparse.csr_array(affinity, dtype=np.float64)[order][:, order]
        graph = graph - sparse.diags_array(graph.diagonal())
        weights = graph.data
    else:
        graph = weights = np.empty(affinity.shape)
        for place, row in enumerate(order):
            graph[place] = affinity[row].take(order)
        np.fill_diagonal(graph, 0)
    np.maximum(weights, 0, out=weights)
    weights /= weights.max(initial=0) or 1
    degrees = graph.sum(axis=1)
    weights /= max(np.median(degrees[degrees > 0]), 1e-100) if degrees.any() else 1
    is_kept = weights >= _NEGLIGIBLE
    weights *= is_kept
    if sparse.issparse(graph):
        graph.eliminate_zeros()
    elif np.count_nonzero(is_kept) <= _MOST_SPARSE_FILL * graph.size:
        places = np.flatnonzero(is_kept)
        return sparse.csr_array((graph.take(places), np.divmod(places, len(graph))), graph.shape)
    return graph


def _least_cluster(sizes: Array, k: int, tiny: float) -> float:
    """The fewest rows that may be a cluster, in a graph whose islands have these sizes."""
    linked = np.sort(sizes[sizes > 1])[::-1]
    # The k largest islands are the clusters if there are no others, or if each is solid.
    if len(linked) == k or (len(linked) > k and linked[k - 1] >= _SOLID_ROWS):
        return min(max(tiny, 2), linked[k - 1])
    return min(tiny, _SOLID_ROWS)
