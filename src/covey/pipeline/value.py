"""What each cluster is worth: its total, mean and share of a column such as spend."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covey._types import Floats
from covey.inputs.dataset import Dataset, Transformer
from covey.inputs.tables.column import Column
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.table import Source, Table
from covey.model.fit import Fit
from covey.model.model import Model
from covey.pipeline.labelling import Assignment, assign


@dataclass(frozen=True)
class Value:
    """One cluster's part of the `value` column, by weight if the rows have weights."""

    column: str
    unit: str
    rows: int  # that have a value
    total: float
    mean: float
    share: float  # of the total of all clusters and noise; NaN unless that is above 0


def value_column(dataset: Dataset, name: str | None) -> Column | None:
    """The column of that name as numbers, whether or not it shapes the clusters."""
    if name is None:
        return None
    if (table := dataset.table) is None:
        raise ValueError("`value` needs named columns, and an array has none")
    column = _numbers(table, name)
    for parsed in dataset.columns:
        if parsed.name == column.name and parsed.values is not None and not parsed.is_worded:
            column = parsed  # which has no stand-ins for a missing value, such as -999
    if not column.known.any():
        raise ValueError(f"`value` takes a column of numbers, and {column.name!r} has none")
    return column


def cluster_values(
    column: Column | None, dataset: Dataset, fit: Fit, found: Assignment
) -> tuple[Value, ...]:
    """Each cluster's value, if there is a column for it. A stream is read once more."""
    if column is None:
        return ()
    if dataset.stream is None:
        sums = _sums(np.asarray(column.values), dataset, found, fit.weights)
    else:
        bare = replace(column, values=None, codes=None)
        work = partial(_sums_of_pieces, dataset.transformer, fit.model, len(found.sizes), bare)
        sums = np.sum(list(dataset.stream.map(work)), axis=0)
    overall = float(sums[:, -1].sum())
    return tuple(
        Value(
            column.name,
            column.unit,
            int(rows),
            total,
            total / weight if weight else math.nan,
            total / overall if overall > 0 else math.nan,
        )
        for rows, weight, total in sums[1:].tolist()
    )


def value_facts(values: Sequence[Value | None]) -> dict[str, Any]:
    """The clusters' values in plain types, under "value"; or nothing, if there are none."""
    if not (some := next(filter(None, values), None)):
        return {}
    figures = [(v.total, v.mean, v.share) if v else (math.nan,) * 3 for v in values]
    totals, means, shares = (
        [figure if math.isfinite(figure) else None for figure in kind]
        for kind in zip(*figures, strict=True)
    )
    return {"value": {"column": some.column, "totals": totals, "means": means, "shares": shares}}


def _numbers(table: Table, name: str) -> Column:
    position, *others = table.positions([name])
    if others:
        raise ValueError(f"`value` takes one column, not {table.quoted([position, *others])}")
    table.refuse_uncalculated([position])
    return read_numbers(table, [position])[position]


def _sums(
    values: Floats, dataset: Dataset, found: Assignment, weights: Floats | None = None
) -> Floats:
    """For noise and then each cluster: the rows with a value, their weight, and their total."""
    values, labels = values[dataset.usable_rows], found.labels[dataset.usable_rows]
    known = ~np.isnan(values)
    weights = np.ones(len(values)) if weights is None else weights
    count = partial(np.bincount, labels[known] + 1, minlength=len(found.sizes) + 1)
    return np.column_stack([count(), count(weights[known]), count((weights * values)[known])])


def _sums_of_pieces(
    transform: Transformer, model: Model, k: int, column: Column, pieces: Iterable[Source]
) -> Floats:
    sums = np.zeros((k + 1, 3))
    for dataset in map(transform, pieces):
        assert dataset.table is not None
        values = np.asarray(_numbers(dataset.table, column.name).values)
        values = np.where(np.isin(values, column.sentinels), np.nan, values)
        sums += _sums(values, dataset, assign(model, k, None, dataset))
    return sums
