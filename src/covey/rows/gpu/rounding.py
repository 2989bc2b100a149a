"""Points rounded to float16 for the tensor cores, and what their products prove of distances.

Points are shifted and scaled into a box that float16 spans. With x and c the rounded points and D
their distance, a score |x|² + |c|² - 2 x·c is D² but for the errors of float32:

- Products of float16 are exact, and each addition loses at most 2**-23 of its result, in any order
  and with any rounding. So x·c is off by at most g |x| |c|, with g = m / (1 - m) and m = 2**-23
  times the width. As |c| <= |x| + D, twice that is at most g (3 |x|² + D²).
- The other roundings come to under 2**-20 |x|² + 2**-14 D², even if a score's last 8 bits are lost.

By the triangle inequality, D is within the two points' residuals of the true distance. Residuals
are measured, or bounded by 2**-11 of the length plus what was flushed to zero. A centre outside the
box is first moved onto it, which brings it no farther from any row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix, read_rows
from covey.rows.units import exponent

_BOX_EXPONENT = 15
_BOX = tl.constexpr(2.0**_BOX_EXPONENT)
_LEAST_NORMAL = tl.constexpr(2.0**-14)  # what tensor cores do with less is not specified
_HALF_ROUNDING = tl.constexpr(1.01 * 2.0**-11)
# Covers the rounding of the bounds' own arithmetic.
SLACK = tl.constexpr(1 + 2.0**-18)
_ORIGIN_ROWS = 1024
_TILE_VALUES = 2048


class Rounded(NamedTuple):
    """Rounded points, padded with zeros to `width`, with their squared lengths and residuals."""

    halves: Any
    squares: Any
    residuals: Any
    width: int


class Margins(NamedTuple):
    """A score is within `of_row` |x|² + `of_distance` D² of D²."""

    of_row: float
    of_distance: float
    flushed: float


def step_and_width(columns: int) -> tuple[int, int]:
    """How many columns a product takes at a time, and how many rounded points are padded to."""
    step = min(max(triton.next_power_of_2(columns), 16), 64)
    return step, triton.cdiv(columns, step) * step


class Box:
    """The shift and scale that suit some rows, by which they and any other points are rounded."""

    def __init__(self, rows: GpuArray) -> None:
        self._rows = rows
        self.step, self.width = step_and_width(rows.columns)
        lost = (self.width + 16) * 2.0**-23
        lost /= 1 - lost
        flushed = math.sqrt(self.width) * _LEAST_NORMAL.value
        self.margins = Margins(3 * lost + 2.0**-20, lost + 2.0**-14, flushed)
        spread = exponent(float((rows.high - rows.low).max()))
        self.scale = rows.sent(np.full(1, 2.0 ** min(_BOX_EXPONENT - spread, 1000)))
        sample = rows.points(slice(None, None, triton.cdiv(rows.count, _ORIGIN_ROWS)))
        self._origin = sample[0] + (sample - sample[0]).mean(dim=0)

    def empty(self, count: int) -> Rounded:
        halves = self._rows.empty(count, self.width, dtype=torch.float16)
        squares, residuals = (self._rows.empty(count, dtype=torch.float32) for _ in range(2))
        return Rounded(halves, squares, residuals, self.width)

    def round(self, points: Matrix, into: Rounded, before: Any = None, drifts: Any = None) -> None:
        """`drifts` gets the points' scaled distances from those `before`, rounded up."""
        count = _TILE_VALUES // self.step // (1 if before is None else 8)
        arguments = points, self._origin, self.scale, into, before, drifts
        grid = triton.cdiv(points.rows, count)
        self._rows.launch(_round, grid, *arguments, ROWS=count, STEP=self.step)


@triton.jit
def _round(
    points: Matrix,
    origin: tl.tensor,
    scale: tl.tensor,
    into: Rounded,
    before: tl.tensor,
    drifts: tl.tensor,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    present = rows < points.rows
    factor = tl.load(scale)
    squares = tl.zeros([ROWS, STEP], tl.float64)
    errors = tl.zeros([ROWS, STEP], tl.float64)
    moves = tl.zeros([ROWS, STEP], tl.float64)
    for first in range(0, into.width, STEP):
        columns = first + tl.arange(0, STEP)[None, :]
        inside = columns < points.columns
        values = read_rows(points, rows[:, None], columns, present[:, None])
        exact = (values - tl.load(origin + columns, inside, 0)) * factor
        boxed = tl.minimum(tl.maximum(exact.to(tl.float32), -_BOX), _BOX)
        halves = tl.where(tl.abs(boxed) < _LEAST_NORMAL, 0.0, boxed).to(tl.float16)
        tl.store(into.halves + rows[:, None] * into.width + columns, halves, present[:, None])
        rounded = halves.to(tl.float64)
        squares += rounded * rounded
        errors += (exact - rounded) * (exact - rounded)
        if before is not None:
            places = rows[:, None] * points.columns + columns
            move = (values - tl.load(before + places, present[:, None] & inside, 0)) * factor
            moves += move * move
    square = tl.sum(squares, 1)
    # The shift itself was rounded, in float64.
    residual = tl.sqrt(tl.sum(errors, 1) + 2.0**-80 * square).to(tl.float32)
    tl.store(into.squares + rows, square.to(tl.float32), present)
    tl.store(into.residuals + rows, residual * SLACK, present)
    if before is not None:
        tl.store(drifts + rows, tl.sqrt(tl.sum(moves, 1)).to(tl.float32) * SLACK, present)


@triton.jit
def scores_of(
    rounded: Rounded,
    rows: tl.tensor,
    targets: Rounded,
    numbers: tl.tensor,
    margins: Margins,
    STEP: tl.constexpr,
    IS_ONE_STEP: tl.constexpr,
) -> tl.tensor:
    """The scores of rows by targets, raised by the rows' margins so that none is negative."""
    columns = tl.arange(0, STEP)
    left = rounded.halves + rows[:, None] * rounded.width + columns[None, :]
    right = targets.halves + numbers[None, :].to(tl.int64) * targets.width + columns[:, None]
    if IS_ONE_STEP:  # with no loop here, the caller's loop is the one that loads ahead
        products = tl.dot(tl.load(left), tl.load(right))
    else:
        products = tl.zeros([rows.shape[0], numbers.shape[0]], tl.float32)
        for first in range(0, rounded.width, STEP):
            products = tl.dot(tl.load(left + first), tl.load(right + first), products)
    own = tl.load(rounded.squares + rows) * (1 + margins.of_row)
    return own[:, None] + (tl.load(targets.squares + numbers)[None, :] - 2 * products)


@triton.jit
def upper_bound(scores: tl.tensor, residuals: tl.tensor, margins: Margins) -> tl.tensor:
    """The most that a scaled distance can be, given the sum of the two points' residuals."""
    return (tl.sqrt(scores / (1 - margins.of_distance)) + residuals) * SLACK


@triton.jit
def lower_bound(
    scores: tl.tensor, squares: tl.tensor, residuals: tl.tensor, margins: Margins
) -> tl.tensor:
    """The least that it can be, whatever the target, given the row's square and residual."""
    least = tl.maximum(scores - 2 * margins.of_row * squares, 0) * (1 - margins.of_distance)
    blur = residuals + _HALF_ROUNDING * tl.sqrt(squares) + margins.flushed
    return tl.sqrt(least) * (1 - _HALF_ROUNDING) - blur
