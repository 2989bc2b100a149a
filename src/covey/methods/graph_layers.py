"""Rows' communities at several scales, and which of those scales the rows bear out."""

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.algorithms.communities import RESOLUTIONS, Graph, fit_ladder, neighbour_count
from covey.neighbours.graph import find_neighbours

_USUAL_RESOLUTION, _MODULARITY_WEIGHT = 0.375, 2.0
_DOUBT = 0.2  # the difference in score at which a layer counts e times as much as another
# An alternative has an ARI with the answer under this, and so many times more or fewer clusters.
_ALIKE, _STEP = 0.85, 1.4


class Layers:
    """The communities of two or more distinct rows. With an `origin`, only directions count.

    Layers are known by their number, from 0 for the coarsest.
    """

    def __init__(
        self, values: Array, origin: Floats | None, seed: int, device: str | None = None
    ) -> None:
        self.neighbours = neighbour_count(len(values))
        found = find_neighbours(values, self.neighbours, seed, origin, device)
        self.is_exact, self.graph = found.is_exact, Graph.of_neighbours(found.nearest)
        self.ladder = fit_ladder(self.graph, np.random.default_rng(seed))
        self.counts = np.array([layer.max() + 1 for layer in self.ladder.layers])
        terms = [self.ladder.graph.cut_and_crowding(layer) for layer in self.ladder.layers]
        self.cuts, self._crowding = np.transpose(terms)
        self._seed = seed

    def labels(self, layer: int) -> Labels:
        """Each row's community."""
        return self.settled(self.ladder.layers[layer][self.ladder.grains], layer)

    def settled(self, labels: Labels, layer: int) -> Labels:
        """The rows' labels once single rows have moved, at this layer's resolution."""
        return self.graph.moved(labels, RESOLUTIONS[layer], np.random.default_rng(self._seed))

    def with_about(self, count: int) -> int:
        """The layer that comes nearest to having so many communities."""
        return int(np.abs(self.counts - count).argmin())

    @cached_property
    def _agreement(self) -> Floats:
        return self.ladder.agreement()

    @cached_property
    def _scores(self) -> Floats:
        with_next = np.pad(self._agreement.diagonal(1), 1, "edge")
        modularity = 1 - self.cuts - _USUAL_RESOLUTION * self._crowding
        return np.convolve(with_next, [0.5, 0.5], "valid") + _MODULARITY_WEIGHT * modularity

    @property
    def standings(self) -> Floats:
        """Each layer's agreement with those that score well; 0 if it is one community."""
        is_split = self.counts > 1
        return is_split * (self._agreement @ (is_split * np.exp(self._scores / _DOUBT)))

    @cached_property
    def chosen(self) -> list[int]:
        """The best layer, and then the best of the coarser and of the finer ones, if any.

        A layer scores by its agreement with the next on either side. The finest always agree, as
        they are small knots of rows, so modularity counts too. The best layer is the one most like
        all that score well.
        """
        if not (is_split := self.counts > 1).any():
            return []
        agreement, scores = self._agreement, self._scores
        best = int(self.standings.argmax())
        is_other = is_split & (agreement[best] < _ALIKE)
        coarser = np.flatnonzero(is_other & (self.counts * _STEP <= self.counts[best]))
        finer = np.flatnonzero(is_other & (self.counts >= _STEP * self.counts[best]))
        return [best, *(int(some[scores[some].argmax()]) for some in (coarser, finer) if len(some))]
