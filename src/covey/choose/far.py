"""Small groups far from all other rows. A sample would miss them, so every row is looked at."""

import math

import numpy as np

from covey import _core
from covey._types import Array, Floats
from covey.algorithms.dbscan import fit_dbscan
from covey.algorithms.trials import good_kmeans, without_unused
from covey.choose.heaps import spread_ties
from covey.choose.quantiles import quantile
from covey.choose.sample import FEWEST_ROWS
from covey.model.fit import cluster_means
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows

SMALL = 0.03  # a share of the rows
_CELLS = 12
_MOST_ROWS = 2000


def find_far_groups(rows: LocalRows, sample: Floats, rng: np.random.Generator) -> list[Array]:
    """The rows of each. `sample` shows where the bulk lies, in the rows' working units."""
    (cells,) = good_kmeans([sample], min(_CELLS, len(sample) // FEWEST_ROWS), rng)
    cells, sizes = without_unused(cells)
    centres = cluster_means(sample, cells)[sizes >= SMALL * len(sample)]
    radius = float(quantile(_core.Matrix(sample).two_nearest(centres)[1], 0.9))
    distances = _distances(rows, centres)
    outer = np.flatnonzero(distances > 1.5 * radius)
    if len(outer) < FEWEST_ROWS or not radius > 0:
        return []
    outer = outer[np.argsort(-distances[outer], kind="stable")[:_MOST_ROWS]]
    points = rows.take(outer).astype(np.float64)
    labels = fit_dbscan(CoordinateNeighbours(points, "euclidean"), 2 * radius, FEWEST_ROWS).labels

    # The empty space round a group must be wider in few columns, where chance leaves gaps.
    margin, groups = 1 + 3 / math.sqrt(rows.columns), []
    for label in np.argsort(-np.bincount(labels + 1)[1:])[:_CELLS]:
        middle = np.median(points[labels == label], axis=0)
        spread = quantile(np.linalg.norm(points[labels == label] - middle, axis=1), 0.9)
        offset = middle - centres[np.linalg.norm(centres - middle, axis=1).argmin()]
        if np.linalg.norm(offset) < margin * spread:
            continue
        away = _distances(rows, middle[None])
        inside = np.flatnonzero(away <= spread * (1 + margin) / 2)
        near = np.count_nonzero(away <= margin * spread)
        # A few values many times over are a heap, as of zeros, unless they are very far out.
        is_heap = len(np.unique(rows.take(inside[:_MOST_ROWS]), axis=0)) < FEWEST_ROWS
        if len(inside) < FEWEST_ROWS or (is_heap and np.linalg.norm(offset) < FEWEST_ROWS * radius):
            continue
        if near < min(1.02 * len(inside), SMALL * rows.count):
            moved = np.argsort(-np.abs(offset))[: 2 * _CELLS]
            is_heaped = spread_ties(sample[:, moved], rng)[1]
            if np.linalg.norm(offset[moved[is_heaped]]) < np.linalg.norm(offset) - 1.5 * radius:
                groups.append(inside)
    return groups


def _distances(rows: LocalRows, centres: Floats) -> Floats:
    """From each row to the nearest centre."""
    squares = rows.matrix.squares_to(0, centres, rows.nearest(centres))
    return np.sqrt(squares, out=squares)
