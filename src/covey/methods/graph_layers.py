"""Rows' communities at several scales, and which of those scales the rows bear out."""

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.algorithms.communities import RESOLUTIONS, Graph, fit_ladder, neighbour_count
from covey.metrics import scores_against
from covey.neighbours.graph import find_neighbours

_USUAL_RESOLUTION = 0.5
_FINER = 1.5  # times as many communities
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
        """The best layer, and then the best of the coarser and of the finer ones, if any."""
        ranked = [int(n) for n in np.argsort(-self._scores, kind="stable") if self.counts[n] > 1]
        if not ranked:
            return []
        best = ranked[0]
        others = [layer for layer in ranked if self._agreement(layer, best) < _ALIKE]
        coarser = [layer for layer in others if self.counts[layer] < self.counts[best]]
        finer = [layer for layer in others if self.counts[layer] >= _FINER * self.counts[best]]
        return [best, *coarser[:1], *finer[:1]]

    @property
    def _scores(self) -> Floats:
        """Each layer's mean ARI with the next on either side, plus its modularity.

        The finest layers always agree, as they are small knots of rows, but cut many links.
        """
        steps = [self._agreement(layer, layer + 1) for layer in range(len(RESOLUTIONS) - 1)]
        steadiness = np.convolve(np.pad(steps, 1, "edge"), [0.5, 0.5], "valid")
        return steadiness + 1 - self.cuts - _USUAL_RESOLUTION * self._crowding

    def _agreement(self, first: int, second: int) -> float:
        layers = self.ladder.layers
        return scores_against(layers[first], layers[second], self.grain_sizes)["ari"]
