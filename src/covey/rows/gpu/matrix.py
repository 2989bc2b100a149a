"""The kernels' view of the caller's rows, and what every kernel reads them with."""

from typing import Any, NamedTuple

import triton
import triton.language as tl


class Matrix(NamedTuple):
    """Rows in working units, in their own type. Weights and scales are float64, or None."""

    cells: Any  # a kernel cannot read a field named `values` or `type`
    row_stride: int
    column_stride: int
    rows: int
    columns: int
    weights: Any
    row_scales: Any  # which bring rows to unit length


@triton.jit
def read_rows(matrix: Matrix, rows: tl.tensor, columns: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """Values in float64, or 0 for unwanted rows and past the last column.

    `rows` are int64, `wanted` has their shape, and `columns` broadcasts against them.
    """
    places = rows * matrix.row_stride + columns.to(tl.int64) * matrix.column_stride
    values = tl.load(matrix.cells + places, wanted & (columns < matrix.columns), 0).to(tl.float64)
    if matrix.row_scales is not None:
        # A plain product could be fused into the caller's subtraction, and so go unrounded.
        values = tl.fma(values, tl.load(matrix.row_scales + rows, wanted, 0), tl.zeros_like(values))
    return values


@triton.jit
def read_weights(matrix: Matrix, rows: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """Weights in float64, or 0 for unwanted rows."""
    if matrix.weights is None:
        return wanted.to(tl.float64)
    else:
        return tl.load(matrix.weights + rows, wanted, 0)


@triton.jit
def list_places(length: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """Lengthens a list that all programs share, by so many places for each item: gives its last."""
    counts = wanted.to(tl.int32)
    return tl.atomic_add(length, tl.sum(counts), sem="relaxed") + tl.cumsum(counts, 0) - 1
