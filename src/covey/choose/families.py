"""Several families of methods, each of which proposes a partition for any k."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.lloyd import to_sphere
from covey.choose.gaussians import fit_gaussians
from covey.choose.view import View
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows

_NEIGHBOURS = 7, 30


class Families:
    def __init__(self, view: View) -> None:
        self._view = view
        self._ward = ward_linkage(LocalRows(view.plain))
        self._tight = _Spectrum(view.ranged, 0.02, view.rng)
        self._loose = _Spectrum(view.balanced, 0.5, view.rng)
        self._white = view.measured / view.measured.std(axis=0)

    def propose(self, k: int) -> dict[str, Array]:
        """Each family's labels, under its name."""
        view = self._view
        plain, loose = self._kmeans(view.plain, k), self._kmeans(self._loose.embedding(k), k, False)
        starts = [self._kmeans(points, k, False) for points in (self._white, view.balanced)]
        fits = [fit_gaussians(view.measured, start, "tied") for start in (*starts, loose)]
        tied = max(fits, key=lambda fit: fit.score).labels
        return {
            "k-means": plain,
            "k-means by range": self._kmeans(view.ranged, k),
            "Ward": self.ward(k),
            "tight spectral": self._kmeans(self._tight.embedding(k), k, False),
            "loose spectral": loose,
            "tied mixture": tied,
            "mixture from tied": fit_gaussians(view.measured, tied, "full").labels,
            "mixture from k-means": fit_gaussians(view.main, plain, "full").labels,
            "mixture from spectral": fit_gaussians(view.main, loose, "full").labels,
        }

    def ward(self, k: int) -> Array:
        return cut_distinct(self._ward, k)

    def _kmeans(self, points: Floats, k: int, refine: bool = True) -> Array:
        return fit_kmeans(LocalRows(points), k, self._view.rng, tol=1e-3, refine=refine).labels


class _Spectrum:
    """The leading eigenvectors of a graph of neighbours, with some weight spread over all pairs.

    That `spread`, a share of the mean degree, keeps small clumps from taking the first vectors.
    """

    def __init__(self, points: Floats, spread: float, rng: np.random.Generator) -> None:
        count, self._rng = len(points), rng
        each = min(int(np.clip(0.7 * math.sqrt(count), *_NEIGHBOURS)), count - 2)
        points = points + rng.normal(0, 1e-6 * points.std(), points.shape)  # to break ties
        nearest = CoordinateNeighbours(points, "euclidean").k_nearest(each + 1)[:, 1:]
        distances = np.linalg.norm(points[nearest] - points[:, None], axis=2)
        scales = np.maximum(distances[:, -1], 0.05 * distances[:, -1].mean())
        weights = np.exp(-np.square(distances) / (scales[:, None] * scales[nearest]))
        starts = np.arange(count + 1) * each
        graph = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), (count, count))
        self._graph = graph + graph.T
        self._everywhere = spread * self._graph.sum() / count**2
        self._roots = np.sqrt(self._graph.sum(axis=1) + self._everywhere * count)
        self._vectors = np.zeros((count, 0))

    def embedding(self, k: int) -> Floats:
        if self._vectors.shape[1] < k:
            count = len(self._roots)

            def times(vector: Floats) -> Floats:
                scaled = vector / self._roots
                return (self._graph @ scaled + self._everywhere * scaled.sum()) / self._roots

            operator = LinearOperator((count, count), times, dtype=np.float64)
            wanted, start = min(max(2 * k, 12), count - 1), self._rng.standard_normal(count)
            self._vectors = eigsh(operator, wanted, which="LA", v0=start, tol=1e-4)[1][:, ::-1]
        return to_sphere(self._vectors[:, :k])
