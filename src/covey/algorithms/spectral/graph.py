"""Sums over a symmetric graph, sparse or dense, whose nodes have labels."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from covey._types import Array, Floats

Graph = Any  # a CSR array, or a dense one

_DENSE_CELLS = 20_000  # a smaller table takes longer to make sparse than to use


def dense(table: Graph) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def scaled(graph: Graph, roots: Array) -> Graph:
    """With each edge divided by the numbers at both its ends."""
    if not sparse.issparse(graph):
        return graph / roots / roots[:, None]
    weights = graph.data / roots.repeat(np.diff(graph.indptr)) / roots[graph.indices]
    return sparse.csr_array((weights, graph.indices, graph.indptr), graph.shape)


def islands_of(graph: Graph) -> Array:
    """The number of each node's connected component."""
    if sparse.issparse(graph):
        return connected_components(graph, directed=False)[1]
    # SciPy would first list every edge, which takes longer than the eigenvectors.
    linked, islands, count = graph > 0, np.full(len(graph), -1), 0
    while (unseen := islands < 0).any():
        frontier = np.flatnonzero(unseen)[:1]
        while len(frontier):
            islands[frontier] = count
            frontier = np.flatnonzero(linked[frontier].any(axis=0) & (islands < 0))
        count += 1
    return islands


def members_of(labels: Array) -> Graph:
    """Nodes by clusters, with a 1 where a node belongs."""
    count, k = len(labels), int(labels.max()) + 1
    if count * k <= _DENSE_CELLS:
        return np.eye(k, dtype=np.float32).take(labels, axis=0)
    return sparse.csr_array((np.ones(count, np.float32), labels, np.arange(count + 1)))


def means_of(points: Array, labels: Array) -> Floats:
    """Each cluster's mean, measured from the first point."""
    sums = members_of(labels).T @ (points - points[0].astype(np.float64))
    return sums / np.bincount(labels)[:, None]


def votes_of(graph: Graph, labels: Array) -> Graph:
    """Nodes by clusters: the weight of the edges from each to each."""
    members = members_of(labels)
    return graph @ members if sparse.issparse(graph) else (members.T @ graph).T


def links_of(graph: Graph, labels: Array) -> Floats:
    """Clusters by clusters: the weight of the edges from each to each."""
    return dense(members_of(labels).T.astype(np.float64) @ votes_of(graph, labels))


def leaks_of(links: Floats) -> Floats:
    """The share of each cluster's edges that leave it. Their sum is the normalised cut."""
    return 1 - links.diagonal() / np.maximum(links.sum(axis=1), 1e-30)


def faults_of(graph: Graph, labels: Array, k: int, least: float) -> tuple[int, float]:
    """How many of k clusters have under `least` nodes, and the normalised cut."""
    tiny = np.count_nonzero(np.bincount(labels, minlength=k) < least)
    return int(tiny), float(leaks_of(links_of(graph, labels)).sum())
