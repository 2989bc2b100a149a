"""Scalers and encoders for single columns, and the range of values that each was fitted on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from msgspec import structs

from covey._types import Array, Floats, Labels
from covey.inputs.tables.column import Column, Use
from covey.inputs.tables.kinds import categories, level_key, sentinels_beyond
from covey.inputs.tables.numbers import in_parallel, read_numbers
from covey.inputs.tables.table import Table
from covey.model.record import LEAST_ROWS, Record

_SAMPLE = 50_000
_BLOCK_ROWS = 4096
_SKEWED = 1.0
_LEAST_SPAN = 4  # between small and large amounts, below which a logarithm changes little
_FEW_VALUES = 10


def known_sample(values: Array) -> Floats:
    if len(values) > _SAMPLE:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
    return values[~np.isnan(values)].astype(np.float64)


def _varied_sample(values: Array) -> Floats:
    """Rare values may be all that a column has, and a sample can miss them."""
    known = known_sample(values)
    return known if len(known) and np.ptp(known) else values[~np.isnan(values)]


class ValueRange(Record, tag="range"):
    """The range of a column's values, and the small and middle sizes of those that are not 0."""

    low: float
    high: float
    small: float
    middle: float

    @classmethod
    def of(cls, values: Array) -> "ValueRange":
        known = np.sort(known_sample(values))
        if not known.any():
            return cls(0.0, 0.0, 0.0, 0.0)
        dropped = -(-len(known) // 1000) if len(known) > 100 else 0  # as typing errors
        low, high = float(known[dropped]), float(known[-1 - dropped])
        sizes = np.quantile(np.abs(known[known != 0]), [0.02, 0.5], method="nearest")
        # All are rounded, since each is the value of one row, and models store them.
        if 0 < high - low < math.inf:
            digits = 1 - math.floor(math.log10(high - low))
            low, high = (round(end, digits) or float(f"{end:.0e}") for end in (low, high))
        return cls(low, high, *(float(f"{size:.1e}") for size in sizes))

    def doubt(self, name: str, values: Array) -> str | None:
        """Why these values are plainly on another scale, if they are."""
        known = known_sample(values)
        if len(known) >= _FEW_VALUES and not known.any() and self.low > 0:
            return f"{name} is 0 throughout, but was from {self.low:.6g} to {self.high:.6g}"
        if not len(known := known[known != 0]) or self.low == self.high:
            return None
        # A handful of rows may just be outliers, so they must lie much further out.
        slack = 1 if len(known) >= _FEW_VALUES else 8
        margin = slack * (self.high / 2 - self.low / 2)
        outside = (known < self.low - margin) | (known > self.high + margin)
        if slack == 1 or self.low > 0:
            outside |= np.abs(known) < self.small / (3 * slack)
        middle = float(np.quantile(np.abs(known), 0.5, method="nearest"))
        is_stretched = slack == 1 and not self.middle / 30 < middle < self.middle * 30
        if outside.mean() <= (0.1 if is_stretched else 0.5):
            return None
        return (
            f"{name} is not on the scale that was fitted: its values are typically {middle:.6g} "
            f"here, but were {self.middle:.6g}, from {self.low:.6g} to {self.high:.6g}"
        )


class _Scale(Record):
    name: str

    @property
    def names(self) -> list[str]:
        return [self.name]

    def inverse_transform(self, points: Floats) -> Floats:
        return points

    def doubt(self, column: Column) -> str | None:
        """Why a new column seems not to be the fitted one, if it does."""
        if len(column.known) >= _FEW_VALUES and not self._recognises(column):
            return f"{self.name!r} is empty, or has none of the values that were fitted"
        return None

    def _recognises(self, column: Column) -> bool:
        return bool(column.known.any())

    def anonymised(self, column: Column, labels: Labels) -> Self:
        return self


class NumberScale(_Scale, tag="number"):
    """Standardises a column, after asinh(x / knee) if knee > 0: a log that takes 0 and less."""

    range: ValueRange
    knee: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    sentinels: tuple[float, ...] = ()
    unit: str = ""

    def __post_init__(self) -> None:
        if not (self.spread > 0 and np.isfinite([self.knee, self.centre, self.spread]).all()):
            raise ValueError(f"{self.name!r} has no usable scale")

    @classmethod
    def fit(cls, column: Column, scaling: str) -> "NumberScale":
        values = np.asarray(column.values)
        if scaling == "none":
            return cls(column.name, ValueRange.of(values), 0, 0, 1, column.sentinels, column.unit)
        return cls.standardising(
            column, knee_of(_varied_sample(values)) if scaling == "auto" else 0
        )

    @classmethod
    def standardising(cls, column: Column, knee: float) -> "NumberScale":
        known = _varied_sample(values := np.asarray(column.values))
        known = np.arcsinh(known / knee) if knee else known
        size = np.abs(known).max() or 1.0
        known = known / size  # squares of huge values would overflow
        centre, spread = float(known.mean() * size), float(known.std() * size or 1)
        return cls(
            column.name, ValueRange.of(values), knee, centre, spread, column.sentinels, column.unit
        )

    @property
    def use(self) -> Use:
        if self.knee:
            return "log"
        return "plain" if (self.centre, self.spread) == (0, 1) else "standard"

    def transform(self, column: Column) -> Floats:
        values = np.asarray(column.values)
        values = np.arcsinh(values / self.knee) if self.knee else values
        return (values - self.centre) / self.spread

    def inverse_transform(self, points: Floats) -> Floats:
        unscaled = points * self.spread + self.centre
        return np.sinh(unscaled) * self.knee if self.knee else unscaled

    def doubt(self, column: Column) -> str | None:
        if column.unit and self.unit not in ("", column.unit):
            return f"{self.name!r} is in {column.unit} here, but was in {self.unit}"
        return self.range.doubt(repr(self.name), np.asarray(column.values)) or super().doubt(column)


class LevelScale(_Scale, tag="levels"):
    """One-hot encoding. It is not standardised, which would magnify rare levels."""

    levels: tuple[str, ...]
    height: float = 1.0  # of a flag that is set

    def __post_init__(self) -> None:
        if not 0 < self.height < math.inf:
            raise ValueError(f"{self.name!r} has no usable scale")

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]

    @property
    def use(self) -> Use:
        return "one_hot"

    def transform(self, column: Column) -> Floats:
        """Encodes the levels. One that the fit never saw is a missing value."""
        count = len(self.levels)
        own = {level_key(level): code for code, level in enumerate(self.levels)}
        recoded = np.array([own.get(level_key(level), count) for level in column.levels] + [count])
        return np.vstack([self.height * np.eye(count), np.full(count, np.nan)])[
            recoded[column.codes]
        ]

    def inverse_transform(self, points: Floats) -> Floats:
        return points / self.height

    def _recognises(self, column: Column) -> bool:
        return not set(map(level_key, self.levels)).isdisjoint(map(level_key, column.levels))

    def anonymised(self, column: Column, labels: Labels) -> Self:
        """Blanks each level that no cluster has several rows of."""
        pairs, counts = np.unique(
            labels.astype(np.int64) << 32 | np.asarray(column.codes) + 1, return_counts=True
        )
        common = set(((pairs[counts >= LEAST_ROWS] & 0xFFFFFFFF) - 1).tolist())
        levels = tuple(level if code in common else "" for code, level in enumerate(self.levels))
        return structs.replace(self, levels=levels)


