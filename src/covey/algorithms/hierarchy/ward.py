"""Ward's method in linear memory, by rounds that merge all reciprocal nearest neighbours.

A merged cluster is never nearer to another than the nearer of its parts was. So such pairs are in
the tree whatever else merges, and only clusters whose partner has merged need to search again.
"""

import numpy as np

from covey import _core
from covey._progress import Progress, no_progress
from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import Leaves, Merges
from covey.neighbours.search import FEW_COLUMNS, Arrangement
from covey.rows.local import LocalRows
from covey.rows.units import Extent

# Up to this many clusters, a round costs more to set up than merging them one by one.
_FEW_CLUSTERS = 600
# Where each row's nearest is the next, or all have the same, rounds make few merges for their
# work. Below this yield a chain makes the next tenth: its searches are slower, but few.
_LEAST_YIELD = 0.01
_LEAST_WEIGHT = 1e-100  # whose inverse leaves room for any squared distance


def ward_linkage(rows: LocalRows, progress: Progress = no_progress) -> Floats:
    """Ward's tree. Weights act as repeated rows, but its last column counts each row once."""
    return ward_merges(rows, progress).as_linkage(rows.count)


def ward_merges(rows: LocalRows, progress: Progress) -> Merges:
    leaves = Leaves.distinct(rows)
    weights = np.maximum(leaves.weights(rows.weights), _LEAST_WEIGHT)
    ends, costs = _merge_all(rows.take(leaves.firsts), weights, progress)
    return leaves.with_rows(Merges(ends, _heights(costs, rows)))


def connected_ward_linkage(rows: LocalRows, edges: Array) -> Floats:
    """Ward's tree where only clusters that an edge joins may merge. Heights may then fall."""
    means = np.array(rows.values, np.float64, order="C")
    centroids = _core.Centroids(means, np.zeros_like(means), np.ones(rows.count))
    ends, costs = centroids.merge_along_edges(edges)
    return _core.linkage_of(rows.count, ends, _heights(costs, rows))


def _heights(costs: Floats, rows: LocalRows) -> Floats:
    """SciPy's heights in the user's units, from rises in the sum of squares in working units."""
    return rows.units.from_working(np.sqrt(2 * costs)) * 2 ** (-rows.units.weight / 2)


def _merge_all(points: Floats, weights: Floats, progress: Progress) -> tuple[Array, Floats]:
    """The ends and the cost of each merge."""
    if len(points) <= _FEW_CLUSTERS:
        distances = np.empty((len(points), len(points)))
        _core.Matrix(points).distances(points, distances)
        return _core.chain_ward_matrix(distances, weights)
    clusters = _Clusters(points, weights)
    while clusters.count > _FEW_CLUSTERS:
        progress("Merging", len(points) - clusters.count, len(points))
        work = clusters.work_of_round
        if clusters.merge_reciprocal() < _LEAST_YIELD * work:
            clusters.merge_in_chain(clusters.count // 10)
    clusters.merge_in_chain(clusters.count - 1)
    return np.concatenate(clusters.ends), np.concatenate(clusters.costs)


class _Clusters:
    """The clusters that are left, each numbered by one of its points. It overwrites `points`."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        low, high = _core.Matrix(points).column_ranges()
        # Searches allow for the rounding of large values, so columns are shifted if that is exact.
        shift = np.where(high - low <= np.minimum(abs(low), abs(high)), low, 0)
        self._extent = Extent(low - shift, high - shift, 0)
        self._means = np.ascontiguousarray(points)
        self._means -= shift
        self._residues, self._weights = np.zeros(points.shape), weights
        self._numbers = np.arange(len(points), dtype=np.uint32)
        self._partners, self._seekers = self._numbers.copy(), np.ones(len(points), bool)
        self._arrangement: Arrangement | None = None
        self.ends: list[Array] = []
        self.costs: list[Floats] = []

    @property
    def count(self) -> int:
        return len(self._numbers)

    @property
    def work_of_round(self) -> float:
        """In searches. Arranging a cluster costs about one, or far less of one in many columns."""
        share = 1 if self._means.shape[1] <= FEW_COLUMNS else 0.1
        return np.count_nonzero(self._seekers) + share * self.count

    def merge_reciprocal(self) -> int:
        """Merge every two clusters that choose each other, and say how many pairs did."""
        centroids, partners = self._centroids(), self._partners
        rows = LocalRows(self._means, extent=self._extent)
        self._arrangement = self._arrangement or Arrangement(rows)
        centroids.find_partners(self._arrangement.space(rows), self._seekers, partners)
        self._seekers[:] = False
        own = np.arange(self.count, dtype=np.uint32)
        kept = own[(partners[partners] == own) & (own < partners)]
        ends = np.column_stack([kept, partners[kept]])
        self._record(ends, centroids.merge(ends))
        return len(ends)

    def merge_in_chain(self, merges: int) -> None:
        self._record(*self._centroids().chain(merges))

    def _centroids(self) -> _core.Centroids:
        return _core.Centroids(self._means, self._residues, self._weights)

    def _record(self, ends: Array, costs: Floats) -> None:
        """Note merges that have been made, and drop the second cluster of each."""
        self.ends.append(self._numbers[ends])
        self.costs.append(costs)
        has_merged, left = np.zeros(self.count, bool), np.flatnonzero(self._weights)
        has_merged[ends] = True
        places = np.zeros(self.count, np.uint32)
        places[left] = np.arange(len(left))
        places[ends[:, 1]] = places[ends[:, 0]]  # a partner that merged is still a good guess
        self._seekers = (self._seekers | has_merged | has_merged[self._partners])[left]
        self._partners = places[self._partners[left]]
        self._means, self._residues = self._means.take(left, 0), self._residues.take(left, 0)
        self._weights, self._numbers = self._weights[left], self._numbers[left]
