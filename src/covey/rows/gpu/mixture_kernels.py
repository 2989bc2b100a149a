"""The kernels of a mixture's passes. All arithmetic is in float64, on differences from each mean.

Wide covariance matrices go through tensor cores (`BY_PRODUCTS`), one component at a time. Diagonal
and narrow ones go column by column for many components at once, which are then the last axis of
the means and whiteners.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl

from covey.rows.gpu.matrix import Matrix, read_rows, read_weights

# Keeps a row that is beyond float64's reach finite, where infinities would give NaN.
_LARGEST_SQUARE = tl.constexpr(1e300)


class Components(NamedTuple):
    """`Gaussians` on the GPU."""

    means: Any
    whiteners: Any
    log_peaks: Any
    size: int
    whitener_step: int  # 0 if all share one


class Tile(NamedTuple):
    """What a program takes at a time, and how. Each is a `tl.constexpr`."""

    ROWS: Any
    COMPONENTS: Any
    COLUMNS: Any
    IS_DIAGONAL: Any
    BY_PRODUCTS: Any


@triton.jit
def _squares_by_columns(
    matrix: Matrix, mixture: Components, rows: tl.tensor, js: tl.tensor, tile: Tile
) -> tl.tensor:
    """Squared Mahalanobis distances, rows by components."""
    # Repeating the last row and component needs no masks in the loop.
    rows, js = tl.minimum(rows, matrix.rows - 1)[:, None], tl.minimum(js, mixture.size - 1)[None, :]
    squares = tl.zeros([tile.ROWS, tile.COMPONENTS], tl.float64)
    whiteners = mixture.whiteners + js
    for a in range(matrix.columns):
        white = _offsets(matrix, mixture, rows, js, a) * tl.load(whiteners)
        whiteners += mixture.size
        if not tile.IS_DIAGONAL:
            for back in range(a):
                white += _offsets(matrix, mixture, rows, js, a - 1 - back) * tl.load(whiteners)
                whiteners += mixture.size
        squares += white * white
    return squares


@triton.jit
def _offsets(
    matrix: Matrix, mixture: Components, rows: tl.tensor, js: tl.tensor, column: int
) -> tl.tensor:
    """One column of the rows, less each component's mean."""
    every = tl.full(rows.shape, True, tl.int1)
    values = read_rows(matrix, rows, tl.full([1, 1], column, tl.int32), every)
    return values - tl.load(mixture.means + column * mixture.size + js)


