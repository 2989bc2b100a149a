"""From merges to a tree, and from a tree to clusters."""

from heapq import heappush, heappushpop
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._types import Array, Floats, Labels
from covey.rows.local import LocalRows
from covey.rows.sampling import canonical_order


class Merges(NamedTuple):
    """Each merge names one row from each of its two clusters."""

    ends: Array
    heights: Floats

    def as_linkage(self, count: int) -> Floats:
        """The tree over so many rows, lowest merge first. One within a cluster is passed over."""
        order = np.argsort(self.heights, kind="stable")
        return _core.linkage_of(count, self.ends[order], self.heights[order])


class Leaves(NamedTuple):
    """Groups of rows that are merged before all else, at a height of zero."""

    firsts: Array  # a row of each leaf
    of_row: Array

    @classmethod
    def distinct(cls, rows: LocalRows) -> "Leaves":
        """The distinct rows, in an order of their own, so that the rows' order breaks no tie."""
        found = rows.matrix.distinct(rows.count)
        assert found is not None
        firsts, kinds, _ = found
        order = canonical_order(
            rows if len(firsts) == rows.count else LocalRows(rows.values[firsts])
        )
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return cls(firsts[order], places[kinds])

    def weights(self, by_row: Floats | None = None) -> Floats:
        return np.bincount(self.of_row, by_row).astype(np.float64, copy=False)

    def with_rows(self, merges: Merges) -> Merges:
        """The merges of all rows, from those of the leaves."""
        firsts = self.firsts[self.of_row]
        others = np.flatnonzero(firsts != np.arange(len(firsts)))
        ends = np.vstack([np.column_stack([firsts[others], others]), self.firsts[merges.ends]])
        return Merges(ends, np.concatenate([np.zeros(len(others)), merges.heights]))


def most_clusters(linkage: Floats) -> int:
    """How many clusters a cut can give without parting equal rows."""
    heights = linkage[:, 2]
    return 1 + int(np.count_nonzero(heights) if heights[:1].sum() == 0 else len(heights))


def cut_distinct(linkage: Floats, k: int) -> Labels:
    """k clusters, or fewer if so many would part equal rows."""
    return cut(linkage, min(k, most_clusters(linkage)))


def cut(linkage: Floats, k: int, *, in_order: bool = False) -> Labels:
    """The clusters before the last k - 1 merges.

    They are numbered as scikit-learn does: by their places in a heap, or `in_order` of forming.
    """
    count, children = len(linkage) + 1, linkage[:, :2].astype(np.intp)
    heap = [2 - 2 * count]
    for first, second in children[count - k :][::-1].tolist():
        heappush(heap, -first)
        heappushpop(heap, -second)
    heads = np.sort(np.negative(heap)) if in_order else np.negative(heap)

    nodes = np.arange(2 * count - k)
    ancestors = nodes.copy()
    ancestors[children[: count - k]] = nodes[count:, None]
    while not np.array_equal(higher := ancestors[ancestors], ancestors):
        ancestors = higher
    labels = np.empty(len(nodes), np.int32)
    labels[heads] = np.arange(k)
    return labels[ancestors[:count]]
