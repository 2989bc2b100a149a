"""Working units, which keep squares and their sums within float64 whatever the data's scale."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from covey import _core
from covey._types import Floats

# Lengths up to 2**480 leave room to square them and to add 2**60 of the squares.
_LARGEST_LENGTH = 480
_SMALLEST_LENGTH = -200
_LARGEST_VALUE = 900
_OVERFLOWING = 1025  # the exponent of a difference that float64 cannot hold


Values = TypeVar("Values", float, Floats)


def exponent(value: float) -> int:
    """The least e for which value < 2**e."""
    return math.frexp(value)[1]


class Extent(NamedTuple):
    """Each column's least and greatest value, and the greatest weight, or 0 if there are none."""

    low: Floats
    high: Floats
    heaviest: float

    def covering(self, points: Floats | None, on_sphere: bool) -> "Extent":
        if on_sphere:
            return self._replace(low=np.full_like(self.low, -1), high=np.ones_like(self.high))
        if points is None:
            return self
        low, high = _core.Matrix(np.asarray(points, np.float64)).column_ranges()
        return Extent(np.minimum(self.low, low), np.maximum(self.high, high), self.heaviest)


@dataclass(frozen=True)
class Units:
    """Values are multiplied by 2**length and weights by 2**weight, which rounds nothing."""

    length: int = 0
    weight: int = 0

    @classmethod
    def suiting(cls, extent: Extent) -> "Units":
        """Ordinary data is left as it is."""
        side, size = _core.box_sizes(extent.low, extent.high)
        spread = _OVERFLOWING if side == math.inf else exponent(side)
        largest, heaviest = exponent(size), exponent(float(extent.heaviest))
        length = -spread if spread < _SMALLEST_LENGTH else min(0, _LARGEST_LENGTH - spread)
        return cls(min(length, _LARGEST_VALUE - largest), 0 if -100 < heaviest < 24 else -heaviest)

    def to_working(self, values: Values, power: int = 1) -> Values:
        """Lengths, or their squares if `power` is 2. Inverse lengths convert the other way."""
        if not self.length:
            return values
        if hasattr(values, "device") and not isinstance(values, np.ndarray | np.generic):
            half = power * self.length // 2  # the array API has no ldexp
            return values * 2.0**half * 2.0 ** (power * self.length - half)
        with np.errstate(over="ignore"):
            return np.ldexp(values, power * self.length)

    def from_working(self, values: Values, power: int = 1) -> Values:
        return self.to_working(values, -power)

    def log_density(self, working: Values, columns: int) -> Values:
        return working + columns * self.length * math.log(2)

    def inertia(self, working: float | Floats) -> Floats:
        """Weighted squared lengths in the user's units: infinite if float64 cannot hold them."""
        if not (self.length or self.weight):
            return np.asarray(working)
        with np.errstate(over="ignore"):
            return np.ldexp(working, -2 * self.length - self.weight)
