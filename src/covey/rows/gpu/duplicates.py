"""Merges equal rows on a GPU, where `rows.duplicates` would on the host."""

from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey._types import Floats
from covey.rows.duplicates import FEWEST_ROWS
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix, read_rows
from covey.rows.sampling import oblique

_TILE_VALUES = 1024


@triton.jit
def _project_rows(
    matrix: Matrix, line: tl.tensor, out: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    """Each row's position on a line, which is given as an origin and then a direction."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros([ROWS, COLUMNS], tl.float64)
    for first in range(0, matrix.columns, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)[None, :]
        origin = tl.load(line + columns, columns < matrix.columns, 0)
        direction = tl.load(line + matrix.columns + columns, columns < matrix.columns, 0)
        values = read_rows(matrix, rows[:, None], columns, (rows < matrix.rows)[:, None])
        sums += (values - origin) * direction
    tl.store(out + rows, tl.sum(sums, 1), rows < matrix.rows)


def positions(rows: GpuArray) -> Any:
    """As `DeviceRows.positions`. Equal rows get equal bits, which PyTorch's sums do not promise."""
    line = rows.sent(np.stack([rows.origin, oblique(rows.columns) * rows.inverse_ranges]))
    found, columns = rows.empty(rows.count), 4 if rows.columns < 16 else 16
    step = _TILE_VALUES // columns
    programs = -(-rows.count // step)
    rows.launch(_project_rows, programs, rows.matrix, line, found, ROWS=step, COLUMNS=columns)
    return found


def merge_duplicates(rows: GpuArray) -> tuple[Any, Floats] | None:
    """The distinct rows with their summed weights, or None unless they are at most half of all."""
    if rows.count < FEWEST_ROWS:
        return None
    along, order = positions(rows).sort(stable=True)
    is_new = along[1:] != along[:-1]
    if 2 * int(is_new.count_nonzero()) >= rows.count:
        return None
    cells = rows.matrix.cells
    for span in rows.spans(rows.count - 1, rows.columns):  # unequal rows can share a position
        block = cells[order[span.start : span.stop + 1]]
        is_new[span] |= (block[1:] != block[:-1]).any(dim=1)
    starts = torch.cat([is_new.new_ones(1), is_new]).nonzero()[:, 0]
    if 2 * len(starts) > rows.count:
        return None
    if rows.given_weights is None:
        weights = np.diff(rows.fetched(starts), append=rows.count).astype(np.float64)
    else:
        weights = np.add.reduceat(rows.fetched(rows.given_weights[order]), rows.fetched(starts))
    return cells[order[starts]], weights
