"""Looks within clusters: at their farthest rows, and at their spread along an axis."""

from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey import _core
from covey._types import Floats, Mask
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix, read_rows, read_weights
from covey.rows.protocols import farther

_BINS = tl.constexpr(_core.PROFILE_BINS)
_TILE_VALUES = 2048
# Clusters are summed in parts, which depend on the shape alone, so that the order is fixed.
_PARTS, _PART_ROWS = 2048, 256


def offsets_along(
    rows: GpuArray, labels: Any, points: Any, axes: Any = None, chosen: Any = None
) -> Any:
    """Each row less its label's point, along that label's axis, or else squared.

    Rows that have no weight, or whose label is not chosen, get 0.
    """
    found, step = rows.empty(rows.count), rows.column_step
    tile = _TILE_VALUES // step
    arguments = rows.matrix, labels, points, axes, chosen, found
    rows.launch(_project, triton.cdiv(rows.count, tile), *arguments, ROWS=tile, STEP=step)
    return found


class Members:
    """The rows in order of their labels, so that sums by cluster have a fixed order."""

    def __init__(self, rows: GpuArray, labels: Any, clusters: int) -> None:
        self._rows, self._labels = rows, labels
        ordered, self._order = labels.sort(stable=True)
        self._starts = torch.searchsorted(ordered, torch.arange(clusters + 1).to(ordered))

    def farthest_rows(self, chosen: Mask, centres: Any) -> tuple[Floats, Floats]:
        rows, labels = self._rows, self._labels
        squares = offsets_along(rows, labels, centres, None, rows.sent(chosen))
        reaches = torch.segment_reduce(squares[self._order], "max", offsets=self._starts, initial=0)
        tied = ((squares == reaches[labels]) & (squares > 0)).nonzero()[:, 0]
        found: tuple[Floats, Floats] = np.zeros(centres.shape), np.zeros(len(centres))
        for span in rows.spans(len(tied), rows.columns):
            lines = torch.column_stack([labels[tied[span]], rows.points(tied[span])]).unique(dim=0)
            owners, counts = lines[:, 0].long().unique_consecutive(return_counts=True)
            points, own = torch.zeros_like(centres), torch.zeros_like(reaches)
            points[owners], own[owners] = lines[counts.cumsum(0) - 1, 1:], reaches[owners]
            part = rows.fetched(points), rows.fetched(own)
            found = farther(found, part) if span.start else part
        return found

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        rows, clusters, step = self._rows, len(means), self._rows.column_step
        wanted, points = rows.sent(chosen), rows.sent(means)
        steps = rows.sent(_BINS.value / 2 / np.where(spans > 0, spans, np.inf))
        along = offsets_along(rows, self._labels, points, rows.sent(axes), wanted)
        parts = max(min(_PARTS, rows.count // _PART_ROWS) // clusters, 1)
        pulls = rows.empty(clusters, parts, rows.columns)
        histograms = rows.empty(clusters, parts, _BINS.value, 2)
        members = rows.matrix, self._order, self._starts, wanted, along
        grid = clusters, parts, triton.cdiv(rows.columns, step)
        rows.launch(_pull, grid, *members, points, pulls, ROWS=_TILE_VALUES // step, STEP=step)
        rows.launch(_bin, grid[:2], *members, steps, histograms, ROWS=_TILE_VALUES // _BINS.value)
        return rows.fetched(pulls.sum(dim=1)), rows.fetched(histograms.sum(dim=1))


@triton.jit
def _project(
    matrix: Matrix,
    labels: tl.tensor,
    points: tl.tensor,
    axes: tl.tensor,
    chosen: tl.tensor,
    found: tl.tensor,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    present = rows < matrix.rows
    clusters = tl.load(labels + rows, present, 0).to(tl.int64)
    wanted = read_weights(matrix, rows, present) > 0
    if chosen is not None:
        wanted &= tl.load(chosen + clusters) != 0
    sums = tl.zeros([ROWS, STEP], tl.float64)
    for first in range(0, matrix.columns, STEP):
        columns = first + tl.arange(0, STEP)[None, :]
        places = clusters[:, None] * matrix.columns + columns
        inside = wanted[:, None] & (columns < matrix.columns)
        values = read_rows(matrix, rows[:, None], columns, wanted[:, None])
        offsets = values - tl.load(points + places, inside, 0)
        sums += offsets * (offsets if axes is None else tl.load(axes + places, inside, 0))
    tl.store(found + rows, tl.sum(sums, 1), present)


@triton.jit
def _own_part(starts: tl.tensor, chosen: tl.tensor) -> tl.tuple:
    """This program's stretch of its cluster's rows, and the stretch's number among all."""
    cluster, part, parts = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    begin = tl.load(starts + cluster)
    size = (tl.load(starts + cluster + 1) - begin) * tl.load(chosen + cluster).to(tl.int64)
    number = cluster.to(tl.int64) * parts + part
    return begin + size * part // parts, begin + size * (part + 1) // parts, number


@triton.jit
def _pull(
    matrix: Matrix,
    order: tl.tensor,
    starts: tl.tensor,
    chosen: tl.tensor,
    along: tl.tensor,
    means: tl.tensor,
    pulls: tl.tensor,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    begin, end, number = _own_part(starts, chosen)
    columns = tl.program_id(2) * STEP + tl.arange(0, STEP)
    inside = columns < matrix.columns
    mean = tl.load(means + tl.program_id(0).to(tl.int64) * matrix.columns + columns, inside, 0)
    sums = tl.zeros([ROWS, STEP], tl.float64)
    for first in range(begin, end, ROWS):
        present = first + tl.arange(0, ROWS) < end
        rows = tl.load(order + first + tl.arange(0, ROWS), present, 0)
        factors = read_weights(matrix, rows, present) * tl.load(along + rows)
        values = read_rows(matrix, rows[:, None], columns[None, :], present[:, None])
        sums += (values - mean[None, :]) * factors[:, None]
    tl.store(pulls + number * matrix.columns + columns, tl.sum(sums, 0), inside)


@triton.jit
def _bin(
    matrix: Matrix,
    order: tl.tensor,
    starts: tl.tensor,
    chosen: tl.tensor,
    along: tl.tensor,
    steps: tl.tensor,
    histograms: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    begin, end, number = _own_part(starts, chosen)
    step, bins = tl.load(steps + tl.program_id(0)), tl.arange(0, _BINS)
    masses = tl.zeros([ROWS, _BINS], tl.float64)
    moments = tl.zeros([ROWS, _BINS], tl.float64)
    for first in range(begin, end, ROWS):
        present = first + tl.arange(0, ROWS) < end
        rows = tl.load(order + first + tl.arange(0, ROWS), present, 0)
        positions = tl.load(along + rows)
        own = tl.minimum(tl.maximum(positions * step + _BINS // 2, 0), _BINS - 1).to(tl.int32)
        weights = read_weights(matrix, rows, present)
        shares = tl.where(own[:, None] == bins[None, :], weights[:, None], 0)
        masses += shares
        moments += shares * positions[:, None]
    places = histograms + 2 * (number * _BINS + bins)
    tl.store(places, tl.sum(masses, 0))
    tl.store(places + 1, tl.sum(moments, 0))
