"""The kernels that measure distances by direct differences in float64."""

import triton
import triton.language as tl

from covey.rows.gpu.matrix import Matrix, read_rows
from covey.rows.gpu.screen import SLOTS, Listed, Shortlists

_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _squares(
    matrix: Matrix,
    rows: tl.tensor,
    present: tl.tensor,
    points: tl.tensor,
    numbers: tl.tensor,
    wanted: tl.tensor,
    STEP: tl.constexpr,
) -> tl.tensor:
    """Each row's squared distances to the points that its line of `numbers` names."""
    squares = tl.zeros([rows.shape[0], numbers.shape[1], STEP], tl.float64)
    starts = points + numbers[:, :, None].to(tl.int64) * matrix.columns
    for first in range(0, matrix.columns, STEP):
        columns = first + tl.arange(0, STEP)[None, None, :]
        values = read_rows(matrix, rows[:, None, None], columns, present[:, None, None])
        inside = wanted[:, :, None] & (columns < matrix.columns)
        offsets = values - tl.load(starts + columns, inside, 0)
        squares += offsets * offsets
    return tl.sum(squares, 2)


@triton.jit
def settle(
    matrix: Matrix,
    centres: tl.tensor,
    clusters: int,
    close: Listed,
    shortlists: Shortlists,
    labels: tl.tensor,
    ROWS: tl.constexpr,
    RIVALS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """Gives each close call the nearest on its shortlist, or of all centres if that overflowed."""
    length = tl.load(close.length)
    for tile in range(tl.program_id(0), tl.cdiv(length, ROWS), tl.num_programs(0)):
        places = tile * ROWS + tl.arange(0, ROWS).to(tl.int64)
        present = places < length
        rows = tl.load(close.rows + places, present, 0).to(tl.int64)
        counts = tl.load(shortlists.counts + places, present, 0)
        is_short = counts <= SLOTS
        counts = tl.where(is_short, counts, clusters)
        best = tl.full([ROWS], _INFINITY, tl.float64)
        nearest = tl.zeros([ROWS], tl.int32) + clusters
        for first in range(0, tl.max(counts), RIVALS):
            ranks = first + tl.arange(0, RIVALS)[None, :]
            wanted = ranks < counts[:, None]
            slots = shortlists.slots + places[:, None] * SLOTS + ranks
            listed = tl.load(slots, wanted & is_short[:, None], 0)
            numbers = tl.where(is_short[:, None], listed, ranks)
            squares = _squares(matrix, rows, present, centres, numbers, wanted, STEP)
            least = tl.min(tl.where(wanted, squares, _INFINITY), 1)
            number = tl.min(tl.where(wanted & (squares == least[:, None]), numbers, clusters), 1)
            wins = (least < best) | ((least == best) & (number < nearest))
            nearest = tl.where(wins, number, nearest)
            best = tl.where(wins, least, best)
        tl.store(labels + rows, nearest, present)


@triton.jit
def assign_narrow(
    matrix: Matrix,
    centres: tl.tensor,
    clusters: int,
    labels: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Gives every row its nearest centre. A thread holds whole rows."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    present = rows < matrix.rows
    values: tl.tuple = ()
    for column in tl.static_range(COLUMNS):
        values += (read_rows(matrix, rows, tl.full([1], column, tl.int32), present),)
    best = tl.full([ROWS], _INFINITY, tl.float64)
    nearest = tl.zeros([ROWS], tl.int32)
    for number in range(clusters):
        squares = tl.zeros([ROWS], tl.float64)
        for column in tl.static_range(COLUMNS):
            offsets = values[column] - tl.load(centres + number * COLUMNS + column)
            squares += offsets * offsets
        is_nearer = squares < best
        nearest = tl.where(is_nearer, number, nearest)
        best = tl.where(is_nearer, squares, best)
    tl.store(labels + rows, nearest, present)


@triton.jit
def measure_distances(
    matrix: Matrix,
    points: tl.tensor,
    count: int,
    distances: tl.tensor,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    present = rows < matrix.rows
    for first in range(0, count, POINTS):
        numbers = first + tl.arange(0, POINTS)[None, :]
        squares = _squares(matrix, rows, present, points, numbers, numbers < count, STEP)
        wanted = present[:, None] & (numbers < count)
        tl.store(distances + rows[:, None] * count + numbers, tl.sqrt(squares), wanted)
