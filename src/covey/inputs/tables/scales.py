"""How a column becomes coordinates, and what values it usually has."""

import math
from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats, Labels
from covey.inputs.tables.kinds import level_key

_SAMPLE = 50_000
_BLOCK_ROWS = 4096
_SKEWED = 1.0
_LEAST_SPAN = 4  # between small and large amounts, below which a logarithm changes little
_FEW_VALUES = 10


def known_sample(values: Array) -> Floats:
    if len(values) > _SAMPLE:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
    return values[~np.isnan(values)].astype(np.float64)


@dataclass(frozen=True)
class Usual:
    """The range of a column's values, and the small and middle sizes of those that are not 0."""

    low: float
    high: float
    small: float
    middle: float

    @classmethod
    def of(cls, values: Array) -> "Usual":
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
        outside |= np.abs(known) < self.small / (3 * slack) * (slack == 1 or self.low > 0)
        middle = float(np.quantile(np.abs(known), 0.5, method="nearest"))
        is_stretched = slack == 1 and not self.middle / 30 < middle < self.middle * 30
        if outside.mean() <= (0.1 if is_stretched else 0.5):
            return None
        return (
            f"{name} is not on the scale that was fitted: its values are typically {middle:.6g} "
            f"here, but were {self.middle:.6g}, from {self.low:.6g} to {self.high:.6g}"
        )


@dataclass(frozen=True)
class NumberScale:
    """(asinh(x / knee) - centre) / spread: a logarithm that also takes 0 and less, if knee > 0."""

    name: str
    usual: Usual
    knee: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    stand_ins: tuple[float, ...] = ()
    unit: str = ""

    @classmethod
    def of(
        cls, name: str, values: Array, scale: str, stand_ins: tuple[float, ...]
    ) -> "NumberScale":
        usual = Usual.of(values)
        if scale == "none":
            return cls(name, usual, stand_ins=stand_ins)
        known = known_sample(values)
        # Rare values may be all that a column has, and a sample can miss them.
        known = known if len(known) and np.ptp(known) else values[~np.isnan(values)]
        knee = _knee(known) if scale == "auto" else 0.0
        known = np.arcsinh(known / knee) if knee else known
        size = np.abs(known).max() or 1.0
        centre, spread = (known / size).mean() * size, (known / size).std() * size
        return cls(name, usual, knee, float(centre), float(spread or 1), stand_ins)

    @property
    def names(self) -> list[str]:
        return [self.name]

    def applied(self, values: Array) -> Floats:
        return (
            (np.arcsinh(values / self.knee) if self.knee else values) - self.centre
        ) / self.spread

    def original(self, points: Floats) -> Floats:
        unscaled = points * self.spread + self.centre
        return np.sinh(unscaled) * self.knee if self.knee else unscaled


@dataclass(frozen=True)
class LevelScale:
    """One coordinate for each level, 1 in a row's own. Scaling them would magnify rare levels."""

    name: str
    levels: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]

    def applied(self, codes: Labels, levels: tuple[str, ...]) -> Floats:
        """A level that the fit never saw is a gap."""
        count = len(self.levels)
        own = {level_key(level): code for code, level in enumerate(self.levels)}
        recoded = np.array([own.get(level_key(level), count) for level in levels] + [count])
        return np.vstack([np.eye(count), np.full(count, np.nan)])[recoded[codes]]

    def original(self, points: Floats) -> Floats:
        return points


def side_by_side(parts: list[Floats]) -> Floats:
    """As `column_stack`, in blocks that stay in the cache."""
    rows = np.empty((len(parts[0]), sum(part[:1].size for part in parts)))
    for begin in range(0, len(rows), _BLOCK_ROWS):
        block = slice(begin, begin + _BLOCK_ROWS)
        rows[block] = np.column_stack([part[block] for part in parts])
    return rows


def _knee(known: Floats) -> float:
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
