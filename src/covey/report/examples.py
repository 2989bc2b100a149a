"""The rows worth a look: each cluster's most typical, and those that fit least."""

import numpy as np

from covey._types import Array, Floats
from covey.inputs.dataset import Dataset
from covey.model.fit import Fit, sample_of_clusters

_BLOCK_VALUES = 1 << 16


def example_rows(
    dataset: Dataset, fit: Fit, clusters: int, each: int, odd: int
) -> tuple[list[Array], Array]:
    """The typical rows of the first clusters, and the outliers, by their place in the input."""
    labels, distances = fit.labels, _distances(fit)
    sizes = np.maximum(np.bincount(labels + 1), 1)
    oddness = distances / np.maximum(np.bincount(labels + 1, distances) / sizes, 1e-300)[labels + 1]
    if fit.follows_density:  # the middle of a ring is not typical
        oddness = oddness / (1 + oddness.max()) / 100 + 1 - fit.row_confidence()
    oddness[labels < 0] += oddness.max()
    outliers = _least(-oddness, min(odd, len(labels) // 10))
    oddness[dataset.incomplete_rows] += oddness.max()
    members = (np.flatnonzero(labels == cluster) for cluster in range(clusters))
    typical = [rows[_least(oddness[rows], each)] for rows in members]
    given = dataset.usable_rows
    return [given[rows] for rows in typical], given[outliers]


def _distances(fit: Fit) -> Floats:
    """Each row's squared distance to its centre, in its cluster's spread in each column."""
    values, labels, centres = fit.values, fit.labels, fit.centres
    centres = np.vstack([centres, centres.mean(axis=0) if len(centres) else values[0]])
    few = sample_of_clusters(labels, _BLOCK_VALUES // values.shape[1] + 1000)
    offsets = np.abs(values[few] - centres[labels[few]])
    # Every cluster gets one row of the common spread, so that none has a spread of 0.
    spreads = np.tile(offsets.mean(axis=0) + (offsets.mean() or 1) / 10, (len(centres), 1))
    np.add.at(spreads, labels[few], offsets)
    spreads /= 1 + np.bincount(labels[few] % len(centres), minlength=len(centres))[:, None]
    distances, step = np.empty(len(values)), _BLOCK_VALUES // values.shape[1] + 1
    for begin in range(0, len(values), step):
        own = labels[block := slice(begin, begin + step)]
        offsets = (values[block] - centres.take(own, axis=0)) / spreads.take(own, axis=0)
        distances[block] = np.einsum("ij,ij->i", offsets, offsets)
    return distances


def _least(values: Floats, count: int) -> Array:
    few = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return few[np.argsort(values[few], kind="stable")]
