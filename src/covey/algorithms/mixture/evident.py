"""Recognises the two cases in which more searching cannot pay: plain groups, and none at all."""

from collections.abc import Iterator

import numpy as np

from covey import _core
from covey._types import Array, Floats
from covey.algorithms.mixture.model import Mixture, free_parameters, whiteners_of
from covey.algorithms.mixture.regroup import along_longest_axes, merged
from covey.algorithms.mixture.summary import Summary

# Two groups' deviations along the line between them, over its length. The halves of a Gaussian
# have 0.75, and slices of a uniform cloud 0.58.
_APART = 0.47
_FEWEST_ROWS_A_COLUMN = 3  # with fewer, a covariance matrix can set any groups apart
_MOST_BY_CHANCE = 0.25  # a row; where rows are fewer, real groups gain no more than chance does


def is_evident(summary: Summary, labels: Array, mixture: Mixture, rng: np.random.Generator) -> bool:
    """Whether a partition's groups are clearly apart, and each is one Gaussian of the right kind.

    Merging two of them then costs much, and splitting one gains nothing.
    """
    (count, columns), is_full = summary.points.shape, mixture.kind == "full"
    if mixture.covariances.ndim == 3 and count < _FEWEST_ROWS_A_COLUMN * columns:
        return False
    whiteners = whiteners_of(mixture.pooled) if is_full else mixture.gaussians.whiteners
    sizes = np.bincount(labels, minlength=len(mixture.means))
    if sizes.min() < 4:
        return False
    reaches, groups = np.zeros((len(sizes),) * 2), []
    for j, mean in enumerate(mixture.means):
        members = (labels == j).nonzero()[0]
        shares = summary.weights[members] / (mixture.weights[j] * count)
        offsets, whitener = (
            summary.points.take(members, axis=0) - mean,
            whiteners[j % len(whiteners)],
        )
        white, lines = _whitened(offsets, whitener), _whitened(mixture.means - mean, whitener)
        lines /= np.square(lines).sum(axis=1, keepdims=True) + 1e-300
        reaches[j] = np.sqrt(shares @ np.square(white @ lines.T))
        if not (reaches[j] + reaches[:, j]).max() < _APART:
            return False
        groups.append((shares, offsets, white))
    shares, offsets, white = map(np.concatenate, zip(*groups, strict=True))
    grouped = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    along = along_longest_axes(_core.Matrix(white, shares), grouped, mixture.means.shape, rng)
    varying = summary.deviations > 0
    views = np.vstack([offsets.T[varying] / summary.deviations[varying, None], along])
    variances, thirds, fourths = _central_moments(views, shares, sizes)
    # Chance alone stretches a few rows in many columns so far.
    if not is_full and (variances[-1] > 1.5 * (1 + np.sqrt(columns / sizes)) ** 2).any():
        return False
    # Kurtosis less twice the squared skewness is 3 for a Gaussian, and at most 1 for two heaps far
    # apart, whatever their sizes.
    with np.errstate(all="ignore"):  # a flat group gives NaN
        bimodality = (fourths - 2 * np.square(thirds) / variances) / np.square(variances)
    return bool((bimodality > 2 - 3 / np.sqrt(sizes)).all())


def _whitened(offsets: Floats, whitener: Floats) -> Floats:
    return offsets * whitener if whitener.ndim == 1 else offsets @ whitener.T


def _central_moments(views: Floats, shares: Floats, sizes: Array) -> Iterator[Floats]:
    """The second to fourth moments, for each centred view of the rows and each run of them."""
    powers = views * shares
    for _ in range(3):
        yield np.add.reduceat(
            np.multiply(powers, views, out=powers), sizes.cumsum() - sizes, axis=1
        )


def is_one_cloud(mixture: Mixture, score: float, count: int) -> bool:
    """Whether a mixture fitted to so many rows beats one Gaussian by no more than chance would.

    Each parameter gains about half a unit of log-likelihood by chance, and more after a search.
    """
    components, columns = mixture.means.shape
    alone = merged(mixture).gaussians.log_peaks[0] - columns / 2
    by_chance = 1.5 * free_parameters(mixture.kind, components, columns) / count
    return bool(score - alone < min(by_chance, _MOST_BY_CHANCE))
