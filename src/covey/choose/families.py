"""Several families of methods, each of which proposes a partition for any k."""

import math

import numpy as np
from scipy import sparse

from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.algorithms.lloyd import to_sphere
from covey.algorithms.spectral.graph import scaled
from covey.algorithms.spectral.subspace import Subspace
from covey.algorithms.trials import RUNS, Form, MixtureProblem, try_kmeans, try_mixtures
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
        self._measured, self._main = MixtureProblem(view.measured), MixtureProblem(view.main)

    def propose(self, ks: list[int]) -> list[dict[str, Array]]:
        """For each k, each family's labels under its name."""
        # Each step is one batch for all the ks, which keeps the threads busy.
        kmeans = try_kmeans(
            [problem for k in ks for problem in self._spaces(k, max(ks))], self._view.rng
        )
        plain, ranged, tight, loose, white, balanced = (kmeans[at::6] for at in range(6))
        starts: list[tuple[MixtureProblem, Array, Form]] = [
            *((self._main, labels, "full") for labels in plain + loose),
            *((self._measured, labels, "tied") for labels in white + balanced + loose),
        ]
        fits, found = try_mixtures(starts), []
        for at, k in enumerate(ks):
            from_plain, from_loose, *tied = fits[at :: len(ks)]
            found.append(
                {
                    "k-means": plain[at],
                    "k-means by range": ranged[at],
                    "Ward": self.ward(k),
                    "tight spectral": tight[at],
                    "loose spectral": loose[at],
                    "tied mixture": max(tied, key=lambda fit: fit.log_likelihood).labels,
                    "mixture from k-means": from_plain.labels,
                    "mixture from spectral": from_loose.labels,
                }
            )
        fits = try_mixtures([(self._measured, named["tied mixture"], "full") for named in found])
        for named, fit in zip(found, fits, strict=True):
            named["mixture from tied"] = fit.labels
        return found

    def ward(self, k: int) -> Array:
        return cut_distinct(self._ward, k)

    def _spaces(self, k: int, most: int) -> list[tuple[Floats, int, int]]:
        """The six problems for k-means. `most` is the greatest k that is about to be asked for."""
        view = self._view
        # Few rows in many columns have many local optima.
        runs = RUNS + _MORE_RUNS * view.plain.shape[1] // view.count
        spectral = (to_sphere(s.leading(most)[1][:, :k]) for s in (self._tight, self._loose))
        rough = [(points, k, 1) for points in (*spectral, self._white, view.balanced)]
        return [(view.plain, k, runs), (view.ranged, k, runs), *rough]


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
