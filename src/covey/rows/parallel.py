"""NumPy's commonest steps over all rows, on all threads."""

import math

import numpy as np

from covey import _core
from covey._types import NOISE, Array, Labels, Mask

_FEWEST_PLACES = 4096  # below which NumPy's cheaper call wins


def gathered(table: Array, places: Array) -> Array:
    """`table[places]`, for a table of numbers and an array of integers."""
    if places.size < _FEWEST_PLACES or not (table.size and table.flags.c_contiguous):
        return table[places]
    entries = table.reshape(len(table), math.prod(table.shape[1:])).view(np.uint8)
    flat = places.ravel()
    found = _core.gather(entries, flat.view(np.int32) if flat.dtype == np.uint32 else flat)
    return found.view(table.dtype).reshape(places.shape + table.shape[1:])


def numbered_in_order(groups: Array, leaders: Mask | None = None) -> tuple[Labels, Array]:
    """Renumbers groups from 0 in the order of their first row, or first leader. Noise stays.

    Also gives each new number's old one.
    """
    bins = int(groups.max()) + 2
    used = gathered(groups, _core.first_rows(groups, bins, leaders))
    used = used[used != NOISE]
    numbers = np.full(bins, NOISE, np.int32)
    numbers[used] = np.arange(len(used))
    return gathered(numbers, groups), used
