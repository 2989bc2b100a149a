"""Replaces what a model holds of single rows with means of several, for a model file."""

import numpy as np
from msgspec.structs import replace

from covey._types import NOISE, Array, Floats, Labels
from covey.model.fit import cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres, Mixture
from covey.model.record import LEAST_ROWS
from covey.neighbours.search import nearest_known

_CELL_ROWS, _MOST_CELLS = 8, 20_000
_ROUNDS = 8
_TOLERATED = 0.002  # the share of mislabelled rows at which refining stops


def summarise(model: Model, sizes: Array, values: Array | None, labels: Labels) -> Model:
    """A model with no row in it, made to give `values` their `labels`.

    `sizes` are those of the clusters. With no values, the model's own points stand in for them.
    """
    predictor, anchors, sizes = model.predictor, model.anchors, np.append(sizes, 0)[model.label_map]
    if anchors and not predictor.k:  # all is noise
        return replace(
            model, predictor=_with_reaches(anchors, {}, anchors.points, anchors.labels)[0]
        )
    if anchors is None and sizes.min() >= LEAST_ROWS:
        return model
    if values is not None:
        own = np.full(model.label_map.max(initial=0) + 2, NOISE, np.int32)
        own[model.label_map] = np.where(model.label_map >= 0, np.arange(len(sizes)), NOISE)
        points, labels = model.project(values), own[labels]
    elif anchors:
        points, labels = anchors.points, anchors.labels
    else:
        points = predictor.means if isinstance(predictor, Mixture) else predictor.centres  # type: ignore[union-attr]
    if isinstance(predictor, Centres):
        predictor = Centres(_blurred(predictor.centres, sizes < LEAST_ROWS, points))
    elif isinstance(predictor, Mixture):
        predictor = _without_small_components(predictor, sizes, points)
    model = replace(model, predictor=predictor)
    return model if anchors is None else _with_prototypes(model, anchors, points, labels)


def _blurred(centres: Floats, is_small: Array, points: Array) -> Floats:
    """Each small cluster's centre moves to the mean of the few rows that are nearest to it."""
    centres = centres.copy()
    if is_small.any():
        centres[is_small] = points[_nearest_rows(points, centres[is_small])].mean(
            axis=1, dtype=float
        )
    return centres


def _nearest_rows(points: Array, targets: Array) -> Array:
    """For each target, the numbers of the `LEAST_ROWS` points nearest to it."""
    from scipy.spatial import KDTree

    return KDTree(points).query(targets, [*range(1, min(LEAST_ROWS, len(points)) + 1)])[1]


def _without_small_components(mixture: Mixture, sizes: Array, points: Array) -> Mixture:
    """A component of a few rows gets a blurred mean, and the shape of the largest."""
    counts = sizes[mixture.clusters]
    if mixture.outside:  # several components may share a cluster
        counts = np.bincount(mixture.likeliest(points)[0], minlength=len(counts))
    small, largest = counts < LEAST_ROWS, counts.argmax()
    whiteners, log_peaks = mixture.whiteners.copy(), mixture.log_peaks.copy()
    if len(whiteners) == len(small):
        whiteners[small] = whiteners[largest]
        log_peaks[small] = log_peaks[largest] + np.log(counts[small].clip(0.5) / counts[largest])
    return replace(
        mixture,
        means=_blurred(mixture.means, small, points),
        whiteners=whiteners,
        log_peaks=log_peaks,
        dense=tuple(component for component in mixture.dense if not small[component]),
    )


def _with_prototypes(model: Model, anchors: Anchors, points: Array, labels: Labels) -> Model:
    if not isinstance(mixture := model.predictor, Mixture):
        return replace(
            model, predictor=_prototypes(anchors, points, labels, np.arange(len(points)))
        )
    outside = _prototypes(anchors, points, labels, np.flatnonzero(mixture.is_outside(points)))
    return replace(model, predictor=replace(mixture, outside=outside))


def _prototypes(anchors: Anchors, points: Array, labels: Labels, judged: Array) -> Anchors:
    """Anchors that are means of several rows of one cluster, and label the `judged` rows rightly.

    Cells cover the clusters first. Then each row that is still mislabelled gets one more, of
    itself and its nearest fellows, as in condensed nearest neighbours (Hart 1968).
    """
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels).tolist()}
    size = max(_CELL_ROWS, len(points) // _MOST_CELLS)
    means = {
        label: _cell_means(points[rows], size)
        for label, rows in members.items()
        if label != NOISE and len(rows) >= LEAST_ROWS
    }
    helped, best = np.zeros(len(points), bool), (np.inf, anchors)
    wrong = judged[~np.isin(labels[judged], [NOISE, *means])]
    for _ in range(_ROUNDS):
        for label in np.unique(labels[wrong]).tolist():
            fellows = points[members[label]] if len(members[label]) >= LEAST_ROWS else points
            chosen = _nearest_rows(fellows, points[wrong[labels[wrong] == label]])
            added = fellows[np.unique(np.sort(chosen), axis=0)].mean(axis=1, dtype=float)
            means[label] = np.vstack([means.get(label, added[:0]), added])
        helped[wrong] = True
        found, is_wrong = _with_reaches(anchors, means, points[judged], labels[judged])
        best = min(best, (is_wrong.sum(), found), key=lambda pair: pair[0])
        wrong = judged[is_wrong & ~helped[judged]]
        if is_wrong.sum() <= _TOLERATED * len(points) or not len(wrong):
            break
    return best[1]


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
    anchors: Anchors, means: dict[int, Floats], points: Array, labels: Labels
) -> tuple[Anchors, Array]:
    """The means as anchors that reach their own rows but not noise, and the rows they mislabel."""
    if not means:
        return Anchors(points[:0], labels[:0], np.zeros(0), np.zeros(0), None), labels != NOISE
    centres = np.vstack(list(means.values()))
    owners = np.repeat(list(means), list(map(len, means.values()))).astype(np.int32)
    like = nearest_known(anchors.points, centres, "euclidean", np.inf)[0]
    reaches = np.zeros(max(anchors.k, owners.max() + 1) + 1)
    np.maximum.at(reaches, anchors.labels, anchors.reaches)
    reaches, is_wrong = reaches[owners], np.zeros(len(points), bool)
    if len(points):
        nearest, distances = nearest_known(centres, points, "euclidean", np.inf)
        reaches = _best_reaches(
            reaches, nearest, distances, labels == owners[nearest], labels == NOISE
        )
        is_wrong = np.where(distances <= reaches[nearest], owners[nearest], NOISE) != labels
    return Anchors(centres, owners, anchors.confidence[like], reaches, anchors.usual), is_wrong


def _best_reaches(
    usual: Floats, anchors: Array, distances: Floats, is_own: Array, is_noise: Array
) -> Floats:
    """For each anchor, the reach that takes in most of its own rows and least noise.

    It goes the `usual` reach past the middle of those rows, or half way to the next noise.
    """
    order = np.lexsort((distances, anchors))
    anchors, distances, gains = anchors[order], distances[order], (1 * is_own - is_noise)[order]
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
