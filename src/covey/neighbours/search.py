"""Neighbours among coordinates, by the native search."""

import numpy as np

from covey import _core
from covey._types import Array, Floats, Mask
from covey.neighbours.metrics import Metric, embedded
from covey.neighbours.protocol import SpanningTree
from covey.rows.blocks import CentredBlocks
from covey.rows.duplicates import merge_duplicates
from covey.rows.local import LocalRows
from covey.rows.parallel import gathered
from covey.rows.sketch import Sketch

# Up to this many columns the tree measures rows itself. Beyond, a screen is quicker.
FEW_COLUMNS = 7
_GUIDE_AXES = 10
_KEPT_NEIGHBOURS = 16


class CoordinateNeighbours:
    """The `Neighbours` of an array's rows.

    The native search numbers its own points: the distinct rows, in the order of its tree.
    """

    def __init__(self, values: Array, metric: str) -> None:
        rows = embedded(values, metric)
        self.count = rows.count
        self._metric = Metric(metric, rows.units)
        merged = merge_duplicates(rows.values, None, shrink=1)
        points = LocalRows(merged.values) if merged else rows
        self._space = Arrangement(points, metric).space(points)
        order, places = self._space.order_and_places()
        self._copies = gathered(merged.weights, order) if merged else None
        self._row_of_point = gathered(merged.firsts, order) if merged else order
        self._point_of_row = gathered(places, merged.kinds) if merged else places

    def point_weights(self, weights: Floats | None) -> Floats | None:
        if weights is None:
            return self._copies
        return np.bincount(self._point_of_row, weights).astype(np.float64, copy=False)

    def by_row(self, by_point: Array) -> Array:
        return gathered(by_point, self._point_of_row)

    def weights_within(self, radius: float, weights: Floats | None, enough: float) -> Floats:
        return self._space.weigh_neighbourhoods(self._metric.limit(radius), weights, enough)

    def groups_within(self, radius: float, members: Mask) -> Array:
        return self._space.connect_members(self._metric.limit(radius), members)

    def nearest(self, radius: float, seekers: Mask, sources: Mask) -> Array:
        return self._space.find_nearest(self._metric.limit(radius), seekers, sources)[0][seekers]

    def nearest_earlier(self, radius: float, known: int) -> tuple[Array, Floats]:
        """For each row from `known` on, the nearest of those before it or else -1, and how far."""
        # A point's own row is the first that has it, so a point is known if that row is.
        sources, points = self._row_of_point < known, self._point_of_row[known:]
        seekers = np.zeros_like(sources)
        seekers[points] = True
        found, reduced = self._space.find_nearest(self._metric.limit(radius), seekers, sources)
        found = found[points]
        nearest = np.where(found >= 0, self._row_of_point[found].astype(np.intp), -1)
        return nearest, self._metric.distances(reduced[points])

    def k_nearest(self, k: int) -> Array:
        """Each row's k nearest, from itself outwards. Equal rows go by the first one."""
        points = self._space.find_k_nearest(k, self._copies, k, True)[1]
        return self.by_row(gathered(self._row_of_point, points)).astype(np.intp)

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        metric = self._metric
        kept = min(min_samples, _KEPT_NEIGHBOURS) if alpha >= 1 else 0
        floors, neighbours = self._space.find_k_nearest(min_samples, self._copies, kept, False)
        cores = metric.distances(floors)
        # Dividing the distances by alpha gives the same tree as multiplying the core distances.
        floors = floors if alpha == 1 else metric.reduced(alpha * cores)
        ends, reduced = self._space.find_spanning_tree(floors, neighbours)
        lengths = metric.distances(reduced)
        if alpha != 1:
            at_floor = reduced == floors[ends].max(axis=1)
            lengths = np.maximum(np.where(at_floor, 0, lengths / alpha), cores[ends].max(axis=1))
        ends, cores = gathered(self._row_of_point, ends), self.by_row(cores)
        if self._copies is not None:
            firsts = self.by_row(self._row_of_point)
            repeats = np.flatnonzero(firsts != np.arange(self.count)).astype(np.uint32)
            ends = np.vstack([ends, np.column_stack([repeats, firsts[repeats]])])
            lengths = np.append(lengths, cores[repeats])
        return SpanningTree(ends, lengths, cores)


def nearest_known(known: Array, new: Array, metric: str, radius: float) -> tuple[Array, Floats]:
    """For each new row, the nearest known row within the radius or else -1, and the distance."""
    embedded(new, metric)  # so that an error names the row as the caller numbers it
    return CoordinateNeighbours(np.vstack([known, new]), metric).nearest_earlier(radius, len(known))


class Arrangement:
    """How rows are arranged for the native searches. It suits other rows that are like them."""

    def __init__(self, rows: LocalRows, metric: str = "euclidean") -> None:
        self._is_manhattan = metric == "manhattan"
        self._guide_axes: Floats | None = None
        self._sketch = Sketch()
        if not self._is_manhattan and rows.columns > FEW_COLUMNS:
            self._guide_axes = rows.leading_axes(min(_GUIDE_AXES, rows.columns))
            # Fewer points than a row really meets, as a pair let through costs a trip to memory.
            self._sketch = rows.sketch(max(rows.count // 12, 1), passes=20, may_round=False)

    def space(self, rows: LocalRows) -> _core.Space:
        if self._guide_axes is None:
            return _core.Space(rows.matrix, self._is_manhattan)
        guide = CentredBlocks(rows, rows.origin).projected(self._guide_axes, np.float64)
        return _core.Space(rows.screen_on(self._sketch), _core.Matrix(guide))
