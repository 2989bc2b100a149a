"""HDBSCAN: of DBSCAN's clusters at every eps, keep those that last longest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from covey import _core
from covey._cached import cached_property
from covey._types import NOISE, Array, Floats, Labels, Mask
from covey.neighbours.protocol import SpanningTree
from covey.rows.parallel import gathered, numbered_in_order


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
        condensed = _core.condense(tree.ends, tree.lengths, min_cluster_size)
        self.parents, self.births, self.homes, self.exits = condensed
        self.root = len(self.parents) - 1
        sizes = _core.weigh_labels(self.homes, len(self.parents)).astype(int).tolist()
        for child, parent in enumerate(self.parents[:-1].tolist()):
            sizes[parent] += sizes[child]
        self.sizes = np.array(sizes)

    @cached_property
    def deaths(self) -> Floats:
        """Per cluster, the least distance at which it still stands; above zero if possible."""
        least = np.full(len(self.parents), np.inf)
        exits = self.exits if self.exits.all() else np.where(self.exits > 0, self.exits, np.inf)
        np.minimum.at(least, self.homes, exits)
        np.minimum.at(least, self.parents[:-1], self.births[:-1])
        return np.where(least < np.inf, least, 0)

    def stabilities(self) -> Floats:
        """Per cluster, the sum over its rows of the range of density for which they are in it."""
        unit = min(self.deaths[self.deaths > 0].tolist(), default=1.0)  # so that none overflows
        with np.errstate(divide="ignore"):
            born, spans, parents = unit / self.births, unit / self.exits, self.parents[:-1]
        spans -= gathered(born, self.homes)
        below = np.bincount(parents, self.sizes[:-1] * (born[:-1] - born[parents]), len(born))
        return _core.weigh_labels(self.homes, len(born), spans) + below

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

    tops, deaths = hierarchy.topmost(marked).astype(np.int32), hierarchy.deaths
    chosen, reaches = gathered(tops, hierarchy.homes), np.nextafter(hierarchy.births, 0)
    if marked[root]:  # it holds every row at some distance, so it is taken where it is tightest
        reaches[root] = selection.epsilon or deaths[root]
        chosen[hierarchy.exits > reaches[root]] = NOISE
    labels, clusters = numbered_in_order(chosen)

    probabilities = gathered(deaths, chosen)
    with np.errstate(all="ignore"):  # a row that lasts to the end has 1, even at no distance
        np.fmin(np.divide(probabilities, hierarchy.exits, out=probabilities), 1, out=probabilities)
    probabilities *= labels != NOISE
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
    return numbered_in_order(np.where(kept, groups, NOISE))[0]
