"""Where to start EM. Only a spherical mixture's starts depend on the columns' units."""

import math
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from covey import _core
from covey._types import Array, Floats
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.summary import Summary, partition_mixture
from covey.algorithms.seeding import greedy_plus_plus, random_rows, seeding_tries
from covey.rows.homes import namespace_of, on_host
from covey.rows.local import LocalRows

_FEW_COMPONENTS = 12  # of which k-means++ seldom misses one
_CUT_BUDGET = 64  # parts times columns, where cuts would take longer than the rest of a small fit
_SCATTERED_SHARE = 0.3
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


def round_groups(
    summary: Summary, components: int, kind: CovarianceType, rng: np.random.Generator
) -> Iterator[Array]:
    """A few partitions by k-means. Among many groups, only swaps find them all."""
    if components <= _FEW_COMPONENTS:
        yield from _kmeans([summary.standard_matrix, summary.space(kind)], components, rng)
        return
    swapped = partial(fit_kmeans, clusters=components, rng=rng, max_iter=60, tol=3e-3)
    yield (labels := swapped(summary.standard_rows).labels)
    if kind == "spherical":
        yield swapped(LocalRows(summary.points, summary.weights)).labels
        return
    # Standardising may have stretched the groups. Each partition shows more of their own shape.
    for _ in range(2):
        points = sphered(summary.standardised, summary.weights, labels)
        yield (labels := swapped(LocalRows(points, summary.weights)).labels)


def varied_partitions(
    summary: Summary, components: int, kind: CovarianceType, count: int, rng: np.random.Generator
) -> list[Array]:
    """So many partitions: by straight cuts, and by a few steps of k-means from careless seeds."""
    standard, weights = summary.standardised, summary.weights
    if kind in ("diag", "spherical"):
        return _kmeans(
            [summary.space(kind)] * count, components, rng, is_careless=not summary.is_slight
        )

    def space(labels: Array) -> _core.Matrix:
        # Groups that lie side by side look round once their own shape is divided out.
        return _core.Matrix(sphered(standard, weights, labels), weights)

    affordable = components if summary.is_slight else max(_CUT_BUDGET // standard.shape[1], 2)
    parts = min(components, affordable)
    cuts = divided(summary.sent(standard), summary.sent(weights), parts, _cut_rows(summary))
    found = [cuts] if parts == components else []
    if count > len(found):
        found += _kmeans([space(cuts)], components, rng)
    if count > len(found):
        spaces = cycle([space(np.zeros(len(weights), np.int32)), summary.standard_matrix])
        found += _kmeans(
            islice(spaces, count - len(found)), components, rng, is_careless=not summary.is_slight
        )
    return found


def scattered_starts(
    summary: Summary, whole: Mixture, components: int, count: int, rng: np.random.Generator
) -> list[Mixture]:
    """Mixtures of smaller copies of the one Gaussian that fits all rows, put on random rows."""
    weights = np.full(components, 1 / components)
    covariances = _SCATTERED_SHARE * whole.covariances.repeat(
        1 if whole.kind == "tied" else components, axis=0
    )
    # One row from each stretch of equal weight, so that they seldom coincide.
    running = summary.weights.cumsum()
    draws = (np.arange(components) + rng.random((count, components))) * (running[-1] / components)
    means = summary.points[running[:-1].searchsorted(draws)]
    return [Mixture(whole.kind, weights, own, covariances) for own in means]


def _kmeans(
    spaces: Iterable[_core.Matrix],
    components: int,
    rng: np.random.Generator,
    is_careless: bool = False,
) -> list[Array]:
    """One run in each space. Careful runs would nearly all end alike."""
    tries, sweeps = (1, 2) if is_careless else (seeding_tries(components), 8)
    runs: list[tuple[_core.Matrix, Floats, int]] = [
        (space, rng.random((1, components, tries)), sweeps) for space in spaces
    ]
    return [labels for (labels,), _ in _core.try_kmeans(runs)]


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
    within = partition_mixture(
        _core.Matrix(points, weights), labels, labels.max() + 1, "tied", no_floor
    )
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
    shares = weights[::step] / weights[::step].sum()
    offsets = points[::step] - (mean := shares @ points[::step])
    if not len(directions := _directions(offsets, shares)):
        return -np.inf, np.zeros(len(points), bool)
    views = directions @ offsets.T
    gain, view, position = _core.best_threshold(
        *map(on_host, (views, views.argsort(axis=1), shares))
    )
    return float(weights.sum()) * gain, on_host((points - mean) @ directions[view] > position)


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
