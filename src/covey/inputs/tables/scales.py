"""Scalers and encoders for single columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from msgspec import structs

from covey._types import Array, Floats, Labels
from covey.inputs.tables.column import Column, Use
from covey.inputs.tables.kinds import as_tick_box, categories, level_key
from covey.inputs.tables.numbers import in_parallel, read_numbers
from covey.inputs.tables.sentinels import SENTINELS, no_answer_codes, sentinels_beyond
from covey.inputs.tables.table import Table
from covey.inputs.tables.value_range import FEW_VALUES, ValueRange, known_sample
from covey.model.record import LEAST_ROWS, Record

_BLOCK_ROWS = 4096
_SKEWED = 1.0
_LEAST_SPAN = 4  # between small and large amounts, below which a logarithm changes little


def _varied_sample(values: Array) -> Floats:
    """Rare values may be all that a column has, and a sample can miss them."""
    known = known_sample(values)
    return known if len(known) and np.ptp(known) else values[~np.isnan(values)]


class _Scale(Record):
    name: str

    @property
    def names(self) -> list[str]:
        return [self.name]

    @property
    def width(self) -> int:
        """The number of coordinates that a value becomes."""
        return len(self.names)

    def doubt(self, column: Column) -> str | None:
        """Why a new column seems not to be the fitted one, if it does."""
        if len(column.known) >= FEW_VALUES and not self._recognises(column):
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
    levels: tuple[str, ...] = ()  # of a worded scale: the texts that stand for 1, 2, 3...
    total: float = 0.0  # of a count: what each row's counts are first brought to add up to

    def __post_init__(self) -> None:
        if not (
            self.spread > 0 and np.isfinite([self.knee, self.centre, self.spread, self.total]).all()
        ):
            raise ValueError(f"{self.name!r} has no usable scale")

    @classmethod
    def fit(cls, column: Column, scaling: str) -> "NumberScale":
        if scaling == "none":
            return structs.replace(cls.standardising(column, 0.0), centre=0.0, spread=1.0)
        may_bend = scaling == "auto" and not _words(column)
        knee = knee_of(_varied_sample(np.asarray(column.values))) if may_bend else 0.0
        return cls.standardising(column, knee)

    @classmethod
    def standardising(cls, column: Column, knee: float) -> "NumberScale":
        known = _varied_sample(values := np.asarray(column.values))
        known = np.arcsinh(known / knee) if knee else known
        size = np.abs(known).max() or 1.0
        known = known / size  # squares of huge values would overflow
        centre, spread = float(known.mean() * size), float(known.std() * size or 1)
        codes = [] if column.unit or _words(column) else no_answer_codes(values)
        sentinels, extent = tuple(dict.fromkeys([*column.sentinels, *codes])), ValueRange.of(values)
        return cls(
            column.name, extent, knee, centre, spread, sentinels, column.unit, _words(column)
        )

    @property
    def use(self) -> Use:
        if self.levels or self.total:
            return "steps" if self.levels else "share"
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
        if self.total:  # shares have no unit, and a rare count may well be 0 throughout
            return None
        if column.unit and self.unit not in ("", column.unit):
            return f"{self.name!r} is in {column.unit} here, but was in {self.unit}"
        return self.range.doubt(repr(self.name), np.asarray(column.values)) or super().doubt(column)

    def anonymised(self, column: Column, labels: Labels) -> Self:
        if not self.levels:
            return self
        return structs.replace(self, levels=_common_levels(self.levels, column, labels))


class CycleScale(_Scale, tag="cycle"):
    """Puts an hour or an angle on a circle, so that 23 is next to 0."""

    period: float
    start: float  # the values run from here
    radius: float

    def __post_init__(self) -> None:
        if not (
            0 < self.period < math.inf and 0 < self.radius < math.inf and self.start < math.inf
        ):
            raise ValueError(f"{self.name!r} has no usable scale")

    @classmethod
    def fit(cls, column: Column) -> "CycleScale":
        turns = np.exp(1j * math.tau / column.period * _varied_sample(np.asarray(column.values)))
        # Values all round the circle vary by 1 in each coordinate, as a standardised number does.
        radius = max(math.sqrt(2), 1 / max(float(turns.std()), 0.01))
        return cls(column.name, column.period, column.start, radius)

    @property
    def width(self) -> int:
        return 2

    @property
    def use(self) -> Use:
        return "cycle"

    def transform(self, column: Column) -> Floats:
        angles = np.asarray(column.values) * (math.tau / self.period)
        return self.radius * np.column_stack([np.cos(angles), np.sin(angles)])

    def inverse_transform(self, points: Floats) -> Floats:
        values = np.arctan2(points[:, 1:], points[:, :1]) * (self.period / math.tau)
        return (values - self.start) % self.period + self.start

    def doubt(self, column: Column) -> str | None:
        if np.mean(np.abs(np.asarray(column.values)) > 1.01 * self.period) > 0.5:
            return f"{self.name!r} went round in {self.period:.6g}, but is mostly larger here"
        return super().doubt(column)


class LevelScale(_Scale, tag="levels"):
    """One-hot encoding. It is not standardised, which would magnify rare levels."""

    levels: tuple[str, ...]
    height: float = 1.0  # of a flag that is set
    is_tick_box: bool = False

    def __post_init__(self) -> None:
        if not (self.levels and 0 < self.height < math.inf):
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
        flags = np.vstack([self.height * np.eye(count), np.full(count, np.nan)])
        return flags[_recoded(column, self.levels)]

    def inverse_transform(self, points: Floats) -> Floats:
        return points / self.height

    def _recognises(self, column: Column) -> bool:
        return not set(map(level_key, self.levels)).isdisjoint(map(level_key, column.levels))

    def anonymised(self, column: Column, labels: Labels) -> Self:
        return structs.replace(self, levels=_common_levels(self.levels, column, labels))


Scale = NumberScale | CycleScale | LevelScale


def _words(column: Column) -> tuple[str, ...]:
    """The levels of a worded scale, and none for a column of numbers."""
    return column.levels if column.is_worded else ()


def _recoded(column: Column, levels: Sequence[str]) -> Array:
    """Each row's index among other `levels`, or -1."""
    own = {level_key(level): code for code, level in enumerate(levels)}
    return np.array([own.get(level_key(level), -1) for level in column.levels] + [-1])[column.codes]


