"""HDBSCAN: of DBSCAN's clusters at every eps, keep those that last longest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from covey import _core
from covey._types import NOISE, Array, Floats, Labels, Mask
from covey.algorithms.dbscan import numbered_in_order
from covey.neighbours.protocol import SpanningTree


@dataclass(frozen=True)
class Selection:
    min_cluster_size: int = 5
    method: Literal["eom", "leaf"] = "eom"
    epsilon: float = 0.0
    max_cluster_size: int | None = None
    allow_single_cluster: bool = False


@dataclass(frozen=True)
class HDBSCANFit:
    labels: Labels
    probabilities: Floats
    reaches: Floats  # per cluster: a row joins it if its reachability is at most this


class Hierarchy:
    """The clusters of at least a given size, at all distances. Children come before parents.

    A cluster is born when the distance falls below `births`; a row leaves its last cluster, which
    is `homes`, when it falls below `exits`. Density is one over distance.
    """

    def __init__(self, tree: SpanningTree, min_cluster_size: int) -> None:
        order = np.argsort(tree.lengths)
        self.parents, self.births, self.homes, self.exits = _core.condense(
            tree.ends.take(order, axis=0), tree.lengths[order], min_cluster_size
        )
        self.root = len(self.parents) - 1
        sizes = np.bincount(self.homes, minlength=len(self.parents)).tolist()
        for child, parent in enumerate(self.parents[:-1].tolist()):
            sizes[parent] += sizes[child]
        self.sizes = np.array(sizes)
        positive = tree.lengths[(tree.lengths > 0) & (tree.lengths < np.inf)]
        self._unit = positive.min() if len(positive) else 1.0

    def densities(self, distances: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self._unit / np.abs(distances)  # a given matrix may hold -0

    def stabilities(self) -> Floats:
        """Per cluster, the sum over its rows of the range of density for which they are in it."""
        born, parents = self.densities(self.births), self.parents[:-1]
        own = np.bincount(self.homes, self.densities(self.exits) - born[self.homes], len(born))
        below = np.bincount(parents, self.sizes[:-1] * (born[:-1] - born[parents]), len(born))
        return np.add(own, below, dtype=np.float64)

    def deaths(self) -> Floats:
        """Per cluster, the least distance at which it still stands; above zero if possible."""
        least = np.full(len(self.parents), np.inf)
        np.minimum.at(least, self.homes, np.where(self.exits > 0, self.exits, np.inf))
        np.minimum.at(least, self.parents[:-1], self.births[:-1])
        return np.where(least < np.inf, least, 0)

    def topmost(self, marked: Mask) -> Array:
        """For each cluster, its highest marked ancestor or itself, or -1."""
        tops = [*np.where(marked, np.arange(len(marked)), -1).tolist(), -1]
        for child, parent in reversed(list(enumerate(self.parents.tolist()))):
            if tops[parent] >= 0:
                tops[child] = tops[parent]
        return np.array(tops[:-1])


def fit_hdbscan(tree: SpanningTree, selection: Selection) -> HDBSCANFit:
    """Select HDBSCAN's clusters, and number them in the order of their first row."""
    hierarchy = Hierarchy(tree, selection.min_cluster_size)
    root = hierarchy.root
    if selection.method == "eom":
        marked = _most_stable(hierarchy, selection)
    else:
        marked = np.bincount(hierarchy.parents[:-1], minlength=root + 1) == 0
        marked[root] &= selection.allow_single_cluster
    marked &= hierarchy.sizes >= selection.min_cluster_size
    if selection.epsilon > 0:
        marked = _no_finer_than(hierarchy, marked, selection)

    chosen, deaths = hierarchy.topmost(marked)[hierarchy.homes], hierarchy.deaths()
    reaches = np.nextafter(hierarchy.births, 0)
    # The root holds every row at some distance, so it is taken where it is tightest.
    reaches[root] = selection.epsilon or deaths[root]
    chosen[hierarchy.exits > reaches[chosen]] = NOISE
    labels = numbered_in_order(chosen)

    members = labels != NOISE
    clusters = np.empty(labels.max() + 1, int)
    clusters[labels[members]] = chosen[members]
    probabilities = members.astype(np.float64)
    fading = members & (hierarchy.exits > deaths[chosen])
    probabilities[fading] = deaths[chosen[fading]] / hierarchy.exits[fading]
    return HDBSCANFit(labels, probabilities, reaches[clusters])


def selection_for(tree: SpanningTree, k: int) -> Selection:
    """Of the least cluster sizes that give k clusters, a middling one."""
    sizes = np.unique(np.geomspace(2, max(len(tree.core_distances) // k, 2), 24).astype(int))
    for method in ("eom", "leaf"):
        options = [Selection(size, method, allow_single_cluster=k == 1) for size in sizes.tolist()]
        if fitting := [option for option in options if len(fit_hdbscan(tree, option).reaches) == k]:
            return fitting[len(fitting) // 2]
    raise ValueError(f"no least cluster size gives {k} clusters with HDBSCAN; try another method")


def _most_stable(hierarchy: Hierarchy, selection: Selection) -> Mask:
    """Marks each cluster that is at least as stable as the best choice among its descendants."""
    allowed = hierarchy.sizes <= (selection.max_cluster_size or np.inf)
    allowed[hierarchy.root] &= selection.allow_single_cluster
    marked = allowed.tolist()
    below = [0.0] * (len(marked) + 1)
    stabilities, parents = hierarchy.stabilities().tolist(), hierarchy.parents.tolist()
    for cluster, (own, parent) in enumerate(zip(stabilities, parents, strict=True)):
        # The allowance keeps the order of a sum from deciding a tie.
        marked[cluster] &= own >= below[cluster] * (1 - 1e-10)
        below[parent] += own if marked[cluster] else below[cluster]
    return np.array(marked)


def _no_finer_than(hierarchy: Hierarchy, marked: Mask, selection: Selection) -> Mask:
    """Replaces each cluster that is born within epsilon by its first ancestor that is not."""
    marks = marked.tolist()
    births = hierarchy.births.tolist()
    for cluster, parent in enumerate(hierarchy.parents[:-1].tolist()):
        may_rise = parent != hierarchy.root or selection.allow_single_cluster
        if marks[cluster] and births[cluster] <= selection.epsilon and may_rise:
            marks[parent] = True
    return np.array(marks)


def cut(tree: SpanningTree, distance: float, min_cluster_size: int) -> Labels:
    """DBSCAN's core rows at this eps, in clusters of at least the given size."""
    count = len(tree.core_distances)
    ends = tree.ends[tree.lengths <= distance].astype(np.int32)
    graph = sparse.coo_array((np.ones(len(ends), bool), tuple(ends.T)), shape=(count, count))
    groups = csgraph.connected_components(graph, directed=False)[1]
    kept = (np.bincount(groups)[groups] >= min_cluster_size) & (tree.core_distances <= distance)
    return numbered_in_order(np.where(kept, groups, NOISE))
