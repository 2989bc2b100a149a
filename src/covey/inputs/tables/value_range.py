"""The range of values that a column was fitted on, by which another unit is noticed."""

import math

import numpy as np

from covey._types import Array, Floats
from covey.model.record import Record

_SAMPLE = 50_000
FEW_VALUES = 10
# Places for a first look, spread evenly and in step with no pattern in the rows.
_GLANCE = np.sort(np.arange(1024) * math.sqrt(2) % 1)
_DOUBTFUL_SHARE = 0.1


def known_sample(values: Array) -> Floats:
    if len(values) > _SAMPLE:
        values = values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
    return values[~np.isnan(values)].astype(np.float64)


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
        if len(values) > 4 * len(_GLANCE):
            some = values[(_GLANCE * len(values)).astype(np.intp)].astype(np.float64)
            some = some[np.abs(some) > 0]
            if len(some) > len(_GLANCE) / 2 and self._share_outside(some) < _DOUBTFUL_SHARE / 3:
                return None
        known = known_sample(values)
        if len(known) >= FEW_VALUES and not known.any() and self.low > 0:
            return f"{name} is 0 throughout, but was from {self.low:.6g} to {self.high:.6g}"
        if not len(known := known[known != 0]) or self.low == self.high:
            return None
        if (share := self._share_outside(known)) <= _DOUBTFUL_SHARE:
            return None
        middle = float(np.quantile(np.abs(known), 0.5, method="nearest"))
        is_stretched = len(known) >= FEW_VALUES and not self.middle / 30 < middle < self.middle * 30
        if share <= 0.5 and not is_stretched:
            return None
        return (
            f"{name} is not on the scale that was fitted: its values are typically {middle:.6g} "
            f"here, but were {self.middle:.6g}, from {self.low:.6g} to {self.high:.6g}"
        )

    def _share_outside(self, known: Floats) -> float:
        # A handful of rows may just be outliers, so they must lie much further out.
        slack = 1 if len(known) >= FEW_VALUES else 8
        margin = slack * (self.high / 2 - self.low / 2)
        outside = (known < self.low - margin) | (known > self.high + margin)
        if slack == 1 or self.low > 0:
            outside |= np.abs(known) < self.small / (3 * slack)
        return np.count_nonzero(outside) / len(known)
