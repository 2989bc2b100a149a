"""Finds groups with no parameters: fit many Gaussians, and join those with no valley between."""

import numpy as np
from scipy.special import chdtri

from covey._blas import one_blas_thread
from covey._types import NOISE, Array, Floats
from covey.choose.graph import Graph
from covey.choose.islands import find_islands, follow_gaps, split_by_islands
from covey.choose.one_cloud import best_single_cloud
from covey.choose.pieces import MOST_PIECES, Cover, Coverer
from covey.choose.valleys import find_links, joined, standard_distances, typical_radii
from covey.choose.view import View
from covey.model.fit import Fit, Verdict
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres, Mixture
from covey.neighbours.search import nearest_known
from covey.rows.local import LocalRows

FEWEST_ROWS = 10
# In neighbour radii: unless they are strays, rows under this much sparser than their group are its
# anchors. Outside its Gaussians, a group reaches this far from them.
_SPARSE, _REACH = 2.5, 1.5
_FALSE_NOISE = 0.005  # rows expected outside Gaussian groups, before strays are left out of the fit
_LEAST_GROUP = 4
_FEW_PIECES = 4
_FEW_COLUMNS, _CURVE_DIMENSIONS, _SHALLOW = 5, 2.5, 0.25
# A pair of pieces is two groups if there is a hint of a valley, and they are more standard
# deviations apart than the two halves of a flat strip, which are 3.46.
_HINT, _DISTINCT = 0.5, 3.7


def find_structure(view: View, rng: np.random.Generator, k: int | None = None) -> Fit | None:
    """The groups of the view's rows: as many as there are, or else k. None if k cannot be had."""
    with one_blas_thread():
        return _Finder(view, rng).structure(k)


class _Finder:
    """Gaussian pieces with no valley between them are a set, which may hold overlapping groups."""

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        self._graph = graph = view.graph
        self._projection, self._exact = view.projection, view.exact
        self._coverer = Coverer(graph, rng)
        self._cover = cover = self._coverer.best()
        self._links = find_links(graph, cover.labels)

    def structure(self, k: int | None) -> Fit | None:
        graph, cover = self._graph, self._cover
        sets = self._joined(depth=1)
        apart = _count(sets[cover.labels])
        islands = find_islands(graph.tree, graph.points.shape[1])
        labels = split_by_islands(graph, sets[cover.labels], islands)
        is_one = (
            cover.size == 1
            or best_single_cloud(self._coverer.points, _count(labels) > 1) > cover.bic
        )
        # Gaussians may fit islands worse than one cloud does, but a cloud has no two large islands.
        large = np.count_nonzero(np.bincount(islands[islands >= 0]) > len(islands) / 10)
        if _count(labels) > apart and k in (None, _count(labels)) and (large > 1 or not is_one):
            reason = f"Empty space lies between all {_count(labels)} groups, whatever their shape."
            return self._found(cover, None, labels, "separated", reason)
        if is_one:
            return None if k else self._none()

        groups = self._finer(sets)
        if k is not None and k < _count(groups[cover.labels]):
            groups = self._joined_down(groups, k)
        if k is not None and k != _count(groups[cover.labels]):
            if (sized := self._coverer.of_size(k)) is None:
                return None
            cover, groups = sized, np.arange(k)
        labels = groups[cover.labels]
        if (count := _count(labels)) == 1:
            return None if k else self._none()
        reason = _reason(cover.size, count, apart, k)
        if count > apart:
            return self._found(cover, groups, labels, "overlapping", reason)
        shares = LocalRows(graph.points).probabilities(cover.mixture.gaussians)
        along_gaps = follow_gaps(graph, labels, (shares * (groups == labels[:, None])).sum(axis=1))
        if along_gaps is None:
            return self._found(cover, groups, labels, "separated", reason)
        return self._found(cover, None, along_gaps, "separated", reason)

    def _none(self) -> Fit:
        shape = "Gaussian" if self._cover.size == 1 else "skewed, flat or heavy-tailed"
        reason = f"One {shape} cloud explains the data better than several groups do."
        centres, labels = self._projection.mean[None], np.zeros(len(self._exact), np.int32)
        return Fit(labels, centres, Model.of(Centres(centres)), verdict="none", reason=reason)

    def _found(
        self, cover: Cover, groups: Array | None, labels: Array, verdict: Verdict, reason: str
    ) -> Fit:
        model = Model.of(_model(self._graph, self._exact, cover, groups, labels), self._projection)
        centres, method = np.zeros((_count(labels), 0)), "density" if groups is None else "gmm"
        return Fit(labels, centres, model, method=method, verdict=verdict, reason=reason)

    def _joined(self, depth: float) -> Array:
        """Each piece's group. A group of a few rows joins the one that it touches most densely."""
        groups = joined(self._graph, self._cover.labels, self._cover.mixture, self._links, depth)
        for link in self._links:
            a, b = groups[link.a], groups[link.b]
            sizes = np.bincount(groups[self._cover.labels])
            if a != b and min(sizes[a], sizes[b]) < _LEAST_GROUP:
                groups[groups == b] = a
        return groups

    def _finer(self, sets: Array) -> Array:
        """The overlapping groups within the sets, where there is reason to tell them apart."""
        graph, cover = self._graph, self._cover
        # In many dimensions, rows are too few to show a clear valley. Pieces there are seldom
        # parts of one curved shape, and never if they all lie the same way.
        is_curve = cover.form == "full" and graph.dimension < _CURVE_DIMENSIONS
        many = graph.points.shape[1] > _FEW_COLUMNS and not is_curve
        groups = self._joined(_SHALLOW) if many else sets.copy()
        if _count(groups[cover.labels]) == 1:
            # So many pieces trace long shapes, which a weak valley divides better than all cuts do.
            for depth in (
                np.linspace(0.95, _HINT, 10) if cover.size > _FEW_PIECES and not many else ()
            ):
                if _count((groups := self._joined(depth))[cover.labels]) > 1:
                    return groups
            return np.arange(cover.size)
        distances = standard_distances(cover.mixture) + 1e-300
        for _, a, b, depth in self._links:
            is_pair = groups[a] == groups[b] and np.count_nonzero(groups == groups[a]) == 2
            if (
                is_pair
                and depth > _HINT
                and 2 / (1 / distances[a, b] + 1 / distances[b, a]) > _DISTINCT
            ):
                groups[b] = groups.max() + 1
        return groups

    def _joined_down(self, groups: Array, k: int) -> Array:
        """Joins across the shallowest valleys until k groups are left."""
        for link in sorted(self._links, key=lambda link: link.depth):
            if _count(groups[self._cover.labels]) > k:
                groups = np.where(groups == groups[link.b], groups[link.a], groups)
        return groups


