"""Rows' communities at several scales, and which of those scales the rows bear out."""

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.algorithms.communities import RESOLUTIONS, Graph, fit_ladder, neighbour_count
from covey.metrics import scores_against
from covey.neighbours.graph import find_neighbours

_REACH = 1  # the layers on either side that a layer is compared with
_ALIKE = 0.85  # the ARI above which a layer is no alternative to another


class Layers:
    """The communities of two or more distinct rows. With an `origin`, only directions count.

    Layers are known by their number, from 0 for the coarsest.
    """

    def __init__(self, values: Array, origin: Floats | None, seed: int) -> None:
        self.neighbours = neighbour_count(len(values))
        found = find_neighbours(values, self.neighbours, seed, origin)
        self.is_exact, self.graph = found.is_exact, Graph.of_neighbours(found.nearest)
        self.ladder = fit_ladder(self.graph, np.random.default_rng(seed))
        self.counts = np.array([layer.max() + 1 for layer in self.ladder.layers])
        terms = [self.ladder.graph.cut_and_crowding(layer) for layer in self.ladder.layers]
        self.cuts, self._crowding = np.transpose(terms)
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
        return np.nanmean(pairs, axis=1) - self.cuts - self._crowding / 2

    def _agreement(self, first: int, second: int) -> float:
        layers = self.ladder.layers
        return scores_against(layers[first], layers[second], self.grain_sizes)["ari"]
