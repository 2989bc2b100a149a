"""Decides which columns of a table shape the clusters, and on what scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey._types import Array
from covey.inputs.tables.column import Column
from covey.inputs.tables.kinds import MOST_LEVELS
from covey.inputs.tables.numbers import in_parallel
from covey.inputs.tables.scales import LevelScale, NumberScale, Scale
from covey.inputs.tables.table import Table, listed

MANY_COLUMNS = 50


def fit_scales(
    table: Table, columns: list[Column], asked: list[int], scaling: str
) -> dict[int, Scale]:
    """Fits a scale for each column in use, by its position, and notes its use in `columns`."""
    used = asked or _chosen(table, columns)
    numbers = [columns[position].values for position in used]
    if scaling == "auto" and share_a_unit([values for values in numbers if values is not None]):
        scaling, used = "none", asked or _with_same_unit(columns, used)

    def scale_of(column: Column) -> Scale:
        if column.values is not None and column.kind != "empty":
            return NumberScale.fit(column, scaling)
        if column.codes is not None:
            return LevelScale(column.name, column.levels)
        raise ValueError(
            f"{column.name!r} ({column.kind}) cannot be clustered: it holds neither numbers "
            f"nor up to {MOST_LEVELS} levels that repeat"
        )

    fitted = in_parallel(len(table), scale_of, [columns[at] for at in used])
    scales = dict(zip(used, fitted, strict=True))
    for position, scale in scales.items():
        column, remark = columns[position], ""
        if count := np.count_nonzero(~column.known):
            remark = f"{count:,} missing" + "".join(f", counting {x:g}" for x in column.sentinels)
        columns[position] = replace(column, use=scale.use, remark=remark)
    return scales


def _chosen(table: Table, columns: list[Column]) -> list[int]:
    for kind in ("number", "category"):
        of_kind = [at for at, column in enumerate(columns) if column.kind == kind]
        if chosen := [at for at in of_kind if columns[at].known.mean() >= 0.5] or of_kind:
            for at in set(of_kind) - set(chosen):
                columns[at] = replace(columns[at], remark="too often missing to shape them")
            return chosen
    table.refuse_uncalculated(range(len(columns)))
    found = listed([f"{column.name} ({column.kind})" for column in columns], 8)
    raise ValueError(f"{table.source} has no numbers or categories to cluster, only {found}")


def share_a_unit(columns: Sequence[Array] | Array) -> bool:
    """Whether these are the likes of pixels or embeddings: many, and of much the same range."""
    if len(columns) <= MANY_COLUMNS:
        return False
    ranges = [float(np.fmax.reduce(column)) - float(np.fmin.reduce(column)) for column in columns]
    return bool(max(ranges) < 4 * np.quantile(ranges, 0.3))


def _with_same_unit(columns: list[Column], used: list[int]) -> list[int]:
    """Adds the columns in the same unit: pixels that hardly vary, but not an id or a label."""
    known = [values for at in used if (values := columns[at].values) is not None]
    low, high = min(map(np.nanmin, known)), max(map(np.nanmax, known))
    are_whole = not any((values[:1000] % 1 > 0).any() for values in known)
    kinds = ("constant", "category") if are_whole else ("constant",)

    def is_like(column: Column) -> bool:
        values = column.values
        if values is None or column.kind not in kinds:
            return False
        least, most = np.nanmin(values), np.nanmax(values)
        return bool(low <= least and most <= high if are_whole else least in (low, 0, high))

    chosen = set(used)
    return [at for at, column in enumerate(columns) if at in chosen or is_like(column)]
