"""Rolls a log up into a row for each entity: its count, recency, amounts and shares."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.inputs.tables.column import Column
from covey.inputs.tables.dates import read_days
from covey.inputs.tables.kinds import categories, level_key
from covey.inputs.tables.numbers import filled_text, read_numbers
from covey.inputs.tables.sentinels import without_sentinels
from covey.inputs.tables.table import Table
from covey.inputs.tables.totals import find_totals
from covey.model.record import LEAST_ROWS, Record

_MOST_SHARES = 12  # of one category
_OTHER_LENGTH = 1.5  # a log so many times longer or shorter has other counts and totals


@dataclass(frozen=True)
class Log:
    """A table whose rows belong to entities, which are numbered as they first appear."""

    table: Table
    rows: Array  # those that belong to an entity
    owners: Labels  # the entity of each of those
    count: int

    @classmethod
    def of(cls, table: Table, position: int, amounts: Iterable[Array]) -> "Log":
        ids = filled_text(table.columns[position], table.options.missing)
        has_id = pc.is_valid(ids).to_numpy().copy()
        has_id[find_totals(table, amounts)] = False
        if not len(rows := np.flatnonzero(has_id)):
            raise ValueError(f"{table.source} has no id in the column {table.names[position]!r}")
        encoded = ids.take(rows).combine_chunks().dictionary_encode()
        return cls(table, rows, encoded.indices.to_numpy(), len(encoded.dictionary))

    def aggregate(self, cells: Array | pa.ChunkedArray, function: str) -> Array:
        """One of Arrow's aggregations of each entity's cells, without the missing ones."""
        known = pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
        rows = pa.table({"owner": self.owners, "cell": known.take(self.rows)})
        groups = rows.group_by("owner", use_threads=False).aggregate([("cell", function)])
        return groups.sort_by("owner")[f"cell_{function}"].to_numpy()

    @cached_property
    def traits(self) -> set[int]:
        """The columns that have one value for each entity, such as its name or its region."""
        texts = map(self._filled, range(len(self.table.columns)))
        counts = (self.aggregate(text, "count_distinct") for text in texts)
        return {position for position, count in enumerate(counts) if count.max() <= 1}

    def last_rows(self, position: int) -> Array:
        """Each entity's last row that has a value in this column, or else its last row."""
        count = len(self.table)
        is_filled = pc.is_valid(self._filled(position)).to_numpy()
        return self.aggregate(np.arange(count) + count * is_filled, "max") % count

    def trait(self, column: Column, position: int) -> Column:
        """A column of the log, with one value for each entity."""
        rows = self.last_rows(position)
        values, codes = (None if x is None else x[rows] for x in (column.values, column.codes))
        return replace(column, values=values, codes=codes)

    def _filled(self, position: int) -> pa.ChunkedArray:
        return filled_text(self.table.columns[position], self.table.options.missing)


@dataclass(frozen=True, kw_only=True)
class Entities(Table):
    """A rolled-up log: each entity's id, its `measures`, and then the log's columns `carried`."""

    log: Log
    measures: Sequence[Column]
    carried: Sequence[int]
    parts: dict[str, list[int]] = field(default_factory=dict)  # the measures of a log's column

    def find(self, name: str) -> int | None:
        """A column's position. An amount of the log stands for its total."""
        return next(iter(self.standing_for(name)), None)

    def standing_for(self, name: str) -> list[int]:
        """The position of this column, or those of all that were made of it."""
        if (position := super().find(name)) is not None:
            return [position]
        original = self.log.table.find(name)
        return [] if original is None else self.parts.get(self.log.table.names[original], [])


