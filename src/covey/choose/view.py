"""The rows as the automatic choice sees them: a jittered sample, in few columns."""

import math

import numpy as np
from scipy import linalg

from covey._blas import one_blas_thread
from covey._types import Floats
from covey.choose.graph import Graph
from covey.model.projection import Projection, principal_components
from covey.rows.local import LocalRows

SAMPLE_ROWS = 10_000
MOST_COLUMNS = 20
_HEAP_ROWS = 3
_FEW_HEAPS = 12


class View:
    """The sample without its remote rows: their numbers, their projection, and their graph.

    The graph's points are jittered, as rounded values lie in heaps that would pass for clusters.
    """

    def __init__(self, rows: LocalRows, rng: np.random.Generator) -> None:
        sampled = rows.even_sample(SAMPLE_ROWS, rng)
        values, restore = rows.take(sampled), rows.units.from_working
        working, is_whole = _projection(values)
        self.projection = Projection(restore(working.mean), working.axes, restore(working.scale))
        self.size = len(sampled)

        exact, axes = working.transform(values), working.axes
        jitter = (rng.random(values.shape) - 0.5) * (_steps(values) / working.scale)
        with one_blas_thread():
            if is_whole:  # columns that follow from others must follow their jitter too
                free = np.sort(linalg.qr(axes, pivoting=True, mode="r")[1][: len(axes)])
                points = exact + jitter[:, free] @ np.linalg.inv(axes[:, free])
            else:
                points = exact + jitter @ axes.T
        points += 1e-14 * (1 + np.abs(points)) * rng.standard_normal(points.shape)  # no two equal

        graph = Graph(points)
        kept = ~graph.remote
        self.sampled, self.exact = sampled[kept], exact[kept]
        self.graph = graph if kept.all() else Graph(points[kept])


def _steps(values: Floats) -> Floats:
    """Per column, the step to which it seems rounded."""
    steps, levels = np.array([_usual_gap(column) for column in values.T]).T
    ranges = np.ptp(values, axis=0)
    if np.count_nonzero(ranges) < 2:
        return steps
    # A gap wider than all the other columns is no rounding.
    second, first = np.sort(ranges)[-2:]
    steps = np.minimum(steps, np.where(ranges == first, second, first))
    # Nor are a few heaps that leave most of their grid empty.
    heaps = len(np.unique(values, axis=0)) if levels.max() <= _FEW_HEAPS else math.inf
    is_scattered = heaps <= _FEW_HEAPS and math.log(1.99 * heaps) <= np.log(levels).sum()
    return steps / 4 if is_scattered else steps


def _usual_gap(column: Floats) -> tuple[float, int]:
    """The median gap between a column's values, and their number."""
    values, counts = np.unique(column, return_counts=True)
    # Values that differ only by arithmetic's rounding are one.
    firsts = np.flatnonzero(
        np.diff(values, prepend=-np.inf) > 1e-11 * np.ptp(np.quantile(column, [0.1, 0.9]))
    )
    values, counts = values[firsts], np.add.reduceat(counts, firsts)
    # A few unrounded values among the heaps must not hide the step.
    heaped = counts >= _HEAP_ROWS
    in_heaps = heaped.sum() > 1 and 2 * counts[heaped].sum() > len(column)
    gaps = np.sort(np.diff(values[heaped] if in_heaps else values))
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else 0.0, len(values)


def _projection(values: Floats) -> tuple[Projection, bool]:
    """Keeps the columns unless they are too many or dependent, and says whether nothing is lost."""
    count, columns = values.shape
    pca = principal_components(values, min(count, columns, MOST_COLUMNS + 1))
    middle = np.median(values, axis=0)
    sizes = np.abs(values - middle).max(axis=1)
    scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    # What is left of a dependent column is rounding, which is coarser if it was ever float32.
    was_single = not (values.view(np.uint64) & 0xFFFFFFF).any()
    rank = int(np.count_nonzero(pca.variances > ((1e-6 if was_single else 1e-13) * scale) ** 2))
    if rank == columns <= MOST_COLUMNS:
        return Projection(middle, np.eye(columns), scale), True
    kept = max(min(rank, count // 5, MOST_COLUMNS), 1)
    return Projection(middle, pca.projection.axes[:kept], scale), kept >= rank
