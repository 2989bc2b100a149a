"""Finds each row's nearest centre. A screen discards, and float64 decides."""

from typing import Any

import torch
import triton

from covey.rows.gpu import direct, screen
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix
from covey.rows.gpu.rounding import Box, Rounded

# Up to these, float64 differences to every centre cost less than a screen and its lists.
_NARROW_COLUMNS, _NARROW_VALUES = 8, 512
_PADDING_SQUARE = 1e38  # of the centres that only fill a tile

_SCREEN = {"ROWS": 128, "CENTRES": 128, "num_warps": 4, "num_stages": 3}
_SHORTLIST = {"ROWS": 64, "CENTRES": 128, "num_warps": 4, "num_stages": 3}
_BLOCK_ROWS = 1024
_SETTLE_VALUES, _RIVALS = 256, 4


def is_narrow(columns: int, clusters: int) -> bool:
    return columns <= _NARROW_COLUMNS and columns * clusters <= _NARROW_VALUES


class NarrowAssigner:
    """Compares every row with every centre."""

    def __init__(self, rows: GpuArray) -> None:
        self._rows = rows
        self.labels = rows.empty(rows.count, dtype=torch.int32)

    def assign(self, centres: Any) -> None:
        rows = self._rows
        arguments = rows.matrix, centres, len(centres), self.labels
        grid = triton.cdiv(rows.count, _BLOCK_ROWS)
        rows.launch(direct.assign_narrow, grid, *arguments, ROWS=_BLOCK_ROWS, COLUMNS=rows.columns)


class ScreenAssigner:
    """Skips rows by Hamerly's bounds, screens the rest, and settles their close calls.

    The kernels pass lists on to each other, and the host waits for none of them.
    """

    def __init__(self, rows: GpuArray, box: Box, rounded: Rounded, clusters: int) -> None:
        self._rows, self._box, self._rounded = rows, box, rounded
        self.labels = rows.zeros(rows.count, dtype=torch.int32)
        upper, lower = (rows.zeros(rows.count, dtype=torch.float32) for _ in range(2))
        self._bounds = screen.Bounds(self.labels, upper, lower)
        self._lengths = rows.empty(2, 2, dtype=torch.int64)  # each aligned, as Triton prefers
        self._unsure, self._close = (
            screen.Listed(torch.empty_like(self.labels), length) for length in self._lengths
        )
        slots = rows.empty(rows.count, screen.SLOTS.value, dtype=torch.int32)
        self._shortlists = screen.Shortlists(slots, torch.empty_like(self.labels))
        tile = max(_SCREEN["CENTRES"], _SHORTLIST["CENTRES"])
        self._centres = box.empty(triton.cdiv(clusters, tile) * tile)
        self._centres.halves.zero_()
        self._centres.squares.fill_(_PADDING_SQUARE)
        self._drifts = rows.empty(clusters, dtype=torch.float32)
        self._last: Any = None

    def assign(self, centres: Any) -> None:
        rows, box, clusters = self._rows, self._box, len(centres)
        points = Matrix(centres, rows.columns, 1, clusters, rows.columns, None, None)
        before = centres if self._last is None else self._last
        box.round(points, self._centres, before, self._drifts)
        self._last = centres
        self._lengths.zero_()
        loosened = self._bounds, rows.count, self._drifts, clusters, self._unsure
        grid = triton.cdiv(rows.count, _BLOCK_ROWS)
        rows.launch(screen.loosen, grid, *loosened, ROWS=_BLOCK_ROWS)

        scored = self._rounded, self._centres, clusters, box.margins
        found = self._bounds, self._close, self._shortlists
        steps = {"STEP": box.step, "IS_ONE_STEP": box.step == box.width}
        grid = triton.cdiv(rows.count, _SCREEN["ROWS"])
        rows.launch(screen.screen, grid, *scored, self._unsure, *found, **_SCREEN, **steps)
        rows.launch(screen.shortlist, rows.programs, *scored, *found, **_SHORTLIST, **steps)
        settled = rows.matrix, centres, clusters, self._close, self._shortlists, self.labels
        tile = {"ROWS": _SETTLE_VALUES // box.step, "RIVALS": _RIVALS, "STEP": box.step}
        rows.launch(direct.settle, 4 * rows.programs, *settled, **tile, num_warps=2)
