"""Several families of methods, each of which proposes a partition for any k."""

import math
from itertools import chain, product

import numpy as np
from scipy import sparse

from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.algorithms.lloyd import to_sphere
from covey.algorithms.spectral.graph import scaled
from covey.algorithms.spectral.subspace import Subspace
from covey.algorithms.trials import RUNS, try_kmeans, try_mixtures
from covey.choose.graph import distances_to
from covey.choose.view import View
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows

_NEIGHBOURS = 7, 30
_MORE_RUNS = 32


class Families:
    def __init__(self, view: View) -> None:
        self._view = view
        self._ward = ward_linkage(LocalRows(view.plain))
        self._tight = _spectrum(view.ranged, 0.02, view.rng)
        self._loose = _spectrum(view.balanced, 0.5, view.rng)
        self._white = view.measured / view.measured.std(axis=0)

    def propose(self, ks: list[int]) -> dict[str, list[Array]]:
        """Under each family's name, its labels for each k."""
        view = self._view
        # Few rows in many columns have many local optima.
        runs = RUNS + _MORE_RUNS * view.plain.shape[1] // view.count
        plain, ranged = (
            self._kmeans([points] * len(ks), ks, runs) for points in (view.plain, view.ranged)
        )
        tight, loose = (self._spectral(spectrum, ks) for spectrum in (self._tight, self._loose))
        others = [self._kmeans([points] * len(ks), ks) for points in (self._white, view.balanced)]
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

    def _kmeans(self, spaces: list[Floats], ks: list[int], runs: int = 1) -> list[Array]:
        return try_kmeans(zip(spaces, ks, strict=True), self._view.rng, runs)

    def _spectral(self, spectrum: Subspace, ks: list[int]) -> list[Array]:
        vectors = spectrum.leading(max(ks))[1]
        return self._kmeans([to_sphere(vectors[:, :k]) for k in ks], ks)


def _full_mixtures(points: Floats, starts: list[Array]) -> list[Array]:
    return [fit.labels for fit in try_mixtures(points, product(starts, ["full"]))]


def _spectrum(points: Floats, spread: float, rng: np.random.Generator) -> Subspace:
    """That of a graph of neighbours, with some weight spread over all pairs.

    That `spread`, a share of the mean degree, keeps small clumps from taking the first vectors.
    """
    count = len(points)
    each = min(int(np.clip(0.7 * math.sqrt(count), *_NEIGHBOURS)), count - 2)
    points = points + rng.normal(0, 1e-6 * points.std(), points.shape)  # to break ties
    nearest = CoordinateNeighbours(points, "euclidean").k_nearest(each + 1)[:, 1:]
    distances = distances_to(points, nearest)
    radii = np.maximum(distances[:, -1], 0.05 * distances[:, -1].mean())
    weights = np.exp(-np.square(distances) / (radii[:, None] * radii[nearest]))
    starts = np.arange(count + 1) * each
    graph = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
    graph = graph + graph.T
    degrees = graph.sum(axis=1)
    everywhere = spread * degrees.mean()
    roots = np.sqrt(degrees + everywhere)
    return Subspace(scaled(graph, roots), rng, even=math.sqrt(everywhere / count) / roots)
