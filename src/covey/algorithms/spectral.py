"""Spectral clustering: cut a graph of neighbours where few edges cross.

K-means on the k leading eigenvectors, the textbook's last step, fails when a small clump or a long
cluster has an eigenvector of its own. So more are taken, the graph is cut into too many pieces,
and those are joined; of the cuts so found, the one with the least normalised cut wins.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import cdist

from covey._blas import one_blas_thread
from covey._types import NOISE, Array, Floats, Labels
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.lloyd import to_sphere
from covey.rows.local import LocalRows

MOST_CLUSTERS = 1000

_NEIGHBOURS, _MOST_EDGES = (10, 64), 1_000_000
_TINY_SHARE = 0.05  # of an even cluster
_DENSE_NODES = 500
_TOLERANCE = 1e-3
_MOST_AUTO_K = 30
_VOTES, _MOST_SHIFTS = 5, 40
_RETRIES = 3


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
    graph: sparse.csr_array, points: Array, k: int | None, rng: np.random.Generator
) -> SpectralFit:
    """Cut the graph in k, or at the widest eigengap. `points` only break ties."""
    if k and k > MOST_CLUSTERS:
        raise ValueError(f"the spectral method's limit is {MOST_CLUSTERS:,} clusters")
    count, most = graph.shape[0], k or _MOST_AUTO_K
    least = _TINY_SHARE * count / most
    kept, part = np.arange(count), graph
    with one_blas_thread():
        for retries in reversed(range(_RETRIES)):
            islands = connected_components(part, directed=False)[1]
            if (large := np.bincount(islands)[islands] >= least).any() and not large.all():
                kept, part = kept[large], part[large][:, large]
                islands = np.unique(islands[large], return_inverse=True)[1]
            values, vectors = _leading(part, islands, most + max(most // 2, 4), rng)
            clusters = min(k or _at_eigengap(values[: most + 1]), len(kept))
            labels, clumps = _best_cut(
                part, points[kept], vectors, islands.max() + 1, clusters, least, rng
            )
            # Clumps that hang by a thread may have used up the eigenvectors; leave them out.
            if np.bincount(labels).min() >= least or not retries or not 0 < clumps.mean() < 0.5:
                break
            kept, part = kept[~clumps], part[~clumps][:, ~clumps]
    every, agreement = np.full(count, NOISE, np.int32), np.zeros(count)
    every[kept] = labels
    votes = _votes(part, labels)
    agreement[kept] = votes[np.arange(len(kept)), labels] / np.maximum(votes.sum(axis=1), 1e-30)
    return SpectralFit(every, agreement, float(_leaks(_links(part, labels)).mean()))


def _leading(
    graph: sparse.csr_array, islands: Array, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The normalised graph's greatest eigenvalues, and their vectors as columns.

    Each island has the eigenvalue 1. Lanczos' method can miss equal ones, so those are written
    down, and it is asked for the rest.
    """
    size, degrees = graph.shape[0], np.maximum(graph.sum(axis=1), np.float32(1e-6))
    scale = sparse.diags_array(1 / np.sqrt(degrees))
    normalised = scale @ graph @ scale
    lengths = np.sqrt(degrees / np.bincount(islands, degrees)[islands]).astype(np.float32)
    known = sparse.csc_array((lengths, (np.arange(size), islands)))
    wanted = min(max(count - known.shape[1], 1), size - 1)
    if size <= max(_DENSE_NODES, 3 * wanted):
        values, vectors = np.linalg.eigh((normalised - 2 * known @ known.T).toarray())
    else:
        across = known.T.tocsr()

        def times(vector: Array) -> Array:
            return normalised @ vector - known @ (2 * (across @ vector))

        operator = LinearOperator((size, size), times, dtype=np.float32)
        start = rng.standard_normal(size, np.float32)
        values, vectors = eigsh(operator, wanted, which="LA", v0=start, tol=_TOLERANCE)
    order = np.argsort(-values, kind="stable")[:wanted]
    ones = np.ones(known.shape[1])
    return np.append(ones, values[order]), np.hstack([known.toarray(), vectors[:, order]])


def _at_eigengap(values: Floats) -> int:
    losses = np.maximum(1 - values, 0)
    gaps = np.diff(losses) / (losses[1:] + losses[-1] / 2 + 1e-12)
    return 1 + int(np.argmax(gaps)) if len(gaps) else 1