def are_separated(view: View, labels: Array) -> bool:
    """Whether there is a valley between every two clusters that touch."""
    labels, known = labels.copy(), labels != NOISE
    if not 1 < _count(labels[known]) <= MOST_PIECES:
        return False
    # Leaving noise out would itself dig valleys.
    if not known.all():
        labels[~known] = labels[known][
            nearest_known(view.graph.points[known], view.graph.points[~known], "euclidean", np.inf)[
                0
            ]
        ]
    with one_blas_thread():
        return all(link.depth > 1 for link in find_links(view.graph, labels))


def _count(labels: Array) -> int:
    return len(np.unique(labels))


def _reason(pieces: int, found: int, apart: int, asked: int | None) -> str:
    how = f"A mixture of {pieces} Gaussians fits the data best"
    if asked and pieces == found:
        how = f"A mixture of {pieces} Gaussians was fitted, as k was given"
    elif pieces > found:
        how += f", and joining those that run into each other leaves {found} groups"
    if found <= apart:
        return f"{how}. The data thins out clearly between the groups."
    if apart > 1:
        return f"{how}. Gaps divide them into {apart} sets, within which the groups overlap."
    return f"{how}. No gap lies between them, so they may be parts of one oddly shaped cloud."


def _model(
    graph: Graph, exact: Floats, cover: Cover, groups: Array | None, labels: Array
) -> Mixture | Anchors:
    numbers, labels = np.unique(labels, return_inverse=True)
    typical = typical_radii(graph, labels, len(numbers))
    anchored = graph.radii <= np.where(graph.strays, 1, _SPARSE) * typical[labels]
    agreement = (labels[graph.neighbours] == labels[:, None]).mean(axis=1)
    anchors = Anchors.by_cluster(
        exact[anchored],
        labels[anchored],
        (1 + agreement[anchored]) / 2,
        _REACH * typical,
    )
    if groups is None:
        return anchors
    used = np.flatnonzero(np.bincount(cover.labels, minlength=cover.size))
    dense = tuple(at for at, j in enumerate(used) if anchored[cover.labels == j].mean() >= 0.5)
    fence = float(chdtri(exact.shape[1], _FALSE_NOISE / len(labels)) / 2)
    clusters = np.searchsorted(numbers, groups[used]).astype(np.int32)
    return Mixture(*cover.mixture.gaussians.subset(used), clusters, dense, fence, anchors)
