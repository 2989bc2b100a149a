"""Quantiles of a small sample, for which `np.quantile` takes far longer to set up than to sort."""

import numpy as np

from covey._types import Floats


def quantile(values: Floats, share: float) -> Floats:
    """Along the first axis, with linear interpolation."""
    return quantile_of_sorted(np.sort(values, axis=0), share)


def quantile_of_sorted(ordered: Floats, share: float) -> Floats:
    place = share * (len(ordered) - 1)
    low, high = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return low + place % 1 * (high - low)
