"""Spreads tied values, which would otherwise pass for groups."""

import numpy as np
from scipy.special import ndtri

from covey._types import Array, Floats
from covey.choose.quantiles import quantile_of_sorted

_FEW_STEPS = 10  # as on a scale of ratings
_HEAP_ROWS = 5


def normal_scores(values: Floats, rng: np.random.Generator) -> Floats:
    """Each column replaced by Gaussian values in the same order, with ties in random order."""
    shuffle, scores = rng.permutation(len(values)), np.empty(values.shape)
    quantiles = ndtri((np.arange(len(values)) + 0.5) / len(values))
    for column, out in zip(values.T, scores.T, strict=True):
        out[shuffle[column[shuffle].argsort(kind="stable")]] = quantiles
        rng.shuffle(shuffle)
    return scores


def spread_ties(values: Floats, rng: np.random.Generator) -> tuple[Floats, Array]:
    """The values with no two alike, and which columns are heaped.

    A rounded value is spread over the stretch that rounds to it. A heaped column, such as ratings,
    price points or amounts that are often zero, has gaps that mean nothing: only its order is kept.
    """
    spread, is_heaped = values.copy(), np.zeros(values.shape[1], bool)
    ranges = np.ptp(values, axis=0)
    widest = second_range(ranges)
    for place, column in enumerate(values.T):
        levels, codes, counts = _levels(column)
        if not 1 < len(levels) < len(column):
            continue
        gaps = np.diff(levels)
        sides = np.array([np.append(gaps[0], gaps), np.append(gaps, gaps[-1])])
        if gaps.min() <= widest and _is_heaped(counts, sides):
            is_heaped[place] = True
            spread[:, place] = normal_scores(codes[:, None], rng)[:, 0] * column.std()
            spread[:, place] += column.mean()
        else:  # beside a real gap, a value is spread little further than on its other side
            below, above = np.minimum(sides, np.minimum(3 * sides.min(axis=0), widest)) * (
                counts > 1
            )
            spread[:, place] += rng.uniform(-below[codes], above[codes]) / 2
    return spread, is_heaped


def lone_heap(column: Floats) -> Array:
    """The rows with the commonest of many values, if it lies apart, as 0 does on a log scale."""
    levels, codes, counts = _levels(column)
    gaps = np.abs(np.delete(levels, counts.argmax()) - levels[counts.argmax()])
    is_lone = len(gaps) > 2 * _FEW_STEPS and gaps.min() * 2 * _FEW_STEPS > np.ptp(levels)
    return (codes == counts.argmax()) & is_lone


def second_range(ranges: Floats) -> float:
    """A gap wider than this is one that no other column could span, so it is no mere step."""
    return float(np.sort(np.append(ranges, [0, 0]))[-2]) or np.inf


def _levels(column: Floats) -> tuple[Floats, Array, Array]:
    """As `np.unique`, but values that differ only by arithmetic's rounding are one."""
    order = column.argsort()
    ordered, is_new, codes = column[order], np.ones(len(column), bool), np.empty_like(order)
    spread = quantile_of_sorted(ordered, 0.9) - quantile_of_sorted(ordered, 0.1)
    is_new[1:] = ordered[1:] - ordered[:-1] > 1e-11 * spread
    codes[order] = is_new.cumsum() - 1
    return ordered[is_new], codes, np.bincount(codes)


def _is_heaped(counts: Array, sides: Floats) -> bool:
    """Whether the values are few, lie in unevenly spaced heaps, or have spikes among them."""
    rows, widths, gaps = counts.sum(), sides.sum(axis=0), sides[0, 1:]
    is_few = gaps.sum() < (_FEW_STEPS + 0.5) * np.sort(gaps)[(len(gaps) - 1) // 2]
    is_uneven = (counts >= _HEAP_ROWS) & (sides.max(axis=0) > 1.5 * sides.min(axis=0))
    padded = np.zeros((2, len(counts) + 2))
    padded[:, 1:-1] = counts / widths, counts
    by_density, by_count = np.maximum(padded[:, :-2], padded[:, 2:])
    is_spike = counts - 2 * np.minimum(by_density * widths, by_count) > 3 * np.sqrt(counts)
    return bool(is_few or counts @ is_uneven > 0.4 * rows or counts @ is_spike > 0.02 * rows)
