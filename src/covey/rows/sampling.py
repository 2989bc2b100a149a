"""Draws from local rows, in an order that depends on their values alone."""

import numpy as np
from numpy.typing import NDArray

from covey._types import Array, Floats
from covey.rows.parallel import gathered
from covey.rows.protocols import Gaussians, Rows, RowsInMemory, Sample

_BLOCK_ROWS = 1 << 20


def oblique(columns: int) -> Floats:
    """A fixed direction along which distinct rows are unlikely to tie."""
    return np.sin(np.square(np.arange(1.0, columns + 1)) + 0.5)


def inverted(ranges: Floats) -> Floats:
    """Factors that scale each column to a range of 1, or leave it alone if it is constant."""
    return 1 / np.where(ranges > 1e-290, ranges, 1)


def canonical_order(rows: RowsInMemory) -> NDArray[np.uint32]:
    """The rows sorted along a fixed, oblique direction.

    Drawing in this order makes a seed's result independent of how the rows are ordered, of
    their units and origin, and of whether a row is repeated or weighted.
    """
    return rows.matrix.rows_along(rows.origin, oblique(rows.columns) * rows.inverse_ranges)


def distinct_rows(rows: RowsInMemory) -> tuple[Floats, Floats]:
    order = canonical_order(rows)
    return _merged(
        rows, order, np.ones(rows.count) if rows.weights is None else rows.weights[order]
    )


def cloud(rows: Rows, origin: Floats, inverse_ranges: Floats) -> Gaussians:
    """One Gaussian with the rows' mean and variances, whose log density at the mean is 0."""
    ones = np.ones(1)
    middle = rows.moments(Gaussians(origin[None], inverse_ranges[None], ones), ones)
    mean = origin + middle.firsts / rows.total_weight
    variances = middle.seconds / rows.total_weight - np.square(mean - origin)
    return Gaussians(mean, 1 / np.sqrt(np.where(variances > 0, variances, 1)), np.zeros(1))


def coreset(rows: RowsInMemory, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Half the draws go by weight and half by squared distance from the middle, so that a small,
    distant group is not missed (Bachem, Lucic and Krause 2018)."""
    if (rows.count if rows.weights is None else np.count_nonzero(rows.weights)) <= size:
        return distinct_rows(rows)
    order = canonical_order(rows)
    densities = gathered(rows.log_densities(cloud(rows, rows.origin, rows.inverse_ranges)), order)
    weights = None if rows.weights is None else gathered(rows.weights, order)
    total = densities.sum() if weights is None else np.einsum("i,i->", densities, weights)
    chances = np.subtract(-total / rows.total_weight or 1, densities, out=densities)
    running = np.cumsum(chances if weights is None else chances * weights)
    draws = (np.arange(size) + rng.random(size)) * (running[-1] / size)
    drawn = np.searchsorted(running, draws, side="left")
    return _merged(rows, order[drawn], running[-1] / size / chances[drawn])


def weighted_sample(
    rows: RowsInMemory, seeds: Floats | None, count: int, rng: np.random.Generator
) -> Sample:
    labels = None if seeds is None else rows.nearest(seeds)
    keys, drawn = np.zeros(0), np.zeros(0, np.intp)
    for first in range(0, rows.count, _BLOCK_ROWS):
        block = slice(first, min(first + _BLOCK_ROWS, rows.count))
        rates = np.ones(block.stop - first) if rows.weights is None else rows.weights[block]
        if seeds is not None and labels is not None:
            rates = rates * rows.matrix.squares_to(first, seeds, labels[block])
        with np.errstate(divide="ignore", over="ignore"):
            own = rng.standard_exponential(len(rates)) / rates
        least = np.argpartition(own, min(count, len(own) - 1))[:count]
        keys, drawn = np.append(keys, own[least]), np.append(drawn, first + least)
    kept = np.argsort(keys, kind="stable")[: min(count, np.count_nonzero(keys < np.inf))]
    return Sample(keys[kept], rows.take(drawn[kept]))


def _merged(rows: RowsInMemory, order: Array, weights: Floats) -> tuple[Floats, Floats]:
    """The listed rows that have weight, with each run of equal ones made one."""
    return merged_runs(rows.take(order[weights > 0]), weights[weights > 0])


def merged_runs(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each run of equal rows as one, with its summed weight."""
    starts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
    if len(starts) == len(points):
        return points, weights
    return points[starts], np.add.reduceat(weights, starts)
