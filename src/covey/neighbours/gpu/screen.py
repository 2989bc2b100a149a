"""Compares all pairs of rows in float16 on tensor cores, to rule out groups that are too far."""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from covey.neighbours.gpu.points import GROUP, Points
from covey.rows.gpu.rounding import Box, Margins, Rounded, lower_bound, scores_of

GROUPS_MULTIPLE = 32

_TILE = {"ROWS": 128, "OTHERS": 128, "num_warps": 4, "num_stages": 3}


class Screen:
    """The rounded points, padded to whole tiles with points that are infinitely far."""

    def __init__(self, points: Points) -> None:
        self.groups = triton.cdiv(points.count, GROUP * GROUPS_MULTIPLE) * GROUPS_MULTIPLE
        self._points, self._box = points, Box(points)
        self._rounded = self._box.empty(self.groups * GROUP)
        self._box.round(points.matrix, self._rounded)
        self._rounded.halves[points.count :] = 0
        self._rounded.squares[points.count :] = math.inf

    def bounds(self, rows: Any) -> Any:
        """For each row and group, a scaled distance that no member is nearer than."""
        box, bounds = self._box, self._points.empty(len(rows), self.groups, dtype=torch.float32)
        grid = triton.cdiv(len(rows), _TILE["ROWS"]), self.groups * GROUP // _TILE["OTHERS"]
        arguments = self._rounded, box.margins, rows, len(rows), bounds, self.groups
        self._points.launch(_bound_groups, grid, *arguments, GROUP, box.step, **_TILE)
        return bounds

    def scaled(self, distances: Any) -> Any:
        return distances * self._box.scale


@triton.jit(do_not_specialize=["count"])
def _bound_groups(
    rounded: Rounded,
    margins: Margins,
    rows: tl.tensor,
    count: int,
    bounds: tl.tensor,
    groups: int,
    GROUP: tl.constexpr,
    STEP: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
) -> None:
    GROUPS: tl.constexpr = OTHERS // GROUP
    place = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    row = tl.load(rows + place, place < count, 0)
    # The groups are interleaved, which leaves all of a group's scores in one thread.
    first_group, slot = tl.program_id(1) * GROUPS, tl.arange(0, OTHERS)
    others = (first_group + slot % GROUPS) * GROUP + slot // GROUPS
    scores = scores_of(rounded, row, rounded, others, margins, STEP, False)
    least = tl.min(scores.reshape(ROWS, GROUP, GROUPS), axis=1)
    square, residual = tl.load(rounded.squares + row), tl.load(rounded.residuals + row)
    found = lower_bound(least, square[:, None], residual[:, None], margins)
    group = first_group + tl.arange(0, GROUPS)
    tl.store(bounds + place[:, None] * groups + group[None, :], found, place[:, None] < count)
