"""Columns in one unit, such as ratings, pixels or a yearly series, which keep their proportions."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from covey._types import Array
from covey.inputs.tables.column import Column
from covey.inputs.tables.scales import NumberScale, knee_of, known_sample

MANY_COLUMNS = 50
_LEAST_COLUMNS = 12
_POOLED_VALUES = 50_000


def share_a_unit(columns: Sequence[Array] | Array) -> bool:
    """Whether these are the likes of pixels or embeddings: many, and of much the same range."""
    if len(columns) <= MANY_COLUMNS:
        return False
    ranges = [float(np.fmax.reduce(column)) - float(np.fmin.reduce(column)) for column in columns]
    return bool(max(ranges) < 4 * np.quantile(ranges, 0.3))


def in_one_unit(columns: list[Column], used: list[int], may_add: bool) -> list[int]:
    """The positions of the columns that are in one unit, with unused ones if it `may_add` them."""
    numeric = {at: x for at in used if (x := columns[at].values) is not None}
    numeric = {at: x for at, x in numeric.items() if columns[at].kind != "empty"}
    numbers = {at: x for at, x in numeric.items() if columns[at].kind != "category"}
    for many in (numbers, numeric):
        if share_a_unit(list(many.values())):
            return _with_same_unit(columns, list(many)) if may_add else list(many)
    if len(numbers) < _LEAST_COLUMNS:
        return []
    lows, highs = np.array([(np.nanmin(x), np.nanmax(x)) for x in numbers.values()]).T / 2
    ranges, usual = highs - lows, np.median(highs - lows)
    are_like = (usual / 2 < ranges) & (ranges / 2 < usual)
    are_like &= (lows < np.median(highs)) & (highs > np.median(lows))
    alike = [at for at, is_like in zip(numbers, are_like, strict=True) if is_like]
    return alike if len(alike) >= max(_LEAST_COLUMNS, len(numbers) / 2) else []


def fit_one_unit(columns: Sequence[Column]) -> list[NumberScale]:
    """Scales with one knee and one spread, which is that of the columns taken together."""
    if not columns:
        return []
    step = len(columns) * len(columns[0].known) // _POOLED_VALUES + 1
    parts = [np.asarray(c.values)[at % step :: step] for at, c in enumerate(columns)]
    pooled = known_sample(np.concatenate(parts))
    # Values that pile up at a ceiling, as pixels do, have no long tail to draw in.
    has_tail = len(pooled) and pooled.max() / 2 > np.quantile(pooled[pooled >= pooled.mean()], 0.9)
    knee = knee_of(pooled) if has_tail else 0.0
    scales = [NumberScale.standardising(column, knee) for column in columns]
    spreads = np.array([s.spread for s in scales if s.range.low < s.range.high] or [1])
    spread = float(np.sqrt(np.square(spreads / spreads.max()).mean()) * spreads.max())
    return [structs.replace(scale, spread=spread) for scale in scales]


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
