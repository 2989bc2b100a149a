"""Neighbours among coordinates, by the native search."""

import numpy as np

from covey import _core
from covey._types import Array, Floats, Mask
from covey.neighbours.metrics import Metric, embedded
from covey.neighbours.protocol import SpanningTree
from covey.rows.blocks import CentredBlocks
from covey.rows.duplicates import merge_duplicates
from covey.rows.local import LocalRows

# Up to this many columns the tree measures rows itself. Beyond, a screen is quicker.
_FEW_COLUMNS = 7
_GUIDE_AXES = 10
_KEPT_NEIGHBOURS = 16


class CoordinateNeighbours:
    """The `Neighbours` of an array's rows.

    The native search numbers its own "places": the distinct rows, in the order of its tree.
    """

    def __init__(self, values: Array, metric: str) -> None:
        rows = embedded(values, metric)
        self.count = rows.count
        self._metric = Metric(metric, rows.units)
        merged = merge_duplicates(rows.values, None, shrink=1)
        self._space = _space_of(LocalRows(merged.values) if merged else rows, metric)
        order = self._space.order()
        self._copies = merged.weights[order] if merged else None
        self._row_of_place = merged.firsts[order] if merged else order
        place_of_kind = np.empty(len(order), np.uint32)
        place_of_kind[order] = np.arange(len(order), dtype=np.uint32)
        self._place_of_row = place_of_kind[merged.kinds] if merged else place_of_kind

    def weights_within(self, radius: float, weights: Floats | None, enough: float) -> Floats:
        by_place = self._copies if weights is None else np.bincount(self._place_of_row, weights)
        totals = self._space.weigh_neighbourhoods(self._metric.limit(radius), by_place, enough)
        return totals.take(self._place_of_row)

    def groups_within(self, radius: float, members: Mask) -> Array:
        groups = self._space.connect_members(self._metric.limit(radius), self._places(members))
        return np.where(members, groups.take(self._place_of_row), -1)

    def nearest(self, radius: float, seekers: Mask, sources: Mask) -> tuple[Array, Floats]:
        source_rows = self._row_of_place
        if self._copies is not None:  # the first copy of a row need not be a source
            source_rows = source_rows.copy()
            source_rows[self._place_of_row[sources]] = np.flatnonzero(sources)
        found, reduced = self._space.find_nearest(
            self._metric.limit(radius), self._places(seekers), self._places(sources)
        )
        places = self._place_of_row[seekers]
        found = found[places]
        nearest = np.where(found >= 0, source_rows[found].astype(np.intp), -1)
        return nearest, self._metric.distances(reduced[places])

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        metric = self._metric
        kept = min(min_samples, _KEPT_NEIGHBOURS) if alpha >= 1 else 0
        floors, neighbours = self._space.find_k_nearest(min_samples, self._copies, kept)
        cores = metric.distances(floors)
        # Dividing the distances by alpha gives the same tree as multiplying the core distances.
        floors = floors if alpha == 1 else metric.reduced(alpha * cores)
        ends, reduced = self._space.find_spanning_tree(floors, neighbours)
        lengths = metric.distances(reduced)
        if alpha != 1:
            at_floor = reduced == floors[ends].max(axis=1)
            lengths = np.maximum(np.where(at_floor, 0, lengths / alpha), cores[ends].max(axis=1))
        ends, cores = self._row_of_place[ends], cores.take(self._place_of_row)
        if self._copies is not None:
            firsts = self._row_of_place[self._place_of_row]
            repeats = np.flatnonzero(firsts != np.arange(self.count)).astype(np.uint32)
            ends = np.vstack([ends, np.column_stack([repeats, firsts[repeats]])])
            lengths = np.append(lengths, cores[repeats])
        return SpanningTree(ends, lengths, cores)

    def _places(self, rows: Mask) -> Mask:
        """The places that any of these rows has."""
        if self._copies is None:
            return rows.take(self._row_of_place)
        places = np.zeros(len(self._row_of_place), bool)
        places[self._place_of_row[rows]] = True
        return places


def nearest_known(known: Array, new: Array, metric: str, radius: float) -> tuple[Array, Floats]:
    """For each new row, the nearest known row within the radius or else -1, and the distance."""
    embedded(new, metric)  # so that an error names the row as the caller numbers it
    is_new = np.arange(len(known) + len(new)) >= len(known)
    return CoordinateNeighbours(np.vstack([known, new]), metric).nearest(radius, is_new, ~is_new)


def _space_of(rows: LocalRows, metric: str) -> _core.Space:
    if metric == "manhattan" or rows.columns <= _FEW_COLUMNS:
        return _core.Space(rows.matrix, metric == "manhattan")
    axes = rows.leading_axes(min(_GUIDE_AXES, rows.columns))
    guide = CentredBlocks(rows, rows.origin).projected(axes, np.float64, np.float64)
    # The tree leaves each row a share of the others to be compared with.
    return _core.Space(rows.screen(rows.count // 4, passes=3), _core.Matrix(guide))
