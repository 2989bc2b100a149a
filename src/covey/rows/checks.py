"""Checks on the arrays that users hand in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._types import Array, Floats
from covey.rows.homes import on_host, refuse_remote

MOST_ROWS = 2**31 - 1
MOST_COLUMNS = 2**20

_MOST_CONVERTED_BYTES = 1 << 24
_READ_AS_STORED = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint8))


class RowError(ValueError):
    """A fault in one row, made from a message with {} for the row's number, and that number."""

    def __str__(self) -> str:
        return self.args[0].format(self.args[1])

    @property
    def row(self) -> int:
        return int(self.args[1])

    def after(self, rows: int) -> "RowError":
        """The same fault in a whole, where so many rows come before the part that had it."""
        return RowError(self.args[0], self.args[1] + rows)


def as_numbers(objects: Array) -> Floats:
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the data must be a dense array of numbers: {error}") from None


def readable(values: Array) -> Array:
    """The values in a type that the kernels read: the same array wherever possible."""
    if values.dtype == object:
        values = as_numbers(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"the data must be real numbers, not {values.dtype}")
    check_shape(values.shape)
    if values.dtype in _READ_AS_STORED and values.flags.aligned:
        return values
    exact = next((t for t in (np.uint8, np.float32) if np.can_cast(values.dtype, t)), np.float64)
    is_large = values.size * np.dtype(exact).itemsize > _MOST_CONVERTED_BYTES
    if is_large and values.itemsize <= 8 and values.flags.aligned:
        return values
    return values.astype(exact, order="C")


def refuse_masked(values: object) -> None:
    if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray) and values.mask.any():
        row, *column = np.argwhere(np.ma.getmaskarray(values))[0]
        raise RowError(f"the data is masked at row {{}}, column {column[0] if column else 0}", row)


def plain(values: Any) -> Array:
    """A chunk as an array of no subclass, unless that would uncover masked values."""
    refuse_masked(values)
    return np.asarray(values)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"the data must have rows and columns, but its shape is {shape}")
    if shape[0] > MOST_ROWS or shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"the data is {shape[0]:,} by {shape[1]:,}; "
            f"the limits are {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns"
        )


def matrix_of(
    values: Array, weights: Floats | None = None, row_scales: Floats | None = None
) -> _core.Matrix:
    """The kernels' view of readable values. Rare types are converted as they are read."""
    if values.dtype in _READ_AS_STORED:
        return _core.Matrix(values, weights, row_scales)
    bits, kind = values.view(f"u{values.itemsize}"), values.dtype
    return _core.Matrix(bits, weights, row_scales, kind.kind, not kind.isnative)


def as_rows(data: ArrayLike) -> Array:
    """Readable rows from any array-like. A flat list is one column, and masked values are NaN."""
    refuse_remote(data, "this")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    values = np.asarray(on_host(data))
    return readable(values[:, None] if values.ndim == 1 else values)


def finite_ranges(values: Array) -> tuple[Floats, Floats]:
    """Each column's least and greatest value. NaN or infinity is an error that says where."""
    low, high = matrix_of(values).column_ranges()
    if np.count_nonzero(np.isfinite(low)) == len(low):  # quicker than `all`
        return low, high
    row, column = min(
        (int(np.isfinite(values[:, column]).argmin()), int(column))
        for column in np.flatnonzero(~np.isfinite(low))
    )
    raise not_finite(float(values[row, column]), row, column)


def not_finite(value: float, row: int, column: int) -> RowError:
    return RowError(
        f"the data contains {'NaN' if np.isnan(value) else 'infinity'} at row {{}}, "
        f"column {column} (counting from 0); drop or fill such values first",
        row,
    )


def no_direction(row: int, fault: str = "all zeros") -> RowError:
    return RowError(f"row {{}} is {fault}, so the cosine metric finds no direction in it", row)


def checked_weights(
    weights: ArrayLike | None, rows: int, *, allow_negative: bool = False
) -> Floats | None:
    """One finite weight per row, not all zero."""
    if weights is None:
        return None
    checked = np.asarray(on_host(weights), dtype=np.float64)
    if checked.ndim == 0:
        checked = np.full(rows, checked)
    if checked.shape != (rows,):
        raise ValueError(f"sample_weight has shape {checked.shape}, but there are {rows} rows")
    usable = np.isfinite(checked) & (allow_negative or checked >= 0)
    if not usable.all():
        row = int(usable.argmin())
        raise RowError(f"sample_weight cannot be {checked[row]}, as it is at row {{}}", row)
    if not checked.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be above")
    return np.require(checked, requirements=["C", "A"])
