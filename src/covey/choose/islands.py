"""Finds sets of rows with plainly empty space all round them, whatever their shape."""

import numpy as np

from covey._types import Array
from covey.algorithms.hdbscan import Hierarchy
from covey.neighbours.protocol import SpanningTree

_LEAST_ROWS = 15
_LEAST_SHARE = 0.01
_INNER_SHARE = 0.9


def find_islands(tree: SpanningTree, columns: int) -> Array:
    """An island number per row, or -1. Of islands within islands, the innermost count."""
    count = len(tree.core_distances)
    hierarchy = Hierarchy(tree, max(_LEAST_ROWS, int(_LEAST_SHARE * count)))
    clusters = len(hierarchy.parents)
    # The distance at which a cluster splits, or has lost more than its outermost rows.
    inner = np.zeros(clusters)
    np.maximum.at(inner, hierarchy.parents[:-1], hierarchy.births[:-1])
    for cluster in range(clusters):
        exits = np.sort(hierarchy.exits[hierarchy.homes == cluster])[::-1]
        outermost = int((1 - _INNER_SHARE) * hierarchy.sizes[cluster])
        if outermost < len(exits):
            inner[cluster] = max(inner[cluster], exits[outermost])
    # Chance gaps are widest among few rows, and along a line.
    needed = 1.3 + (6 if columns == 1 else 4) / np.sqrt(hierarchy.sizes) + 0.7 * (columns == 1)
    marked = hierarchy.births > needed * inner
    marked[hierarchy.root] = False
    holds_one = np.zeros(clusters + 1, bool)
    for cluster, parent in enumerate(hierarchy.parents.tolist()):
        holds_one[parent] |= holds_one[cluster] | marked[cluster]
    return hierarchy.topmost(marked & ~holds_one[:-1])[hierarchy.homes]
