"""Replaces whatever a model holds of single rows with means of several."""

import numpy as np
from msgspec.structs import replace

from covey._types import NOISE, Array, Floats, Labels
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres, Mixture
from covey.model.prototypes import distinct_rows, local_means, off_rows, prototypes
from covey.model.record import LEAST_ROWS

_SAMPLE_ROWS, _SAMPLE_CLUSTER_ROWS = 20_000, 200


def stratified_sample(labels: Labels) -> Array:
    """The numbers of some rows of every cluster, and of all those of a small one."""
    chances = _SAMPLE_CLUSTER_ROWS / np.bincount(labels + 1).clip(1) + _SAMPLE_ROWS / len(labels)
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances[labels + 1])


def small_clusters(values: Array, labels: Labels, sizes: Array) -> Array:
    """Whether each cluster has too few distinct rows to hide one. `values` may be a sample."""
    seen, distinct = (
        np.bincount(some + 1, minlength=len(sizes) + 1)[1:]
        for some in (labels, labels[distinct_rows(values)[0]])
    )
    return np.where(seen < LEAST_ROWS, sizes, distinct) < LEAST_ROWS


def holds_a_row(model: Model, values: Array) -> bool:
    """Whether a centre falls on one of these complete rows, as it may on a grid."""
    centres = model.predictor.points
    return off_rows(centres, model.project(values)) is not centres


def anonymised(model: Model, points: Array, labels: Labels, is_small: Array) -> Model:
    """A model that holds none of the projected rows, `points`, and gives them their labels."""
    if not model.noise:  # rows that were only given a cluster must not stretch its reach
        labels = np.where(model.predict_projected(points)[1] > 0, labels, NOISE)
    predictor, is_small = model.predictor, np.append(is_small, True)[model.label_map]
    unmapped = np.full(model.label_map.max(initial=0) + 2, NOISE, np.int32)
    unmapped[model.label_map] = np.where(model.label_map >= 0, np.arange(len(is_small)), NOISE)
    if isinstance(predictor, Anchors):
        predictor = prototypes(predictor, points, unmapped[labels], np.arange(len(points)))
    elif isinstance(predictor, Centres):
        predictor = Centres(_blurred(predictor.centres, is_small[: predictor.k], points))
    elif (anchors := predictor.outside) is None:
        predictor = _blurred_mixture(predictor, is_small[predictor.clusters], points)
    else:  # several components may share a cluster, so each has its own rows counted
        components = predictor.likeliest(points[distinct_rows(points)[0]])[0]
        counts = np.bincount(components, minlength=len(predictor.means))
        predictor = _blurred_mixture(predictor, counts < LEAST_ROWS, points)
        outside = np.flatnonzero(predictor.is_outside(points))
        if model.anchors:  # else the fence only marks noise
            anchors = prototypes(anchors, points, unmapped[labels], outside)
            predictor = replace(predictor, outside=anchors)
    return replace(model, predictor=predictor)


def with_anonymised_imputer(model: Model, values: Array) -> Model:
    """The same model, unless a cell of its imputer is one of the complete rows."""
    if not (old := model.imputer) or (cells := off_rows(old.cells, values)) is old.cells:
        return model
    return replace(model, imputer=replace(old, cells=cells))


def stand_in_rows(model: Model, sizes: Array, edge_rows: int, rng: np.random.Generator) -> Array:
    """Projected rows for a model whose own are gone.

    They are a cloud about each centre, the anchors, and `edge_rows` at about the anchors' reach.
    """
    predictor, anchors, parts = model.predictor, model.anchors, []
    if not isinstance(predictor, Anchors):
        centres = predictor.points
        clusters = predictor.point_clusters
        counts = np.append(sizes, 0)[model.label_map[clusters]].clip(1, _SAMPLE_CLUSTER_ROWS)
        spread = centres.std(axis=0) / (2 * len(centres))
        parts.append(rng.normal(np.repeat(centres, counts, axis=0), spread))
    if anchors:
        bounded = np.flatnonzero(np.isfinite(anchors.reaches) & (anchors.labels != NOISE))
        some = rng.choice(bounded, edge_rows if len(bounded) else 0)
        spreads = anchors.reaches[some, None] / np.sqrt(anchors.points.shape[1])
        parts += [anchors.points, rng.normal(anchors.points[some], spreads)]
    return np.vstack(parts)


def _blurred(centres: Floats, is_small: Array, points: Array) -> Floats:
    """A small cluster's centre, or one that is a row, moves to the mean of the nearest few rows."""
    centres = centres.copy()
    if is_small.any():
        centres[is_small] = local_means(points, centres[is_small])
    return off_rows(centres, points)


def _blurred_mixture(mixture: Mixture, is_small: Array, points: Array) -> Mixture:
    """A small component gets a blurred mean, and the shape of the largest."""
    counts = np.bincount(mixture.likeliest(points)[0], minlength=len(is_small))
    largest = np.where(is_small, 0, counts).argmax()
    whiteners, log_peaks = mixture.whiteners.copy(), mixture.log_peaks.copy()
    if len(whiteners) == len(counts):
        whiteners[is_small] = whiteners[largest]
        weights = counts[is_small].clip(0.5) / max(counts[largest], 1)
        log_peaks[is_small] = log_peaks[largest] + np.log(weights)
    return replace(
        mixture,
        means=_blurred(mixture.means, is_small, points),
        whiteners=whiteners,
        log_peaks=log_peaks,
        dense=tuple(component for component in mixture.dense if not is_small[component]),
    )
