"""The rows on the GPU, and their distances by direct differences in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey._types import Array, Floats

GROUP = 16  # consecutive rows, which are ruled out or measured together

_BLOCK_VALUES = 1 << 23
_TILE = {"VISITS": 2, "DEPTH": 64}


class Points:
    """The rows as they are, or their directions from an `origin` as float32 unit vectors."""

    def __init__(self, values: Array, origin: Floats | None, device: str) -> None:
        self.count, self.columns = values.shape
        sent_type = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
        kept_type = torch.float64 if origin is None and sent_type is np.float64 else torch.float32
        self.cells = torch.empty(values.shape, dtype=kept_type, device=device)
        centre = None if origin is None else torch.tensor(origin, device=device).double()
        for span in self.spans():
            block = torch.tensor(np.ascontiguousarray(values[span], sent_type), device=device)
            self.cells[span] = block if centre is None else _directions(block - centre)
        self._has_direction = None if origin is None else self.cells.any(dim=1)

    def spans(self) -> Iterator[slice]:
        step = -(-_BLOCK_VALUES // self.columns)
        return (slice(at, min(at + step, self.count)) for at in range(0, self.count, step))

    def squares(self, rows: Any, groups: Any) -> Any:
        """Squared distances from each row to the members of its line of `groups`.

        They are infinite to the row itself, and to members past the last row.
        """
        squares = rows.new_empty((len(rows), groups.shape[1] * GROUP), dtype=torch.float64)
        visits = groups.numel()
        _measure[(triton.cdiv(visits, _TILE["VISITS"]),)](
            self.cells, self._has_direction, self.count, self.columns,
            rows, groups, groups.shape[1], visits, squares, GROUP=GROUP, **_TILE,
        )  # fmt: skip
        return squares


def _directions(offsets: Any) -> Any:
    lengths = offsets.norm(dim=1, keepdim=True)
    return offsets / lengths.where(lengths > 0, 1)


@triton.jit(do_not_specialize=["count", "visits_per_row", "visits"])
def _measure(
    cells: tl.tensor,
    has_direction: tl.tensor,
    count: int,
    columns: int,
    rows: tl.tensor,
    groups: tl.tensor,
    visits_per_row: int,
    visits: int,
    squares: tl.tensor,
    GROUP: tl.constexpr,
    VISITS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """A visit is one row's to one group. The tile's axes are visits, members and columns."""
    visit = tl.program_id(0).to(tl.int64) * VISITS + tl.arange(0, VISITS)[:, None, None]
    member = tl.arange(0, GROUP)[None, :, None]
    row = tl.load(rows + visit // visits_per_row, visit < visits, 0)
    other = tl.load(groups + visit, visit < visits, 0) * GROUP + member
    other = tl.where(other < count, other, row)
    sums = tl.zeros((VISITS, GROUP, DEPTH), tl.float64)
    for first in range(0, columns, DEPTH):
        column = first + tl.arange(0, DEPTH)[None, None, :]
        own = tl.load(cells + row * columns + column, column < columns, 0).to(tl.float64)
        offsets = tl.load(cells + other * columns + column, column < columns, 0) - own
        sums += offsets * offsets
    found = tl.sum(sums, axis=2, keep_dims=True)
    if has_direction is not None:
        found = tl.where(tl.load(has_direction + row) & tl.load(has_direction + other), found, 2)
    found = tl.where(other == row, float("inf"), found)
    tl.store(squares + visit * GROUP + member, found, visit < visits)
