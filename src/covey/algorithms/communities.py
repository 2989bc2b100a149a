"""Communities of a graph at a ladder of resolutions, by the Leiden algorithm (Traag et al. 2019).

The nodes are first gathered into grains, communities far finer than any layer. Each layer is then
found afresh on the small graph of grains, so that layers agree only where the graph makes them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from covey import _core
from covey._types import Array, Floats, Labels

RESOLUTIONS = 2.0 ** np.arange(-4, 5, 0.5)
_GRAIN_RESOLUTION = 128.0
_NEIGHBOURS = 20
_FADING = 10  # the ranks over which a neighbour's weight falls by a factor of e


class Graph:
    """A symmetric weighted graph. A node's link to itself holds the weight inside it."""

    def __init__(self, starts: Array, neighbours: Array, weights: Array) -> None:
        self.count = len(starts) - 1
        narrow = starts.astype(sparse.get_index_dtype(maxval=len(weights)))
        self.links = sparse.csr_array((weights, neighbours, narrow), (self.count, self.count))
        self.degrees = self.links.sum(axis=1).astype(np.float64)
        self._arrays = starts, neighbours, weights, self.degrees

    @classmethod
    def of_neighbours(cls, nearest: Array) -> "Graph":
        """Nearer neighbours weigh more, and mutual ones add up."""
        weights = np.exp(-np.arange(nearest.shape[1], dtype=np.float32) / _FADING)
        return cls(*_core.link_neighbours(nearest, weights))

    def aggregated(self, labels: Labels) -> "Graph":
        """The graph with one node for each label."""
        return Graph(*_core.aggregate_graph(*self._arrays, labels))

    def leaks(self, labels: Labels) -> Floats:
        """For each label, the share of its nodes' weight that goes to other labels."""
        joined = self.aggregated(labels)
        return 1 - joined.links.diagonal() / joined.degrees

    def cut_and_crowding(self, labels: Labels) -> tuple[float, float]:
        """The share of the weight between communities, and that which chance would put inside.

        Modularity is 1 - cut - resolution * crowding.
        """
        shares = np.bincount(labels, self.degrees) / self.degrees.sum()
        return float(shares @ self.leaks(labels)), float(shares @ shares)

    def smoothed(self, points: Floats, times: int) -> Floats:
        """Each node's point replaced by the weighted mean of its neighbours', again and again."""
        for _ in range(times):
            points = self.links @ points / self.degrees[:, None]
        return points

    def moved(self, labels: Labels, resolution: float, rng: np.random.Generator) -> Labels:
        """The labels once no node gains by joining a neighbour's community."""
        return renumbered(_core.move_nodes(*self._arguments(resolution, rng), labels))

    def refined(self, labels: Labels, resolution: float, rng: np.random.Generator) -> Labels:
        """Small connected pieces of the communities."""
        return renumbered(_core.refine_communities(*self._arguments(resolution, rng), labels))

    def _arguments(
        self, resolution: float, rng: np.random.Generator
    ) -> tuple[Array, Array, Array, Floats, float, Array]:
        order = rng.permutation(self.count).astype(np.int32)
        return *self._arrays, resolution / self.degrees.sum(), order


@dataclass(frozen=True)
class Ladder:
    """Each node's grain, the graph of the grains, and their communities at each resolution."""

    grains: Labels
    graph: Graph
    layers: list[Labels]

    def agreement(self) -> Floats:
        """The adjusted Rand index of every two layers, over the nodes."""
        members = sparse.hstack([membership(layer) for layer in self.layers], "csr", np.float64)
        shared = members.T @ members.multiply(np.bincount(self.grains)[:, None])
        counts = [layer.max() + 1 for layer in self.layers]
        layers = membership(np.repeat(np.arange(len(counts)), counts))
        nodes = len(self.grains)
        # The shares of all pairs of nodes that two layers both keep together.
        both = ((layers.T @ shared.power(2) @ layers).toarray() - nodes) / (nodes * (nodes - 1))
        own = both.diagonal()
        chance, most = np.outer(own, own), np.add.outer(own, own) / 2
        return np.divide(both - chance, most - chance, np.ones_like(both), where=most > chance)


def neighbour_count(rows: int) -> int:
    """Fewer for few rows, where many would reach across the groups."""
    return min(math.isqrt(rows), _NEIGHBOURS)


def fit_ladder(graph: Graph, rng: np.random.Generator) -> Ladder:
    grains = leiden(graph, _GRAIN_RESOLUTION, rng)
    coarse = graph.aggregated(grains)
    return Ladder(grains, coarse, [leiden(coarse, resolution, rng) for resolution in RESOLUTIONS])


def leiden(graph: Graph, resolution: float, rng: np.random.Generator) -> Labels:
    """Communities of high modularity. A higher resolution gives smaller ones."""
    labels = nodes = np.arange(graph.count, dtype=np.int32)
    while True:
        labels = graph.moved(labels, resolution, rng)
        pieces = graph.refined(labels, resolution, rng)
        if pieces.max() + 1 == graph.count:
            return pieces[nodes]
        graph, nodes = graph.aggregated(pieces), pieces[nodes]
        labels = _by_piece(labels, pieces)


def _by_piece(labels: Labels, pieces: Labels) -> Labels:
    """The label that each piece's nodes share."""
    shared = np.empty(pieces.max() + 1, np.int32)
    shared[pieces] = labels
    return shared


def membership(labels: Array) -> sparse.csr_array:
    """A matrix of nodes by labels, with a 1 at each node's own."""
    count = len(labels)
    starts = np.arange(count + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(count, np.float32), labels, starts))


def renumbered(labels: Array) -> Labels:
    """The labels as 0, 1, 2 and so on, with none unused."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]
