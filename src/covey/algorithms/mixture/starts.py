"""Partitions to start EM from. None depends on the columns' units."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.mixture.summary import Summary
from covey.algorithms.seeding import greedy_plus_plus, random_rows
from covey.rows.homes import namespace_of, on_host
from covey.rows.local import LocalRows

_KMEANS_STEPS = 60
_MOST_DIRECTIONS = 64


def named_start(name: str, summary: Summary, components: int, rng: np.random.Generator) -> Array:
    """scikit-learn's kinds of start, on standardised columns."""
    if name == "random":
        return rng.permutation(len(summary.points)) % components
    rows = LocalRows(summary.standardised, summary.weights)
    if name == "kmeans":
        return fit_kmeans(rows, components, rng).labels
    seeding = greedy_plus_plus if name == "k-means++" else random_rows
    return rows.nearest(seeding(rows, components, rng))


def varied_starts(summary: Summary, components: int, rng: np.random.Generator) -> Iterator[Array]:
    """An endless series of partitions of different kinds, the most promising first."""

    def kmeans(points: Floats, refine: bool) -> Array:
        rows = LocalRows(points, summary.weights)
        return fit_kmeans(rows, components, rng, refine=refine, max_iter=_KMEANS_STEPS).labels

    standard, weights = summary.standardised, summary.weights
    yield (round_groups := kmeans(standard, refine=True))
    yield (cuts := divided(summary.sent(standard), summary.sent(weights), components))
    # Groups that lie side by side look round once their own shape is divided out.
    yield kmeans(sphered(standard, weights, cuts), refine=True)
    yield kmeans(sphered(standard, weights, round_groups), refine=True)
    whitened = sphered(standard, weights, np.zeros(len(weights), int))
    for turn in count():
        yield kmeans(whitened if turn % 2 == 0 else standard, refine=False)


def sphered(points: Floats, weights: Floats, labels: Array) -> Floats:
    """Standardised points, stretched so that their spread within clusters is the same all round.

    They are not turned: rounding chooses the axes' signs, and the axes of equal variances.
    """
    if not (varying := points.any(axis=0)).any():
        return points
    points = points[:, varying]  # a constant column would fill with rounding errors
    offsets = points.copy()
    for label in np.unique(labels):
        members = labels == label
        offsets[members] -= np.average(points[members], axis=0, weights=weights[members])
    offsets *= np.sqrt(weights / weights.sum())[:, None]
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    deviations = np.sqrt(np.maximum(variances, 1e-4 * variances[-1]) + 1e-300)
    return points @ ((axes / deviations) @ axes.T)


def divided(points: Any, weights: Any, components: int) -> Array:
    """Cuts the rows in two again and again, each time where the likelihood gains most.

    They and their weights are NumPy arrays, or tensors on a GPU.
    """
    labels = np.zeros(len(points), int)
    cuts = [best_cut(points, weights)]
    for new in range(1, components):
        old = max(range(new), key=lambda label: cuts[label][0])
        labels[np.flatnonzero(labels == old)[cuts[old][1]]] = new
        cuts.append(cuts[old])
        for label in (old, new) if new + 1 < components else ():
            members = _beside(points, np.flatnonzero(labels == label))
            cuts[label] = best_cut(points[members], weights[members])
    return labels


def best_cut(points: Any, weights: Any) -> tuple[float, Array]:
    """The straight cut that most favours two Gaussians over one: its gain, and one side's rows."""
    if len(points) < 2 or not len(views := _views(points, weights)):
        return -np.inf, np.zeros(len(points), bool)
    xp, total, order = namespace_of(points), weights.sum(), views.argsort(axis=1)
    positions, masses = xp.take_along_axis(views, order, axis=1), weights[order] / total
    left = masses.cumsum(axis=1)[:, :-1].clip(1e-12, 1 - 1e-12)
    explained = xp.square((masses * positions).cumsum(axis=1)[:, :-1]) / (left * (1 - left))
    entropy = -left * xp.log(left) - (1 - left) * xp.log1p(-left)
    # One row's worth of spread stays unexplained, or any two rows would split perfectly.
    unexplained = (1 - explained).clip(min=0) + 1 / len(points)
    gains = xp.where(xp.diff(positions) > 1e-9, -xp.log(unexplained) / 2 - entropy / 2, -np.inf)
    view, place = divmod(int(gains.argmax()), gains.shape[1])
    threshold = positions[view, place : place + 2].mean()
    return float(total * gains[view, place]), on_host(views[view] > threshold)


def _views(points: Any, weights: Any) -> Any:
    """The rows' standardised positions in each direction along which a cut is sought.

    Those are the columns, the principal axes, and the axes of kurtosis, which do not care how the
    group is stretched.
    """
    xp, total = namespace_of(points), weights.sum()
    offsets = points - weights @ points / total
    variances, axes = np.linalg.eigh(on_host((offsets.T * weights) @ offsets / total))
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[-_MOST_DIRECTIONS:]
    if not len(kept):
        return offsets.T[:0]
    white = offsets @ _beside(points, axes[:, kept] / np.sqrt(variances[kept]))
    kurtosis = (white.T * (weights * xp.square(white).sum(axis=1))) @ white
    turned = white @ _beside(points, np.linalg.eigh(on_host(kurtosis))[1])
    views = xp.concat([white, turned, offsets[:, :_MOST_DIRECTIONS]], axis=1).T
    spreads = xp.square(views) @ weights / total
    return views[spreads > 1e-24] / xp.sqrt(spreads[spreads > 1e-24, None])


def _beside(other: Any, values: Array) -> Any:
    """The values, on the same device as the other array."""
    return namespace_of(other).asarray(values, device=other.device)
