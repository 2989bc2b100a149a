"""Numbers that stand for a missing value: -999 among measurements, or 99 on a scale of 1 to 5."""

import numpy as np

from covey._types import Array, Floats
from covey.inputs.tables.identifiers import words_of

SENTINELS = (-99, -999, -9999, -99999, 999, 9999, 99999)
_NO_ANSWER = (-9, -8, -7, 77, 88, 97, 98, 99, 997, 998)  # far outside any rating scale
_PRICE_WORDS = {"price", "prices", "cost", "fee", "fare", "msrp", "preis", "prix", "precio"}
_LEAST_VALUES = 10
_LONGEST_SCALE = 10


def without_sentinels(values: Floats, name: str, unit: str) -> tuple[Floats, tuple[float, ...]]:
    """The column with NaN for its sentinels, and those that it had."""
    found: list[float] = []
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if extreme in SENTINELS:
            rest = values[(values != extreme) & ~np.isnan(values)]
            is_judged = len(rest) >= _LEAST_VALUES
            if is_judged and extreme in sentinels_beyond(rest.min(), rest.max(), name, unit):
                found.append(float(extreme))
    values = _without(values, found)
    codes = [] if unit else [code for code in no_answer_codes(values) if code in values]
    return _without(values, codes), (*found, *codes)


def sentinels_beyond(low: float, high: float, name: str, unit: str) -> list[float]:
    """The sentinels that cannot be values of a column with this range. 999 may be a price."""
    is_price = unit not in ("", "%") or not _PRICE_WORDS.isdisjoint(words_of(name))
    size = max(-low, high)
    below = [x for x in SENTINELS if x < 0 and (low >= 0 or 4 * size < -x)]
    return [*below] if is_price else [*below, *(x for x in SENTINELS if x > 8 * size)]


def no_answer_codes(values: Array) -> list[float]:
    """What would mean no answer, if these are ratings with or without such codes; else nothing."""
    if not _may_be_ratings(values[:100]) or not _may_be_ratings(values):
        return []
    steps, counts = np.unique(
        values[(values >= 0) & (values <= _LONGEST_SCALE)], return_counts=True
    )
    if counts.sum() < _LEAST_VALUES or counts.max() > 0.95 * counts.sum() or steps[0] > 1:
        return []
    run = int(np.count_nonzero(steps - steps[0] == np.arange(len(steps))))
    low, high = steps[0], steps[run - 1]
    codes = [*_NO_ANSWER, -1] if low == 1 or high >= 4 else [*_NO_ANSWER]
    # A scale ends abruptly, whereas counts thin out and may then skip a few values.
    if run > 1 and counts[run - 1] > 0.02 * counts.sum() and set(steps[run:]) <= {8, 9}:
        codes += [code for code in (8, 9) if code > high + (1 if low == 1 else 5)]
    return list(map(float, codes))


def _may_be_ratings(values: Array) -> bool:
    allowed = [*range(-1, _LONGEST_SCALE + 1), *_NO_ANSWER]
    return bool((np.isin(values, allowed) | np.isnan(values)).all())


def _without(values: Floats, sentinels: list[float]) -> Floats:
    return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values
