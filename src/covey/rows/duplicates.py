"""Merges equal rows where that pays, as in pixels, counts and rounded measurements."""

import math
from typing import NamedTuple

import numpy as np

from covey._types import Array, Floats
from covey.rows.checks import matrix_of
from covey.rows.parallel import gathered

FEWEST_ROWS = 2000


class Merged(NamedTuple):
    values: Array
    weights: Floats
    firsts: Array  # for each merged row, its first place among the original
    kinds: Array  # for each original row, its place among the merged


def merge_duplicates(values: Array, weights: Floats | None, shrink: float) -> Merged | None:
    """The distinct rows with their summed weights, or None unless they are `shrink` times fewer."""
    count = len(values)
    if count < FEWEST_ROWS:
        return None
    # If rows come in fours, a sample of 8 * sqrt(count) of them has about 96 equal pairs. A heap
    # that shows under four is so small that comparing all its pairs costs no more than a pass.
    drawn = np.sort(np.random.default_rng(0).integers(count, size=8 * math.isqrt(count)))
    sample = gathered(values, drawn[np.append(True, drawn[1:] > drawn[:-1])])
    if matrix_of(sample).distinct(int(len(sample) - max(12 * (shrink - 1), 4))) is None:
        return None
    if (found := matrix_of(values, weights).distinct(int(count / shrink))) is None:
        return None
    firsts, kinds, totals = found
    return Merged(gathered(values, firsts), totals, firsts, kinds)
