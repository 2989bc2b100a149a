"""Ward's method in linear memory, by rounds that merge all reciprocal nearest neighbours.

A merged cluster is never nearer to another than the nearer of its parts was. So such pairs are in
the tree whatever else merges, and only clusters whose partner has merged need to search again.
"""

import numpy as np

from covey import _core
from covey._progress import Progress, no_progress
from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import Leaves, Merges
from covey.neighbours.search import space_of
from covey.rows.local import LocalRows
from covey.rows.units import Extent

# Up to this many clusters, a round costs more to set up than merging them one by one.
_FEW_CLUSTERS = 600
# Where each row's nearest is the next, or all have the same, rounds merge less than this share.
_LEAST_SHARE = 0.01
_LEAST_WEIGHT = 1e-100  # whose inverse leaves room for any squared distance


def ward_linkage(rows: LocalRows, progress: Progress = no_progress) -> Floats:
    """Ward's tree. Weights act as repeated rows, but its last column counts each row once."""
    leaves = Leaves.distinct(rows)
    merges = ward_merges(rows.take(leaves.firsts), leaves.weights(rows.weights), progress)
    return leaves.linkage(merges._replace(heights=heights_of(merges.heights, rows)))


def connected_ward_linkage(rows: LocalRows, edges: Array) -> Floats:
    """Ward's tree where only clusters that an edge joins may merge. Heights may then fall."""
    means = rows.take(slice(None))
    centroids = _core.Centroids(means, np.zeros_like(means), np.ones(rows.count))
    ends, costs = centroids.merge_along_edges(edges)
    return _core.linkage_of(rows.count, ends, heights_of(costs, rows))


def heights_of(costs: Floats, rows: LocalRows) -> Floats:
    """SciPy's heights in the user's units, from rises in the sum of squares in working units."""
    return rows.units.from_working(np.sqrt(2 * costs)) * 2 ** (-rows.units.weight / 2)


def ward_merges(points: Floats, weights: Floats, progress: Progress) -> Merges:
    """All merges of weighted points in working units, with their costs as heights."""
    clusters = _Clusters(points, np.maximum(weights, _LEAST_WEIGHT))
    while clusters.count > _FEW_CLUSTERS:
        progress("Merging", len(points) - clusters.count, len(points))
        before = clusters.count
        clusters.merge_reciprocal()
        if before - clusters.count < _LEAST_SHARE * before:
            clusters.merge_in_chain(clusters.count // 2)
    if clusters.count > 1:
        clusters.merge_in_chain(clusters.count - 1)
    return Merges(np.concatenate(clusters.ends), np.concatenate(clusters.costs))


class _Clusters:
    """The clusters that are left, each under the number of one of its points."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        low, high = _core.Matrix(points).column_ranges()
        # Searches allow for the rounding of large values, so columns are shifted if that is exact.
        shift = np.where(high - low <= np.minimum(abs(low), abs(high)), low, 0)
        self._extent = Extent(low - shift, high - shift, 0)
        self._means = np.subtract(points, shift, order="C")
        self._residues, self._weights = np.zeros(points.shape), weights
        self._numbers = np.arange(len(points), dtype=np.uint32)
        self._partners, self._seekers = self._numbers.copy(), np.ones(len(points), bool)
        self.ends: list[Array] = [np.zeros((0, 2), np.uint32)]
        self.costs: list[Floats] = [np.zeros(0)]

    @property
    def count(self) -> int:
        return len(self._numbers)

    def merge_reciprocal(self) -> None:
        centroids, partners = self._centroids(), self._partners
        space = space_of(LocalRows(self._means, extent=self._extent), "euclidean")
        centroids.find_partners(space, self._seekers, partners)
        own = np.arange(self.count, dtype=np.uint32)
        kept = own[(partners[partners] == own) & (own < partners)]
        ends = np.column_stack([kept, partners[kept]])
        self._record(ends, centroids.merge(ends))

    def merge_in_chain(self, merges: int) -> None:
        self._record(*self._centroids().chain(merges))

    def _centroids(self) -> _core.Centroids:
        return _core.Centroids(self._means, self._residues, self._weights)

    def _record(self, ends: Array, costs: Floats) -> None:
        """Note merges that have been made, and drop the second cluster of each."""
        self.ends.append(self._numbers[ends])
        self.costs.append(costs)
        has_merged, is_left = np.zeros(self.count, bool), self._weights > 0
        has_merged[ends] = True
        left, places = np.flatnonzero(is_left), np.cumsum(is_left, dtype=np.uint32) - 1
        partners = self._partners[left]
        self._seekers, self._partners = has_merged[left] | has_merged[partners], places[partners]
        self._means, self._residues = self._means.take(left, 0), self._residues.take(left, 0)
        self._weights, self._numbers = self._weights[left], self._numbers[left]
