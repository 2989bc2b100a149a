"""The distances between pairs of rows, by any metric: all of them, or some."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from covey._memory import require_memory
from covey._types import Array, Floats
from covey.neighbours.known import KnownRows
from covey.neighbours.metrics import METRICS, Metric, embedded, widened
from covey.neighbours.precomputed import ComputedMatrix, MatrixNeighbours, row_blocks
from covey.neighbours.protocol import Neighbours
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.checks import finite_ranges, matrix_of, readable
from covey.rows.units import Units

# A canonical name, one of SciPy's, or a function of two rows.
AnyMetric = str | Callable[[Array, Array], float]


def pairs_of(values: Array, metric: AnyMetric) -> "Pairs":
    return GivenPairs(values) if metric == "precomputed" else coordinate_pairs(values, metric)


def coordinate_pairs(values: Array, metric: AnyMetric) -> "CoordinatePairs":
    return KernelPairs(values, str(metric)) if metric in METRICS else ComputedPairs(values, metric)


class Pairs(ABC):
    """Rows, and the distances between them. All are finite, in the user's units."""

    def __init__(self, values: Array) -> None:
        self.values, self.count = values, len(values)

    @abstractmethod
    def between(self, rows: Array, others: Array) -> Floats:
        """The distance from each of these rows to each of the others."""

    @abstractmethod
    def along(self, edges: Array) -> Floats:
        """The distance between the two rows of each edge."""

    def matrix(self) -> Floats:
        """All distances, in a new and symmetric array."""
        require_memory(
            8 * self.count**2,
            f"a matrix of the distances between {self.count:,} rows",
            "Ward's and single linkage need none",
        )
        matrix = np.empty((self.count, self.count))
        self._fill(matrix)
        return matrix

    def _fill(self, matrix: Floats) -> None:
        for block in row_blocks(self.count, self._row_cost()):
            upper = self._upper(block)
            square = upper[:, : len(upper)]
            matrix[block, : block.start] = matrix[: block.start, block].T
            matrix[block, block.start :] = upper
            matrix[block, block] = np.where(np.tri(len(upper), dtype=bool), square.T, square)

    def _row_cost(self) -> int:
        """A row's work in entries, by which blocks are kept brief enough for Ctrl-C."""
        return self.count

    def _upper(self, block: slice) -> Floats:
        """From a block of rows to themselves and all later ones."""
        rows = np.arange(self.count)
        return self.between(rows[block], rows[block.start :])


class GivenPairs(Pairs):
    """A square matrix. As in scikit-learn, only what is above its diagonal counts."""

    def __init__(self, values: Array) -> None:
        finite_ranges(readable(values))
        if values.shape[0] != values.shape[1]:
            raise ValueError(f"Distance matrix should be square, got shape {values.shape}")
        super().__init__(values)

    def between(self, rows: Array, others: Array) -> Floats:
        return self._entries(rows[:, None], others)

    def along(self, edges: Array) -> Floats:
        return self._entries(*edges.T)

    def _entries(self, rows: Array, others: Array) -> Floats:
        return self.values[np.minimum(rows, others), np.maximum(rows, others)].astype(np.float64)

    def _upper(self, block: slice) -> Floats:
        return self.values[block, block.start :]


class CoordinatePairs(Pairs):
    """Rows of coordinates, which can be searched without a matrix."""

    @abstractmethod
    def neighbours(self) -> Neighbours: ...

    @abstractmethod
    def nearest(self, new: Array) -> Array:
        """The row nearest to each new one."""

    def _row_cost(self) -> int:
        return self.count * (1 + self.values.shape[1] // 100)


class ComputedPairs(CoordinatePairs):
    """Coordinates under a metric that SciPy computes."""

    def __init__(self, values: Array, metric: AnyMetric) -> None:
        finite_ranges(readable(values))
        super().__init__(values if callable(metric) else widened(values))
        extras: dict[str, Any] = {}
        # SciPy would estimate these anew from the rows of each call.
        if metric == "seuclidean":
            extras["V"] = np.var(values, axis=0, ddof=1, dtype=np.float64)
        elif metric == "mahalanobis":
            extras["VI"] = np.linalg.inv(np.atleast_2d(np.cov(values.T)))
        self._cdist = partial(cdist, metric=metric, **extras)

    def neighbours(self) -> Neighbours:
        return MatrixNeighbours(ComputedMatrix(self.values, self.values, self._measure))

    def nearest(self, new: Array) -> Array:
        blocks = row_blocks(len(new), self._row_cost())
        return np.concatenate([self._measure(new[b], self.values).argmin(axis=1) for b in blocks])

    def between(self, rows: Array, others: Array) -> Floats:
        return self._measure(self.values[rows], self.values[others])

    def along(self, edges: Array) -> Floats:
        return np.array([self.between(edge[:1], edge[1:]).item() for edge in edges])

    def _measure(self, rows: Array, others: Array) -> Floats:
        distances = self._cdist(rows, others)
        if not np.isfinite(distances).all():
            raise ValueError("the metric gives no finite distance between some of the rows")
        return distances


class KernelPairs(CoordinatePairs):
    """Coordinates under a metric that the native search knows, and is exact for in any units."""

    def __init__(self, values: Array, metric: str) -> None:
        super().__init__(values)
        self.rows = embedded(values, metric)
        self._metric, self._is_manhattan = Metric(metric, self.rows.units), metric == "manhattan"
        self._points = np.ascontiguousarray(self.rows.values, np.float64)
        self._known = KnownRows(values, metric)

    def subset(self, rows: Array) -> "KernelPairs":
        return KernelPairs(self.values[rows], self._metric.name)

    def neighbours(self) -> Neighbours:
        return CoordinateNeighbours(self.values, self._metric.name)

    def nearest(self, new: Array) -> Array:
        return self._known.nearest(new, np.inf)[0]

    def between(self, rows: Array, others: Array) -> Floats:
        reduced = "cityblock" if self._is_manhattan else "sqeuclidean"
        return self._metric.distances(cdist(self._points[rows], self._points[others], reduced))

    def along(self, edges: Array) -> Floats:
        points, term = self._points, np.abs if self._is_manhattan else np.square
        reduced = np.empty(len(edges))
        for block in row_blocks(len(edges), points.shape[1]):
            reduced[block] = term(points[edges[block, 0]] - points[edges[block, 1]]).sum(axis=1)
        return self._metric.distances(reduced)

    def _fill(self, matrix: Floats) -> None:
        if self._is_manhattan:
            return super()._fill(matrix)
        matrix_of(self._points).distances(self._points, matrix)
        if self._metric != Metric("euclidean", Units()):
            for block in row_blocks(*matrix.shape):
                matrix[block] = self._metric.distances(np.square(matrix[block]))
