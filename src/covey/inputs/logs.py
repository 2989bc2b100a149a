"""A log, such as one of orders, as a row for each customer or other entity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from scipy import special

from covey._types import Array
from covey.inputs.columns import Columns
from covey.inputs.dataset import Dataset
from covey.inputs.named_columns import table_notes
from covey.inputs.streams.stream import in_memory
from covey.inputs.tables.column import Column, Kind, left_out_notes
from covey.inputs.tables.kinds import infer_columns
from covey.inputs.tables.rollup import Entities, Log, Rollup
from covey.inputs.tables.scales import NumberScale, Scale, read_for_scales
from covey.inputs.tables.selection import fit_scales
from covey.inputs.tables.table import Source, Table
from covey.options import ColumnOptions, Options, ReadOptions

_BY_CHANCE = 1e-4  # how seldom entities that are all alike would seem to differ


class Logs(Columns, tag="logs", kw_only=True):
    """Rolls a log up, and scales the entities' columns as those of any table."""

    rollup: Rollup

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return options.columns.per is not None

    @classmethod
    def fit_transform(cls, source: Source, options: Options) -> Dataset:
        table, given = _named(source), options.columns
        rollup, entities, of_log = _rolled_up(table, given)
        traits = [entities.log.trait(of_log[at], at) for at in entities.carried]
        columns = [Column(rollup.per, "id"), *map(_judged, entities.measures), *traits]
        asked = _positions(entities, given.columns)
        roles: dict[Kind, Sequence[str | None]] = {"ignored": given.ignore}
        roles |= {"truth": [given.truth], "weights": [given.weights]}
        for kind, names in roles.items():
            for at in _positions(entities, [name for name in names if name is not None]):
                columns[at] = Column(columns[at].name, kind)
        for at in _by_chance(rollup, entities, of_log):
            columns[at] = replace(columns[at], reason="differs only by chance")
        scales = fit_scales(entities, columns, asked, scaling := given.scale or "auto")
        for name in rollup.shares if scaling == "auto" else ():
            _weigh_as_one([at for at in entities.parts[name] if at in scales], scales, columns)

        fitted = cls(scales=tuple(scales.values()), rollup=rollup, **cls.fields_of(table))
        dataset = fitted._dataset(entities, entities, [columns[at] for at in scales])
        kept = {rollup.per, *entities.parts, *rollup.traits}
        columns += [_not_rolled_up(column) for column in of_log if column.name not in kept]
        return replace(
            dataset,
            preprocessor=fitted._with_baseline(dataset.values),
            columns=columns,
            notes=[*table_notes(entities), *dict.fromkeys(c.note for c in of_log if c.note)],
            left_out=left_out_notes(columns),
            has_decimal_comma=any(column.has_decimal_comma for column in of_log),
        )

    def open(self, data: Any, options: ReadOptions) -> tuple[Entities, list[Path]]:
        source, paths = super().open(data, options)
        return self.rollup.apply(self.rollup.log_of(_named(in_memory(source)))), paths

    def _read(
        self, source: Source, options: ReadOptions, scales: Sequence[Scale]
    ) -> tuple[Table, list[Column]]:
        assert isinstance(source, Entities)
        log, found = source.log, {measure.name: measure for measure in source.measures}
        traits = [scale for scale in scales if scale.name not in found]
        positions = log.table.positions([scale.name for scale in traits])
        read = map(log.trait, read_for_scales(log.table, traits, positions), positions)
        found |= {scale.name: column for scale, column in zip(traits, read, strict=True)}
        return source, [found[scale.name] for scale in scales]

    def _ignored(self, options: ReadOptions, source: Source) -> set[str]:
        assert isinstance(source, Entities)
        made = (own for name, own in source.parts.items() if options.ignores(name))
        return super()._ignored(options, source) | {source.names[at] for own in made for at in own}


def _named(source: Source) -> Table:
    if not isinstance(source, Table):
        raise ValueError("`per` needs named columns, and an array has none")
    return source


