"""A mixture that labels rows as a partition does, whichever method made that."""

import numpy as np
from msgspec.structs import replace

from covey._types import Array, Floats
from covey.algorithms.trials import RUNS, Form, MixtureProblem, try_kmeans, try_mixtures
from covey.choose.judges import LEAST_CLUSTER
from covey.choose.quantiles import quantile
from covey.choose.sample import FEWEST_ROWS
from covey.choose.survey import Survey
from covey.model.fit import cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors, Mixture
from covey.model.projection import Projection

# Each is tried until one is faithful: a form of covariance, and the Gaussians for each cluster.
_MODELS: tuple[tuple[Form, int], ...] = (("tied", 1), ("full", 1), ("tied", 4), ("full", 8))
_FAITHFUL = 0.97
_REMOTE = 3.0  # times as far out as nearly every row


def classifier(survey: Survey, labels: Array, far: int, has_noise: bool) -> Model:
    """For these labels of the view's rows, and so many of the far groups."""
    view, groups = survey.view, survey.far_groups[:far]
    width = max(view.count // LEAST_CLUSTER, 2)
    inner = Projection(view.components.mean, view.components.axes[:width])
    projection = view.projection(inner)
    if groups:
        middles = np.array([survey.take(group).mean(axis=0) for group in groups])
        projection = _towards(projection, middles)
    exact = projection.transform(survey.take(np.hstack([survey.viewed, *groups])))
    points = exact.copy()
    points[: view.count, : len(inner.axes)] = inner.transform(view.clipped)
    far_labels = labels.max() + 1 + np.repeat(np.arange(far), list(map(len, groups)))
    mixture = _faithful_mixture(points, exact, np.append(labels, far_labels), view.rng)
    return Model.of(_fenced(mixture, exact) if has_noise else mixture, survey.restored(projection))


def _towards(projection: Projection, targets: Floats) -> Projection:
    """With more axes, if it takes them to reach these points."""
    offsets = targets - projection.mean
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
    _, lengths, axes = np.linalg.svd(offsets - offsets @ projection.axes.T @ projection.axes, False)
    more = np.vstack([projection.axes, axes[lengths > 0.1]])
    return Projection(projection.mean, more, projection.scale)


def _faithful_mixture(
    points: Floats, exact: Floats, labels: Array, rng: np.random.Generator
) -> Mixture:
    """It is fitted on `points`, the `exact` rows without their extremes and ties."""
    tried: list[tuple[int, float, Mixture]] = []
    within = points - cluster_means(points, labels)[labels]
    floor = 1e-3 * within.var(axis=0) + 1e-24 * points.var()
    problem = MixtureProblem(points, floor=floor, steps=0)
    for form, each in _MODELS:
        pieces, clusters = _pieces(points, labels, each, rng)
        gaussians = try_mixtures([(problem, pieces, form)])[0].mixture.gaussians
        mixture = Mixture(*gaussians, clusters)
        found = mixture.predict(exact)[0]
        share = float(np.mean(found == labels))
        tried.append((len(np.unique(found)), share - (1 - _FAITHFUL) * len(tried) / 2, mixture))
        if share >= _FAITHFUL and tried[-1][0] > labels.max():
            break
    return max(tried, key=lambda trial: trial[:2])[2]


def _pieces(
    points: Floats, labels: Array, each: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each row's piece, and each piece's cluster."""
    pieces, clusters = labels.copy(), np.arange(labels.max() + 1, dtype=np.int32)
    if each == 1:
        return pieces, clusters
    members = [points[labels == label] for label in clusters]
    problems = [(own, min(max(len(own) // (2 * FEWEST_ROWS), 1), each), RUNS) for own in members]
    for label, found in enumerate(try_kmeans(problems, rng)):
        pieces[labels == label] = label * each + found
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
    fence = _REMOTE**2 * max(float(quantile(squares, 0.95)), exact.shape[1]) / 2
    nothing = Anchors(exact[:0], own[:0].astype(np.int32), np.zeros(0), np.zeros(0))
    return replace(mixture, dense=tuple(range(len(mixture.means))), fence=fence, outside=nothing)
