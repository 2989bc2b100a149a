"""The kernels that rule centres out: by bounds from the last pass, and by float16 products."""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from covey.rows.gpu.matrix import list_places
from covey.rows.gpu.rounding import SLACK, Margins, Rounded, lower_bound, scores_of, upper_bound

SLOTS = tl.constexpr(8)
_GREATEST_KEY = tl.constexpr(2**31 - 1)


class Bounds(NamedTuple):
    """Each row's centre, the most that it is away, and the least that any other is."""

    labels: Any
    upper: Any
    lower: Any


class Listed(NamedTuple):
    """Rows, in no fixed order. The length stays on the GPU, so the host need not wait for it."""

    rows: Any
    length: Any


class Shortlists(NamedTuple):
    """The centres that each close call may go to: `SLOTS` for each, and how many there are."""

    slots: Any
    counts: Any


@triton.jit
def loosen(
    bounds: Bounds, count: int, drifts: tl.tensor, clusters: int, unsure: Listed, ROWS: tl.constexpr
) -> None:
    """Widens the bounds by the centres' drifts, and lists the rows whose bounds then cross."""
    farthest = tl.zeros([ROWS], tl.float32)
    for first in range(0, clusters, ROWS):
        numbers = first + tl.arange(0, ROWS)
        farthest = tl.maximum(farthest, tl.load(drifts + numbers, numbers < clusters, 0))
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    present = rows < count
    drift = tl.load(drifts + tl.load(bounds.labels + rows, present, 0))
    upper = (tl.load(bounds.upper + rows, present, 0) + drift) * SLACK
    lower = (tl.load(bounds.lower + rows, present, 0) - tl.max(farthest)) / SLACK
    is_sure = upper < lower
    tl.store(bounds.upper + rows, upper, present & is_sure)
    tl.store(bounds.lower + rows, lower, present & is_sure)
    wanted = present & ~is_sure
    tl.store(unsure.rows + list_places(unsure.length, wanted), rows, wanted)


@triton.jit
def screen(
    rounded: Rounded,
    centres: Rounded,
    clusters: int,
    margins: Margins,
    unsure: Listed,
    bounds: Bounds,
    close: Listed,
    shortlists: Shortlists,
    ROWS: tl.constexpr,
    CENTRES: tl.constexpr,
    STEP: tl.constexpr,
    IS_ONE_STEP: tl.constexpr,
) -> None:
    """Gives unsure rows the centre that scores least and new bounds, and lists the close calls."""
    begin, length = tl.program_id(0).to(tl.int64) * ROWS, tl.load(unsure.length)
    if begin >= length:
        return
    present = begin + tl.arange(0, ROWS) < length
    rows = tl.load(unsure.rows + begin + tl.arange(0, ROWS), present, 0).to(tl.int64)
    lanes = tl.arange(0, CENTRES)
    best = tl.full([ROWS], _GREATEST_KEY, tl.int32)
    second = tl.full([ROWS], _GREATEST_KEY, tl.int32)
    labels = tl.zeros([ROWS], tl.int32)
    for first in range(0, clusters, CENTRES):
        scores = scores_of(rounded, rows, centres, first + lanes, margins, STEP, IS_ONE_STEP)
        # Scores sort as their bits do, and the last few give way to the centre's lane.
        keys = (scores.to(tl.int32, bitcast=True) & -CENTRES) | lanes[None, :]
        least = tl.min(keys, 1)
        # The least wraps round to the greatest, which leaves the next.
        excess = tl.min((keys + ~least[:, None]).to(tl.uint32, bitcast=True), 1)
        runner_up = least + 1 + excess.to(tl.int32, bitcast=True)
        second = tl.minimum(tl.minimum(second, runner_up), tl.maximum(best, least))
        labels = tl.where(least < best, first + (least & (CENTRES - 1)), labels)
        best = tl.minimum(best, least)

    square, residual = tl.load(rounded.squares + rows), tl.load(rounded.residuals + rows)
    both = residual + tl.load(centres.residuals + labels)
    upper = upper_bound(best.to(tl.float32, bitcast=True), both, margins)
    lower = lower_bound(second.to(tl.float32, bitcast=True), square, residual, margins)
    tl.store(bounds.labels + rows, labels, present)
    tl.store(bounds.upper + rows, upper, present)
    tl.store(bounds.lower + rows, lower, present)
    is_close = present & (upper >= lower)
    places = list_places(close.length, is_close)
    tl.store(close.rows + places, rows, is_close)
    tl.store(shortlists.counts + places, 0, is_close)


@triton.jit
def shortlist(
    rounded: Rounded,
    centres: Rounded,
    clusters: int,
    margins: Margins,
    bounds: Bounds,
    close: Listed,
    shortlists: Shortlists,
    ROWS: tl.constexpr,
    CENTRES: tl.constexpr,
    STEP: tl.constexpr,
    IS_ONE_STEP: tl.constexpr,
) -> None:
    """Lists the centres that may be within each close call's upper bound."""
    length, across = tl.load(close.length), tl.cdiv(clusters, CENTRES)
    for tile in range(tl.program_id(0), tl.cdiv(length, ROWS) * across, tl.num_programs(0)):
        places = tile // across * ROWS + tl.arange(0, ROWS).to(tl.int64)
        first = tile % across * CENTRES
        present = places < length
        rows = tl.load(close.rows + places, present, 0).to(tl.int64)
        lanes = tl.arange(0, CENTRES)
        scores = scores_of(rounded, rows, centres, first + lanes, margins, STEP, IS_ONE_STEP)
        square, residual = tl.load(rounded.squares + rows), tl.load(rounded.residuals + rows)
        lower = lower_bound(scores, square[:, None], residual[:, None], margins)
        is_rival = (lower <= tl.load(bounds.upper + rows)[:, None]) & present[:, None]
        rivals = tl.where(is_rival & (first + lanes < clusters)[None, :], lanes[None, :], CENTRES)
        found = tl.sum((rivals < CENTRES).to(tl.int32), 1)
        slot = tl.atomic_add(shortlists.counts + places, found, found > 0, sem="relaxed")
        for rank in range(tl.minimum(tl.max(found), SLOTS)):
            lane = tl.min(rivals, 1)
            fits = (rank < found) & (slot + rank < SLOTS)
            tl.store(shortlists.slots + places * SLOTS + slot + rank, first + lane, fits)
            rivals = tl.where(rivals == lane[:, None], CENTRES, rivals)