def _common_levels(levels: Sequence[str], column: Column, labels: Labels) -> tuple[str, ...]:
    """The levels, with each blanked that no cluster has several rows of."""
    pairs, counts = np.unique(
        labels.astype(np.int64) << 32 | np.asarray(column.codes) + 1, return_counts=True
    )
    common = set(((pairs[counts >= LEAST_ROWS] & 0xFFFFFFFF) - 1).tolist())
    return tuple(level if code in common else "" for code, level in enumerate(levels))


def as_steps(column: Column, levels: tuple[str, ...]) -> Column:
    """A category as the numbers of its levels among these, from 1."""
    codes = _recoded(column, levels).astype(np.int32)
    values = np.where(codes < 0, np.nan, codes + 1.0)
    return replace(column, values=values, codes=codes, levels=levels, is_worded=True)


def at_total(counts: Sequence[Column], total: float) -> list[Column]:
    """The counts as they would be if those of every row added up to `total`."""
    sums = np.asarray(sum(np.nan_to_num(np.asarray(column.values)) for column in counts))
    factors = total / np.where(sums > 0, sums, total)
    return [replace(column, values=np.asarray(column.values) * factors) for column in counts]


def read_for_scales(
    table: Table, scales: Sequence[Scale], positions: Sequence[int]
) -> list[Column]:
    """These columns of new rows, each read as the kind that its scale was fitted on."""
    levels = {at: getattr(scale, "levels", ()) for scale, at in zip(scales, positions, strict=True)}
    numbers = read_numbers(table, [at for at in positions if not levels[at]])

    def read(scale: Scale, position: int) -> Column:
        if expected := levels[position]:
            column = Column(scale.name, "category", None, *categories(table, position, expected))
            if isinstance(scale, LevelScale):
                return as_tick_box(column) if scale.is_tick_box else column
            return as_steps(column, expected)
        values = np.asarray((column := numbers[position]).values)
        if isinstance(scale, NumberScale):
            beyond = sentinels_beyond(scale.range.low, scale.range.high, scale.name, scale.unit)
            sentinels = [*scale.sentinels, *beyond]
        else:
            sentinels = list(SENTINELS)
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if not (present := [sentinel for sentinel in sentinels if low <= sentinel <= high]):
            return column
        return replace(column, values=np.where(np.isin(values, present), np.nan, values))

    return in_parallel(len(table), read, scales, positions, is_light=not any(levels.values()))


def transform_columns(scales: Sequence[Scale], columns: Sequence[Column]) -> Floats:
    """The columns on their scales, side by side."""
    count, columns = len(columns[0].known), list(columns)
    if totals := {
        at: s.total for at, s in enumerate(scales) if isinstance(s, NumberScale) and s.total
    }:
        shares = at_total([columns[at] for at in totals], max(totals.values()))
        for at, column in zip(totals, shares, strict=True):
            columns[at] = column
    parts = in_parallel(
        count, lambda scale, column: scale.transform(column), scales, columns, is_light=True
    )
    rows = np.empty((count, sum(scale.width for scale in scales)))
    for begin in range(0, count, _BLOCK_ROWS):  # in blocks that stay in the cache
        block = slice(begin, begin + _BLOCK_ROWS)
        rows[block] = np.column_stack([part[block] for part in parts])
    return rows


def knee_of(known: Floats) -> float:
    """Where the log scale of a skewed amount turns straight, or 0 if it should have none."""
    positive = known[known > 0]
    if len(positive) < FEW_VALUES or 50 * np.count_nonzero(known < 0) > len(known):
        return 0.0
    small, large = np.quantile(positive, [0.05, 0.98])
    if large < _LEAST_SPAN * small or (skew := _skew(known)) < _SKEWED:
        return 0.0
    return float(small / 2) if abs(_skew(np.arcsinh(known / (small / 2)))) < 0.7 * skew else 0.0


def _skew(values: Floats) -> float:
    offsets = values / np.abs(values).max()
    offsets -= offsets.mean()
    return float((offsets * offsets * offsets).mean() / (offsets.var() ** 1.5 or 1))
