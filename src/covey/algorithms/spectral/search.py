"""A search for the least normalised cut of a sparse graph.

K-means on the k leading eigenvectors, the textbook's last step, fails when a small clump or a long
cluster has an eigenvector of its own. So more are taken, the graph is cut into too many pieces,
and those are joined; of the cuts so found, the one with the least normalised cut wins.
"""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from covey._types import Array, Floats, Labels, Mask
from covey.algorithms.lloyd import to_sphere
from covey.algorithms.spectral.graph import (
    Graph,
    dense,
    faults_of,
    leaks_of,
    links_of,
    means_of,
    members_of,
    votes_of,
)
from covey.algorithms.trials import good_kmeans

_VOTES, _MOST_SHIFTS = 5, 40


def best_cut(
    graph: sparse.csr_array,
    points: Array,
    vectors: Floats,
    islands: int,
    k: int,
    least: float,
    rng: np.random.Generator,
) -> tuple[Labels, Mask]:
    """The labels, and which nodes were in tiny pieces."""
    fewest, found = max(k, islands), []
    clumps, grains = np.zeros(len(points), bool), np.zeros(len(points), np.int64)
    for width in np.unique(np.linspace(fewest, max(vectors.shape[1], fewest), 4).astype(int)):
        pieces = _voted(graph, *good_kmeans([to_sphere(vectors[:, :width])], int(width), rng))
        sizes = np.bincount(pieces)
        grains = np.unique(grains * len(sizes) + pieces, return_inverse=True)[1]
        clumps |= sizes[pieces] < least
        means = means_of(points, pieces)
        found.append(_joined(links_of(graph, pieces), means, sizes, k, least)[pieces])

    # A grain is what no cut divided. Moving whole grains gets past what single nodes cannot.
    links, sizes = members_of(grains).T @ votes_of(graph, grains), np.bincount(grains)
    firsts = np.unique(grains, return_index=True)[1]
    starts = {cut[firsts].tobytes(): cut[firsts] for cut in found}.values()
    cuts = [_voted(graph, _shifted(links, cut, sizes, least)[grains]) for cut in starts]
    return min(cuts, key=lambda cut: faults_of(graph, cut, k, least)), clumps


def _shifted(links: Graph, labels: Labels, sizes: Array, least: float) -> Labels:
    """Moves grains to other clusters, the best move first, while that lowers the cut."""
    volumes, loops, every = links.sum(axis=1), links.diagonal(), np.arange(len(labels))
    for _ in range(_MOST_SHIFTS):
        ties = dense(votes_of(links, labels)).astype(np.float64)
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
        volumes, inner, leaks = links.sum(axis=1), links.diagonal(), leaks_of(links)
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


def _voted(graph: sparse.csr_array, labels: Labels) -> Labels:
    """Nodes side with their neighbours, a few times over, unless that would end a cluster."""
    labels = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    for _ in range(_VOTES):
        votes = votes_of(graph, labels) + 1e-3 * members_of(labels)
        chosen = _winners(votes).astype(np.int32)
        if np.array_equal(chosen, labels) or not np.bincount(chosen, None, votes.shape[1]).all():
            break
        labels = chosen
    return labels


def _winners(votes: Graph) -> Array:
    """The column of each row's greatest entry; of equals, the last."""
    if not sparse.issparse(votes):
        return votes.shape[1] - 1 - votes[:, ::-1].argmax(axis=1)
    strongest = np.maximum.reduceat(votes.data, votes.indptr[:-1])
    winners = np.where(votes.data == strongest.repeat(np.diff(votes.indptr)), votes.indices, -1)
    return np.maximum.reduceat(winners, votes.indptr[:-1])
