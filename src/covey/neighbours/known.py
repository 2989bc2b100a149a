"""Fitted rows, among which new rows look for their nearest, call after call."""

from typing import NamedTuple

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.neighbours.metrics import Metric, embedded
from covey.neighbours.search import FEW_COLUMNS, nearest_known
from covey.rows.duplicates import merge_duplicates
from covey.rows.local import LocalRows
from covey.rows.units import Extent, Units

# So many new rows are sooner looked up one by one than searched along with the known ones. In few
# columns, so is this share of their number.
_FEW_ROWS, _SMALL_SHARE = 32, 0.5


class _Tree(NamedTuple):
    rows: LocalRows
    space: _core.Space
    numbers: Array  # of its rows among the known, and then -1


class KnownRows:
    """Keeps a tree of the rows, which must not change."""

    def __init__(self, values: Array, metric: str) -> None:
        self._values, self._metric = values, metric

    def nearest(self, new: Array, radius: float) -> tuple[Array, Floats]:
        """As `nearest_known`."""
        count, columns = self._values.shape
        most = _FEW_ROWS + (_SMALL_SHARE * count if columns <= FEW_COLUMNS else 0)
        if count and len(new) <= most:
            (rows, space, numbers), others = self._tree, embedded(new, self._metric)
            both = Extent(np.minimum(rows.low, others.low), np.maximum(rows.high, others.high), 0)
            if not (rows.units.length or others.units.length or Units.suiting(both).length):
                metric = Metric(self._metric, rows.units)
                found, reduced = space.find_nearest_to(others.matrix, metric.limit(radius))
                return numbers[found], metric.distances(reduced)
        return nearest_known(self._values, new, self._metric, radius)

    @cached_property
    def _tree(self) -> _Tree:
        merged = merge_duplicates(self._values, None, shrink=1)
        rows = embedded(merged.values if merged else self._values, self._metric)
        numbers = np.append(merged.firsts if merged else np.arange(rows.count), -1)
        return _Tree(rows, _core.Space(rows.matrix, self._metric == "manhattan"), numbers)