def _rolled_up(table: Table, given: ColumnOptions) -> tuple[Rollup, Entities, list[Column]]:
    """How to roll the log up, its entities, and its own columns."""

    def in_log(names: Sequence[str | None]) -> set[int]:
        parts = (part for name in names if name for part in (name, *name.split(",")))
        return {at for at in map(table.find, parts) if at is not None}

    position = table.positions([str(given.per)])[0]
    columns = infer_columns(table, {position, *in_log(given.unread)}, in_log(given.columns))
    log = Log.of(table, position, [c.values for c in columns if c.values is not None])
    if log.count == len(log.rows) or log.count < 2:
        fault = "only one value" if log.count < 2 else "no value twice"
        raise ValueError(f"{table.names[position]!r} has {fault}, so `per` has nothing to roll up")
    if varying := in_log([given.truth]) - log.traits:
        raise ValueError(
            f"{table.quoted(varying)} must have one value for each {table.names[position]!r}"
        )
    summed = in_log([given.value]) | (in_log([given.weights]) - log.traits)
    rollup = Rollup.fit(log, position, columns, summed)
    return rollup, rollup.apply(log), columns


def _positions(entities: Entities, names: Sequence[str]) -> list[int]:
    """The columns of these names, or that were made of the log's columns of these names."""
    log, found = entities.log.table, []
    for name in names:
        is_whole = entities.standing_for(name) or log.find(name) is not None
        for part in [name] if is_whole else name.split(","):
            is_in_log = log.find(part) is not None
            found += entities.standing_for(part) or (
                [] if is_in_log else entities.positions([part])
            )
    return list(dict.fromkeys(found))


def _judged(measure: Column) -> Column:
    values = np.asarray(measure.values)[measure.known]
    if len(values) and np.ptp(values):
        return measure
    return replace(measure, kind="constant" if len(values) else "empty")


def _not_rolled_up(column: Column) -> Column:
    is_usable = column.kind in ("number", "category")
    return Column(column.name, column.kind, reason="not rolled up" if is_usable else "")


def _by_chance(rollup: Rollup, entities: Entities, of_log: list[Column]) -> Iterator[int]:
    """The means and shares that differ between entities no more than random draws would.

    They vary most among entities with few rows, which they would cut into clusters of noise.
    """
    log = entities.log
    for column in of_log:
        if column.name in rollup.amounts and column.values is not None:
            if _chance_of_amounts(log, column.values) > _BY_CHANCE:
                yield entities.parts[column.name][-1]
        elif column.name in rollup.shares:
            positions = entities.parts[column.name]
            if _chance_of_shares(log, [entities.measures[at - 1] for at in positions]) > _BY_CHANCE:
                yield from positions


def _chance_of_amounts(log: Log, values: Array) -> float:
    """The p-value of Kruskal and Wallis's test."""
    ordered = np.sort(values[log.rows])
    midranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2
    known = ~np.isnan(values[log.rows])
    ranks, owners = midranks[log.rows][known], log.owners[known]
    if not len(ranks) or not ranks.var():
        return 1.0
    counts, sums = np.bincount(owners), np.bincount(owners, ranks - ranks.mean())
    statistic = (np.square(sums) / counts.clip(1)).sum() / ranks.var()
    return special.chdtrc(np.count_nonzero(counts) - 1, statistic)


def _chance_of_shares(log: Log, shares: list[Column]) -> float:
    """The p-value of Pearson's chi-square test."""
    known = shares[0].known
    found = np.column_stack([np.asarray(share.values)[known] for share in shares]) / 100
    counts = np.bincount(log.owners)[known]
    overall = np.average(found, axis=0, weights=counts)
    statistic = (counts[:, None] * np.square(found - overall) / overall).sum()
    return special.chdtrc((len(found) - 1) * max(len(shares) - 1, 1), statistic)


def _weigh_as_one(group: list[int], scales: dict[int, Scale], columns: list[Column]) -> None:
    """Puts a category's shares on one scale, where together they vary as one column does."""
    own = {at: NumberScale.standardising(columns[at], 0.0) for at in group}
    spread = float(np.linalg.norm([scale.spread for scale in own.values()]))
    for at, scale in own.items():
        scales[at] = structs.replace(scale, spread=spread)
        columns[at] = replace(columns[at], use="one_unit")
