"""Recognises the two cases in which more searching cannot pay: plain groups, and none at all."""

import math

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.mixture.model import Mixture, free_parameters, whiteners_of
from covey.algorithms.mixture.regroup import longest_axis, merged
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
    reaches = np.zeros((len(mixture.means),) * 2)
    groups = []
    for j, mean in enumerate(mixture.means):
        if len(members := np.flatnonzero(labels == j)) < 4:
            return False
        shares = summary.weights[members] / summary.weights[members].sum()
        offsets, whitener = summary.points[members] - mean, whiteners[j % len(whiteners)]
        white, lines = _whitened(offsets, whitener), _whitened(mixture.means - mean, whitener)
        lines /= np.einsum("kd,kd->k", lines, lines)[:, None] + 1e-300
        reaches[j] = np.sqrt(shares @ np.square(white @ lines.T))
        if not (reaches[j] + reaches[:, j]).max() < _APART:
            return False
        groups.append((shares, offsets, white))
    varying = slice(None) if summary.deviations.all() else summary.deviations > 0
    for shares, offsets, white in groups:
        along = white @ longest_axis(white, shares, rng)
        # Chance alone stretches a few rows in many columns so far.
        by_chance = (1 + math.sqrt(columns / len(shares))) ** 2
        if not is_full and shares @ np.square(along) > 1.5 * by_chance:
            return False
        if not _is_one_heap(np.column_stack([offsets[:, varying], along]), shares):
            return False
    return True


def _whitened(offsets: Floats, whitener: Floats) -> Floats:
    return offsets * whitener if whitener.ndim == 1 else offsets @ whitener.T


def _is_one_heap(views: Floats, shares: Floats) -> bool:
    """Whether rows look Gaussian in each centred column of `views`, which is overwritten.

    Kurtosis less twice the squared skewness is 3 for a Gaussian, and at most 1 for two heaps far
    apart, whatever their sizes.
    """
    squares = np.square(views)
    if not (variances := shares @ squares).all():
        return False
    squares /= variances
    skewness = shares @ np.multiply(views, squares, out=views) / np.sqrt(variances)
    kurtosis = shares @ np.square(squares, out=squares)
    return bool((kurtosis - 2 * np.square(skewness)).min() > 2 - 3 / math.sqrt(len(shares)))


def is_one_cloud(mixture: Mixture, score: float, count: int) -> bool:
    """Whether a mixture fitted to so many rows beats one Gaussian by no more than chance would.

    Each parameter gains about half a unit of log-likelihood by chance, and more after a search.
    """
    components, columns = mixture.means.shape
    alone = merged(mixture).gaussians.log_peaks[0] - columns / 2
    by_chance = 1.5 * free_parameters(mixture.kind, components, columns) / count
    return bool(score - alone < min(by_chance, _MOST_BY_CHANCE))
