"""A mixture that labels rows as a partition does, whichever method made that."""

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.kmeans import fit_kmeans
from covey.choose.gaussians import Form, fit_gaussians
from covey.choose.sample import FEWEST_ROWS
from covey.model.predictors import Anchors, Mixture
from covey.rows.local import LocalRows

# Each is tried until one is faithful: a form of covariance, and the Gaussians for each cluster.
_MODELS: tuple[tuple[Form, int], ...] = (("tied", 1), ("full", 1), ("tied", 4), ("full", 8))
_FAITHFUL = 0.97
_REMOTE = 3.0  # times as far out as nearly every row


def fit_classifier(
    points: Floats, exact: Floats, labels: Array, has_noise: bool, rng: np.random.Generator
) -> Mixture:
    """It is fitted on `points`, the `exact` rows without their extremes and ties."""
    tried: list[tuple[int, float, Mixture]] = []
    for form, each in _MODELS:
        pieces, clusters = _pieces(points, labels, each, rng)
        within = (
            points
            - np.array([points[labels == j].mean(axis=0) for j in range(labels.max() + 1)])[labels]
        )
        floor = 1e-3 * within.var(axis=0) + 1e-24 * points.var()
        gaussians = fit_gaussians(points, pieces, form, floor=floor, steps=0).mixture.gaussians
        mixture = Mixture(*gaussians, clusters)
        found = mixture.predict(exact)[0]
        share = float(np.mean(found == labels))
        tried.append((len(np.unique(found)), share - (1 - _FAITHFUL) * len(tried) / 2, mixture))
        if share >= _FAITHFUL and tried[-1][0] > labels.max():
            break
    mixture = max(tried, key=lambda trial: trial[:2])[2]
    return _fenced(mixture, exact) if has_noise else mixture


def _pieces(
    points: Floats, labels: Array, each: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's piece, and each piece's cluster."""
    pieces, clusters = labels.copy(), np.arange(labels.max() + 1, dtype=np.int32)
    if each == 1:
        return pieces, clusters
    for label in clusters:
        own = points[labels == label]
        count = int(np.clip(len(own) // (2 * FEWEST_ROWS), 1, each))
        pieces[labels == label] = label * each + fit_kmeans(LocalRows(own), count, rng).labels
    used, pieces = np.unique(pieces, return_inverse=True)
    return pieces, (used // each).astype(np.int32)


def _fenced(mixture: Mixture, exact: Floats) -> Mixture:
    """With rows that lie far outside every component as noise."""
    own = mixture.likeliest(exact)[0]
    whiteners = np.broadcast_to(
        mixture.whiteners, (len(mixture.means), *mixture.whiteners.shape[1:])
    )
    squares = np.concatenate(
        [
            np.square((exact[own == j] - mean) @ whiteners[j].T).sum(axis=1)
            for j, mean in enumerate(mixture.means)
        ]
    )
    fence = _REMOTE**2 * max(float(np.quantile(squares, 0.95)), exact.shape[1]) / 2
    nothing = Anchors(exact[:0], own[:0].astype(np.int32), np.zeros(0), np.zeros(0))
    return Mixture(
        mixture.means,
        mixture.whiteners,
        mixture.log_peaks,
        mixture.clusters,
        tuple(range(len(mixture.means))),
        fence,
        nothing,
    )
