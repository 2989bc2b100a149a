"""Neighbours from a matrix of distances, dense or sparse, read a block of rows at a time.

Two rows are as near as the lesser of their two entries. What a sparse matrix leaves out is
infinitely far, and every row is at distance zero from itself. Rounding below zero counts as zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from covey._types import Array, Floats, Mask
from covey.neighbours.protocol import SpanningTree

_BLOCK_ENTRIES = 1 << 21
# A distance may be off by this many units in the last point, as 1 - U @ U.T is.
_ROUNDING_ULPS = 16


@dataclass(frozen=True)
class ComputedMatrix:
    """The distances from some rows to others, of which a block is computed when it is read."""

    rows: Any
    others: Any
    distances: Callable[[Any, Any], Array]

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[0], self.others.shape[0]

    def __getitem__(self, block: slice) -> Floats:
        found = self.distances(self.rows[block], self.others)
        return np.where(np.isnan(found), np.inf, found)


def row_blocks(count: int, width: int) -> list[slice]:
    """Blocks of rows with a few million entries each."""
    step = max(1, _BLOCK_ENTRIES // width)
    return [slice(begin, begin + step) for begin in range(0, count, step)]


def check_distances(matrix: Any, columns: int | None = None) -> None:
    """Refuse what is no distance matrix. One from new rows has `columns` known ones."""
    if matrix.shape[1] != (matrix.shape[0] if columns is None else columns):
        raise ValueError(f"a precomputed distance matrix must be square, but is {matrix.shape}")
    entries = matrix.data if sparse.issparse(matrix) else matrix
    if not entries.size or (least := entries.min()) >= 0:
        return
    if not least >= (floor := -rounding_of(matrix)):
        rows, others, values = next(b for b in _entries(matrix, None) if not (b[2] >= floor).all())
        at = int((values >= floor).argmin())
        fault = "NaN" if np.isnan(values[at]) else "Negative values in data"
        raise ValueError(
            f"{fault}: the distance at row {rows[at]}, column {others[at]} is {values[at]}"
        )


def rounding_of(matrix: Any, *, of_roots: bool = False) -> float:
    """How far from zero rounding may have left a distance, or the root of a squared one.

    It is the rounding of 1 in the matrix's type, or of its largest entry in float32, from which it
    may have been converted.
    """
    entries = matrix.data if sparse.issparse(matrix) else matrix
    if entries.dtype.kind != "f":
        return 0.0
    own, single = (_ROUNDING_ULPS * float(np.finfo(t).eps) for t in (entries.dtype, np.float32))
    largest = float(entries.max(initial=0, where=entries < np.inf))
    return max(own, largest * (single**0.5 if of_roots else single))


def _entries(matrix: Any, radius: float | None) -> Iterator[tuple[Array, Array, Floats]]:
    """Rows, columns and values of the entries within the radius, or of all."""
    count, width = matrix.shape
    step = max(1, _BLOCK_ENTRIES // (matrix.nnz // count + 1 if sparse.issparse(matrix) else width))
    for begin in range(0, count, step):
        block = matrix[begin : begin + step].astype(np.float64, copy=False)
        if sparse.issparse(block):
            block = block.tocoo()
            near = slice(None) if radius is None else block.data <= radius
            rows, columns, values = block.row[near], block.col[near], block.data[near]
        else:
            rows, columns = np.nonzero(np.ones(block.shape) if radius is None else block <= radius)
            values = block[rows, columns]
        yield rows + begin, columns, values


def nearest_columns(matrix: Any, radius: float, sources: Mask) -> tuple[Array, Floats]:
    """For each row, the nearest source column within the radius or else -1, and the distance."""
    nearest, distances = np.full(matrix.shape[0], -1), np.full(matrix.shape[0], np.inf)
    if not sources.any():
        return nearest, distances
    for rows, columns, values in _entries(matrix, radius):
        values = values.clip(0)
        usable = np.flatnonzero(sources[columns] & (values < np.inf))
        order = usable[np.lexsort((columns[usable], values[usable], rows[usable]))]
        best = order[np.unique(rows[order], return_index=True)[1]]
        nearest[rows[best]], distances[rows[best]] = columns[best], values[best]
    return nearest, distances


class MatrixNeighbours:
    """The `Neighbours` of a square matrix: an array, CSR, or a symmetric `ComputedMatrix`."""

    def __init__(self, matrix: Any) -> None:
        if not isinstance(matrix, ComputedMatrix):
            check_distances(matrix)
            matrix = _symmetric(matrix)
        self.count, self._matrix = matrix.shape[0], matrix

    def point_weights(self, weights: Floats | None) -> Floats | None:
        return weights

    def by_row(self, by_point: Array) -> Array:
        return by_point

    def weights_within(self, radius: float, weights: Floats | None, enough: float) -> Floats:
        weights = np.ones(self.count) if weights is None else weights
        totals = weights.copy()
        for rows, columns, _ in _entries(self._matrix, radius):
            totals += np.bincount(rows, weights[columns] * (rows != columns), self.count)
        return totals

    def groups_within(self, radius: float, members: Mask) -> Array:
        groups = np.arange(self.count)
        for rows, columns, _ in _entries(self._matrix, radius):
            joins = members[rows] & members[columns] & (groups[rows] != groups[columns])
            if joins.any():
                pairs = groups[rows[joins]], groups[columns[joins]]
                graph = sparse.coo_array((joins[joins], pairs), shape=self._matrix.shape)
                groups = csgraph.connected_components(graph, directed=False)[1][groups]
        return np.where(members, groups, -1)

    def nearest(self, radius: float, seekers: Mask, sources: Mask) -> Array:
        return nearest_columns(self._matrix, radius, sources)[0][seekers]

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        build = self._sparse_tree if sparse.issparse(self._matrix) else self._dense_tree
        return build(min_samples, alpha)

    def _distances_from(self, row: int) -> Floats:
        return np.maximum(self._matrix[row : row + 1][0], 0, dtype=np.float64)

    def _dense_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        """Prim's algorithm."""
        count, cores = self.count, np.empty(self.count)
        for row in range(count):
            distances = self._distances_from(row)
            distances[row] = 0
            cores[row] = np.partition(distances, min_samples - 1)[min_samples - 1]
        ends, lengths = np.empty((count - 1, 2), np.uint32), np.empty(count - 1)
        outside, partners = np.arange(1, count), np.zeros(count - 1, int)
        reach = np.full(count - 1, np.inf)
        newest = 0
        for edge in range(count - 1):
            through = self._distances_from(newest)[outside] / alpha
            through = np.maximum(np.maximum(through, cores[outside]), cores[newest])
            partners[through < reach] = newest
            np.minimum(reach, through, out=reach)
            at = int(reach.argmin())
            newest = int(outside[at])
            ends[edge], lengths[edge] = (partners[at], newest), reach[at]
            outside[at], reach[at], partners[at] = outside[-1], reach[-1], partners[-1]
            outside, reach, partners = outside[:-1], reach[:-1], partners[:-1]
        return SpanningTree(ends, lengths, cores)

    def _sparse_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        entries = self._matrix.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
        cores = np.full(self.count, np.inf if min_samples > 1 else 0.0)
        if min_samples > 1:
            enough = np.diff(self._matrix.indptr) >= min_samples - 1
            by_row = values[np.lexsort((values, rows))]
            cores[enough] = by_row[self._matrix.indptr[:-1][enough] + min_samples - 2]
        # Infinite edges from row 0 hold the pieces together. SciPy takes zero for no edge, so it
        # is given each length's rank.
        stars = np.setdiff1d(np.arange(1, self.count), columns[rows == 0])
        reach = np.maximum(values / alpha, np.maximum(cores[rows], cores[columns]))
        reach = np.append(reach, np.full(len(stars), np.inf))
        levels, ranks = np.unique(reach, return_inverse=True)
        pairs = np.array([np.append(rows, 0 * stars), np.append(columns, stars)], np.int32)
        graph = sparse.csr_array((ranks + 1.0, pairs), shape=entries.shape)
        tree = csgraph.minimum_spanning_tree(graph).tocoo()
        ends = np.column_stack([tree.row, tree.col]).astype(np.uint32)
        return SpanningTree(ends, levels[tree.data.astype(int) - 1], cores)


def _symmetric(matrix: Any) -> Any:
    """The lesser of each pair of entries; if sparse, without the diagonal."""
    if not sparse.issparse(matrix):
        blocks = row_blocks(*matrix.shape)
        same = all(np.array_equal(matrix[block], matrix[:, block].T) for block in blocks)
        return matrix if same else np.minimum(matrix, matrix.T)
    entries = matrix.tocoo()
    apart = entries.row != entries.col
    a, b = entries.row[apart].astype(np.int64), entries.col[apart].astype(np.int64)
    count, values = matrix.shape[0], np.tile(entries.data[apart].astype(np.float64).clip(0), 2)
    keys = np.append(a * count + b, b * count + a)
    order = np.lexsort((values, keys))
    keys, firsts = np.unique(keys[order], return_index=True)
    starts = np.searchsorted(keys, np.arange(count + 1) * count)
    return sparse.csr_array((values[order[firsts]], keys % count, starts), shape=matrix.shape)
