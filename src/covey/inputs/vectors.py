"""Rows of numbers that are all in one unit: an array, a wide .npy file, or a column of lists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array
from covey.inputs.dataset import Dataset, Preprocessor
from covey.inputs.tables.as_text import is_list
from covey.inputs.tables.column import Column
from covey.inputs.tables.kinds import infer_columns
from covey.inputs.tables.numbers import holds_numbers
from covey.inputs.tables.one_unit import MANY_COLUMNS, share_a_unit
from covey.inputs.tables.table import Block, Source, Table, check_width
from covey.inputs.tables.value_range import ValueRange
from covey.options import FitParams, Options, ReadOptions
from covey.rows.checks import MOST_COLUMNS, as_rows

_DESCRIBED_COLUMNS = 200


class Vectors(Preprocessor, tag="vectors"):
    """The rows as they are."""

    length: int
    range: ValueRange
    column: str | None = None  # the name of a column of lists, if the user gave one

    def __post_init__(self) -> None:
        if not 1 <= self.length <= MOST_COLUMNS:
            raise ValueError(f"a vector cannot have {self.length} values")

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        asked = options.columns
        if isinstance(source, Table):
            position = _list_position(source, asked.columns, asked.unread)
            return position is not None and bool(asked.columns or not _is_aside(source, position))
        if not isinstance(source, Block) or asked.columns or asked.unread:
            return False
        if source.is_file and source.values.shape[1] <= MANY_COLUMNS:
            return False
        scale, some = asked.scale or ("auto" if source.is_file else "none"), source.values
        return scale == "none" or (
            scale == "auto" and share_a_unit(some[:: len(some) // 2000 + 1].T)
        )

    @classmethod
    def fit_transform(cls, source: Source, options: Options) -> Dataset:
        asked, column, notes = options.columns, None, []
        table = source if isinstance(source, Table) else None
        if table and (position := _list_position(table, asked.columns, asked.unread)) is not None:
            if asked.scale == "standard":
                raise ValueError(f"{table.names[position]!r} holds lists, which cannot be scaled")
            column = table.names[position] if asked.columns or asked.unread else None
            others = set(range(len(table.columns))) - {position, *table.positions(asked.unread)}
            if others and not asked.columns:
                notes.append(
                    f"Clustered the column of lists {table.names[position]!r} alone, and left out "
                    f"{table.quoted(sorted(others))}; to use those, give `columns`."
                )
        values = _vectors_in(source, column)
        fitted = cls(values.shape[1], ValueRange.of(_cells(values)), column)
        names = fitted.names if fitted.length <= _DESCRIBED_COLUMNS else []
        if not names:
            unscaled = (
                f"All {fitted.length:,} columns were taken to be in one unit, and not scaled."
            )
            notes.insert(0, unscaled)
        columns = [
            Column(name, "number", values[:, at], use="plain") for at, name in enumerate(names)
        ]
        return Dataset(values, fitted, source, table, columns=columns, notes=notes)

    def transform(self, source: Source, options: ReadOptions) -> Dataset:
        check_width(values := _vectors_in(source, self.column), self.length)
        table = source if isinstance(source, Table) else None
        doubt = self.range.doubt("the data", _cells(values))
        return Dataset(values, self, source, table, doubt=doubt)

    @property
    def names(self) -> list[str]:
        return [f"column {position + 1}" for position in range(self.length)]

    @property
    def width(self) -> int:
        return self.length

    def adapt(self, params: FitParams, values: Array) -> FitParams:
        return replace(params, are_vectors=True)


def _is_aside(table: Table, position: int) -> bool:
    """Whether these lists are of all lengths, as histories are, and the table has numbers too."""
    lengths = pc.list_value_length(table.columns[position]).fill_null(0).to_numpy()
    return np.mean(lengths == np.median(lengths)) < 0.75 and any(map(holds_numbers, table.columns))


def _cells(values: Array) -> Array:
    return values[:: values.size // 100_000 + 1].ravel()


def _vectors_in(source: Source, column: str | None) -> Array:
    if isinstance(source, Block):
        return source.values
    if (position := _list_position(source, [column] if column else [])) is None:
        numbers = [c.values for c in infer_columns(source, (), ()) if c.values is not None]
        return np.column_stack(numbers) if numbers else np.empty((len(source), 0))
    lists = source.columns[position].combine_chunks()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))):
        fault = "the lists differ in length" if lengths[odd[0]] else "the list is empty or missing"
        raise ValueError(f"{source.where(int(odd[0]), position)}: {fault}")
    return as_rows(lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), -1))


def _list_position(table: Table, asked: Sequence[str], unread: Sequence[str] = ()) -> int | None:
    """The column of lists that is asked for, or else the only one that holds floats."""
    left_out, named = table.positions(unread), table.positions(asked)
    positions = [at for at in named or range(len(table.columns)) if at not in left_out]
    lists = [at for at in positions if is_list(table.columns[at].type)]
    if lists and len(named) > 1:
        raise ValueError(f"{table.names[lists[0]]!r} holds lists, which are clustered alone")
    if not named:
        lists = [at for at in lists if pa.types.is_floating(table.columns[at].type.value_type)]
    return lists[0] if len(lists) == 1 else None
