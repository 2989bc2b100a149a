"""Compares all pairs of rows in float16 on tensor cores, to rule out groups that are too far."""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from covey.neighbours.gpu.points import GROUP, Points
from covey.rows.units import exponent

GROUPS_MULTIPLE = 32

_HALF = torch.finfo(torch.float16)
_SAMPLE_ROWS = 255
# A usual row's largest value is about 2**4, which leaves room in float16 on either side.
_USUAL_EXPONENT = 4
_TILE = {"ROWS": 128, "OTHERS": 128, "DEPTH": 64, "num_warps": 4, "num_stages": 3}


class Screen:
    """The points centred, scaled, clipped to float16's range and rounded.

    Clipping moves no two points apart, so an outlier spoils only its own bounds.
    A pair's score is its squared distance here, less the first row's squared length.
    """

    def __init__(self, points: Points) -> None:
        self.groups = _round_up(triton.cdiv(points.count, GROUP), GROUPS_MULTIPLE)
        shape = self.groups * GROUP, _round_up(points.columns, _TILE["DEPTH"])
        self._rounded = points.cells.new_zeros(shape, dtype=torch.float16)
        self._norms = points.cells.new_full(shape[:1], math.inf, dtype=torch.float32)
        centre, self._scale = _frame(points)
        # Rounding moves a point by at most `_drift` times the sum of its length and `_tiny`.
        self._tiny, drifts = math.sqrt(points.columns) * _HALF.tiny, []
        for span in points.spans():
            clipped = (points.cells[span] - centre).mul_(self._scale).clamp_(_HALF.min, _HALF.max)
            self._rounded[span, : points.columns] = rounded = clipped.half()
            lengths = rounded.norm(dim=1, dtype=torch.float64)
            self._norms[span] = lengths.square()
            drifts.append((clipped.sub_(rounded).norm(dim=1) / (lengths + self._tiny)).max())
        self._drift = float(torch.stack(drifts).max())
        # Float32 sums err by at most this share of the two points' squared lengths.
        self._slack = (points.columns + 20) * 2.0**-23

    def minima(self, rows: Any) -> Any:
        """Each row's least score in each group."""
        minima = self._norms.new_empty((len(rows), self.groups))
        grid = triton.cdiv(len(rows), _TILE["ROWS"]), len(self._norms) // _TILE["OTHERS"]
        _group_minima[grid](
            self._rounded, self._norms, self._rounded.shape[1], rows, len(rows),
            minima, self.groups, GROUP=GROUP, **_TILE,
        )  # fmt: skip
        return minima

    def ceilings(self, rows: Any, squares: Any) -> Any:
        """The most that a point can score, if it is within a true squared distance of each row."""
        norms = self._norms[rows].double()
        lengths = norms.sqrt()
        # By the triangle inequality, and since the other's length is at most lengths + apart.
        moved = 2 * self._drift * (lengths + self._tiny)
        apart = (squares.sqrt() * self._scale + moved) / (1 - self._drift)
        return apart.square() - norms + self._slack * (norms + (lengths + apart).square())


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _frame(points: Points) -> tuple[Any, float]:
    """A centre and a scale that suit most points."""
    sample = points.cells[:: triton.cdiv(points.count, _SAMPLE_ROWS)].double()
    centre = sample.sort(dim=0).values[len(sample) // 2]
    sizes = (sample - centre).abs().amax(dim=1)
    usual = float(sizes[sizes > 0].median()) if sizes.any() else 1.0
    return centre, 2.0 ** min(_USUAL_EXPONENT - exponent(usual), 400)


@triton.jit(do_not_specialize=["count"])
def _group_minima(
    rounded: tl.tensor,
    norms: tl.tensor,
    width: int,
    rows: tl.tensor,
    count: int,
    minima: tl.tensor,
    groups: int,
    GROUP: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    GROUPS: tl.constexpr = OTHERS // GROUP
    place = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    row = tl.load(rows + place, place < count, 0)
    # The groups are interleaved, which leaves all of a group's scores in one thread.
    first_group, slot = tl.program_id(1).to(tl.int64) * GROUPS, tl.arange(0, OTHERS)
    other = (first_group + slot % GROUPS) * GROUP + slot // GROUPS
    own = rounded + row[:, None] * width + tl.arange(0, DEPTH)[None, :]
    theirs = rounded + other[None, :] * width + tl.arange(0, DEPTH)[:, None]
    products = tl.zeros((ROWS, OTHERS), tl.float32)
    for first in range(0, width, DEPTH):
        products = tl.dot(tl.load(own + first), tl.load(theirs + first), products)
    scores = tl.load(norms + other)[None, :] - 2 * products
    least = tl.min(scores.reshape(ROWS, GROUP, GROUPS), axis=1)
    group = first_group + tl.arange(0, GROUPS)
    tl.store(minima + place[:, None] * groups + group[None, :], least, place[:, None] < count)
