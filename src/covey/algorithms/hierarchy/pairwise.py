"""Single, average and complete linkage, which go by the distances between pairs of rows."""

import numpy as np

from covey import _core
from covey._threads import alone
from covey._types import Array, Floats
from covey.algorithms.hierarchy.tree import Leaves, Merges
from covey.neighbours.pairs import CoordinatePairs, KernelPairs, Pairs

# Up to this many rows, a matrix is small, and quicker than a search for the spanning tree.
_FEW_ROWS = 500


def pairwise_linkage(pairs: Pairs, rule: str) -> Floats:
    if not isinstance(pairs, KernelPairs):
        return _merges(pairs, np.ones(pairs.count), rule).as_linkage(pairs.count)
    leaves = Leaves.distinct(pairs.rows)
    merges = _merges(pairs.subset(leaves.firsts), leaves.weights(), rule)
    return leaves.with_rows(merges).as_linkage(pairs.count)


def connected_pairwise_linkage(pairs: Pairs, rule: str, edges: Array) -> Floats:
    """The tree where only the distances along these edges count, as in scikit-learn."""
    lengths = pairs.along(edges)
    if rule == "single":
        return Merges(edges, lengths).as_linkage(pairs.count)
    merges = _core.merge_along_edges(pairs.count, edges, lengths, _core.Rule[rule])
    return _core.linkage_of(pairs.count, *merges)


def _merges(pairs: Pairs, weights: Floats, rule: str) -> Merges:
    if rule == "single" and isinstance(pairs, CoordinatePairs) and pairs.count > _FEW_ROWS:
        # Threads would race to choose between equal edges.
        tree = alone(lambda search: search.spanning_tree(1, alpha=1), pairs.neighbours())
        return Merges(tree.ends, tree.lengths)
    return Merges(*_core.chain_matrix(pairs.matrix(), weights, _core.Rule[rule]))
