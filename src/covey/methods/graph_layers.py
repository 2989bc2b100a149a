"""Rows' communities at several scales, and which of those scales the rows bear out."""

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.algorithms.communities import RESOLUTIONS, Graph, fit_ladder
from covey.metrics import scores_against
from covey.neighbours.graph import find_neighbours

_NEIGHBOURS = 20
_ROWS_PER_NEIGHBOUR = 5
_REACH = 2  # the layers on either side that a layer is compared with
_NEATER = 0.87  # than a cloud; between two clouds, the ratio stays above 0.9
_ALIKE = 0.85  # the ARI above which a layer is no alternative to another


class Layers:
    """The communities of two or more distinct rows. With an `origin`, only directions count.

    Layers are known by their number, from 0 for the coarsest.
    """

    def __init__(self, values: Array, origin: Floats | None, seed: int) -> None:
        self.neighbours = int(np.clip(len(values) // _ROWS_PER_NEIGHBOUR, 1, _NEIGHBOURS))
        found = find_neighbours(values, self.neighbours, seed, origin)
        self.is_exact, self.graph = found.is_exact, Graph.of_neighbours(found.nearest)
        self.ladder = fit_ladder(self.graph, np.random.default_rng(seed))
        self.counts = np.array([layer.max() + 1 for layer in self.ladder.layers])
        self._seed, self.grain_sizes = seed, np.bincount(self.ladder.grains)

    def labels(self, layer: int) -> Labels:
        """Each row's community, once single rows have had their say."""
        labels = self.ladder.layers[layer][self.ladder.grains]
        return self.graph.moved(labels, RESOLUTIONS[layer], np.random.default_rng(self._seed))

    @cached_property
    def chosen(self) -> list[int]:
        """The steadiest layer, and then the steadiest of the coarser and of the finer ones."""
        ranked = [int(n) for n in np.argsort(-self.steadiness, kind="stable") if self.counts[n] > 1]
        if not ranked:
            return []
        others = [layer for layer in ranked if self._agreement(layer, ranked[0]) < _ALIKE]
        coarser = [layer for layer in others if self.counts[layer] < self.counts[ranked[0]]]
        finer = [layer for layer in others if self.counts[layer] > self.counts[ranked[0]]]
        return [ranked[0], *coarser[:1], *finer[:1]]

    @cached_property
    def steadiness(self) -> Floats:
        """Each layer's mean ARI with those around it."""
        size = len(RESOLUTIONS)
        pairs = np.full((size, size), np.nan)
        for first in range(size):
            for second in range(first + 1, min(first + _REACH + 1, size)):
                pairs[first, second] = pairs[second, first] = self._agreement(first, second)
        return np.nanmean(pairs, axis=1)

    def shortfalls(self) -> Floats:
        """At each resolution, how far the best layer's modularity is from 1."""
        joined = [self.ladder.graph.aggregated(layer) for layer in self.ladder.layers]
        total = self.graph.degrees.sum()
        cut = np.array([1 - graph.links.diagonal().sum() / total for graph in joined])
        crowding = np.array([np.square(graph.degrees / total).sum() for graph in joined])
        return (cut + np.outer(RESOLUTIONS, crowding)).min(axis=1)

    def _agreement(self, first: int, second: int) -> float:
        layers = self.ladder.layers
        return scores_against(layers[first], layers[second], self.grain_sizes)["ari"]


def has_groups(points: Floats, by_direction: bool, rng: np.random.Generator) -> bool:
    """Whether principal components fall into communities more neatly than a Gaussian's do."""
    cloud = rng.normal(points.mean(axis=0), points.std(axis=0), points.shape)
    real, null = (
        Layers(rows, rows.mean(axis=0) if by_direction else None, 0).shortfalls()
        for rows in (points, cloud)
    )
    return bool((real < _NEATER * null).any())
