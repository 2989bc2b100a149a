"""Each row's true nearest others: it measures the groups that the screen cannot rule out."""

from typing import Any

import torch

from covey._types import Array, Floats
from covey.neighbours.gpu.points import GROUP, Points
from covey.neighbours.gpu.screen import GROUPS_MULTIPLE, Screen

# These two keep scratch memory to about 2 GB.
_MOST_BOUNDS, _MOST_SQUARES = 1 << 28, 1 << 24
_SPARE_GROUPS, _WIDENING = 8, 4
# Measuring more than this for the average row would likely take longer than the CPU's search.
_MOST_PAIRS_PER_ROW = 1 << 16


class _BlurredError(Exception):
    """Too many rows lie in large clumps that float16 cannot see into."""


def nearest_on_gpu(values: Array, count: int, origin: Floats | None, device: str) -> Array | None:
    """Each row's `count` nearest, or None if the rows do not fit or the screen is of no use.

    The values must be finite, and in working units.
    """
    try:
        return _Search(Points(values, origin, device), count).run()
    except (torch.OutOfMemoryError, _BlurredError):
        return None


class _Search:
    def __init__(self, points: Points, count: int) -> None:
        self._points, self._screen, self._count = points, Screen(points), count
        self._nearest = points.empty(points.count, count, dtype=torch.int32)

    def run(self) -> Array:
        rows = self._points.count
        blocks = -(-rows * self._screen.groups // _MOST_BOUNDS)
        # Each block is an even sample of the rows, so the first shows whether to give up.
        for first in range(blocks):
            self._settle(torch.arange(first, rows, blocks, device=self._points.device))
        return self._points.fetched(self._nearest)

    def _settle(self, rows: Any) -> None:
        """Opens more and more of each row's best groups, until the others are ruled out."""
        bounds, groups = self._screen.bounds(rows), self._screen.groups
        opened = min(self._count + _SPARE_GROUPS, groups)
        budget = len(rows) * max(_MOST_PAIRS_PER_ROW, _WIDENING * opened * GROUP)
        while len(rows):
            budget -= len(rows) * opened * GROUP
            if budget < 0:
                raise _BlurredError
            step = -(-_MOST_SQUARES // (opened * GROUP))
            parts = zip(rows.split(step), bounds.split(step), strict=True)
            is_unsure = torch.cat([self._open(*part, opened) for part in parts])
            if opened == groups:
                return
            unsure = is_unsure.nonzero()[:, 0]
            rows, bounds, opened = rows[unsure], bounds[unsure], min(_WIDENING * opened, groups)

    def _open(self, rows: Any, bounds: Any, opened: int) -> Any:
        """Notes the nearest in each row's best groups. Returns whether others may be as near."""
        least, groups = _least(bounds, opened)
        # Ties go to the row's own group and then to the next, so that copies make no hubs.
        home, every = rows[:, None] // GROUP, self._screen.groups
        groups = (((groups - home) % every).sort().values + home) % every
        squares, order = self._points.squares_to(rows, groups).sort(stable=True)
        best = order[:, : self._count]
        self._nearest[rows] = (groups.gather(1, best // GROUP) * GROUP + best % GROUP).int()
        return least.amax(dim=1) <= self._screen.scaled(squares[:, self._count - 1].sqrt())


def _least(bounds: Any, count: int) -> tuple[Any, Any]:
    """Each line's `count` least bounds, and their places, in no order."""
    width = bounds.shape[1] // GROUPS_MULTIPLE
    if width <= count:
        return bounds.topk(count, largest=False, sorted=False)
    # Selection is slow on long lines. Once they are folded, the least lie in the least columns.
    folded = bounds.view(len(bounds), GROUPS_MULTIPLE, width)
    columns = folded.amin(dim=1).topk(count, largest=False, sorted=False).indices
    starts = torch.arange(0, bounds.shape[1], width, device=bounds.device)
    places = (columns[:, :, None] + starts).flatten(1)
    least, chosen = bounds.gather(1, places).topk(count, largest=False, sorted=False)
    return least, places.gather(1, chosen)
