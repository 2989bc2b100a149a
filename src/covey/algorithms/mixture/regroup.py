"""Escapes a local optimum: split components, let EM sort them out, and merge the cheapest again."""

from collections.abc import Iterator

import numpy as np

from covey import _core
from covey._types import Array, Floats
from covey.algorithms.mixture.model import Mixture
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_MOST_SPLITS = 12


def along_longest_axes(
    matrix: _core.Matrix, labels: Array, shape: tuple[int, ...], rng: np.random.Generator
) -> Floats:
    """Each row's offset from its cluster's mean, roughly in the direction of most spread.

    `shape` is that of the means.
    """
    return _core.project_on_longest_axes(matrix, labels, rng.standard_normal(shape))


def split_labels(summary: Summary, mixture: Mixture, rng: np.random.Generator) -> Array:
    """The mixture's partition, with clusters cut in two across their longest axis."""
    labels = on_host(summary.rows.likeliest(mixture.gaussians)[0])
    along = along_longest_axes(summary.space(mixture.kind), labels, mixture.means.shape, rng)
    components = len(mixture.weights)
    # Every cluster may be chosen, but heavy ones more often.
    chosen = (-mixture.weights / rng.exponential(size=components)).argsort()[:_MOST_SPLITS]
    chosen = chosen[np.bincount(labels, minlength=components)[chosen] >= 4]
    halves = np.arange(components, dtype=np.int32)
    halves[chosen] = np.arange(components, components + len(chosen))
    return np.where(along > 0, halves[labels], labels)


def widened(mixture: Mixture, most: float, rng: np.random.Generator) -> Mixture:
    """The mixture with its covariances up to `most` times as large.

    A component has been fitted to its own rows, and so holds on to them. This lets them move.
    """
    if mixture.kind == "spherical":  # too few parameters to hold on with
        return mixture
    factor = most ** rng.random()
    return Mixture(mixture.kind, mixture.weights, mixture.means, factor * mixture.covariances)


def overlapping_regions(summary: Summary, mixture: Mixture, size: int) -> Iterator[Array]:
    """Sets of components that share many rows, each around a pair that no earlier set holds."""
    shares = on_host(summary.rows.probabilities(mixture.gaussians))
    overlaps = (shares.T * summary.weights) @ shares
    unvisited = np.triu(overlaps, 1)
    while unvisited.any():
        region = np.array(divmod(unvisited.argmax(), len(overlaps)))
        while len(region) < size:
            shared = overlaps[region].sum(axis=0)
            shared[region] = -1
            region = np.append(region, shared.argmax())
        unvisited[np.ix_(region, region)] = 0
        yield region


def replaced(mixture: Mixture, region: Array, others: Mixture) -> Mixture:
    """The mixture with other components, which have covariances of their own, in place of some."""
    weights, means, covariances = (values.copy() for values in mixture.parameters)
    weights[region] = others.weights * weights[region].sum()
    means[region], covariances[region] = others.means, others.covariances
    return Mixture(mixture.kind, weights, means, covariances)


def merged(mixture: Mixture) -> Mixture:
    """The one Gaussian with the mixture's mean and covariance."""
    offsets = mixture.means - (mean := mixture.weights @ mixture.means)
    if mixture.covariances.ndim == 3:
        between: Floats = (offsets.T * mixture.weights) @ offsets
    else:
        between = mixture.weights @ np.square(offsets)
    spread = mixture.pooled + (between.mean() if mixture.kind == "spherical" else between)
    return Mixture(mixture.kind, np.ones(1), mean[None], spread)


def merged_down(mixture: Mixture, components: int) -> Mixture:
    """Merges pairs, each time the one whose merging loses least likelihood."""
    is_tied = mixture.kind == "tied"
    covariances = mixture.covariances.repeat(len(mixture.weights) if is_tied else 1, axis=0)
    weights, means, covariances = _core.merge_down(
        (mixture.weights, mixture.means, covariances), components, mixture.kind == "spherical"
    )
    kept = weights.nonzero()[0]
    left = Mixture(mixture.kind, weights[kept], means[kept], covariances[kept])
    return Mixture(left.kind, left.weights, left.means, left.pooled) if is_tied else left
