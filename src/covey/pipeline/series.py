"""Series: one measure at many times, which is told as a curve and not column by column."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from covey._types import Floats, Mask
from covey.inputs.tables.column import Column
from covey.inputs.tables.one_unit import YEAR_OR_TIME
from covey.pipeline.traits import WORTH_SAYING, Trait, as_sentence, degree

_NUMBERED_TIME = re.compile(r"(?<![a-z])(h|t|day|week|month)[ _]?\d+$", re.IGNORECASE)
_LEAST_TIMES = 6
_FLAT = 0.2  # a curve that varies by less than this share of its height
_NEAR_PEAK = 0.75  # of the way from a curve's lowest value to its highest


def series_among(columns: Sequence[Column]) -> list[list[Column]]:
    """The groups of numbers whose names differ only in a time."""
    groups = defaultdict(list)
    for column in columns:
        is_timed = YEAR_OR_TIME.search(column.name) or _NUMBERED_TIME.search(column.name)
        if is_timed and column.kind == "number" and not column.period:
            groups[re.sub(r"\d", "", column.name)].append(column)
    return [group for group in groups.values() if len(group) >= _LEAST_TIMES]


def of_series(
    names: list[str], medians: Floats, contrasts: Floats, traits: list[Trait]
) -> list[Trait]:
    """A cluster's traits at each time, as a few: its shape, and where it is high and low."""
    strengths = np.array([trait.strength for trait in traits])
    if strengths.max() < WORTH_SAYING:
        return []
    shape, peak = _shape(names, medians)
    detail = f"at {names[peak]}, {traits[peak].figures}" if traits[peak].figures else ""
    found = [Trait(1.0, shape, as_sentence(shape, detail))]
    for signed in (strengths * (contrasts > 0), strengths * (contrasts < 0)):
        at = int(signed.argmax())
        run = _run_around(at, signed >= max(WORTH_SAYING, signed[at] / 2))
        if signed[at] < WORTH_SAYING or (peak in run and len(run) < len(names) / 2):
            continue
        when = "throughout" if len(run) == len(names) else f"at {_span(names, run)}"
        short = f"{degree(float(contrasts[run].mean()))} {when}"
        detail = f"at {names[at]}, {traits[at].figures}" if len(run) > 1 else traits[at].figures
        found.append(Trait(min(signed[at], 0.99), short, as_sentence(short, detail)))
    return found


def _shape(names: list[str], medians: Floats) -> tuple[str, int]:
    """A curve in a few words, and where it is highest."""
    peak, low, high = int(np.nanargmax(medians)), np.nanmin(medians), np.nanmax(medians)
    if high - low <= _FLAT * abs(high):
        return f"steady from {names[0]} to {names[-1]}", peak
    travel = np.nansum(np.abs(np.diff(medians)))
    if abs(change := medians[-1] - medians[0]) > _NEAR_PEAK * travel:
        return f"{'rises' if change > 0 else 'falls'} from {names[0]} to {names[-1]}", peak
    is_near = medians >= low + _NEAR_PEAK * (high - low)
    runs = [_run_around(peak, is_near)]
    is_near[runs[0]] = False
    if is_near.any():
        runs.append(_run_around(int(np.where(is_near, medians, -np.inf).argmax()), is_near))
    spans = [_span(names, run) for run in sorted(runs, key=min)]
    return f"peaks at {' and '.join(spans)}", peak


def _run_around(at: int, holds: Mask) -> range:
    """The neighbouring places around this one where something holds."""
    breaks = np.flatnonzero(~holds)
    first = breaks[breaks < at].max(initial=-1) + 1
    return range(first, breaks[breaks > at].min(initial=len(holds)))


def _span(names: list[str], run: range) -> str:
    return names[run[0]] if len(run) == 1 else f"{names[run[0]]} to {names[run[-1]]}"
