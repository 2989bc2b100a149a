"""Several families of methods, each of which proposes a partition for any k."""

import math
from collections.abc import Callable
from itertools import chain, product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.algorithms.lloyd import to_sphere
from covey.choose.graph import distances_to
from covey.choose.trials import RUNS, try_kmeans, try_mixtures
from covey.choose.view import View
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows

_NEIGHBOURS = 7, 30
_MORE_RUNS = 32


class Families:
    def __init__(self, view: View) -> None:
        self._view = view
        self._ward = ward_linkage(LocalRows(view.plain))
        self._tight = _Spectrum(view.ranged, 0.02, view.rng)
        self._loose = _Spectrum(view.balanced, 0.5, view.rng)
        self._white = view.measured / view.measured.std(axis=0)

    def propose(self, ks: list[int]) -> dict[str, list[Array]]:
        """Under each family's name, its labels for each k."""
        view = self._view
        # Few rows in many columns have many local optima.
        runs = RUNS + _MORE_RUNS * view.plain.shape[1] // view.count
        plain, ranged = self._kmeans(ks, runs, lambda _: view.plain, lambda _: view.ranged)
        spectra = self._tight.embedding, self._loose.embedding
        tight, loose, *others = self._kmeans(
            ks, 1, *spectra, lambda _: self._white, lambda _: view.balanced
        )
        fits = try_mixtures(view.measured, product(chain(*others, loose), ["tied"]))
        tied = [
            max(fits[at :: len(ks)], key=lambda fit: fit.log_likelihood).labels
            for at in range(len(ks))
        ]
        from_others = _full_mixtures(view.main, plain + loose)
        return {
            "k-means": plain,
            "k-means by range": ranged,
            "Ward": [self.ward(k) for k in ks],
            "tight spectral": tight,
            "loose spectral": loose,
            "tied mixture": tied,
            "mixture from tied": _full_mixtures(view.measured, tied),
            "mixture from k-means": from_others[: len(ks)],
            "mixture from spectral": from_others[len(ks) :],
        }

    def ward(self, k: int) -> Array:
        return cut_distinct(self._ward, k)

    def _kmeans(
        self, ks: list[int], runs: int, *spaces: Callable[[int], Floats]
    ) -> list[list[Array]]:
        """For each space, which gives the points for a k, the labels for each k."""
        found = try_kmeans([(space(k), k) for k in ks for space in spaces], self._view.rng, runs)
        return [found[at :: len(spaces)] for at in range(len(spaces))]


def _full_mixtures(points: Floats, starts: list[Array]) -> list[Array]:
    return [fit.labels for fit in try_mixtures(points, product(starts, ["full"]))]


class _Spectrum:
    """The leading eigenvectors of a graph of neighbours, with some weight spread over all pairs.

    That `spread`, a share of the mean degree, keeps small clumps from taking the first vectors.
    """

    def __init__(self, points: Floats, spread: float, rng: np.random.Generator) -> None:
        count, self._rng = len(points), rng
        each = min(int(np.clip(0.7 * math.sqrt(count), *_NEIGHBOURS)), count - 2)
        points = points + rng.normal(0, 1e-6 * points.std(), points.shape)  # to break ties
        nearest = CoordinateNeighbours(points, "euclidean").k_nearest(each + 1)[:, 1:]
        distances = distances_to(points, nearest)
        scales = np.maximum(distances[:, -1], 0.05 * distances[:, -1].mean())
        weights = np.exp(-np.square(distances) / (scales[:, None] * scales[nearest]))
        starts = np.arange(count + 1) * each
        graph = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
        self._graph = graph = graph + graph.T
        degrees = graph.sum(axis=1)
        everywhere = spread * degrees.mean() / count
        scales = 1 / np.sqrt(degrees + everywhere * count)
        graph.data *= scales.repeat(np.diff(graph.indptr)) * scales[graph.indices]
        self._even = math.sqrt(everywhere) * scales
        self._vectors = np.zeros((count, 0))

    def embedding(self, k: int) -> Floats:
        if self._vectors.shape[1] < k:
            count = len(self._even)

            def times(vector: Floats) -> Floats:
                return self._graph @ vector + self._even * self._even.dot(vector)

            operator = LinearOperator((count, count), times, dtype=np.float64)
            wanted, start = min(max(2 * k, 12), count - 1), self._rng.standard_normal(count)
            self._vectors = eigsh(operator, wanted, which="LA", v0=start, tol=1e-4)[1][:, ::-1]
        return to_sphere(self._vectors[:, :k])
