"""The rows on the GPU, and their distances by direct differences in float64."""

from typing import Any

import torch
import triton
import triton.language as tl

from covey._types import Array, Floats
from covey.rows.device_array import BLOCK_VALUES
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.matrix import Matrix, read_rows
from covey.rows.gpu.transfer import upload

GROUP = 16  # consecutive rows, which are ruled out or measured together

_TILE = {"VISITS": 2, "STEP": 64}


class Points(GpuArray):
    """The rows as they are, or their directions from an `origin` as float32 unit vectors."""

    def __init__(self, values: Array, origin: Floats | None, device: str) -> None:
        cells = upload([values], slice(0, len(values)), device)
        if origin is not None:
            cells = _directions(cells, cells.new_tensor(origin.tolist(), dtype=torch.float64))
        super().__init__(cells, None, False, None)
        self._has_direction = None if origin is None else cells.any(dim=1)

    def squares_to(self, rows: Any, groups: Any) -> Any:
        """Squared distances from each row to the members of its line of `groups`.

        They are infinite to the row itself, and to members past the last row.
        """
        squares, visits = self.empty(len(rows), groups.shape[1] * GROUP), groups.numel()
        arguments = self.matrix, self._has_direction, rows, groups, groups.shape[1], visits, squares
        self.launch(_measure, triton.cdiv(visits, _TILE["VISITS"]), *arguments, GROUP, **_TILE)
        return squares


def _directions(cells: Any, origin: Any) -> Any:
    """Unit vectors, or zeros for rows at the origin. They overwrite cells that are float32."""
    units, step = cells.float(), triton.cdiv(BLOCK_VALUES, len(origin))
    for block, out in zip(cells.split(step), units.split(step), strict=True):
        offsets = block - origin
        lengths = offsets.norm(dim=1, keepdim=True)
        out.copy_(offsets.div_(lengths.where(lengths > 0, 1)))
    return units


@triton.jit(do_not_specialize=["visits_per_row", "visits"])
def _measure(
    matrix: Matrix,
    has_direction: tl.tensor,
    rows: tl.tensor,
    groups: tl.tensor,
    visits_per_row: int,
    visits: int,
    squares: tl.tensor,
    GROUP: tl.constexpr,
    VISITS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """A visit is one row's to one group. The tile's axes are visits, members and columns."""
    visit = tl.program_id(0).to(tl.int64) * VISITS + tl.arange(0, VISITS)[:, None, None]
    member = tl.arange(0, GROUP)[None, :, None]
    present = visit < visits
    row = tl.load(rows + visit // visits_per_row, present, 0)
    other = tl.load(groups + visit, present, 0) * GROUP + member
    other = tl.where(other < matrix.rows, other, row)
    sums = tl.zeros((VISITS, GROUP, STEP), tl.float64)
    for first in range(0, matrix.columns, STEP):
        column = first + tl.arange(0, STEP)[None, None, :]
        own = read_rows(matrix, row, column, present)
        offsets = read_rows(matrix, other, column, present) - own
        sums += offsets * offsets
    found = tl.sum(sums, axis=2, keep_dims=True)
    if has_direction is not None:
        found = tl.where(tl.load(has_direction + row) & tl.load(has_direction + other), found, 2)
    found = tl.where(other == row, float("inf"), found)
    tl.store(squares + visit * GROUP + member, found, present)
