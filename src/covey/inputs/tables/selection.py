"""Decides which columns of a table shape the clusters, and on what scale."""

from dataclasses import replace

import numpy as np

from covey._types import Array
from covey.algorithms.dependence import binned, dependence
from covey.inputs.tables.column import Column
from covey.inputs.tables.kinds import MOST_LEVELS
from covey.inputs.tables.numbers import in_parallel
from covey.inputs.tables.one_unit import fit_shared_scales
from covey.inputs.tables.scales import CycleScale, LevelScale, NumberScale, Scale, as_steps
from covey.inputs.tables.table import Table, listed

# A change of level then counts for a little more than two rows differ by in a standardised number.
_FLAG_HEIGHT = 1.2
_FLAGS = 20  # more levels name places or things, each of which would become a cluster
# The most rows, columns of either kind, and levels of one column by which dependence is judged.
_JUDGED_ROWS, _JUDGED_COLUMNS, _JUDGED_LEVELS = 2000, 120, 12


def fit_scales(
    table: Table, columns: list[Column], asked: list[int], scaling: str
) -> dict[int, Scale]:
    """Fits a scale for each column in use, by its position, and notes its use in `columns`."""
    used = asked or _candidates(table, columns, scaling)
    for at in used if scaling != "none" else ():
        if columns[at].is_ordered and columns[at].values is None:
            columns[at] = as_steps(columns[at], columns[at].levels)
    shared = fit_shared_scales(columns, used, may_add=not asked) if scaling == "auto" else {}
    if not asked:
        used = _without_unrelated(columns, sorted({*used, *shared}), set(shared))

    def scale_of(position: int) -> Scale:
        column = columns[position]
        if column.period and scaling != "none":
            return CycleScale.fit(column)
        is_code = column.codes is not None and not (asked or column.is_ordered or scaling == "none")
        if column.values is not None and column.kind != "empty" and not is_code:
            return NumberScale.fit(column, scaling)
        if column.codes is not None:
            height = 1.0 if scaling == "none" else _FLAG_HEIGHT
            return LevelScale(column.name, column.levels, height, column.is_tick_box)
        raise ValueError(
            f"{column.name!r} ({column.kind}) cannot be clustered: it holds neither numbers "
            f"nor up to {MOST_LEVELS} levels that repeat"
        )

    fitted = in_parallel(len(table), lambda at: shared.get(at) or scale_of(at), used)
    scales = dict(zip(used, fitted, strict=True))
    for position, scale in scales.items():
        column, remark = columns[position], ""
        if count := np.count_nonzero(~column.known):
            remark = f"{count:,} missing" + "".join(f", counting {x:g}" for x in column.sentinels)
        use = "one_unit" if position in shared and scale.use in ("standard", "log") else scale.use
        columns[position] = replace(column, use=use, remark=remark, reason="")
    return scales


def _candidates(table: Table, columns: list[Column], scaling: str) -> list[int]:
    """The numbers and categories, less each lesser sort of them as long as others remain."""
    used = [at for at, column in enumerate(columns) if column.kind in ("number", "category")]
    if not used:
        table.refuse_uncalculated(range(len(columns)))
        found = listed([f"{column.name} ({column.kind})" for column in columns], 8)
        raise ValueError(f"{table.source} has no numbers or categories to cluster, only {found}")
    used = [at for at in used if not columns[at].reason] or used
    sparse = {at for at in used if columns[at].known.mean() < 0.5}
    used = _without(columns, used, sparse, "too often missing")
    if scaling == "none":
        categories = {at for at in used if columns[at].kind == "category"}
        return _without(columns, used, categories, "a category beside unscaled numbers")
    if any(columns[at].kind == "number" for at in used):
        many = {
            at for at in used if len(columns[at].levels) > _FLAGS and not columns[at].is_ordered
        }
        used = _without(columns, used, many, "too many levels")
    for at in used:
        if columns[at].is_ordered and columns[at].values is not None:
            columns[at] = replace(columns[at], kind="number", codes=None, levels=())
    return used


def _without(columns: list[Column], used: list[int], lesser: set[int], reason: str) -> list[int]:
    """Leaves out the `lesser` columns, unless they are all there is."""
    if len(lesser) == len(used):
        return used
    for at in lesser:
        columns[at] = replace(columns[at], reason=reason)
    return [at for at in used if at not in lesser]


def _without_unrelated(columns: list[Column], used: list[int], alike: set[int]) -> list[int]:
    """Leaves out the categories that depend on no other column, as each would cut every group."""
    categories = [at for at in used if columns[at].kind == "category" and at not in alike]
    if not 0 < len(categories) <= _JUDGED_COLUMNS:  # among more, no single one has much say
        return used
    rng, count = np.random.default_rng(0), len(columns[used[0]].known)
    rows = rng.choice(count, min(count, _JUDGED_ROWS), replace=False)
    numbers = rng.permutation(sorted(set(used) - set(categories)))[:_JUDGED_COLUMNS]
    codes = [_few_codes(columns[at], rows, rng) for at in [*categories, *numbers]]
    strengths = dependence(np.column_stack(codes))
    unrelated = {at for at, strength in zip(categories, strengths, strict=False) if not strength}
    return _without(columns, used, unrelated, "no clear link to the other columns")


def _few_codes(column: Column, rows: Array, rng: np.random.Generator) -> Array:
    """The bins or commonest levels of these rows. Missing values are drawn from the others."""
    if not (known := column.known[rows]).any():
        return np.zeros(len(rows), int)
    rows = np.where(known, rows, rng.choice(rows[known], len(rows)))
    if column.codes is None:
        return binned(np.asarray(column.values)[rows, None])[:, 0]
    codes = column.codes[rows]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(ranks[codes], _JUDGED_LEVELS - 1)