Scale = NumberScale | LevelScale


def read_for_scales(
    table: Table, scales: Sequence[Scale], positions: Sequence[int]
) -> list[Column]:
    """These columns of new rows, each read as the kind that its scale was fitted on."""
    pairs = list(zip(scales, positions, strict=True))
    numbers = read_numbers(table, [at for scale, at in pairs if isinstance(scale, NumberScale)])

    def read(scale: Scale, position: int) -> Column:
        if not isinstance(scale, NumberScale):
            return Column(scale.name, "category", None, *categories(table, position))
        values = np.asarray((column := numbers[position]).values)
        sentinels = [*scale.sentinels, *sentinels_beyond(scale.range.low, scale.range.high)]
        return replace(column, values=np.where(np.isin(values, sentinels), np.nan, values))

    return in_parallel(len(table), read, scales, positions)


def transform_columns(scales: Sequence[Scale], columns: Sequence[Column]) -> Floats:
    """The columns on their scales, side by side."""
    count = len(columns[0].known)
    parts = in_parallel(count, lambda scale, column: scale.transform(column), scales, columns)
    rows = np.empty((count, sum(len(scale.names) for scale in scales)))
    for begin in range(0, count, _BLOCK_ROWS):  # in blocks that stay in the cache
        block = slice(begin, begin + _BLOCK_ROWS)
        rows[block] = np.column_stack([part[block] for part in parts])
    return rows


def knee_of(known: Floats) -> float:
    """Where the log scale of a skewed amount turns straight, or 0 if it should have none."""
    positive = known[known > 0]
    if len(positive) < _FEW_VALUES or 50 * np.count_nonzero(known < 0) > len(known):
        return 0.0
    small, large = np.quantile(positive, [0.05, 0.98])
    if large < _LEAST_SPAN * small or (skew := _skew(known)) < _SKEWED:
        return 0.0
    return float(small / 2) if abs(_skew(np.arcsinh(known / (small / 2)))) < 0.7 * skew else 0.0


def _skew(values: Floats) -> float:
    offsets = values / np.abs(values).max()
    offsets -= offsets.mean()
    return float((offsets * offsets * offsets).mean() / (offsets.var() ** 1.5 or 1))
