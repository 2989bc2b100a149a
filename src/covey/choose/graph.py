"""The neighbour graph on which the automatic choice judges density."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats, Mask
from covey.choose.quantiles import quantile
from covey.neighbours.protocol import SpanningTree
from covey.neighbours.search import CoordinateNeighbours

NEIGHBOURS = 10
LEAKY = 0.045  # clusters with a greater `cut_share` are not separated
_TREE_SAMPLES = 4
_STRAY, _REMOTE = 2.0, 8.0


class Graph:
    """Each point's nearest neighbours, nearest first."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self._search = CoordinateNeighbours(points, "euclidean")
        found = self._search.k_nearest(min(NEIGHBOURS + 1, len(points)))
        distances = distances_to(points, found)
        order = distances.argsort(axis=1)[:, 1:]
        self.neighbours = np.take_along_axis(found, order, axis=1)
        self.distances = np.take_along_axis(distances, order, axis=1)
        self.radii = self.distances[:, -1]

    @cached_property
    def tree(self) -> SpanningTree:
        return self._search.spanning_tree(_TREE_SAMPLES, alpha=1)

    @cached_property
    def strays(self) -> Mask:
        """The points that are much sparser than their own neighbours."""
        near = self.distances[:, 2]
        return near > _STRAY * quantile(near[self.neighbours.T], 0.5)

    @cached_property
    def remote(self) -> Mask:
        """The points that are far sparser than nine in ten of those they are connected with."""
        parts = parts_of(len(self.points), self.edges(NEIGHBOURS))
        usual = np.array([quantile(self.radii[parts == p], 0.9) for p in range(parts.max() + 1)])
        return self.radii > _REMOTE * usual[parts]

    def edges(self, count: int) -> Array:
        """The pairs from each point to its `count` nearest."""
        nearest = self.neighbours[:, :count]
        return np.column_stack([np.arange(len(nearest)).repeat(nearest.shape[1]), nearest.ravel()])

    @cached_property
    def mutual_edges(self) -> Array:
        edges = self.edges(NEIGHBOURS)
        return edges[self.distances.ravel() <= self.radii[edges[:, 1]]]


def parts_of(count: int, edges: Array) -> Array:
    """For each of so many points, the number of its connected component."""
    ends = edges.astype(np.int32).T
    graph = sparse.csr_array((np.ones(len(edges)), tuple(ends)), (count, count))
    return connected_components(graph)[1]


def distances_to(points: Floats, nearest: Array) -> Floats:
    """From each point to each of those in its row of `nearest`."""
    matrix, columns = _core.Matrix(points), np.ascontiguousarray(nearest.T, np.int32)
    return np.sqrt([matrix.squares_to(0, points, column) for column in columns]).T


def cut_share(neighbours: Array, labels: Array) -> float:
    """The links between neighbours that the labels cut, as a share of those that chance would."""
    chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return float(np.count_nonzero(labels[neighbours] != labels[:, None]) / neighbours.size / chance)
