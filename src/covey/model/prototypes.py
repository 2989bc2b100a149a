"""Prototypes: means of several distinct rows, which stand in for rows in a model file."""

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.model.fit import cluster_means
from covey.model.predictors import Anchors
from covey.model.record import LEAST_ROWS
from covey.neighbours.search import nearest_known
from covey.rows.checks import matrix_of

_CELL_ROWS, _MOST_CELLS = 8, 20_000
_MOST_REPEATS = 2 * LEAST_ROWS
_ROUNDS = 8
_TOLERATED = 0.002  # the share of mislabelled rows at which refining stops


def distinct_rows(points: Array) -> tuple[Array, Array]:
    """Where each distinct row first is, and how often it occurs."""
    found = matrix_of(points).distinct(len(points))
    assert found is not None
    return found[0], np.bincount(found[1])


def local_means(points: Array, targets: Array, count: int = LEAST_ROWS) -> Floats:
    """For each target, the mean of the `count` distinct points that are nearest to it.

    The nearest counts as often as it occurs, up to a limit, so that a heap of equal rows keeps
    a mean close by.
    """
    from scipy.spatial import KDTree

    firsts, repeats = distinct_rows(points)
    nearest = KDTree(points[firsts]).query(targets, [*range(1, min(count, len(firsts)) + 1)])[1]
    weights = np.ones(nearest.shape)
    weights[:, 0] = np.minimum(repeats[nearest[:, 0]], _MOST_REPEATS)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("tn,tnc->tc", weights, points[firsts[nearest]])


def off_rows(means: Floats, points: Array) -> Floats:
    """The means, with another in place of each that equals a point, as of duplicates or a grid."""
    if not len(means):
        return means
    nearest = points[nearest_known(points, means, "euclidean", np.inf)[0]]
    if not (is_row := np.isclose(means, nearest, rtol=1e-6, atol=1e-12).all(axis=1)).any():
        return means
    means = means.copy()
    # An even number of points is never symmetric about one of them.
    means[is_row] = local_means(points, means[is_row], LEAST_ROWS + 1)
    return means


def prototypes(anchors: Anchors, points: Array, labels: Labels, judged: Array) -> Anchors:
    """Prototypes in place of the anchors, which give the `judged` points their labels.

    Cells cover the clusters first. Then each point that is still mislabelled gets one more, as in
    condensed nearest neighbours (Hart 1968): of its neighbours in its cluster, and then of any.
    """
    firsts, _ = distinct_rows(points)
    groups = _grouped(firsts, labels)
    members = {label: points[rows] for label, rows in groups.items() if len(rows) >= LEAST_ROWS}
    size = max(_CELL_ROWS, len(firsts) // _MOST_CELLS)
    parts = [(_cell_means(own, size), label) for label, own in members.items() if label != NOISE]
    means = np.vstack([points[:0], *(cells for cells, _ in parts)], dtype=float)
    owners = np.repeat([label for _, label in parts], [len(cells) for cells, _ in parts])
    means, best = off_rows(means, points), (np.inf, anchors)
    tries = np.where(np.isin(labels, list(members)), 0, 1)
    for _ in range(_ROUNDS):
        found, is_wrong = _with_reaches(anchors, means, owners, points[judged], labels[judged])
        best = min(best, (is_wrong.sum(), found), key=lambda pair: pair[0])
        wrong = judged[is_wrong & (tries[judged] < 2)]
        if not len(wrong) or (
            is_wrong.sum() <= _TOLERATED * len(points) and not tries[wrong].any()
        ):
            break
        batches = [
            (members[own], rows) for own, rows in _grouped(wrong[tries[wrong] == 0], labels).items()
        ]
        batches.append((points, wrong[tries[wrong] == 1]))
        added = np.vstack([local_means(pool, points[rows]) for pool, rows in batches if len(rows)])
        served = np.concatenate([rows for _, rows in batches])
        added, kept = np.unique(off_rows(added, points), axis=0, return_index=True)
        means, owners = np.vstack([means, added]), np.append(owners, labels[served[kept]])
        tries[wrong] += 1
    return best[1]


def _grouped(rows: Array, labels: Labels) -> dict[int, Array]:
    rows = rows[np.argsort(labels[rows], kind="stable")]
    found, starts = np.unique(labels[rows], return_index=True)
    return dict(zip(found.tolist(), np.split(rows, starts)[1:], strict=True))


def _cell_means(points: Array, size: int) -> Floats:
    """The means of cells of about `size` near points, none of them with under `LEAST_ROWS`."""
    count = max(len(points) // size, 1)
    means = points[np.random.default_rng(0).choice(len(points), count, replace=False)]
    for least in (1, LEAST_ROWS, 1):  # dropping small cells only adds to the others
        cells = nearest_known(means, points, "euclidean", np.inf)[0]
        counts = np.bincount(cells)
        kept = counts >= min(least, counts.max())
        means = (cluster_means(points, cells) if least == 1 else means[: len(kept)])[kept]
    return means


def _with_reaches(
    anchors: Anchors, means: Floats, owners: Array, points: Array, labels: Labels
) -> tuple[Anchors, Array]:
    """The means as anchors that reach their own rows but not noise, and the rows they mislabel."""
    if not len(means):
        return Anchors(points[:0], labels[:0], np.zeros(0), np.zeros(0), None), labels != NOISE
    owners = owners.astype(np.int32)
    like = nearest_known(anchors.points, means, "euclidean", np.inf)[0]
    reaches = np.zeros(max(anchors.k, owners.max() + 1) + 1)
    np.maximum.at(reaches, anchors.labels, anchors.reaches)
    reaches, is_wrong = reaches[owners], np.zeros(len(points), bool)
    if len(points):
        nearest, distances = nearest_known(means, points, "euclidean", np.inf)
        reaches = _best_reaches(
            reaches, nearest, distances, labels == owners[nearest], labels == NOISE
        )
        is_wrong = np.where(distances <= reaches[nearest], owners[nearest], NOISE) != labels
    return Anchors(means, owners, anchors.confidence[like], reaches, anchors.usual), is_wrong


def _best_reaches(
    usual: Floats, anchors: Array, distances: Floats, is_own: Array, is_noise: Array
) -> Floats:
    """For each anchor, the reach that takes in most of its own rows and least noise.

    It goes the `usual` reach past the middle of those rows, or half way to the next noise.
    """
    order = np.lexsort((distances, anchors))
    anchors, distances, gains = (
        anchors[order],
        distances[order],
        (is_own.astype(int) - is_noise)[order],
    )
    used, starts, counts = np.unique(anchors, return_index=True, return_counts=True)
    totals = gains.cumsum()
    totals -= np.repeat(totals[starts] - gains[starts], counts)
    best = np.lexsort((-totals, anchors))[starts]
    taken = np.where(totals[best] > 0, best - starts + 1, 0)
    farthest = np.where(taken > 0, distances[best], 0)
    beyond = (gains < 0) & (np.arange(len(gains)) >= np.repeat(starts + taken, counts))
    noise = np.minimum.reduceat(np.where(beyond, distances, np.inf), starts)
    reaches = usual.copy()
    wanted = np.maximum(usual[used] + farthest / 2, 1.05 * farthest)
    reaches[used] = np.minimum(wanted, (farthest + noise) / 2)
    return reaches
