"""Each row's nearest other rows: exact where that is quick, and otherwise nearly so.

Many wide rows are divided into cells by k-means. A row is compared with those in its own cell and
in the nearest few, and then, round by round, in the cells where its neighbours' neighbours live.
The rounds end when a sample of rows, searched exactly, has almost all its true neighbours.
A GPU compares all pairs instead.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from covey import _core
from covey._types import Array, Floats
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.checks import matrix_of
from covey.rows.local import LocalRows
from covey.rows.units import exponent

MOST_EXACT_ROWS = 12_000

_MOST_TREE_COLUMNS = 12  # in which a tree is near-linear
_MOST_GPU_ROWS = 4_000_000  # an estimate of where all pairs on a GPU cost more than the cells
_LEAST_CELL_ROWS = 160
_TRAINING_ROWS, _TRAINING_STEPS = 24, 3  # for each cell
_CELLS_PER_ROUND, _MOST_ROUNDS = 5, 10
_PROBED_ROWS = 288
# Above the 95% that is promised, by more than the sample's error.
_ENOUGH_RECALL = 0.97
# Float32 cannot rank squared distances under this share of the rows' own squared lengths.
_FINEST_SQUARE = 1e-4
_SCALE_EXPONENT = 30


@dataclass(frozen=True)
class NeighbourGraph:
    nearest: Array  # int32, rows x count: nearest first, and never the row itself
    is_exact: bool


def find_neighbours(
    values: Array,
    count: int,
    seed: int | None,
    origin: Floats | None = None,
    device: str | None = None,
) -> NeighbourGraph:
    """Each row's `count` nearest: by direction from `origin` if given, or else Euclidean.

    Directions are compared in float32. A row at the origin is at right angles to all others.
    `device` names a usable GPU, which does the search where it is the better tool.
    """
    if not 0 < count < len(values):
        raise ValueError(f"{len(values):,} rows cannot have {count:,} neighbours each")
    is_small = len(values) <= MOST_EXACT_ROWS
    if origin is None and (is_small or values.shape[1] <= _MOST_TREE_COLUMNS):
        return _by_tree(values, count)
    local = LocalRows(values, points=None if origin is None else origin[None])
    origin = None if origin is None else local.units.to_working(origin)
    if device is not None and (nearest := _by_gpu(local, count, origin, device)) is not None:
        return NeighbourGraph(nearest, is_exact=True)
    space = _Space(local, origin)
    if is_small:
        return NeighbourGraph(_searched(space.rows, space.count, space.rows, count), is_exact=True)
    rng = np.random.default_rng(seed)
    probe = _Probe(space, count, rng)
    if origin is None and probe.is_blurred():
        return _by_tree(values, count)
    return NeighbourGraph(_by_cells(space, count, probe, rng), is_exact=False)


class _Space:
    """The stored values, and the float32 rows that the kernels make of them as they read."""

    def __init__(self, local: LocalRows, origin: Floats | None) -> None:
        self.values, self.count = local.values, local.count
        self.by_direction = origin is not None
        self._origin = local.origin if origin is None else origin
        spread = exponent(float((local.high - local.low).max()))
        self._scale = 2.0 ** (_SCALE_EXPONENT - spread)
        self.rows = self.rows_of(self.values)

    def rows_of(self, values: Array) -> _core.FloatRows:
        screen = _core.Screen(matrix_of(values), self._origin, self._scale, None)
        return _core.FloatRows(screen, self.by_direction)

    def points(self, vectors: Array) -> _core.FloatRows:
        """Vectors that are already shifted and scaled as the rows are."""
        screen = _core.Screen(matrix_of(vectors), np.zeros(vectors.shape[1]), 1, None)
        return _core.FloatRows(screen, self.by_direction)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.sort(rng.choice(self.count, min(size, self.count), replace=False)).astype("u4")


class _Probe:
    """A few rows with their true neighbours, by which a search is judged."""

    def __init__(self, space: _Space, count: int, rng: np.random.Generator) -> None:
        self._space, self._rows = space, space.sample(_PROBED_ROWS, rng)
        places = np.arange(len(self._rows), dtype=np.uint32)
        # One more, since each finds itself.
        lists = _core.Shortlists(space.rows_of(space.values[self._rows]), space.rows, count + 1)
        lists.search(places)
        self._farthest, self._reaches = lists.nearest()[:, -1], lists.squares(places)[:, -1:]

    def recall(self, lists: _core.Shortlists) -> float:
        return float(np.mean(lists.squares(self._rows) <= self._reaches))

    def is_blurred(self) -> bool:
        """Whether too many rows lie in clumps that only float64 can see into."""
        space = self._space
        squares = np.square(space.rows.take(self._rows)).sum(axis=1)
        differs = (space.values[self._rows] != space.values[self._farthest]).any(axis=1)
        blurred = differs & (self._reaches[:, 0] < _FINEST_SQUARE * squares)
        return bool(blurred.mean() > 1 - _ENOUGH_RECALL)


def _searched(rows: _core.FloatRows, size: int, targets: _core.FloatRows, count: int) -> Array:
    """The nearest targets of each of the `size` rows, by comparing all pairs."""
    lists = _core.Shortlists(rows, targets, count)
    lists.search(np.arange(size, dtype=np.uint32))
    return lists.nearest()


def _centres(space: _Space, cells: int, rng: np.random.Generator) -> _core.FloatRows:
    """A few steps of k-means on a sample. Equal centres stay, and share their rows."""
    vectors = space.rows.take(space.sample(_TRAINING_ROWS * cells, rng))
    rows, size = space.points(vectors), len(vectors)
    centres = vectors[rng.choice(size, cells, replace=False)]
    for _ in range(_TRAINING_STEPS):
        homes = _searched(rows, size, space.points(centres), 1)[:, 0]
        members = sparse.csr_array(
            (np.ones(size, np.float32), (homes, np.arange(size))), shape=(cells, size)
        )
        sizes = np.bincount(homes, minlength=cells)[:, None]
        means = (members @ vectors / np.maximum(sizes, 1)).astype(np.float32)
        # Rounding must not part equal centres, or one would take every copy of a common row.
        is_still = np.isclose(means, centres, rtol=1e-4, atol=0).all(axis=1, keepdims=True)
        centres = np.where(is_still | (sizes == 0), centres, means)
    return space.points(centres)


def _by_cells(space: _Space, count: int, probe: _Probe, rng: np.random.Generator) -> Array:
    # Cells grow slowly with the rows, or choosing among their centres would be most of the work.
    cell_rows = max(_LEAST_CELL_ROWS, 2 * count, math.isqrt(space.count) // 3)
    cells = -(-space.count // cell_rows)
    centres = _centres(space, cells, rng)
    seen = _searched(space.rows, space.count, centres, min(_CELLS_PER_ROUND, cells))
    homes = seen[:, 0].copy()
    seen[seen > homes.max()] = -1  # nobody lives there
    lists = _core.Shortlists(space.rows, space.rows, count)
    lists.compare_within(homes)
    lists.visit(homes, seen[:, 1:])
    for _ in range(_MOST_ROUNDS):
        if probe.recall(lists) >= _ENOUGH_RECALL:
            break
        visits = lists.suggest(homes, seen, _CELLS_PER_ROUND)
        lists.visit(homes, visits)
        seen = np.hstack([seen, visits])
    lists.search(np.flatnonzero(lists.nearest()[:, -1] < 0).astype(np.uint32))
    return lists.nearest()


def _by_gpu(local: LocalRows, count: int, origin: Floats | None, device: str) -> Array | None:
    """The true neighbours, or None where the CPU is the better tool."""
    if not MOST_EXACT_ROWS < local.count <= _MOST_GPU_ROWS:
        return None
    from covey.neighbours.gpu.search import nearest_on_gpu

    return nearest_on_gpu(local.values, count, origin, device)


def _by_tree(values: Array, count: int) -> NeighbourGraph:
    found = CoordinateNeighbours(values, "euclidean").k_nearest(count + 1)
    rows, ranks = np.arange(len(values)), np.arange(count + 1)
    if (found[:, 0] != rows).any():
        # The search names the first of equal rows once for each, so step on to the others.
        copies = np.argsort(found[:, 0], kind="stable")
        places = np.empty_like(copies)
        places[copies] = rows
        run_starts = np.where(np.diff(found, prepend=-1) != 0, ranks, 0)
        found = copies[places[found] + ranks - np.maximum.accumulate(run_starts, axis=1)]
    is_left_out = found == rows[:, None]
    is_left_out[:, -1] |= ~is_left_out.any(axis=1)
    return NeighbourGraph(found[~is_left_out].reshape(-1, count).astype(np.int32), is_exact=True)
