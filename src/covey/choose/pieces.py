"""Covers the points with Gaussian pieces: the mixture, of any size and form, with the best ICL."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._types import Array
from covey.algorithms.mixture.model import Mixture, free_parameters
from covey.algorithms.mixture.starts import divided
from covey.algorithms.trials import FORMS, Form, MixtureProblem, good_kmeans, try_mixtures
from covey.choose.graph import Graph, parts_of
from covey.rows.local import LocalRows

MOST_PIECES = 160

_RUNG_RATIO = 1.4
_RUNGS_PAST_BEST = 3
_MOST_CUT = 3
_BORROWED_ROWS = 0.1
_MERGING_NEIGHBOURS = 7


class Cover(NamedTuple):
    """The ICL is in log-likelihood: higher is better."""

    icl: float
    form: Form
    mixture: Mixture
    labels: Array

    @property
    def size(self) -> int:
        return len(self.mixture.weights)


class Coverer:
    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        self._graph, self._rng = graph, rng
        # A stray row would bend a Gaussian towards it, so it gets a label but no say.
        self._kept = ~graph.strays
        self.points = graph.points[self._kept]
        self._rows = LocalRows(self.points)
        floor = 1e-4 * np.minimum(np.median(graph.distances[:, 0]) ** 2, self.points.var(axis=0))
        self._problem = MixtureProblem(self.points, _BORROWED_ROWS, floor, steps=30, tol=2e-4)
        self._most = min(MOST_PIECES, len(self.points) // 4)
        # K-means starts see only the widest columns, unless these are evened out.
        spreads = self.points.std(axis=0)
        is_uneven = spreads.max() > 2 * spreads.min()
        self._scalings = [self.points, self.points / spreads] if is_uneven else [self.points]
        self._partitions: dict[int, list[Array]] = {}
        self.tried: dict[tuple[int, Form], Cover] = {}

    def best(self) -> Cover:
        """Tries sizes on a geometric ladder until it is well past the best, then climbs locally."""
        forms, size = list(FORMS), 1
        while forms and size <= self._most:
            self._fit_size(size, forms)
            for form in list(forms):
                if size >= max(self._best_of(form).size * _RUNG_RATIO**_RUNGS_PAST_BEST, 8):
                    forms.remove(form)
            size = max(size + 1, round(size * _RUNG_RATIO))
        self._fit([(labels, "full") for labels in self._grown_partitions()])

        climbed: set[tuple[int, Form]] = set()
        for form in FORMS:
            while True:
                best, overall = self._best_of(form), self._best_of(*FORMS)
                if (best.size, form) in climbed or best.icl < overall.icl - 0.15 * len(self.points):
                    break
                climbed.add((best.size, form))
                steps = {1, max(1, best.size // 8)}
                for size in sorted({best.size + sign * step for step in steps for sign in (-1, 1)}):
                    if 1 <= size <= self._most and (size, form) not in self.tried:
                        self._fit_size(size, [form])
                if best is overall and best.size > 1:
                    self._fit([(self._without_least_useful(best), form)])
        return self._for_all_rows(self._best_of(*FORMS))

    def _best_of(self, *forms: Form) -> Cover:
        return max((cover for cover in self.tried.values() if cover.form in forms), key=_icl)

    def _for_all_rows(self, cover: Cover) -> Cover:
        labels = LocalRows(self._graph.points).likeliest(cover.mixture.gaussians)[0]
        return cover._replace(labels=labels)

    def _fit_size(self, size: int, forms: list[Form]) -> None:
        if size not in self._partitions:
            self._partitions[size] = good_kmeans(
                self._scalings, size, self._rng, max_iter=40, tol=1e-3
            )
            if 1 < size <= _MOST_CUT:  # k-means cuts across groups that lie side by side
                self._partitions[size].append(divided(self.points, np.ones(len(self.points)), size))
        self._fit(list(product(self._partitions[size], forms)))

    def _without_least_useful(self, cover: Cover) -> Array:
        """The partition without the component whose rows the others would explain best."""
        shares = self._rows.probabilities(cover.mixture.gaussians)
        losses = -np.log(np.maximum(1 - shares, 1e-30)).sum(axis=0) + len(shares) * np.log1p(
            -cover.mixture.weights
        )
        shares[:, losses.argmin()] = -1
        return shares.argmax(axis=1)

    def _grown_partitions(self) -> Iterator[Array]:
        """Groups grown from single rows along neighbour edges, which can follow thin curves."""
        graph, (count, columns) = self._graph, self.points.shape
        grains = np.square(graph.distances[self._kept, :2].mean(axis=1)) / columns
        edges = graph.edges(_MERGING_NEIGHBOURS)
        edges = (self._kept.cumsum() - 1)[edges[self._kept[edges].all(axis=1)]].astype(np.uint32)
        merges, costs = _core.agglomerate(self._rows.matrix, grains, edges)
        each = (free_parameters("full", 2, columns) + 1) / 4 * math.log(count)
        best = count - 1 - int(np.cumsum(costs - each).argmin())
        fewest = count - len(merges)
        for size in sorted(
            {int(np.clip(round(best * r), fewest, max(self._most, fewest))) for r in (0.7, 1, 1.4)}
        ):
            if size <= self._most:
                yield parts_of(count, merges[: count - size])

    def _fit(self, starts: list[tuple[Array, Form]]) -> None:
        count, columns = self.points.shape
        fits = try_mixtures([(self._problem, labels, form) for labels, form in starts])
        for (_, form), fit in zip(starts, fits, strict=True):
            size = len(fit.mixture.weights)
            shared = size - 1 if form == "round" else 0
            price = (free_parameters(FORMS[form], size, columns) - shared) / 2 * math.log(count)
            icl = fit.log_likelihood - price + float(np.log(fit.probabilities).sum())
            cover = Cover(icl, form, fit.mixture, fit.labels)
            self.tried[size, form] = max(self.tried.get((size, form), cover), cover, key=_icl)


def _icl(cover: Cover) -> float:
    return cover.icl