class Rollup(Record, tag="rollup"):
    """Which of a log's columns are rolled up, and how."""

    per: str
    amounts: tuple[str, ...]
    shares: dict[str, tuple[str, ...]]  # the levels of each category
    traits: tuple[str, ...]
    date: str | None = None
    is_day_first: bool | None = None
    days: float = 0  # that the fitted log covers

    @classmethod
    def fit(cls, log: Log, position: int, columns: list[Column], summed: Collection[int]) -> Self:
        """`columns` are the log's. Those in `summed` are amounts, whatever they look like."""
        amounts, shares, traits, dates = [], {}, [], []
        for at, column in enumerate(columns):
            if at == position:
                continue
            is_amount = column.values is not None and (column.kind == "number" or column.is_ordered)
            if at in summed:
                amounts.append(column.name)
            elif at in log.traits:
                traits.append(column.name)
            elif column.kind == "date":
                dates.append(at)
            elif column.reason or column.period:
                continue
            elif is_amount:
                amounts.append(column.name)
            elif column.kind == "category" and (levels := _common_levels(log, column)):
                shares[column.name] = levels
        fields = columns[position].name, tuple(amounts), shares, tuple(traits)
        for at in dates:
            days, is_day_first = read_days(log.table, at)
            if np.isfinite(days).mean() > 0.5:
                return cls(*fields, columns[at].name, is_day_first, _length(days))
        return cls(*fields)

    def log_of(self, table: Table) -> Log:
        """The entities in a new log."""
        amounts = (np.asarray(self._amount(table, name).values) for name in self.amounts)
        return Log.of(table, table.positions([self.per])[0], amounts)

    def apply(self, log: Log) -> Entities:
        table, counts = log.table, np.bincount(log.owners).astype(np.float64)
        notes = [f"Rows rolled up by {self.per!r}: {len(log.rows):,}, into {log.count:,}."]
        if count := len(table) - len(log.rows):
            notes.append(f"Left out, as totals or for want of an id: {count:,} of the log's rows.")
        made = {self.per: [Column("row count", "number", counts)]}
        if self.date is not None:
            days = self._days(table, self.date)
            made[self.date] = _of_days(log, days)
            if max(length := _length(days), self.days) > _OTHER_LENGTH * min(length, self.days):
                notes.append(
                    f"The fitted log covered {self.days:,.0f} days and this one {length:,.0f}, "
                    "so their counts and totals do not compare."
                )
        made |= {name: _of_amount(log, self._amount(table, name)) for name in self.amounts}
        made |= {name: _of_levels(log, name, levels) for name, levels in self.shares.items()}
        return self._entities(log, made, notes)

    def _entities(self, log: Log, made: dict[str, list[Column]], notes: list[str]) -> Entities:
        table, parts, measures = log.table, {}, list[Column]()
        for name, own in made.items():
            parts[name] = [1 + len(measures) + at for at in range(len(own))]
            measures += own
        traits = log.traits | {at for at in map(table.find, self.traits) if at is not None}
        taken = [*made, *(measure.name for measure in measures)]
        carried = sorted(traits - set(map(table.find, taken)))
        own_id, *cells = (
            table.columns[at].take(log.last_rows(at))
            for at in [*table.positions([self.per]), *carried]
        )
        numbers = [_cells(np.asarray(measure.values)) for measure in measures]
        names = [self.per, *(m.name for m in measures), *(table.names[at] for at in carried)]
        arrow = pa.table([own_id, *numbers, *cells], names)
        return Entities(
            table.source,
            names,
            arrow.columns,
            table.options,
            separator=table.separator,
            skipped=table.skipped,
            notes=[*notes, *table.notes],
            is_plain_utf8=table.is_plain_utf8,
            arrow=arrow,
            log=log,
            measures=measures,
            carried=carried,
            parts=parts,
        )

    def _days(self, table: Table, name: str) -> Floats:
        if table.options.ignores(name):
            return np.full(len(table), np.nan)
        return read_days(table, table.positions([name])[0], self.is_day_first)[0]

    @staticmethod
    def _amount(table: Table, name: str) -> Column:
        if table.options.ignores(name):
            return Column(name, "number", np.full(len(table), np.nan))
        (column,) = read_numbers(table, table.positions([name])).values()
        values = without_sentinels(np.asarray(column.values), name, column.unit)[0]
        return replace(column, name=name, values=values)


def _cells(values: Floats) -> pa.Array:
    """The values to twelve digits of the largest, so that a total is not 69.30000000000001."""
    largest = np.fmax.reduce(np.abs(values), initial=1e-12)
    return pa.array(values.round(11 - int(np.log10(largest))), from_pandas=True)


def _length(days: Floats) -> float:
    return float(np.fmax.reduce(days) - np.fmin.reduce(days) + 1)


def _common_levels(log: Log, column: Column) -> tuple[str, ...]:
    """The commonest levels, of those that enough entities have for a model to name them."""
    codes = np.asarray(column.codes)[log.rows]
    pairs = np.unique(log.owners[codes >= 0].astype(np.int64) << 32 | codes[codes >= 0])
    entities = np.bincount(pairs & 0xFFFFFFFF)
    commonest = np.sort(np.argsort(-entities, kind="stable")[:_MOST_SHARES])
    return tuple(column.levels[code] for code in commonest if entities[code] >= LEAST_ROWS)


def _of_days(log: Log, days: Floats) -> list[Column]:
    first, last = log.aggregate(days, "min"), log.aggregate(days, "max")
    return [
        Column("days since last", "number", np.fmax.reduce(last) - last),
        Column("days from first to last", "number", last - first),
    ]


def _of_amount(log: Log, column: Column) -> list[Column]:
    functions = {"mean": "mean"} if column.unit == "%" else {"total": "sum", "mean": "mean"}
    values = np.asarray(column.values)
    return [
        replace(column, name=f"{column.name} {word}", values=log.aggregate(values, function))
        for word, function in functions.items()
    ]


def _of_levels(log: Log, name: str, levels: tuple[str, ...]) -> list[Column]:
    """Each level's share, in per cent, of an entity's rows that have any."""
    table = log.table
    if table.options.ignores(name):
        codes, found = np.full(len(table), -1, np.int32), tuple[str, ...]()
    else:
        codes, found = categories(table, table.positions([name])[0], levels)
    keys, shares = [*map(level_key, found)], []
    for level in levels:
        flags = np.array([*(100.0 if key == level_key(level) else 0.0 for key in keys), np.nan])
        values = log.aggregate(flags[codes], "mean")
        shares.append(Column(f"{name}={level} share", "number", values, unit="%"))
    return shares
