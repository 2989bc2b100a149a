"""Whether the rows are one cloud: skewed, flat, heavy-tailed or heaped, but with no groups in it.

Each kind of cloud has a map that makes it Gaussian. The rows are one cloud if such a map does that
for them, and has no valley to hide on the way.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from covey._types import Floats
from covey.algorithms.hierarchy.tree import cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.choose.graph import distances_to
from covey.choose.heaps import normal_scores
from covey.choose.judges import LEAST_CLUSTER, Proposal, least_separation
from covey.choose.sample import FEWEST_ROWS
from covey.choose.valleys import have_valleys
from covey.choose.view import FEW_COLUMNS, View, leading
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.blocks import map_blocks
from covey.rows.local import LocalRows

_TESTED = (1, 2, 3, 5, 10)  # leading components
# In standard deviations. A map that mixes the columns is itself an estimate, so it gets more room.
_UNLIKELY = 5.0
_WIDE = 5.5  # standard deviations between groups
_STEPS = 12
# With fewer rows, a map that mixes the columns can be made to fit anything.
_ROWS_PER_COLUMN, ROWS_TO_UNMIX = 30, 250
_ALLIED = 0.35  # Cramér's V. Three categories that go together so closely make groups.


def is_one_cloud(view: View) -> bool:
    smooth = view.spread[:, ~view.is_heaped]
    if view.has_valley or np.count_nonzero(view.category_dependence > _ALLIED) >= 3:
        return False
    if smooth.shape[1] > 1 and have_valleys(leading(smooth, _TESTED[-1])).any():
        return False
    scores = np.hstack([_latent(view), view.level_scores])
    # More rows must show more, as in BIC, and so must more columns, as they give more tests.
    is_small = view.count < ROWS_TO_UNMIX and scores.shape[1] <= FEW_COLUMNS
    limit = math.sqrt((0.8 if is_small else 1.3) * math.log(view.count))
    enough = max(_ROWS_PER_COLUMN * smooth.shape[1], ROWS_TO_UNMIX)
    if view.values.shape[1] != smooth.shape[1] or view.count < enough:
        return _is_gaussian(scores, limit)

    points, rng = leading(smooth, smooth.shape[1]), view.rng
    jobs = [partial(_sources, contrast=contrast) for contrast in (_skewness, _tails)] + [_whitened]
    *unmixings, white = map_blocks(len(jobs), 1, lambda one: jobs[one.start](points))
    radii = np.linalg.norm(white, axis=1, keepdims=True)
    if have_valleys(np.hstack([radii, *unmixings]) if points.shape[1] > 1 else points).any():
        return False
    gaussian_radii = np.sqrt(chdtri(points.shape[1], ndtr(-normal_scores(radii, rng))))
    return (
        _is_gaussian(scores, limit)
        or _is_gaussian(white / (radii + 1e-300) * gaussian_radii, _UNLIKELY)
        or any(_are_independent(sources, points, rng) for sources in unmixings)
    )


def has_wide_gaps(view: View) -> bool:
    """Whether a few groups lie plainly apart. Few rows may show that, and yet refute no cloud."""
    if not (smooth := view.spread[:, ~view.is_heaped]).size:
        return False
    points = leading(smooth, min(FEW_COLUMNS, view.count // FEWEST_ROWS))
    tree = ward_linkage(LocalRows(points))
    cuts = (Proposal("Ward", cut_distinct(tree, k)) for k in range(2, 6))
    return any(
        cut.k > 1 and cut.sizes.min() >= LEAST_CLUSTER and least_separation(points, cut) > _WIDE
        for cut in cuts
    )


def _are_independent(sources: Floats, points: Floats, rng: np.random.Generator) -> bool:
    """Whether sources with no hint of a valley are Gaussian, once each is made so by itself."""
    # The axes are only known so well, and the moments would see that along any sharp edge.
    blur = rng.normal(0, 2.5 * math.sqrt(sources.shape[1] / len(sources)), sources.shape)
    return (
        not have_valleys(sources, 0.9).any()
        and _clumping(normal_scores(sources, rng)) < 2 * _UNLIKELY
        and _is_gaussian(normal_scores(sources + blur, rng) @ (sources.T @ points), _UNLIKELY)
    )


def _latent(view: View) -> Floats:
    """Gaussian values in each column's order. Ties go as the other columns suggest (Hoff 2007)."""
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in view.numbers.T])
    ranks = np.where(view.chance_heaps.T, -1, ranks.reshape(-1, view.count))
    # A copy of a column adds nothing.
    ranks = ranks[list({column.tobytes(): at for at, column in enumerate(ranks)}.values())].T
    scores, rng = normal_scores(ranks, view.rng), view.rng
    count, width = scores.shape
    ends = {}
    for place, column in enumerate(ranks.T):
        counts, is_known = np.bincount(column + 1), column >= 0
        if counts.max() > max(count / 20, 2):
            edges = ndtri(np.append(0, counts[1:].cumsum()) / is_known.sum())
            ends[place] = np.where(
                is_known, [edges[column], edges[column + 1]], [[-np.inf], [np.inf]]
            )
    for _ in range(_STEPS if ends else 0):
        precision = np.linalg.inv((scores.T @ scores + np.eye(width)) / count)
        for place, bounds in ends.items():
            deviation = precision[place, place] ** -0.5
            mean = scores[:, place] - scores @ precision[place] * deviation**2
            low, high = ndtr((bounds - mean) / deviation)
            shares = (low + (high - low) * rng.random(count)).clip(1e-9, 1 - 1e-9)
            scores[:, place] = (mean + deviation * ndtri(shares)).clip(bounds[0], bounds[1])
    return scores


