"""The rows that choices rest on: an even sample, with each thing measured only once."""

import math

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.dbscan import fit_dbscan
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows

FEWEST_ROWS = 10
_MOST_REPEATS = 40


def sample_of(rows: LocalRows, size: int, rng: np.random.Generator) -> Array:
    """The numbers of at most `size` rows, in a random order that ignores the rows' own.

    Rows of less than the median weight are thinned out. Copies of a row count once, unless the
    columns have so few values that rows are equal by chance.
    """
    sampled = rng.permutation(rows.even_sample(size, rng))
    if rows.weights is not None:
        sampled = sampled[
            rng.random(len(sampled)) * np.median(rows.weights) < rows.weights[sampled]
        ]
    values = np.ascontiguousarray(rows.values[sampled])
    found = LocalRows(values).matrix.distinct(len(values) - 1)
    if found is None or len(firsts := np.sort(found[0])) < FEWEST_ROWS:
        return sampled
    return sampled if _may_coincide(values[firsts]) else sampled[firsts]


def _may_coincide(distinct: Array) -> bool:
    chance = float(len(distinct))
    for column in distinct.T:
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) >= FEWEST_ROWS:  # few answers go together too readily to count
            chance *= np.square(counts / len(distinct)).sum()
        if chance < 0.1:
            return False
    return True


def without_repeats(points: Floats) -> Array | None:
    """One row of each tight clump, if most rows are in clumps and those outnumber their rows."""
    most = min(_MOST_REPEATS, len(points) // FEWEST_ROWS - 1, math.isqrt(len(points)))
    if most < 1 or points.shape[1] < 2:
        return None
    search = CoordinateNeighbours(points, "euclidean")
    nearest = search.k_nearest(most + 2)
    # The step from a row's last repeat to the next row. Chance makes larger ones among few.
    jumps = 1.5 + 3 / np.arange(1, most + 1)
    equal = 1e-9 * points.std() or 1e-300  # but for rounding
    few = slice(10 * FEWEST_ROWS)
    distances = np.sort(np.linalg.norm(points[nearest[few]] - points[few, None], axis=2))
    lasts, nexts = distances[:, 1:-1], distances[:, 2:]
    steps = np.where(lasts > equal, nexts / lasts.clip(equal), 1)
    # A smaller step will do if most rows have it after as many repeats.
    usual = np.median(steps, axis=0)
    is_jump = (steps > jumps) | (usual > jumps**0.75)
    if is_jump.any(axis=1).mean() < 0.6:
        return None
    rows = np.flatnonzero(is_jump.any(axis=1))
    at = np.where(is_jump, steps, 0)[rows].argmax(axis=1)
    reach = np.median(lasts[rows, at] ** 0.75 * nexts[rows, at] ** 0.25)
    clumps = fit_dbscan(search, float(reach), 1).labels
    return np.sort(np.unique(clumps, return_index=True)[1])