@triton.jit
def _centred(matrix: Matrix, point: tl.tensor, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """Rows less a point, or 0 past the last column."""
    values = read_rows(matrix, rows[:, None], columns[None, :], (rows < matrix.rows)[:, None])
    return values - tl.load(point + columns, columns < matrix.columns, 0)[None, :]


@triton.jit
def _squares_by_products(
    matrix: Matrix, mixture: Components, rows: tl.tensor, j: tl.tensor, tile: Tile
) -> tl.tensor:
    """Squared Mahalanobis distances from one component, skipping its whitener's upper triangle."""
    width, steps = matrix.columns, tl.arange(0, tile.COLUMNS)
    mean, whitener = mixture.means + j * width, mixture.whiteners + j * mixture.whitener_step
    squares = tl.zeros([tile.ROWS], tl.float64)
    for a in range(0, width, tile.COLUMNS):
        outputs = (a + steps)[None, :]
        white = tl.zeros([tile.ROWS, tile.COLUMNS], tl.float64)
        for b in range(0, a + 1, tile.COLUMNS):
            inputs = (b + steps)[:, None]
            places = outputs.to(tl.int64) * width + inputs
            factors = tl.load(whitener + places, (outputs < width) & (inputs < width), 0)
            offsets = _centred(matrix, mean, rows, b + steps)
            white = tl.dot(offsets, factors, white, out_dtype=tl.float64)
        squares += tl.sum(white * white, 1)
    return squares[:, None]


@triton.jit
def _log_sum(
    matrix: Matrix, mixture: Components, rows: tl.tensor, joints: tl.tensor, tile: Tile
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Each row's greatest log joint density, its component, and the density over that greatest.

    All the log joint densities are left in `joints`, if that is given.
    """
    top = tl.full([tile.ROWS], -float("inf"), tl.float64)
    labels, total = tl.zeros([tile.ROWS], tl.int32), tl.zeros([tile.ROWS], tl.float64)
    for first in range(0, mixture.size, tile.COMPONENTS):
        js = first + tl.arange(0, tile.COMPONENTS)
        if tile.BY_PRODUCTS:
            squares = _squares_by_products(matrix, mixture, rows, tl.cast(first, tl.int64), tile)
        else:
            squares = _squares_by_columns(matrix, mixture, rows, js, tile)
        squares = tl.where(squares < _LARGEST_SQUARE, squares, _LARGEST_SQUARE)
        logs = tl.load(mixture.log_peaks + js, js < mixture.size, -float("inf")) - 0.5 * squares
        if joints is not None:
            places, wanted = _cells(matrix, mixture.size, rows, js)
            tl.store(joints + places, logs, wanted)
        best = tl.max(logs, 1)
        labels = tl.where(best > top, first + tl.argmax(logs, 1), labels)
        best = tl.maximum(best, top)
        total = total * tl.exp(top - best) + tl.sum(tl.exp(logs - best[:, None]), 1)
        top = best
    return top, labels, total


@triton.jit
def _cells(
    matrix: Matrix, components: int, rows: tl.tensor, js: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Places in a table of rows by components, and which of them exist."""
    wanted = (rows < matrix.rows)[:, None] & (js < components)[None, :]
    return rows[:, None] * components + js[None, :], wanted


@triton.jit
def _shares(joints: tl.tensor, wanted: tl.tensor, top: tl.tensor, best: tl.tensor) -> tl.tensor:
    """Responsibilities, which may overwrite the log joint densities that they come from."""
    tl.debug_barrier()  # other threads may have written these,
    logs = tl.load(joints, wanted, -float("inf"))
    tl.debug_barrier()  # and may read them too
    return tl.exp(logs - top[:, None]) * best[:, None]


@triton.jit
def score_rows(
    matrix: Matrix,
    mixture: Components,
    log_densities: tl.tensor,
    labels: tl.tensor,
    best_shares: tl.tensor,
    shares: tl.tensor,
    tile: Tile,
) -> None:
    """Each row's log density, likeliest component with its probability, and any `shares`."""
    rows = tl.program_id(0).to(tl.int64) * tile.ROWS + tl.arange(0, tile.ROWS)
    top, likeliest, total = _log_sum(matrix, mixture, rows, shares, tile)
    tl.store(log_densities + rows, top + tl.log(total), rows < matrix.rows)
    tl.store(labels + rows, likeliest, rows < matrix.rows)
    tl.store(best_shares + rows, 1 / total, rows < matrix.rows)
    if shares is not None:
        for first in range(0, mixture.size, tile.COMPONENTS):
            places, wanted = _cells(
                matrix, mixture.size, rows, first + tl.arange(0, tile.COMPONENTS)
            )
            tl.store(shares + places, _shares(shares + places, wanted, top, 1 / total), wanted)


@triton.jit
def share_rows(
    matrix: Matrix, mixture: Components, parts: tl.tensor, sums: tl.tensor, tile: Tile
) -> None:
    """Divides each row's weight into `parts`, by responsibility.

    A program's `sums` are the components' weights, their supports, and the log-likelihood.
    """
    program = tl.program_id(0).to(tl.int64)
    rows = program * tile.ROWS + tl.arange(0, tile.ROWS)
    top, _, total = _log_sum(matrix, mixture, rows, parts, tile)
    weights = read_weights(matrix, rows, rows < matrix.rows)
    sums += program * (2 * mixture.size + 1)
    tl.store(sums + 2 * mixture.size, tl.sum(weights * (top + tl.log(total))))
    best = tl.where(weights > 0, 1 / total, 0)
    for first in range(0, mixture.size, tile.COMPONENTS):
        js = first + tl.arange(0, tile.COMPONENTS)
        places, wanted = _cells(matrix, mixture.size, rows, js)
        shares = _shares(parts + places, wanted, top, best)
        weighted = shares * weights[:, None]
        tl.store(parts + places, weighted, wanted)
        tl.store(sums + js, tl.sum(weighted, 0), js < mixture.size)
        tl.store(sums + mixture.size + js, tl.sum(shares, 0), js < mixture.size)


@triton.jit
def sum_by_columns(
    matrix: Matrix,
    parts: tl.tensor,
    about: tl.tensor,
    sums: tl.tensor,
    components: int,
    spreads: int,
    tile: Tile,
) -> None:
    """First and second moments for a tile of components by pairs of columns, over some rows.

    The grid's second axis deals out the rows. Each hand has its own `sums`: firsts, then seconds.
    """
    width = matrix.columns
    pairs = width if tile.IS_DIAGONAL else width * width
    across = tl.cdiv(pairs, tile.COLUMNS)
    ps = (tl.program_id(0) % across * tile.COLUMNS + tl.arange(0, tile.COLUMNS))[None, None, :]
    js = tl.program_id(0) // across * tile.COMPONENTS + tl.arange(0, tile.COMPONENTS)
    js = js.to(tl.int64)[None, :, None]
    exists = (js < components) & (ps < pairs)
    # Both orders of a pair are computed alike, so that the matrix is exactly symmetric.
    a = ps if tile.IS_DIAGONAL else tl.maximum(ps // width, ps % width)
    b = ps if tile.IS_DIAGONAL else tl.minimum(ps // width, ps % width)
    about_a = tl.load(about + js * width + a, exists, 0)
    about_b = tl.load(about + js * width + b, exists, 0)
    firsts = tl.zeros([tile.ROWS, tile.COMPONENTS, tile.COLUMNS], tl.float64)
    seconds = tl.zeros_like(firsts)
    for first in range(tl.program_id(1) * tile.ROWS, matrix.rows, tl.num_programs(1) * tile.ROWS):
        rows = (first + tl.arange(0, tile.ROWS)).to(tl.int64)[:, None, None]
        wanted = rows < matrix.rows
        left = read_rows(matrix, rows, a, wanted) - about_a
        right = left if tile.IS_DIAGONAL else read_rows(matrix, rows, b, wanted) - about_b
        left *= tl.load(parts + rows * components + js, wanted & (js < components), 0)
        firsts += left
        seconds += left * right
    sums += tl.program_id(1).to(tl.int64) * (
        tl.cast(components, tl.int64) * width + tl.cast(spreads, tl.int64) * pairs
    )
    tl.store(sums + js * width + a, tl.sum(firsts, 0, keep_dims=True), exists & (a == b))
    sums += tl.cast(components, tl.int64) * width
    tl.store(sums + js * pairs + ps, tl.sum(seconds, 0, keep_dims=True), exists)


@triton.jit
def sum_by_products(
    matrix: Matrix,
    parts: tl.tensor,
    about: tl.tensor,
    sums: tl.tensor,
    components: int,
    spreads: int,
    tile: Tile,
) -> None:
    """As `sum_by_columns`, for a square of one of the `spreads`: a component's, or that of all."""
    width, steps = tl.cast(matrix.columns, tl.int64), tl.arange(0, tile.COLUMNS)
    across, program = tl.cdiv(matrix.columns, tile.COLUMNS), tl.program_id(0)
    own, down, along = program // (across * across), program // across % across, program % across
    if along > down:
        return
    a, b = down * tile.COLUMNS + steps, along * tile.COLUMNS + steps
    sums += tl.program_id(1) * width * (components + spreads * width)
    seconds = tl.zeros([tile.COLUMNS, tile.COLUMNS], tl.float64)
    for j in range(own, components, spreads):
        firsts = tl.zeros([tile.ROWS, tile.COLUMNS], tl.float64)
        for first in range(
            tl.program_id(1) * tile.ROWS, matrix.rows, tl.num_programs(1) * tile.ROWS
        ):
            rows = (first + tl.arange(0, tile.ROWS)).to(tl.int64)
            part = tl.load(parts + rows * components + j, rows < matrix.rows, 0)
            left = _centred(matrix, about + j * width, rows, a) * part[:, None]
            right = _centred(matrix, about + j * width, rows, b)
            seconds = tl.dot(tl.trans(left), right, seconds, out_dtype=tl.float64)
            firsts += left
        tl.store(sums + j * width + a, tl.sum(firsts, 0), (a < width) & (a == b))
    sums += width * (components + own * width)
    is_lower = (a[:, None] < width) & (b[None, :] <= a[:, None])
    tl.store(sums + a[:, None] * width + b[None, :], seconds, is_lower)
    tl.store(sums + b[None, :] * width + a[:, None], seconds, is_lower)
