"""A short rule for each cluster, such as "spend over 3,000", and how well it fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey._types import Array, Floats, Labels, Mask
from covey.inputs.tables.column import Column
from covey.model.fit import sample_of_clusters
from covey.pipeline.profiles import Profile, written

_SAMPLE_ROWS, _COLUMNS_TRIED, _MOST_CONDITIONS = 2000, 8, 3
# In F1: what a further condition must add, what a rounder limit may cost, and the least to show.
_LEAST_GAIN, _ROUNDING_COST, _LEAST_FIT = 0.03, 0.005, 0.6


@dataclass(frozen=True)
class Condition:
    column: Column
    test: Literal["over", "up to", "is"]
    value: float  # a limit, or the code of a level

    def holds(self, rows: Array | slice) -> Mask:
        if self.test == "is":
            return np.asarray(self.column.codes)[rows] == self.value
        values = np.asarray(self.column.values)[rows]
        return values > self.value if self.test == "over" else values <= self.value

    def __str__(self) -> str:
        name, levels = self.column.name, self.column.levels
        if self.test == "is":
            return f"{name} is {levels[int(self.value)]}"
        if self.column.is_worded:
            step = math.floor(self.value)
            is_over = self.test == "over"
            return (
                f"{name} {f'at least {levels[step]}' if is_over else f'at most {levels[step - 1]}'}"
            )
        is_short = float(f"{self.value:.4g}") == self.value
        limit = written(self.value, self.column.unit) if is_short else f"{self.value:,.15g}"
        return f"{name} {self.test} {limit}"


@dataclass(frozen=True)
class Rule:
    text: str
    recall: float  # the share of the cluster's rows that meet it
    precision: float  # the share of the rows that meet it which are in the cluster


def rules_for(
    profiles: Sequence[Profile], columns: Sequence[Column], labels: Labels
) -> dict[int, Rule]:
    """By cluster, where one fits. Rules are sought on a sample, and measured on all the rows."""
    sample, sizes = sample_of_clusters(labels, _SAMPLE_ROWS), np.bincount(labels + 1)
    drawn = labels[sample] + 1
    weights = sizes[drawn] / np.bincount(drawn)[drawn]  # as small clusters are drawn more often
    by_name, rules = {column.name: column for column in columns}, {}
    for profile in profiles:
        tried = [by_name[name] for name in profile.most_telling[:_COLUMNS_TRIED]]
        is_member = labels == profile.cluster
        conditions = _conditions(tried, sample, weights, is_member[sample])
        if not conditions:
            continue
        meets = np.logical_and.reduce([condition.holds(slice(None)) for condition in conditions])
        hits, met, size = map(np.count_nonzero, (meets & is_member, meets, is_member))
        if 2 * hits >= _LEAST_FIT * (met + size):
            text = " and ".join(map(str, conditions))
            rules[profile.cluster] = Rule(text, hits / size, hits / met)
    return rules


def _conditions(
    columns: list[Column], rows: Array, weights: Floats, is_member: Mask
) -> list[Condition]:
    """Adds the condition that most raises F1, for as long as one is worth its words."""
    hits, found = weights * is_member, list[Condition]()
    size = float(hits.sum())
    fit = 2 * size / (size + weights.sum())
    while size and len(found) < _MOST_CONDITIONS:
        options = [best for c in columns for best in _best_of(c, rows, weights, hits, size)]
        better, condition = max(options, key=lambda option: option[0], default=(0, None))
        if condition is None or better < fit + _LEAST_GAIN:
            break
        found.append(condition)
        kept = condition.holds(rows)
        fit, rows, weights, hits = better, rows[kept], weights[kept], hits[kept]
    return found


def _best_of(
    column: Column, rows: Array, weights: Floats, hits: Floats, size: float
) -> Iterator[tuple[float, Condition]]:
    """The best condition of each sort on this column, with its F1."""
    if column.codes is not None and not column.is_worded:
        codes = column.codes[rows] + 1
        fits = (2 * np.bincount(codes, hits) / (np.bincount(codes, weights) + size))[1:]
        if len(fits):
            yield float(fits.max()), Condition(column, "is", int(fits.argmax()))
        return
    values = np.asarray(column.values)[rows]
    known = np.isfinite(values)
    steps, places = np.unique(values[known], return_inverse=True)
    if len(steps) < 2:
        return
    caught, met = (np.bincount(places, part[known]).cumsum() for part in (hits, weights))
    below = 2 * caught[:-1] / (met[:-1] + size)
    above = 2 * (caught[-1] - caught[:-1]) / (met[-1] - met[:-1] + size)
    yield float(below.max()), Condition(column, "up to", _limit(steps, below))
    yield float(above.max()), Condition(column, "over", _limit(steps, above))


def _limit(steps: Array, fits: Floats) -> float:
    """The roundest limit that fits nearly as well as the best. `fits` lie between the steps."""
    best, worse = fits.argmax(), np.flatnonzero(fits < fits.max() - _ROUNDING_COST)
    low = float(steps[worse[worse < best].max(initial=-1) + 1])
    high = float(steps[worse[worse > best].min(initial=len(fits))])
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 16))
    candidates = [0.0, low] if high - low == 1 and low.is_integer() else [0.0, *rounded]
    return next((limit for limit in candidates if low <= limit < high), low)
