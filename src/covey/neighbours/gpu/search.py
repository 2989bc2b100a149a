"""Each row's true nearest others: it measures the groups that the screen cannot rule out."""

from typing import Any

import torch

from covey._types import Array, Floats
from covey.neighbours.gpu.points import GROUP, Points
from covey.neighbours.gpu.screen import GROUPS_MULTIPLE, Screen

# These two keep scratch memory to about 2 GB.
_MOST_MINIMA, _MOST_SQUARES = 1 << 28, 1 << 24
_SPARE_GROUPS, _WIDENING = 8, 4
# Measuring more than this for the average row takes longer than the CPU's search.
_MOST_PAIRS_PER_ROW = 1 << 16


class _BlurredError(Exception):
    """Too many rows lie in large clumps that float16 cannot see into."""


def nearest_on_gpu(values: Array, count: int, origin: Floats | None, device: str) -> Array | None:
    """Each row's `count` nearest, or None if the rows do not fit or the screen is of no use.

    The values must be finite, and in working units.
    """
    try:
        points = Points(values, origin, device)
        with torch.cuda.device(points.cells.get_device()):
            return _Search(points, count).run()
    except (torch.OutOfMemoryError, _BlurredError):
        return None


class _Search:
    def __init__(self, points: Points, count: int) -> None:
        self._points, self._screen, self._count = points, Screen(points), count
        self._nearest = points.cells.new_empty((points.count, count), dtype=torch.int32)

    def run(self) -> Array:
        rows = self._points.count
        blocks = -(-rows * self._screen.groups // _MOST_MINIMA)
        # Each block is an even sample of the rows, so the first shows whether to give up.
        for first in range(blocks):
            self._settle(torch.arange(first, rows, blocks, device=self._nearest.device))
        return self._nearest.cpu().numpy()

    def _settle(self, rows: Any) -> None:
        """Opens more and more of each row's best groups, until the others are ruled out."""
        minima, groups = self._screen.minima(rows), self._screen.groups
        opened = min(self._count + _SPARE_GROUPS, groups)
        budget = len(rows) * max(_MOST_PAIRS_PER_ROW, _WIDENING * opened * GROUP)
        while len(rows):
            budget -= len(rows) * opened * GROUP
            if budget < 0:
                raise _BlurredError
            step = -(-_MOST_SQUARES // (opened * GROUP))
            parts = zip(rows.split(step), minima.split(step), strict=True)
            is_unsure = torch.cat([self._open(*part, opened) for part in parts])
            if opened == groups:
                return
            unsure = is_unsure.nonzero()[:, 0]
            rows, minima, opened = rows[unsure], minima[unsure], min(_WIDENING * opened, groups)

    def _open(self, rows: Any, minima: Any, opened: int) -> Any:
        """Notes the nearest in each row's best groups. Returns whether others may be as near."""
        scores, groups = _least(minima, opened)
        # Ties go to the row's own group and then to the next, so that copies make no hubs.
        home, every = rows[:, None] // GROUP, self._screen.groups
        groups = (((groups - home) % every).sort().values + home) % every
        squares, order = self._points.squares(rows, groups).sort(stable=True)
        best = order[:, : self._count]
        self._nearest[rows] = (groups.gather(1, best // GROUP) * GROUP + best % GROUP).int()
        return scores.amax(dim=1) <= self._screen.ceilings(rows, squares[:, self._count - 1])


def _least(scores: Any, count: int) -> tuple[Any, Any]:
    """Each line's `count` least scores, and their places, in no order."""
    width = scores.shape[1] // GROUPS_MULTIPLE
    if width <= count:
        return scores.topk(count, largest=False, sorted=False)
    # Selection is slow on long lines. Once they are folded, the least lie in the least columns.
    folded = scores.view(len(scores), GROUPS_MULTIPLE, width)
    columns = folded.amin(dim=1).topk(count, largest=False, sorted=False).indices
    starts = torch.arange(0, scores.shape[1], width, device=scores.device)
    places = (columns[:, :, None] + starts).flatten(1)
    least, chosen = scores.gather(1, places).topk(count, largest=False, sorted=False)
    return least, places.gather(1, chosen)
