"""Passes that are matrix products: BLAS on one centred block at a time, never on a centred copy.

Blocks depend on the shape alone and merge in order, and each runs on one BLAS thread, so the
thread count changes no bit.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from typing import TypeVar

import numpy as np
from scipy.linalg import blas, lapack

from covey import _core
from covey._blas import one_blas_thread
from covey._types import Array, Floats
from covey.rows.checks import matrix_of
from covey.rows.protocols import RowsInMemory

T = TypeVar("T")
Precision = type[np.float32] | type[np.float64]

_BLOCK_VALUES = 1 << 19
_LEAST_BLOCK = 512
_THIN_AXIS = 1e-4  # a variance in a small sample, as a share of the greatest column's


def map_blocks(count: int, size: int, work: Callable[[slice], T]) -> Iterator[T]:
    """Each block's result, in order, with few of them in memory at once."""
    blocks = [slice(begin, begin + size) for begin in range(0, count, size)]
    threads = min(_core.thread_count(), len(blocks))
    with one_blas_thread():
        if threads == 1:
            yield from map(work, blocks)
            return
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[T]] = deque()
            for block in blocks:
                # Some BLAS libraries keep a count for each thread.
                running.append(pool.submit(one_blas_thread()(work), block))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def _total(parts: Iterator[Array]) -> Floats:
    first = next(parts).astype(np.float64, copy=False)
    return reduce(lambda total, part: np.add(total, part, out=total), parts, first)


class CentredBlocks:
    """The rows minus their mean, or minus a given point."""

    def __init__(self, rows: RowsInMemory, mean: Floats | None = None) -> None:
        self._rows = rows
        self.shape = rows.count, rows.columns
        self.varying = rows.high > rows.low
        self.mean = rows.mean() if mean is None else mean
        self._block_rows = max(_BLOCK_VALUES // rows.columns, 8)

    def suits_float32(self, all_axes: bool) -> bool:
        """Whether float32 holds the rows, and may be able to resolve all their axes if asked."""
        rows, columns = self._rows, np.flatnonzero(self.varying)
        spread = _core.box_sizes(rows.low, rows.high)[0]
        fits = np.can_cast(rows.values.dtype, np.float32) and 1e-12 < spread < 1e12
        if not (fits and all_axes):
            return fits
        step = max(rows.count // (2 * len(columns) + 100), 1)
        sample = np.empty((len(rows.values[::step]), len(columns)), np.float32)
        matrix_of(rows.values[::step]).centre(0, columns, self.mean, sample)
        scatter = blas.ssyrk(1, sample.T)
        scatter.flat[:: len(scatter) + 1] -= _THIN_AXIS * scatter.diagonal().max()
        return bool(lapack.spotrf(scatter, clean=False, overwrite_a=True)[1] == 0)

    def _centred(self, block: slice, precision: Precision, columns: Array | None = None) -> Array:
        columns = np.arange(self._rows.columns) if columns is None else columns
        out = np.empty((len(self._rows.values[block]), len(columns)), precision)
        self._rows.matrix.centre(block.start, columns, self.mean, out)
        return out

    def scatter(self, precision: Precision, axes: Floats | None = None) -> Floats:
        """The scatter matrix of the varying columns, or of their projection on some axes."""
        columns = np.flatnonzero(self.varying)
        # Long enough that forming a block's matrix outweighs adding it to the total.
        size = max(self._block_rows, min(8 * len(columns), 4096))

        def work(block: slice) -> Array:
            centred = self._centred(block, precision, columns)
            centred = centred if axes is None else centred @ axes.T
            return centred.T @ centred

        return _total(map_blocks(self._rows.count, size, work))

    def scatter_times(self, vectors: Floats) -> tuple[Floats, float]:
        """The scatter matrix times some columns, and its trace."""

        def work(block: slice) -> Floats:
            centred = self._centred(block, np.float64)
            return np.append(centred.T @ (centred @ vectors), np.vdot(centred, centred))

        total = _total(map_blocks(self._rows.count, max(self._block_rows, 128), work))
        return total[:-1].reshape(vectors.shape), float(total[-1])

    def _map_columns(self, work: Callable[[Floats], T]) -> Iterator[T]:
        columns, everything = np.arange(self._rows.columns), slice(0, None)
        size = max(_BLOCK_VALUES // self._rows.count, _LEAST_BLOCK)
        centred = partial(self._centred, everything, np.float64)
        return map_blocks(len(columns), size, lambda part: work(centred(columns[part])))

    def gram(self) -> Floats:
        """The dot products of all pairs of rows."""
        return _total(self._map_columns(lambda centred: centred @ centred.T))

    def mixed(self, mixes: Floats) -> Floats:
        """Weighted sums of the rows, one for each row of `mixes`."""
        return np.hstack(list(self._map_columns(lambda centred: mixes @ centred)))

    def projected(
        self,
        axes: Floats,
        result_type: Precision,
        offset: Floats | None = None,
    ) -> Array:
        """Each row's dot product with each axis, plus any offset."""
        out = np.empty((self._rows.count, len(axes)), result_type)
        self._rows.matrix.project(self.mean, np.ascontiguousarray(axes), offset, out)
        return out
