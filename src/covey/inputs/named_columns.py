"""What the preprocessors of a table's named columns share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, ClassVar

from covey.inputs.dataset import Preprocessor
from covey.inputs.streams.parts import file_parts
from covey.inputs.streams.stream import Stream
from covey.inputs.tables.column import Column
from covey.inputs.tables.kinds import infer_columns
from covey.inputs.tables.table import Block, Source, Table, check_width, listed
from covey.inputs.tables.totals import find_totals, without_rows
from covey.options import ColumnOptions, ReadOptions


class NamedColumns(Preprocessor, kw_only=True):
    takes_missing: ClassVar[bool] = True

    headings: tuple[str, ...]  # of all the fitted table's columns
    missing: tuple[str, ...] = ()  # as the user said of the fitted file
    decimal: str | None = None

    def open(self, data: Any, options: ReadOptions) -> tuple[Any, list[Path]]:
        options = replace(options.adding(self.missing, self.decimal), headings=self.headings)
        source, paths = super().open(data, options)
        if options.ignored:
            self._refuse_unknown_ignored(source, paths, options)
        return source, paths

    def _refuse_unknown_ignored(self, source: Any, paths: list[Path], options: ReadOptions) -> None:
        """Each must be a column of the fitted table, or of some new one."""
        known, tables = [*self.headings, *self.names], _first_pieces(source, paths, options)
        while unknown := options.ignored_beyond(known):
            if (table := next(tables, None)) is None:
                raise ValueError(
                    f"`ignore` names no column by {listed(map(repr, unknown))}; "
                    f"the fitted table had {listed(self.headings)}"
                )
            known += table.names if isinstance(table, Table) else []

    def match_columns(
        self, source: Source, options: ReadOptions, names: Sequence[str]
    ) -> tuple[Table, list[int]]:
        """Finds fitted columns in new rows: by name, or by position if either has no names."""
        if isinstance(source, Block) and source.values.shape[1] != len(self.headings):
            check_width(source.values, len(names))
        table = source.as_table(options) if isinstance(source, Block) else source
        was_unnamed = all(name == f"column {at}" for at, name in enumerate(self.headings, 1))
        if was_unnamed or not any(table.headings):
            if len(table.columns) == len(self.headings):
                return table, [self.headings.index(name) for name in names]
            if len(table.columns) == len(names):
                return table, list(range(len(names)))
        positions = [table.find(name) for name in names]
        if absent := [repr(name) for name, at in zip(names, positions, strict=True) if at is None]:
            raise ValueError(
                f"{table.source} has no column {listed(absent)}, which the clusters were found in"
            )
        found = [position for position in positions if position is not None]
        table.refuse_uncalculated(found)
        return table, found

    @staticmethod
    def fields_of(table: Table) -> dict[str, Any]:
        said = table.options
        return {"headings": tuple(table.names), "missing": said.missing, "decimal": said.decimal}


def _first_pieces(source: Any, paths: list[Path], options: ReadOptions) -> Iterator[Any]:
    """The start of the data, and then of each of its files, which may differ in ignored columns."""
    yield from islice(source.pieces(), 1) if isinstance(source, Stream) else [source]
    paths = [path for path in paths if path.is_file() or path.is_dir()]  # a pipe is read only once
    if len(paths) > 1 or any(path.is_dir() for path in paths):
        for _, parts in groupby(file_parts(paths), lambda part: part.source):
            yield from islice(next(parts).pieces(options), 1)


def read_columns(
    table: Table, asked: Sequence[int], options: ColumnOptions
) -> tuple[list[Column], list[str]]:
    """Parses every column, with totals as missing values, and notes what was assumed."""
    if len(table) < 2:
        raise ValueError(f"{table.source} has only one row; clustering takes at least two")
    unread = set(table.positions(options.unread))
    if both := unread.intersection(asked):
        raise ValueError(f"{table.names[min(both)]!r} cannot be both used and left out")
    table.refuse_uncalculated(asked)
    columns, notes = infer_columns(table, unread, asked), table_notes(table)
    notes += dict.fromkeys(column.note for column in columns if column.note)
    if hidden := table.hidden_positions([*asked, *unread]):
        names = table.quoted(hidden)
        notes.append(f"Left out, as hidden in the workbook: {names}; `columns` can name them.")
    totals = find_totals(table, [c.values for c in columns if c.values is not None])
    if totals and table.lines is not None:
        columns = [without_rows(column, totals) for column in columns]
        notes.append(f"Left unlabelled, as totals: line {listed(table.lines[totals])}.")
    for position in table.positions([options.truth]) if options.truth else ():
        columns[position] = replace(columns[position], kind="truth")
    for position in table.positions([options.weights]) if options.weights else ():
        columns[position] = replace(columns[position], kind="weights")
    return columns, notes


def table_notes(table: Table) -> list[str]:
    skipped = f"Skipped as titles or footers: line {listed(table.skipped)}."
    return [*table.notes, skipped] if table.skipped else list(table.notes)
