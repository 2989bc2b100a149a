"""Weighs the signs of whether the mark in 1,234 or 1.234 is a decimal or a thousands mark."""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from covey._types import Floats
from covey.tables.cells import number

OTHER_MARK = {".": ",", ",": "."}

_STAND_IN = re.compile(r"-9+|9999+")
_STRAY_SHARE = 0.1  # so few whole numbers may have been typed in by hand
_TELLING_SHARE = 0.02


class Wholes(Enum):
    """What a column's whole numbers say of a mark that has three digits after it."""

    NOTHING = auto()
    THOUSANDS = auto()
    UNCLEAR = auto()


def spelt_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark, if all these cells are numbers with it, and not with the other."""
    fitting = [mark for mark in ".," if all(number(cell, mark) is not None for cell in cells)]
    return fitting[0] if len(fitting) == 1 else None


def weigh_wholes(cells: Sequence[str]) -> Wholes:
    """Goes by the sizes of cells that are numbers with either mark.

    Whatever writes 1.230 would write 987 as 987.000, unless the mark is for thousands. But 20
    beside 20.130 is more likely a round measurement, and 0 says nothing at all.
    """
    readings = [(number(c, "."), number(c, ",")) for c in cells if not _STAND_IN.fullmatch(c)]
    small, large = np.sort(np.abs(np.array(readings, float).reshape(-1, 2))).T
    wholes, marked = small[(small == large) & (small > 0)], small[small < large]
    if not len(wholes) or not len(marked):
        return Wholes.NOTHING
    share = len(wholes) / (len(wholes) + len(marked))
    if wholes.max() > 10 * marked.max():  # as decimals, the others would be far below them
        return Wholes.THOUSANDS
    if wholes.max() > 30 * marked.min():  # about halfway, by ratio, to the least of the thousands
        are_many = len(np.unique(wholes)) > 1 and share >= _TELLING_SHARE
        return Wholes.THOUSANDS if are_many else Wholes.UNCLEAR
    return Wholes.NOTHING if len(wholes) == 1 or share <= _STRAY_SHARE else Wholes.UNCLEAR


def nearest_mark(readings: dict[str, Floats], known: Floats) -> str | None:
    """The mark whose reading is plainly closer, by ratio, to numbers that need no reading."""
    if not len(sizes := np.log10(np.abs(known[known != 0]))):
        return None

    def distance(mark: str) -> float:
        size = np.median(np.log10(np.abs(readings[mark])))
        return float(np.abs(sizes - size).min())

    nearer = min(readings, key=distance)
    return nearer if distance(OTHER_MARK[nearer]) > distance(nearer) + 1 else None
