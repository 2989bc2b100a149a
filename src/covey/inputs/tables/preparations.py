"""The ways from a table or an array to prepared rows, as a fit settled them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey._types import Array, Floats, Labels
from covey.dataset import Batch, Column, Preparation
from covey.inputs.tables.kinds import categories, stand_ins_beyond, study_columns
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.read import read_source, table_of_array
from covey.inputs.tables.scales import LevelScale, NumberScale, Usual, side_by_side
from covey.inputs.tables.table import Hints, Table, listed
from covey.inputs.tables.totals import find_totals
from covey.inputs.tables.vectors import vector_place, vectors_at
from covey.pipeline.profiles import LEAST_ROWS
from covey.rows.local import LocalRows


@dataclass(frozen=True)
class Unchanged:
    """An array's rows, all of whose columns are in one unit."""

    width: int
    usual: Usual
    column: tuple[str, ...] = ()  # the name of a column of lists, if the user gave one

    @classmethod
    def of(cls, values: Array) -> "Unchanged":
        return cls(values.shape[1], Usual.of(_some_cells(values)))

    @property
    def names(self) -> list[str]:
        return [f"column {place + 1}" for place in range(self.width)]

    def prepared(self, data: Any, hints: Hints) -> Batch:
        source = read_source(data, hints)
        table = source if isinstance(source, Table) else None
        if not isinstance(source, Table):
            values = source
        elif (place := vector_place(source, self.column)) is not None:
            values = vectors_at(source, place)
        else:
            numbers = [c.values for c in study_columns(source, (), ()) if c.values is not None]
            values = np.column_stack(numbers) if numbers else np.empty((len(source), 0))
        _check_width(values, self.width)
        return Batch(values, table, doubt=self.usual.doubt("the data", _some_cells(values)))

    def original(self, points: Floats) -> Floats:
        return points


@dataclass(frozen=True)
class Scaled:
    """Named columns, each on its own scale. `headings` has all the fitted table's columns."""

    scales: tuple[NumberScale | LevelScale, ...]
    headings: tuple[str, ...]
    missing: tuple[str, ...] = ()  # as the user said of the fitted file
    decimal: str | None = None
    amounts: tuple[str, ...] = ()  # all columns of numbers, by which rows of totals are known

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def names(self) -> list[str]:
        return [name for scale in self.scales for name in scale.names]

    def prepared(self, data: Any, hints: Hints) -> Batch:
        hints = hints.adding(self.missing, self.decimal)
        table, places = matched(data, hints, [s.name for s in self.scales], self.headings)
        table.refuse_uncalculated(places)
        pairs = list(zip(self.scales, places, strict=True))
        numbers = read_numbers(table, [at for scale, at in pairs if isinstance(scale, NumberScale)])
        parts, doubts = [], list[str | None]()
        for scale, place in pairs:
            if isinstance(scale, NumberScale):
                values, unit = numbers[place].values, numbers[place].unit
                gaps = [*scale.stand_ins, *stand_ins_beyond(scale.usual.low, scale.usual.high)]
                values = np.where(np.isin(values, gaps), np.nan, values)
                if unit and scale.unit not in ("", unit):
                    doubts.append(f"{scale.name!r} is in {unit} here, but was in {scale.unit}")
                parts.append(scale.applied(values))
                doubts.append(scale.usual.doubt(repr(scale.name), values))
            else:
                parts.append(scale.applied(*categories(table, place)))
            if len(table) >= 10 and np.isnan(parts[-1]).all():
                doubts.append(
                    f"{scale.name!r} is empty, or has none of the values that were fitted"
                )
        commas = any(column.has_decimal_comma for column in numbers.values())
        rows = side_by_side(parts)
        if totals := find_totals(table, _amounts_in(table, self.amounts)):
            rows[totals] = np.nan
        return Batch(rows, table, None, commas, next(filter(None, doubts), None))

    def original(self, points: Floats) -> Floats:
        parts = np.split(points, np.cumsum([len(scale.names) for scale in self.scales])[:-1], 1)
        return np.hstack([s.original(part) for s, part in zip(self.scales, parts, strict=True)])


