"""What empty space says, where Gaussians are the wrong shape to follow it."""

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.hdbscan import Hierarchy
from covey.choose.graph import Graph
from covey.neighbours.protocol import SpanningTree
from covey.neighbours.search import nearest_known

LEAST_ROWS = 15
_LEAST_SHARE = 0.01
_INNER_SHARE = 0.9
_SURE = 0.999


def find_islands(tree: SpanningTree, columns: int) -> Array:
    """Per row, the number of its island, or -1: a set with plainly empty space all round it.

    Of islands within islands, the innermost count.
    """
    count = len(tree.core_distances)
    hierarchy = Hierarchy(tree, max(LEAST_ROWS, int(_LEAST_SHARE * count)))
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


def split_by_islands(graph: Graph, labels: Array, islands: Array) -> Array:
    """Divides each group that holds several islands among them."""
    labels, sizes = labels.copy(), np.bincount(islands + 1)[1:]
    for group in np.unique(labels):
        members = np.flatnonzero(labels == group)
        held = np.flatnonzero(
            np.bincount(islands[members] + 1, minlength=len(sizes) + 1)[1:] > sizes / 2
        )
        if len(held) > 1:
            anchors = members[np.isin(islands[members], held)]
            nearest = nearest_known(
                graph.points[anchors], graph.points[members], "euclidean", np.inf
            )[0]
            labels[members] = labels.max() + 1 + np.searchsorted(held, islands[anchors[nearest]])
    return labels


def follow_gaps(graph: Graph, labels: Array, confidence: Floats) -> Array | None:
    """Labels spread from sure rows along the spanning tree, if they part far fewer neighbours."""
    sure = (
        confidence
        >= np.minimum(
            _SURE,
            [
                np.median(confidence[labels == j]) if j in labels else 1
                for j in range(labels.max() + 1)
            ],
        )[labels]
    )
    owners, members = (
        np.where(sure, labels, -1).tolist(),
        {row: [row] for row in np.flatnonzero(~sure).tolist()},
    )
    leaders = list(range(len(labels)))
    for a, b in graph.tree.ends[np.argsort(graph.tree.lengths)].tolist():
        a, b = (b, a) if owners[a] < 0 else (a, b)
        if owners[b] >= 0:
            continue
        if owners[a] < 0 and len(members[leaders[a]]) < len(members[leaders[b]]):
            a, b = b, a
        moving = members.pop(leaders[b])
        if owners[a] < 0:
            members[leaders[a]] += moving
        for row in moving:
            owners[row], leaders[row] = owners[a], leaders[a]
    spread = np.array(owners)
    before, after = (
        np.count_nonzero(np.diff(found[graph.mutual_edges])) for found in (labels, spread)
    )
    return spread if 2 * after < before else None
