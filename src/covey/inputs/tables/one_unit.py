"""Columns in one unit, such as ratings, pixels or a yearly series, which keep their proportions."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from covey._types import Array
from covey.inputs.tables.column import Column
from covey.inputs.tables.scales import NumberScale, Scale, at_total, knee_of
from covey.inputs.tables.value_range import known_sample

MANY_COLUMNS = 50
_LEAST_COLUMNS, _LEAST_COUNTS = 12, 100
_POOLED_VALUES = 50_000
_COUNT_KNEE = 2.0  # with which the scale is close to log(1 + x)
_COMPONENT = re.compile(
    r"(x_?)?(pca?|(principal.?)?comp(onent)?|dim|umap|t.?sne|emb(edding)?)[ _.-]?\d+", re.IGNORECASE
)
YEAR_OR_TIME = re.compile(
    r"(?<!\d)((19|20)\d\d|[012]?\d:[0-5]\d)(?!\d)|(?<![a-z])(hour|hr)[ _]?\d\d?$", re.IGNORECASE
)

Numbers = dict[int, Array]  # by position


def share_a_unit(columns: Sequence[Array] | Array) -> bool:
    """Whether these are the likes of pixels or embeddings: many, and of much the same range."""
    if len(columns) <= MANY_COLUMNS:
        return False
    ranges = [float(np.fmax.reduce(column)) - float(np.fmin.reduce(column)) for column in columns]
    return bool(max(ranges) < 4 * np.quantile(ranges, 0.3))


def fit_shared_scales(columns: list[Column], used: list[int], may_add: bool) -> dict[int, Scale]:
    """Scales for the columns that share a unit with others, and for unused ones if it `may_add`."""
    numeric = {at: x for at in used if (x := columns[at].values) is not None}
    numeric = {at: x for at, x in numeric.items() if columns[at].kind != "empty"}
    numeric = {at: x for at, x in numeric.items() if not columns[at].period}
    if counts := _counts(numeric):
        return dict(zip(counts, _fit_counts([columns[at] for at in counts]), strict=True))
    numbers = {
        at: x
        for at, x in numeric.items()
        if columns[at].kind != "category" or columns[at].is_ordered
    }
    if many := next((some for some in (numbers, numeric) if share_a_unit([*some.values()])), None):
        groups = [_with_same_unit(columns, list(many)) if may_add else list(many)]
    else:
        groups = _named_alike({at: columns[at].name for at in numbers})
        named = {at for group in groups for at in group}
        groups.append(_of_like_range({at: x for at, x in numbers.items() if at not in named}))
    scales: dict[int, Scale] = {}
    for group in filter(None, groups):
        members = [columns[at] for at in group]
        scales.update(zip(group, _with_one_spread(members, _common_knee(members)), strict=True))
    return scales


def _counts(numeric: Numbers) -> list[int]:
    """The columns that count genes, species or words: many, from rare to very common."""
    if len(numeric) < _LEAST_COUNTS:
        return []
    whole = {at: x for at, x in numeric.items() if not ((x[:200] < 0) | (x[:200] % 1 > 0)).any()}
    if len(whole) < 0.9 * len(numeric):
        return []
    lows, highs = _ends(whole)
    rare, common, most = np.quantile(highs, [0.3, 0.9, 1])
    are_ratings = np.mean((lows == 1) & (highs <= 10)) > 0.3
    are_counts = lows.min() >= 0 and 4 * rare < common < most / 1.5 and not are_ratings
    return list(whole) if are_counts else []


def _named_alike(names: dict[int, str]) -> list[list[int]]:
    """The groups of components, and of one measure in several years or times of day."""
    components, series = defaultdict(list), defaultdict(list)
    for at, name in names.items():
        if _COMPONENT.fullmatch(name):
            components[name.rstrip("0123456789")].append(at)
        elif YEAR_OR_TIME.search(name):
            series[re.sub(r"\d", "", name)].append(at)
    return [group for group in (*components.values(), *series.values()) if len(group) > 1]


def _of_like_range(numbers: Numbers) -> list[int]:
    """The columns that span much the same values, if they are a dozen and the greater part."""
    if len(numbers) < _LEAST_COLUMNS:
        return []
    lows, highs = _ends(numbers) / 2  # so that no range overflows
    ranges, usual = highs - lows, np.median(highs - lows)
    are_like = (usual / 2 < ranges) & (ranges / 2 < usual)
    are_like &= (lows < np.median(highs)) & (highs > np.median(lows))
    alike = [at for at, is_like in zip(numbers, are_like, strict=True) if is_like]
    return alike if len(alike) >= max(_LEAST_COLUMNS, len(numbers) / 2) else []


def _ends(numbers: Numbers) -> Array:
    return np.array([(np.fmin.reduce(x), np.fmax.reduce(x)) for x in numbers.values()]).T


def _with_same_unit(columns: list[Column], used: list[int]) -> list[int]:
    """Adds the columns in the same unit: pixels that hardly vary, but not an id or a label."""
    known = [values for at in used if (values := columns[at].values) is not None]
    low, high = min(map(np.nanmin, known)), max(map(np.nanmax, known))
    are_whole = not any((values[:1000] % 1 > 0).any() for values in known)
    kinds = ("constant", "category") if are_whole else ("constant",)

    def is_like(column: Column) -> bool:
        values = column.values
        if values is None or column.kind not in kinds or column.reason:
            return False
        least, most = np.nanmin(values), np.nanmax(values)
        return bool(low <= least and most <= high if are_whole else least in (low, 0, high))

    chosen = set(used)
    return [at for at, column in enumerate(columns) if at in chosen or is_like(column)]


def _fit_counts(columns: list[Column]) -> list[NumberScale]:
    totals = sum(np.nan_to_num(np.asarray(column.values)) for column in columns)
    total = float(f"{np.median(np.asarray(totals)[totals > 0]):.2g}")  # as it is one row's own
    scales = _with_one_spread(at_total(columns, total), _COUNT_KNEE)
    return [structs.replace(scale, total=total) for scale in scales]


def _common_knee(columns: list[Column]) -> float:
    step = len(columns) * len(columns[0].known) // _POOLED_VALUES + 1
    parts = [np.asarray(c.values)[at % step :: step] for at, c in enumerate(columns)]
    pooled = known_sample(np.concatenate(parts))
    # Values that pile up at a ceiling, as pixels do, have no long tail to draw in.
    large = pooled[pooled > np.median(pooled)] if len(pooled) else pooled
    return knee_of(pooled) if len(large) and large.max() / 2 > np.quantile(large, 0.9) else 0.0


def _with_one_spread(columns: list[Column], knee: float) -> list[NumberScale]:
    """Scales under which the columns that vary have a variance of 1 on average."""
    scales = [NumberScale.standardising(column, knee) for column in columns]
    spreads = np.array([s.spread for s in scales if s.range.low < s.range.high] or [1])
    spread = float(np.sqrt(np.square(spreads / spreads.max()).mean()) * spreads.max())
    return [structs.replace(scale, spread=spread) for scale in scales]
