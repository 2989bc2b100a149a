"""A table's columns, each on a scale of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from msgspec import structs

from covey._types import Array, Floats, Labels
from covey.inputs.dataset import Dataset, usable_rows
from covey.inputs.named_columns import NamedColumns, read_columns, table_notes
from covey.inputs.places import named_as_places
from covey.inputs.tables.column import Column, left_out_notes
from covey.inputs.tables.entities import repeating_entity
from covey.inputs.tables.kinds import infer_columns
from covey.inputs.tables.prose import prose_length
from covey.inputs.tables.scales import Scale, read_for_scales, transform_columns
from covey.inputs.tables.selection import fit_scales
from covey.inputs.tables.table import Block, Source, Table
from covey.inputs.tables.totals import find_totals
from covey.options import Options, ReadOptions

_BASELINE_VALUES = 1 << 20


class Columns(NamedColumns, tag="columns", kw_only=True):
    """Scales each chosen column of numbers, and one-hot encodes each category."""

    scales: tuple[Scale, ...]
    amounts: tuple[str, ...] = ()  # all columns of numbers, by which rows of totals are known
    # Of each transformed column over the fitted rows, by which drift is noticed.
    means: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.means) != len(self.spreads) or len(self.means) not in (0, self.width):
            raise ValueError("its means do not match its columns")

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return isinstance(source, Table | Block)

    @classmethod
    def fit_transform(cls, source: Source, options: Options) -> Dataset:
        table = source.as_table(options.read) if isinstance(source, Block) else source
        is_array = isinstance(source, Block) and not source.is_file
        asked = table.positions(options.columns.columns)
        columns, notes = read_columns(table, asked, options.columns)
        scaling = options.columns.scale or ("none" if is_array else "auto")
        scales = fit_scales(table, columns, asked, scaling)
        if not asked and named_as_places(table):
            notes.append("To cluster by distance on the globe, give `lat` and `lon`.")
        texts = (table.columns[at] for at, column in enumerate(columns) if column.kind == "text")
        if not asked and any(map(prose_length, texts)):
            notes.append("To cluster a column of texts by topic, name it with `text`.")
        if entity := repeating_entity(table, columns):
            notes.append(
                f"{entity!r} repeats, as in a log. To cluster one row for each, "
                f"give `per={entity!r}`."
            )
        amounts = tuple(
            column.name for column in columns if column.values is not None and not column.is_worded
        )
        fitted = cls(scales=tuple(scales.values()), amounts=amounts, **cls.fields_of(table))
        dataset = fitted._dataset(source, table, [columns[position] for position in scales])
        commas = any(column.has_decimal_comma for column in columns)
        return replace(
            dataset,
            preprocessor=fitted._with_baseline(dataset.values),
            columns=columns,
            notes=notes,
            left_out=left_out_notes(columns),
            has_decimal_comma=commas,
        )

    def transform(self, source: Source, options: ReadOptions) -> Dataset:
        ignored = self._ignored(options, source)
        if not (scales := [scale for scale in self.scales if scale.name not in ignored]):
            raise ValueError("`ignore` leaves none of the columns that the clusters were found in")
        table, read = self._read(source, options, scales)
        doubts = (scale.doubt(column) for scale, column in zip(scales, read, strict=True))
        found = dict(zip((scale.name for scale in scales), read, strict=True))
        missing = Column("", "empty", np.full(len(table), np.nan), np.full(len(table), -1))
        columns = [found.get(scale.name, missing) for scale in self.scales]
        totals = find_totals(table, self._amounts_in(table, options))
        return replace(
            self._dataset(source, table, columns, totals),
            notes=table_notes(table),
            doubt=next(filter(None, doubts), None),
            has_decimal_comma=any(column.has_decimal_comma for column in columns),
        )

    def _read(
        self, source: Source, options: ReadOptions, scales: Sequence[Scale]
    ) -> tuple[Table, list[Column]]:
        table, positions = self.match_columns(source, options, [scale.name for scale in scales])
        return table, read_for_scales(table, scales, positions)

    def _ignored(self, options: ReadOptions, source: Source) -> set[str]:
        """The names of the scales whose columns count as missing."""
        return {scale.name for scale in self.scales if options.ignores(scale.name)}

    def _with_baseline(self, values: Floats) -> Self:
        some = np.ma.masked_invalid(values[:: values.size // _BASELINE_VALUES + 1])
        with np.errstate(all="ignore"):  # unscaled values may be too large to square
            means, spreads = (tuple(x.filled(np.nan).tolist()) for x in (some.mean(0), some.std(0)))
        return structs.replace(self, means=means, spreads=spreads)

    def baseline(self) -> tuple[Floats, Floats]:
        """The `means` and `spreads`. Without them, those of standardised numbers are known."""
        if self.means:
            return np.array(self.means), np.array(self.spreads)
        spreads = [1.0 if scale.use in ("standard", "log") else np.nan for scale in self.scales]
        return np.zeros(self.width), np.repeat(spreads, [scale.width for scale in self.scales])

    def _dataset(
        self, source: Source, table: Table, columns: list[Column], totals: Sequence[int] = ()
    ) -> Dataset:
        values = transform_columns(self.scales, columns)
        values[list(totals)] = np.nan
        return Dataset(values, self, source, table, usable_rows(values))

    def _amounts_in(self, table: Table, options: ReadOptions) -> Iterator[Array]:
        amounts = {table.find(name) for name in self.amounts if not options.ignores(name)}
        others = set(range(len(table.columns))) - amounts
        yield from (c.values for c in infer_columns(table, others, ()) if c.values is not None)

    @property
    def names(self) -> list[str]:
        return [name for scale in self.scales for name in scale.names]

    @property
    def width(self) -> int:
        return sum(scale.width for scale in self.scales)

    def inverse_transform(self, points: Floats) -> Floats:
        parts = np.split(points, np.cumsum([scale.width for scale in self.scales])[:-1], 1)
        return np.hstack([s.inverse_transform(p) for s, p in zip(self.scales, parts, strict=True)])

    def anonymised(self, dataset: Dataset, labels: Labels) -> Self:
        columns = {column.name: column for column in dataset.columns}
        scales = tuple(scale.anonymised(columns[scale.name], labels) for scale in self.scales)
        return self if scales == self.scales else structs.replace(self, scales=scales)
