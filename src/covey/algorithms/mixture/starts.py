"""Partitions to start EM from. None depends on the columns' units."""

import math
import sys
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.kmeans import KMeansFit, fit_kmeans
from covey.algorithms.mixture.model import Mixture
from covey.algorithms.mixture.summary import Summary, partition_mixture
from covey.algorithms.seeding import greedy_plus_plus, random_rows
from covey.rows.homes import namespace_of, on_host
from covey.rows.local import LocalRows

_KMEANS_STEPS = 60
_ROUGH_TOL = 3e-3
_MOST_DIRECTIONS = 64


def named_start(name: str, summary: Summary, components: int, rng: np.random.Generator) -> Array:
    """scikit-learn's kinds of start, on standardised columns."""
    if name == "random":
        return rng.permutation(len(summary.points)) % components
    rows = summary.standard_rows
    if name == "kmeans":
        return fit_kmeans(rows, components, rng).labels
    seeding = greedy_plus_plus if name == "k-means++" else random_rows
    return rows.nearest(seeding(rows, components, rng))


def rough_kmeans(rows: LocalRows, components: int, rng: np.random.Generator) -> KMeansFit:
    return fit_kmeans(rows, components, rng, refine=False, max_iter=_KMEANS_STEPS, tol=_ROUGH_TOL)


def refined_kmeans(rows: LocalRows, centres: Floats, rng: np.random.Generator) -> KMeansFit:
    return fit_kmeans(
        rows, len(centres), rng, start=lambda: centres, max_iter=_KMEANS_STEPS, tol=_ROUGH_TOL
    )


def varied_starts(
    summary: Summary, round_groups: Array, components: int, rng: np.random.Generator
) -> Iterator[Array]:
    """An endless series of partitions of different kinds, from that of k-means on."""
    standard, weights = summary.standardised, summary.weights

    def sphered_kmeans(labels: Array) -> Array:
        # Groups that lie side by side look round once their own shape is divided out.
        rows = LocalRows(sphered(standard, weights, labels), weights)
        return fit_kmeans(rows, components, rng, max_iter=_KMEANS_STEPS, tol=_ROUGH_TOL).labels

    yield round_groups
    cuts = divided(summary.sent(standard), summary.sent(weights), components, _cut_rows(summary))
    yield cuts
    yield sphered_kmeans(cuts)
    whitened = LocalRows(sphered(standard, weights, np.zeros(len(weights), int)), weights)
    yield rough_kmeans(whitened, components, rng).labels
    yield sphered_kmeans(round_groups)
    for rows in cycle([summary.standard_rows, whitened]):
        yield rough_kmeans(rows, components, rng).labels


def with_one_more(summary: Summary, mixture: Mixture) -> Array:
    """The mixture's partition, with the cluster cut in two that gains most by it."""
    labels, count = summary.rows.likeliest(mixture.gaussians)[0], len(mixture.weights)
    members = [np.flatnonzero(labels == j) for j in range(count)]
    cuts = [
        best_cut(summary.standardised[rows], summary.weights[rows], _cut_rows(summary))
        for rows in members
    ]
    best = max(range(count), key=lambda j: cuts[j][0])
    labels[members[best][cuts[best][1]]] = count
    return labels


def _cut_rows(summary: Summary) -> int:
    """Enough rows to show where a group parts."""
    return 300 + 30 * summary.points.shape[1]


def sphered(points: Floats, weights: Floats, labels: Array) -> Floats:
    """Standardised points, stretched so that their spread within clusters is the same all round.

    They are not turned: rounding chooses the axes' signs, and the axes of equal variances.
    """
    if not (varying := points.any(axis=0)).any():
        return points
    points = points[:, varying]  # a constant column would fill with rounding errors
    no_floor = np.zeros(points.shape[1])
    within = partition_mixture(points, weights, labels, labels.max() + 1, "tied", no_floor)
    variances, axes = np.linalg.eigh(within.covariances[0])
    deviations = np.sqrt(np.maximum(variances, 1e-4 * variances[-1]) + 1e-300)
    return points @ ((axes / deviations) @ axes.T)


def divided(points: Any, weights: Any, components: int, most_rows: int = sys.maxsize) -> Array:
    """Cuts the rows in two again and again, each time where the likelihood gains most.

    They and their weights are NumPy arrays, or tensors on a GPU.
    """
    labels = np.zeros(len(points), int)
    cuts = [best_cut(points, weights, most_rows)]
    for new in range(1, components):
        old = max(range(new), key=lambda label: cuts[label][0])
        labels[np.flatnonzero(labels == old)[cuts[old][1]]] = new
        cuts.append(cuts[old])
        for label in (old, new) if new + 1 < components else ():
            members = _beside(points, np.flatnonzero(labels == label))
            cuts[label] = best_cut(points[members], weights[members], most_rows)
    return labels


def best_cut(points: Any, weights: Any, most_rows: int = sys.maxsize) -> tuple[float, Array]:
    """The straight cut that most favours two Gaussians over one: its gain, and one side's rows.

    It is sought among at most `most_rows` evenly spaced rows.
    """
    if len(points) < 2:
        return -np.inf, np.zeros(len(points), bool)
    step = math.ceil(len(points) / most_rows)
    xp, shares = namespace_of(points), weights[::step] / weights[::step].sum()
    offsets = points[::step] - (mean := shares @ points[::step])
    if not len(directions := _directions(offsets, shares)):
        return -np.inf, np.zeros(len(points), bool)
    views = directions @ offsets.T
    order = views.argsort(axis=1)
    positions, masses = xp.take_along_axis(views, order, axis=1), shares[order]
    left = masses.cumsum(axis=1)[:, :-1].clip(1e-12, 1 - 1e-12)
    explained = xp.square((masses * positions).cumsum(axis=1)[:, :-1]) / (left * (1 - left))
    entropy = -left * xp.log(left) - (1 - left) * xp.log1p(-left)
    # One row's worth of spread stays unexplained, or any two rows would split perfectly.
    unexplained = (1 - explained).clip(min=0) + 1 / len(offsets)
    gains = xp.where(xp.diff(positions) > 1e-9, -xp.log(unexplained) / 2 - entropy / 2, -np.inf)
    view, place = divmod(int(gains.argmax()), gains.shape[1])
    side = (points - mean) @ directions[view] > positions[view, place : place + 2].mean()
    return float(weights.sum() * gains[view, place]), on_host(side)


def _directions(offsets: Any, shares: Any) -> Any:
    """The directions along which a cut is sought, scaled so that the rows' deviation is 1.

    Those are the columns, the principal axes, and the axes of kurtosis, which do not care how the
    group is stretched.
    """
    covariance = on_host((offsets.T * shares) @ offsets)
    variances, axes = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > max(1e-10 * variances[-1], 1e-24))[-_MOST_DIRECTIONS:]
    principal = axes[:, kept] / np.sqrt(variances[kept])
    white = offsets @ _beside(offsets, principal)
    kurtosis = (white.T * (shares * (white * white).sum(axis=1))) @ white
    turned = principal @ np.linalg.eigh(on_host(kurtosis))[1]
    spreads = covariance.diagonal()[:_MOST_DIRECTIONS]
    columns = np.eye(len(covariance), len(spreads))[:, spreads > 1e-24] / np.sqrt(
        spreads[spreads > 1e-24]
    )
    return _beside(offsets, np.hstack([principal, turned, columns]).T)


def _beside(other: Any, values: Array) -> Any:
    """The values, on the same device as the other array."""
    return namespace_of(other).asarray(values, device=other.device)
