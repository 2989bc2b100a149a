"""How well one cloud that is not Gaussian explains the points: skewed, heavy-tailed or flat.

A mixture needs several components for such a cloud, and they are not groups.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.special import gammaln, ndtri

from covey._types import Floats

Warp = Callable[[Floats], tuple[Floats, Floats]]

_CHOOSING_ROWS = 1000
_HULL_COLUMNS = 3
_FLAT_KURTOSIS = 2.2  # uniform values have 1.8, and Gaussian ones 3


def best_single_cloud(points: Floats, looks_separated: bool) -> float:
    """The best log-likelihood, less the same price per parameter as BIC charges.

    Flat clouds fit sharp-edged groups better than Gaussians do, so they cannot overrule gaps.
    Clouds skewed along any axes can mimic overlapping groups, so they only expose false gaps.
    """
    count, columns = points.shape
    price = math.log(count) / 2
    fits = [
        _warped_gaussian(points, not looks_separated) - price * columns,
        _student(points) - price,
    ]
    if looks_separated:
        unmixed, log_stretch = _unmixed(points, power=2)
        fits.append(
            _warped_gaussian(unmixed, False)
            + count * log_stretch
            - price * columns * (columns + 1) / 2
        )
    else:
        fits.append(_flat(points))
        unmixed, log_stretch = _unmixed(points, power=3)
        if np.square(np.square(unmixed)).mean(axis=0).max() < _FLAT_KURTOSIS:
            fits.append(_warped_gaussian(unmixed, True) + count * log_stretch - price * columns)
    return max(fits) - price * (columns + columns * (columns + 1) / 2)


def _unmixed(points: Floats, power: int) -> tuple[Floats, float]:
    """The points on their most skewed (2) or flattest (3) axes, by FastICA, and the log stretch."""
    offsets = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
    variances = np.maximum(variances, 1e-16 * variances[-1])
    white, turn = offsets @ (axes / np.sqrt(variances)), np.eye(len(axes))
    for _ in range(30):
        left, _, right = np.linalg.svd(
            white.T @ np.prod([white @ turn] * power, axis=0) / len(white) - 3 * turn * (power == 3)
        )
        turn = left @ right
    return white @ turn, -float(np.log(variances).sum()) / 2


def _warps(values: Floats, low: float, high: float, step: float | None) -> Iterator[Warp]:
    """Rising maps that may make a column Gaussian. Each gives the values and its log slopes."""
    quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    middle, spread = quartiles[1], quartiles[2] - quartiles[0] + 1e-12

    def power(x: Floats, sign: int, offset: float, exponent: float) -> tuple[Floats, Floats]:
        logs = np.log((x - low if sign > 0 else high - x) + offset)
        return (np.expm1(exponent * logs) / exponent if exponent else logs), (exponent - 1) * logs

    def tails(x: Floats, centre: float, width: float) -> tuple[Floats, Floats]:
        return np.arcsinh((x - centre) / width), -np.log(np.hypot(x - centre, width))

    def edges(x: Floats, step: float) -> tuple[Floats, Floats]:
        span = high - low + 2 * step
        warped = ndtri((x - low + step) / span)
        return warped, (warped**2 + math.log(2 * math.pi)) / 2 - math.log(span)

    yield lambda x: (x, np.zeros_like(x))
    if step:
        yield partial(edges, step=step)
    sign = 1 if middle - low < high - middle else -1
    for share, exponent in product((1e-3, 1e-2, 0.05, 0.25, 1), (0, 0.15, 0.3, 0.5)):
        offset = share * (middle - low if sign > 0 else high - middle) + 1e-12
        yield partial(power, sign=sign, offset=offset, exponent=exponent)
    for shift, width in product((-0.5, 0, 0.5), (0.15, 0.3, 0.6, 1.2)):
        yield partial(tails, centre=middle + shift * spread, width=width * spread)


def _warped_gaussian(points: Floats, flat: bool) -> float:
    count, slopes, warped = len(points), 0.0, np.empty_like(points)
    for place, column in enumerate(points.T):
        few, low, high = column[:: count // _CHOOSING_ROWS + 1], column.min(), column.max()

        def fit(warp: Warp, few: Floats = few) -> float:
            values, log_slopes = warp(few)
            return float(log_slopes.mean() - math.log(values.std() + 1e-300))

        warped[:, place], log_slopes = max(
            _warps(few, low, high, (high - low) / count if flat else None), key=fit
        )(column)
        slopes += log_slopes.sum()
    log_volume = np.linalg.slogdet(np.atleast_2d(np.cov(warped.T, bias=True)))[1]
    return slopes - count / 2 * (log_volume + points.shape[1] * math.log(2 * math.pi * math.e))


def _student(points: Floats) -> float:
    count, columns = points.shape
    weights, freedom, best = np.ones(count), 4.0, -math.inf
    for _ in range(12):
        offsets = points - weights @ points / weights.sum()
        shape = (offsets.T * weights) @ offsets / weights.sum()
        factor = np.linalg.cholesky(shape + 1e-10 * np.diag(shape.diagonal()))
        squares = np.square(offsets @ np.linalg.inv(factor).T).sum(axis=1)
        scores = {
            v: gammaln((v + columns) / 2)
            - gammaln(v / 2)
            - columns / 2 * math.log(v * math.pi)
            - (v + columns) / 2 * np.log1p(squares / v).mean()
            for v in (freedom / 1.4, freedom, freedom * 1.4)
        }
        freedom = max(scores, key=scores.__getitem__)
        best = max(best, count * (scores[freedom] - np.log(factor.diagonal()).sum()))
        weights = (freedom + columns) / (freedom + squares)
    return best


def _flat(points: Floats) -> float:
    """Uniform on the convex hull, less twice its corners, as it was fitted through those."""
    if not 1 < points.shape[1] <= _HULL_COLUMNS:
        return -math.inf
    try:
        hull = ConvexHull(points)
    except QhullError:
        return -math.inf
    return -len(points) * math.log(hull.volume) - 2 * len(hull.vertices)