def _whitened(points: Floats) -> Floats:
    """By an estimate of the centre and shape that heavy tails do not sway (Tyler 1987)."""
    white = (points - np.median(points, axis=0)) / points.std(axis=0)
    for _ in range(2 * _STEPS):
        weights = 1 / (np.linalg.norm(white, axis=1) + 1e-300)
        white -= weights @ white / weights.sum()
        unit = white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-300)
        variances, axes = np.linalg.eigh(unit.T @ unit * points.shape[1] / len(points))
        white = white @ (axes / np.sqrt(variances.clip(1e-12))) @ axes.T
    return white


def _skewness(values: Floats) -> tuple[Floats, Floats]:
    return values * values, 2 * values


def _tails(values: Floats) -> tuple[Floats, Floats]:
    return (bounded := np.tanh(values)), 1 - bounded * bounded


def _sources(points: Floats, contrast: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
    """Uncorrelated points on their most nearly independent axes, by FastICA."""
    white, turn = points / points.std(axis=0), np.eye(points.shape[1])
    for _ in range(4 * _STEPS):
        values, slopes = contrast(white @ turn)
        left, _, right = np.linalg.svd(white.T @ values / len(white) - turn * slopes.mean(axis=0))
        turn, last = left @ right, turn
        if np.abs((turn * last).sum(axis=0)).min() > 1 - 1e-6:
            break
    return white @ turn


def _is_gaussian(points: Floats, limit: float) -> bool:
    scores = leading(points, min(_TESTED[-1], len(points) // 5))
    white = scores / scores.std(axis=0)
    return _moment_misfit(white) < limit and _clumping(white) < limit


def _moment_misfit(white: Floats) -> float:
    """By how many standard deviations third or fourth moments depart from a Gaussian's."""
    count, width = white.shape
    pairs = (white[:, :, None] * white[:, None]).reshape(count, -1)
    third = (pairs.T @ white / count).reshape((width,) * 3)
    both = np.multiply.outer(np.eye(width), np.eye(width))
    fourth = (pairs.T @ pairs / count).reshape(both.shape)
    fourth -= both + both.swapaxes(1, 2) + both.swapaxes(1, 3)
    worst = -math.inf
    for size, moments in product({min(size, width) for size in _TESTED}, (third, fourth)):
        order = moments.ndim
        freedom = math.comb(size + order - 1, order)
        total = np.square(moments[(slice(size),) * order]).sum() * count / math.factorial(order)
        variance = 2 / (9 * freedom)  # of the cube root of a mean of squares
        worst = max(worst, (np.cbrt(total / freedom) - 1 + variance) / math.sqrt(variance))
    return worst


def _clumping(white: Floats) -> float:
    """By about how many standard deviations neighbours are nearer than in a Gaussian cloud."""

    def entropy(points: Floats) -> float:
        points = points / points.std(axis=0)
        nearest = CoordinateNeighbours(points, "euclidean").k_nearest(6)
        radii = distances_to(points, nearest[:, -1:])
        return points.shape[1] * float(np.log(radii + 1e-9).mean())

    few = white[:, :3]
    gaussians = np.random.default_rng(0).standard_normal((4, *few.shape))
    return (sum(map(entropy, gaussians)) / 4 - entropy(few)) * math.sqrt(2 * len(few))
