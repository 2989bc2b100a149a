"""Working units, which keep squares and their sums within float64 whatever the data's scale."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from covey._types import Floats

# Lengths up to 2**480 leave room to square them and to add 2**60 of the squares.
_LARGEST_LENGTH = 480
_SMALLEST_LENGTH = -200
_LARGEST_VALUE = 900


Values = TypeVar("Values", float, Floats)


def exponent(value: float) -> int:
    """The least e for which value < 2**e."""
    return math.frexp(value)[1]


@dataclass(frozen=True)
class Units:
    """Values are multiplied by 2**length and weights by 2**weight, which rounds nothing."""

    length: int = 0
    weight: int = 0

    @classmethod
    def suiting(cls, low: Floats, high: Floats, weights: Floats | None) -> "Units":
        """Units for data within these column ranges. Ordinary data is left as it is."""
        spread = exponent(float((high / 2 - low / 2).max()) or float((high - low).max())) + 1
        largest = exponent(float(np.maximum(high, -low).max()))
        length = -spread if spread < _SMALLEST_LENGTH else min(0, _LARGEST_LENGTH - spread)
        heaviest = 0 if weights is None else exponent(float(weights.max()))
        return cls(min(length, _LARGEST_VALUE - largest), 0 if -100 < heaviest < 24 else -heaviest)

    def to_working(self, values: Values, power: int = 1) -> Values:
        """Lengths, or their squares if `power` is 2. Inverse lengths convert the other way."""
        if not self.length:
            return values
        with np.errstate(over="ignore"):
            return np.ldexp(values, power * self.length)

    def from_working(self, values: Values, power: int = 1) -> Values:
        return self.to_working(values, -power)

    def log_density(self, working: Values, columns: int) -> Values:
        return working + columns * self.length * math.log(2)

    def inertia(self, working: float | Floats) -> Floats:
        """Weighted squared lengths in the user's units: infinite if float64 cannot hold them."""
        with np.errstate(over="ignore"):
            return np.ldexp(working, -2 * self.length - self.weight)