@dataclass(frozen=True)
class Directions:
    """Rows at unit length, for the cosine metric."""

    inner: Preparation

    @property
    def width(self) -> int:
        return self.inner.width

    @property
    def names(self) -> list[str]:
        return self.inner.names

    def prepared(self, data: Any, hints: Hints) -> Batch:
        return self.of_batch(self.inner.prepared(data, hints))

    def of_batch(self, batch: Batch) -> Batch:
        """A row with gaps keeps them, for a `Gapped` model to fill."""
        if not takes_gaps(self) or not (gaps := np.isnan(batch.values)).any():
            return replace(batch, values=unit_rows(batch.values), doubt=None)
        known = np.nan_to_num(batch.values)
        known[gaps & ~known.any(axis=1, keepdims=True)] = 1  # so that it is no row of zeros
        values = np.where(gaps, np.nan, unit_rows(known))
        return replace(batch, values=values, doubt=None)

    def original(self, points: Floats) -> Floats:
        return self.inner.original(points)


def without_rare_levels(
    preparation: Preparation, columns: list[Column], labels: Labels
) -> Preparation:
    """Blanks each level that no cluster has several rows of. New rows then miss that value."""
    if isinstance(preparation, Directions):
        return Directions(without_rare_levels(preparation.inner, columns, labels))
    if not isinstance(preparation, Scaled):
        return preparation
    codes = {column.name: column.codes for column in columns}

    def blanked(scale: LevelScale) -> LevelScale:
        pairs, counts = np.unique(
            [np.asarray(codes[scale.name]), labels], axis=1, return_counts=True
        )
        common = set(pairs[0, counts >= LEAST_ROWS].tolist())
        return replace(
            scale, levels=tuple(x if at in common else "" for at, x in enumerate(scale.levels))
        )

    scales = [blanked(s) if isinstance(s, LevelScale) else s for s in preparation.scales]
    return replace(preparation, scales=tuple(scales))


def unit_rows(values: Array) -> Array:
    rows = LocalRows(values, on_sphere=True)
    scaled = np.empty(values.shape, np.result_type(values.dtype, np.float32))
    for first in range(0, len(values), 4096):
        scaled[first : first + 4096] = rows.take(slice(first, first + 4096))
    return scaled


def takes_gaps(preparation: Preparation) -> bool:
    """In rows that are used as they are, NaN is an error."""
    inner = preparation.inner if isinstance(preparation, Directions) else preparation
    return not isinstance(inner, Unchanged)


def matched(
    data: Any, hints: Hints, names: list[str], headings: tuple[str, ...]
) -> tuple[Table, list[int]]:
    """A table, and where these columns are in it: by name, or by place if it has no names."""
    table = read_source(data, hints)
    if not isinstance(table, Table):
        if table.shape[1] != len(headings):
            _check_width(table, len(names))
        table = table_of_array(table, "the array", hints)
    was_unnamed = all(name == f"column {at}" for at, name in enumerate(headings, 1))
    if was_unnamed or not any(table.headings):
        if len(table.columns) == len(headings):
            return table, [headings.index(name) for name in names]
        if len(table.columns) == len(names):
            return table, list(range(len(names)))
    places = [table.find(name) for name in names]
    if absent := [repr(name) for name, at in zip(names, places, strict=True) if at is None]:
        raise ValueError(
            f"{table.source} has no column {listed(absent)}, which the clusters were found in"
        )
    return table, [place for place in places if place is not None]


def _amounts_in(table: Table, names: tuple[str, ...]) -> Iterator[Array]:
    others = set(range(len(table.columns))) - set(map(table.find, names))
    yield from (c.values for c in study_columns(table, others, ()) if c.values is not None)


def _check_width(values: Array, width: int) -> None:
    if values.shape[1] != width:
        raise ValueError(
            f"the new rows have {values.shape[1]} columns, but the clusters were found in "
            f"{width}; one row has the shape (1, {width})"
        )


def _some_cells(values: Array) -> Array:
    return values[:: values.size // 100_000 + 1].ravel()
