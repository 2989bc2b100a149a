"""A mixture's passes over rows on a GPU, with one transfer each way.

Responsibilities exist only for one block of rows at a time, which is about as large as the GPU's
cache. Programs keep sums of their own, which are added in a fixed order.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl

from covey._types import Array, Floats
from covey.rows.gpu import mixture_kernels as kernels
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix
from covey.rows.gpu.mixture_kernels import Components, Tile
from covey.rows.protocols import Gaussians, Moments

_BLOCK_SHARES = 1 << 22
_MOST_PARTIAL_SUMS = 1 << 22
_NARROW = 5  # columns, up to which a tensor core's square would be mostly padding


class Scores(NamedTuple):
    """Tensors with a result for each row."""

    log_densities: Any
    labels: Any
    best_shares: Any
    shares: Any


class _Plan(NamedTuple):
    """How the kernels divide the work for mixtures of one shape."""

    by_products: bool
    scoring: Tile
    summing: Tile
    spreads: int  # how many sets of second moments are summed
    tiles: int  # which cover them all


def scores(rows: GpuArray, gaussians: Gaussians, with_shares: bool = False) -> Scores:
    count, components = rows.count, len(gaussians.means)
    plan = _plan(components, gaussians.whiteners.shape)
    mixture, _ = _sent(rows, gaussians, gaussians.means, plan)
    labels = rows.empty(count, dtype=torch.int32)
    shares = rows.empty(count, components) if with_shares else None
    found = Scores(rows.empty(count), labels, rows.empty(count), shares)
    for span, block in _blocks(rows, count):
        programs = math.ceil(block.rows / plan.scoring.ROWS.value)
        results = (_sliced(result, span) for result in found)
        rows.launch(kernels.score_rows, programs, block, mixture, *results, plan.scoring)
    return found


def evidence(rows: GpuArray, gaussians: Gaussians) -> Floats:
    found = scores(rows, gaussians)
    logs = torch.stack([found.log_densities, found.best_shares.log()])
    return rows.fetched((logs * rows.weights).sum(1))


def moments(rows: GpuArray, gaussians: Gaussians, about: Floats) -> Moments:
    components, shape = len(about), gaussians.whiteners.shape
    plan = _plan(components, shape)
    mixture, origins = _sent(rows, gaussians, about, plan)
    head, body = 2 * components + 1, about.size + plan.spreads * math.prod(shape[1:])
    kernel = kernels.sum_by_products if plan.by_products else kernels.sum_by_columns
    totals = None
    for _, block in _blocks(rows, _BLOCK_SHARES // components):
        programs = math.ceil(block.rows / plan.scoring.ROWS.value)
        parts, heads = rows.empty(block.rows, components), rows.empty(programs, head)
        rows.launch(kernels.share_rows, programs, block, mixture, parts, heads, plan.scoring)
        hands = max(min(rows.programs // plan.tiles, _MOST_PARTIAL_SUMS // body, programs), 1)
        bodies = rows.empty(hands, body)
        arguments = block, parts, origins, bodies, components, plan.spreads, plan.summing
        rows.launch(kernel, (plan.tiles, hands), *arguments)
        sums = torch.cat([heads.sum(0), bodies.sum(0)])
        totals = sums if totals is None else totals.add_(sums)
    found = rows.fetched(totals)
    weights, supports = found[: head - 1].reshape(2, -1)
    firsts = found[head : head + about.size].reshape(about.shape)
    seconds = found[head + about.size :].reshape(-1, *shape[1:])
    if len(seconds) > shape[0]:
        seconds = seconds.sum(axis=0, keepdims=True)
    return Moments(float(found[head - 1]), weights, supports, firsts, seconds)


@cache
def _plan(components: int, whiteners: tuple[int, ...]) -> _Plan:
    columns, is_diagonal = whiteners[1], len(whiteners) == 2
    by_products = not is_diagonal and columns > _NARROW

    def tile(*shape: int) -> Tile:
        return Tile(*map(tl.constexpr, (*shape, is_diagonal, by_products)))

    if by_products:
        side = 16 if columns <= 16 else 32
        tiles = whiteners[0] * math.ceil(columns / side) ** 2
        return _Plan(True, tile(64, 1, side), tile(32, 1, side), whiteners[0], tiles)
    pairs = math.prod(whiteners[1:])
    down, across = 8 if components <= 16 else 32, 16 if pairs <= 32 else 64
    scoring, summing = tile(1024 // down, down, 1), tile(2048 // (down * across), down, across)
    tiles = math.ceil(components / down) * math.ceil(pairs / across)
    return _Plan(False, scoring, summing, components, tiles)


def _sent(
    rows: GpuArray, gaussians: Gaussians, about: Floats, plan: _Plan
) -> tuple[Components, Any]:
    """The mixture as the plan's kernels read it, and the points that sums are taken about."""
    means, whiteners, log_peaks = gaussians
    components, columns = means.shape
    step = columns**2 if plan.by_products and len(whiteners) > 1 else 0
    if not plan.by_products:
        if whiteners.ndim == 3:
            lower = whiteners[:, *_lower_triangle(columns)]
            whiteners = lower.repeat(components // len(lower), axis=0)
        means, whiteners = means.T, whiteners.T
    # Even lengths keep all the parts aligned, so that Triton compiles for one case.
    arrays = [array.ravel() for array in (means, whiteners, log_peaks, about)]
    arrays = [np.append(array, 0.0) if len(array) % 2 else array for array in arrays]
    packed = rows.sent(np.concatenate(arrays))
    means, whiteners, log_peaks, about = packed.split_with_sizes(list(map(len, arrays)))
    return Components(means, whiteners, log_peaks, components, step), about


@cache
def _lower_triangle(columns: int) -> tuple[Array, Array]:
    """Its places row by row, each from the diagonal back to the first column."""
    down, along = np.tril_indices(columns)
    return down, down - along


def _blocks(rows: GpuArray, most: int) -> Iterator[tuple[slice, Matrix]]:
    """Blocks of about equal size and at most about `most` rows."""
    whole = rows.matrix
    # Triton 3.6 cannot multiply float64 that was read from under 32 bits. float32 holds it exactly.
    if is_short := whole.cells.element_size() < 4:
        most = min(most, 4 * _BLOCK_SHARES // rows.columns)
    elif rows.count <= most:
        yield slice(None), whole
        return
    blocks = math.ceil(rows.count / max(most, 1))
    step = 16 * math.ceil(rows.count / blocks / 16)
    for first in range(0, rows.count, step):
        span = slice(first, first + step)
        cells = whole.cells[span].float() if is_short else whole.cells[span]
        weights, scales = _sliced(whole.weights, span), _sliced(whole.row_scales, span)
        down, across = cells.stride()
        yield span, Matrix(cells, down, across, len(cells), rows.columns, weights, scales)


def _sliced(tensor: Any, span: slice) -> Any:
    return None if tensor is None else tensor[span]
