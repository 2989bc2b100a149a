"""The rows' weights, from a column or as the user gave them."""

from typing import Any

import numpy as np

from covey._types import Floats
from covey.inputs.dataset import Dataset
from covey.inputs.tables.numbers import read_numbers
from covey.rows.homes import on_host


def row_weights(dataset: Dataset, weights: Any) -> Floats | None:
    """The weight of each usable row. `weights` is a column's name, or a number for each row."""
    if weights is None:
        return None
    table, position = dataset.table, None
    if np.ndim(weights):
        values = _given(weights, len(dataset.values))
    elif table is None:
        raise ValueError("`weights` needs named columns, and an array has none")
    else:
        position = table.positions([str(weights)])[0]
        table.refuse_uncalculated([position])
        values = np.asarray(read_numbers(table, [position])[position].values, np.float64)
    values = values[dataset.usable_rows]
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        row, value = int(dataset.usable_rows[bad[0]]), values[bad[0]]
        place = f"row {row} (counting from 0)"
        if table is not None and position is not None:
            place = table.where(row, position)
        fault = "missing" if np.isnan(value) else f"{value:g}"
        raise ValueError(f"{place}: the weight is {fault}; `weights` must be numbers from 0 up")
    if np.count_nonzero(values) < min(2, len(values)):
        raise ValueError("`weights` must be above 0 for at least two rows")
    return values


def _given(weights: Any, rows: int) -> Floats:
    try:
        values = np.ma.filled(np.ma.asarray(on_host(weights)).astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`weights` must be numbers: {error}") from None
    if values.shape != (rows,):
        raise ValueError(
            f"`weights` must name a column, or give one number for each of {rows:,} rows"
        )
    return values
