"""The neighbour graph on which the automatic choice judges density."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from covey._cached import cached_property
from covey._types import Array, Floats, Mask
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
        distances = np.linalg.norm(points[found] - points[:, None], axis=2)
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
        return near > _STRAY * np.median(near[self.neighbours], axis=1)

    @cached_property
    def remote(self) -> Mask:
        """The points that are far sparser than nine in ten of those they are connected with."""
        edges = self.edges(NEIGHBOURS).astype(np.int32)
        graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (len(self.points),) * 2)
        count, parts = connected_components(graph)
        usual = np.array([np.quantile(self.radii[parts == part], 0.9) for part in range(count)])
        return self.radii > _REMOTE * usual[parts]

    def edges(self, count: int) -> Array:
        """The pairs from each point to its `count` nearest."""
        nearest = self.neighbours[:, :count]
        return np.column_stack([np.arange(len(nearest)).repeat(nearest.shape[1]), nearest.ravel()])

    @cached_property
    def mutual_edges(self) -> Array:
        edges = self.edges(NEIGHBOURS)
        return edges[self.distances.ravel() <= self.radii[edges[:, 1]]]


def cut_share(neighbours: Array, labels: Array) -> float:
    """The links between neighbours that the labels cut, as a share of those that chance would."""
    chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return float(np.mean(labels[neighbours] != labels[:, None]) / chance)
