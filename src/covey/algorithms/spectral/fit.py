"""Spectral clustering: cut a graph where few edges cross."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from covey._blas import one_blas_thread
from covey._types import NOISE, Array, Floats, Labels, Mask
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.spectral.eigenvectors import Spectrum
from covey.algorithms.spectral.graph import (
    Graph,
    dense,
    faults_of,
    islands_of,
    leaks_of,
    means_of,
    members_of,
    votes_of,
)
from covey.algorithms.spectral.search import best_cut
from covey.algorithms.spectral.textbook import Textbook
from covey.rows.local import LocalRows

MOST_CLUSTERS = 1000
TINY_SHARE = 0.05  # of an even cluster

_NEIGHBOURS, _MOST_EDGES = (10, 64), 1_000_000
_MOST_AUTO_K = 30
_RETRIES = 3
_CLEARLY_LOWER = 0.95  # of the textbook's normalised cut
_NEAR_BOUND = 0.25  # of the eigengap


@dataclass(frozen=True)
class SpectralFit:
    """A cut. `labels` is -1 in tiny components, and `agreement` is the share of edges kept."""

    labels: Labels
    agreement: Floats
    cut: float  # the mean over the clusters of the share of their edges that leave


def neighbour_count(rows: int, columns: int, k: int | None) -> int:
    """Neighbours for each row. Far ones hold a cluster together, but cost time and leap gaps."""
    affordable = min(rows // (2 * (k or 10)), _MOST_EDGES // rows, 5 * columns + 5)
    return min(int(np.clip(affordable, *_NEIGHBOURS)), max(rows // (k or 2) - 1, 1))


def neighbour_graph(nearest: Array) -> sparse.csr_array:
    """A symmetric graph in which a row's nth neighbour weighs 1/n, and mutual ones add up."""
    count, each = nearest.shape
    weights = np.tile(1 / np.arange(1, each + 1, dtype=np.float32), count)
    starts = np.arange(count + 1) * each
    directed = sparse.csr_array((weights, nearest.ravel(), starts), shape=(count, count))
    return directed + directed.T


def fit_spectral(
    graph: Graph,
    points: Array,
    k: int | None,
    rng: np.random.Generator,
    *,
    least: float | None = None,
    textbook: Textbook | None = None,
    search: bool = True,
) -> SpectralFit:
    """Cut the graph in k, or at the widest eigengap. `points` only decide among islands.

    A piece of under `least` nodes takes no cluster. The cut is searched for, which needs a sparse
    graph, or is the `textbook`'s. Given both, the search must find a clearly lower one.
    """
    if k and k > MOST_CLUSTERS:
        raise ValueError(f"the spectral method's limit is {MOST_CLUSTERS:,} clusters")
    count = graph.shape[0]
    least = least or TINY_SHARE * count / (k or _MOST_AUTO_K)
    kept, part = np.arange(count), graph
    with one_blas_thread():
        for retries in reversed(range(_RETRIES)):
            islands = islands_of(part)
            if (large := np.bincount(islands)[islands] >= least).any() and not large.all():
                kept, part = kept[large], part[np.ix_(large, large)]
                islands = np.unique(islands[large], return_inverse=True)[1]
            # The search has its own way with too many islands.
            if k and (islands.max() + 1 >= k if textbook else islands.max() + 1 == k):
                labels = _grouped(islands, points[kept], k, rng)
                break
            spectrum, few = Spectrum(part, islands, rng), min(k or 0, len(kept))
            if textbook and not search:
                vectors = spectrum.converged(textbook.width(few))[1]
                labels = textbook.labels(vectors / spectrum.roots[:, None], few, rng)
                clumps = np.bincount(labels)[labels] < least
            elif textbook:
                labels, clumps = _improved(textbook, spectrum, points[kept], few, least, rng)
            else:
                labels, clumps = _searched(spectrum, points[kept], k, least, rng)
            # Clumps that hang by a thread may have used up the eigenvectors; leave them out.
            if np.bincount(labels).min() >= least or not retries or not 0 < clumps.mean() < 0.5:
                break
            kept, part = kept[~clumps], part[np.ix_(~clumps, ~clumps)]
    every, agreement = np.full(count, NOISE, np.int32), np.zeros(count)
    every[kept] = labels
    votes = votes_of(part, labels)
    agreement[kept] = votes[np.arange(len(kept)), labels] / np.maximum(votes.sum(axis=1), 1e-30)
    links = dense(members_of(labels).T.astype(np.float64) @ votes)
    return SpectralFit(every, agreement, float(leaks_of(links).mean()))


def _searched(
    spectrum: Spectrum, points: Array, k: int | None, least: float, rng: np.random.Generator
) -> tuple[Labels, Mask]:
    """The labels, and which nodes were in tiny pieces."""
    most = k or _MOST_AUTO_K
    values, vectors = spectrum.rough(most + max(most // 2, 4))
    k = min(k or _at_eigengap(values[: most + 1]), len(points))
    return best_cut(spectrum.graph, points, vectors, spectrum.islands, k, least, rng)


def _improved(
    textbook: Textbook,
    spectrum: Spectrum,
    points: Array,
    k: int,
    least: float,
    rng: np.random.Generator,
) -> tuple[Labels, Mask]:
    """As `_searched`, but the textbook's labels stand unless others are clearly better."""
    values, vectors = spectrum.rough(k + 1)
    plain = textbook.labels(vectors[:, :k] / spectrum.roots[:, None], k, rng)
    tiny, cut = faults_of(spectrum.graph, plain, k, least)
    # No cut is under this bound. If one is near it, all lower ones are much the same (Meila, 2006).
    bound, gap = np.sum(1 - values[:k]), values[k - 1] - values[-1]
    if not tiny and cut - bound < _NEAR_BOUND * gap:
        return plain, np.zeros(len(plain), bool)
    labels, clumps = _searched(spectrum, points, k, least, rng)
    stands = (tiny, _CLEARLY_LOWER * cut) <= faults_of(spectrum.graph, labels, k, least)
    return plain if stands else labels, clumps


def _at_eigengap(values: Floats) -> int:
    losses = np.maximum(1 - values, 0)
    gaps = np.diff(losses) / (losses[1:] + losses[-1] / 2 + 1e-12)
    return 1 + int(np.argmax(gaps)) if len(gaps) else 1


def _grouped(islands: Array, points: Array, k: int, rng: np.random.Generator) -> Labels:
    """Whole islands in k clusters: the near ones together, or else so as to even the sizes."""
    sizes = np.bincount(islands)
    if len(sizes) == k:
        return islands.astype(np.int32)
    clusters = fit_kmeans(LocalRows(means_of(points, islands), sizes), k, rng).labels
    if len(np.unique(clusters)) < k:
        totals = np.zeros(k)
        for island in np.argsort(-sizes, kind="stable"):
            clusters[island] = totals.argmin()
            totals[clusters[island]] += sizes[island]
    return clusters[islands]