def _best_cut(
    graph: sparse.csr_array,
    points: Array,
    vectors: Floats,
    islands: int,
    k: int,
    least: float,
    rng: np.random.Generator,
) -> tuple[Labels, Array]:
    """The labels, and which nodes were in tiny pieces."""
    fewest, found = max(k, islands), []
    clumps, grains = np.zeros(len(points), bool), np.zeros(len(points), np.int64)
    for width in np.unique(np.linspace(fewest, max(vectors.shape[1], fewest), 4).astype(int)):
        rows = LocalRows(to_sphere(vectors[:, :width]))
        pieces = _voted(graph, fit_kmeans(rows, int(width), rng).labels)
        sizes = np.bincount(pieces)
        grains = np.unique(grains * len(sizes) + pieces, return_inverse=True)[1]
        clumps |= sizes[pieces] < least
        means = _members(pieces).T @ (points - points[0].astype(np.float64)) / sizes[:, None]
        found.append(_joined(_links(graph, pieces), means, sizes, k, least)[pieces])

    # A grain is what no cut divided. Moving whole grains gets past what single nodes cannot.
    links, sizes = _members(grains).T @ _votes(graph, grains), np.bincount(grains)
    firsts, scored = np.unique(grains, return_index=True)[1], []
    for labels in found:
        labels = _voted(graph, _shifted(links, labels[firsts], sizes, least)[grains])
        tiny = np.count_nonzero(np.bincount(labels, minlength=k) < least)
        scored.append((tiny, _leaks(_links(graph, labels)).sum(), labels))
    return min(scored, key=lambda cut: cut[:2])[2], clumps


def _shifted(links: sparse.csr_array, labels: Labels, sizes: Array, least: float) -> Labels:
    """Moves grains to other clusters, the best move first, while that lowers the cut."""
    volumes, loops, every = links.sum(axis=1), links.diagonal(), np.arange(len(labels))
    for _ in range(_MOST_SHIFTS):
        ties = _votes(links, labels).toarray().astype(np.float64)
        inner, totals = np.bincount(labels, ties[every, labels]), np.bincount(labels, volumes)
        kept = inner / np.maximum(totals, 1e-30)
        left = inner[labels] - 2 * ties[every, labels] + loops
        losses = kept[labels] - left / np.maximum(totals[labels] - volumes, 1e-30)
        joined = (inner + 2 * ties + loops[:, None]) / np.maximum(totals + volumes[:, None], 1e-30)
        gains = np.where(ties > 0, joined - kept - losses[:, None], 0)
        gains[every, labels] = 0
        gains[np.bincount(labels, sizes)[labels] - sizes < max(least, 1)] = 0
        if gains.max() < 1e-6:
            break
        grain, cluster = np.unravel_index(gains.argmax(), gains.shape)
        labels[grain] = cluster
    return labels


def _joined(links: Floats, means: Floats, sizes: Array, k: int, least: float) -> Labels:
    """Each piece's cluster. Tiny pieces join first, then whichever pair most lowers the cut."""
    numbers, sizes = np.arange(len(sizes), dtype=np.int32), sizes.copy()
    # Between islands, the nearest two are joined.
    gaps = cdist(*[means / (np.abs(means).max() or 1)] * 2) * 1e-9
    while len(sizes) > k:
        volumes, inner, leaks = links.sum(axis=1), links.diagonal(), _leaks(links)
        kept = (inner[:, None] + inner + 2 * links) / np.maximum(volumes[:, None] + volumes, 1e-30)
        changes = 1 - kept - leaks[:, None] - leaks + gaps
        if sizes[smallest := sizes.argmin()] < least:
            changes[:] = np.inf
            changes[smallest] = gaps[smallest] - links[smallest]
        np.fill_diagonal(changes, np.inf)
        keep, drop = sorted(map(int, np.unravel_index(changes.argmin(), changes.shape)))
        links[keep] += links[drop]
        links[:, keep] += links[:, drop]
        sizes[keep] += sizes[drop]
        gaps[keep] = gaps[:, keep] = np.minimum(gaps[keep], gaps[drop])
        links, gaps = (np.delete(np.delete(pairs, drop, 0), drop, 1) for pairs in (links, gaps))
        sizes = np.delete(sizes, drop)
        numbers = np.where(numbers == drop, keep, numbers - (numbers > drop)).astype(np.int32)
    return numbers


def _members(labels: Array) -> sparse.csr_array:
    count = len(labels)
    return sparse.csr_array((np.ones(count, np.float32), labels, np.arange(count + 1)))


def _votes(graph: sparse.csr_array, labels: Array) -> sparse.csr_array:
    return graph @ _members(labels)


def _links(graph: sparse.csr_array, labels: Array) -> Floats:
    return (_members(labels).T.astype(np.float64) @ _votes(graph, labels)).toarray()


def _leaks(links: Floats) -> Floats:
    return 1 - links.diagonal() / np.maximum(links.sum(axis=1), 1e-30)


def _voted(graph: sparse.csr_array, labels: Labels) -> Labels:
    """Nodes side with their neighbours, a few times over, unless that would end a cluster."""
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    for _ in range(_VOTES):
        votes = _votes(graph, labels) + 1e-3 * _members(labels)
        strongest = np.maximum.reduceat(votes.data, votes.indptr[:-1])
        winners = np.where(votes.data == strongest.repeat(np.diff(votes.indptr)), votes.indices, -1)
        chosen = np.maximum.reduceat(winners, votes.indptr[:-1]).astype(np.int32)
        if np.array_equal(chosen, labels) or not np.bincount(chosen, None, votes.shape[1]).all():
            break
        labels = chosen
    return labels
