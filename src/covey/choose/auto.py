"""Finds the groups with no parameters: fit many Gaussians, and join those with no valley between."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtri

from covey._blas import one_blas_thread
from covey._types import Array, Floats
from covey.algorithms.dbscan import NOISE
from covey.choose.islands import find_islands
from covey.choose.one_cloud import best_single_cloud
from covey.choose.pieces import MOST_PIECES, Cover, Coverer
from covey.choose.valleys import DEEP, Link, find_links, joined
from covey.choose.view import Graph, View
from covey.models import Fenced, LikeliestGroup, Model, NearestAnchor, NearestCentre, Projected
from covey.neighbours.search import nearest_known
from covey.rows.protocols import Gaussians

Verdict = Literal["separated", "overlapping", "none"]

FEWEST_ROWS = 10
# In neighbour radii: rows this much sparser than nine in ten stay out of the mixture, and rows
# this much sparser than their group are noise, unless they are inside one of its dense parts.
_REMOTE, _SPARSE = 8.0, 2.5
_FENCE_SHARE = 1e-3
_LEAST_GROUP = 4


@dataclass(frozen=True)
class Structure:
    model: Model
    verdict: Verdict
    k: int
    method: str
    reason: str
    pieces: int = 0


def find_structure(view: View, rng: np.random.Generator, k: int | None = None) -> Structure | None:
    """The groups of the view's rows: as many as there are, or else k. None if k cannot be had."""
    with one_blas_thread():
        graph = view.graph
        kept = graph.radii <= _REMOTE * np.quantile(graph.radii, 0.9)
        graph = graph if kept.all() else Graph(view.points[kept])
        coverer = Coverer(graph, rng)
        cover = coverer.best()
        links = find_links(graph, cover.labels)
        groups = _absorbed(joined(graph, cover.labels, links, cover.size), cover.labels, links)
        islands = find_islands(graph.tree, graph.points.shape[1])
        labels = _split_by_islands(graph, groups[cover.labels], islands)
        count = _count(labels)

        def structure(
            cover: Cover, groups: Array | None, verdict: Verdict, reason: str
        ) -> Structure:
            found = labels if groups is None else groups[cover.labels]
            model = Projected(
                view.projection, _model(graph, view.exact[kept], cover, groups, found)
            )
            return Structure(
                model,
                verdict,
                _count(found),
                "density" if groups is None else "gmm",
                reason,
                cover.size,
            )

        if count > _count(groups[cover.labels]) and k in (None, count):
            return structure(
                cover,
                None,
                "separated",
                f"Empty space lies between all {count} groups, which are not of any simple shape.",
            )
        if cover.size == 1 or best_single_cloud(graph.points) > cover.bic:
            shape = "Gaussian" if cover.size == 1 else "skewed, flat or heavy-tailed"
            reason = f"One {shape} cloud explains the rows better than several groups do."
            return (
                None
                if k
                else Structure(
                    NearestCentre(view.projection.mean[None]),
                    "none",
                    1,
                    "kmeans",
                    reason,
                    cover.size,
                )
            )

        parts = _undone(cover, groups)
        if k is not None and k < _count(parts[cover.labels]):
            parts = _joined_down(parts, cover.labels, links, k)
        if k is not None and k != _count(parts[cover.labels]):
            if (sized := coverer.of_size(k)) is None:
                return None
            cover, parts = sized, np.arange(k)
        found = parts[cover.labels]
        apart = count > 1 and _count(found) <= count
        verdict: Verdict = "separated" if apart else "overlapping"
        return structure(cover, parts, verdict, _reason(cover.size, _count(found), count, k))


def are_separated(view: View, labels: Array) -> bool:
    """Whether there is a valley between every two clusters that touch."""
    labels, known = labels.copy(), labels != NOISE
    if not 1 < _count(labels[known]) <= MOST_PIECES:
        return False
    # Leaving noise out would itself dig valleys.
    if not known.all():
        labels[~known] = labels[known][
            nearest_known(view.points[known], view.points[~known], "euclidean", np.inf)[0]
        ]
    with one_blas_thread():
        return all(link.depth >= DEEP for link in find_links(view.graph, labels))


def _count(labels: Array) -> int:
    return len(np.unique(labels))


def _reason(pieces: int, found: int, apart: int, asked: int | None) -> str:
    how = f"A mixture of {pieces} Gaussians fits the rows best"
    if asked and pieces == found:
        how = f"A mixture of {pieces} Gaussians was fitted, as k was given"
    elif pieces > found:
        how += f", and joining those that run into each other leaves {found} groups"
    if found <= apart:
        return f"{how}. The rows thin out clearly between the groups."
    if apart > 1:
        return f"{how}. Gaps divide them into {apart} sets, within which the groups overlap."
    return f"{how}. No gap lies between them, so they may be parts of one oddly shaped cloud."


def _joined_down(groups: Array, labels: Array, links: list[Link], k: int) -> Array:
    """Joins across the shallowest valleys until k groups are left."""
    for link in sorted(links, key=lambda link: link.depth):
        if _count(groups[labels]) > k:
            groups = np.where(groups == groups[link.b], groups[link.a], groups)
    return groups


def _absorbed(groups: Array, labels: Array, links: list[Link]) -> Array:
    """A group of a few rows joins the one that it touches most densely."""
    for link in links:
        a, b = groups[link.a], groups[link.b]
        if a != b and min(np.count_nonzero(groups[labels] == g) for g in (a, b)) < _LEAST_GROUP:
            groups = np.where(groups == b, a, groups)
    return groups


def _undone(cover: Cover, groups: Array) -> Array:
    """Pieces are groups in their own right where nothing else is, or where just two overlap."""
    counts = np.bincount(groups, minlength=cover.size)
    if np.count_nonzero(counts) == 1:
        return np.arange(cover.size)
    return np.where(counts[groups] == 2, np.arange(cover.size), groups)


def _split_by_islands(graph: Graph, labels: Array, islands: Array) -> Array:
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


def _model(graph: Graph, exact: Floats, cover: Cover, groups: Array | None, labels: Array) -> Model:
    numbers, labels = np.unique(labels, return_inverse=True)
    typical = np.array([np.median(graph.radii[labels == j]) for j in range(len(numbers))])
    anchored = graph.radii <= _SPARSE * typical[labels]
    agreement = (labels[graph.neighbours] == labels[:, None]).mean(axis=1)
    anchors = NearestAnchor(
        exact[anchored],
        labels[anchored].astype(np.int32),
        (1 + agreement[anchored]) / 2,
        _SPARSE * typical,
    )
    if groups is None:
        return anchors
    used = np.flatnonzero(np.bincount(cover.labels, minlength=cover.size))
    means, whiteners, log_peaks = cover.mixture.gaussians

    def of(components: Array, peaks: Floats) -> Gaussians:
        return Gaussians(
            means[components], whiteners[components % len(whiteners)][: len(whiteners)], peaks
        )

    dense = np.array([j for j in used if anchored[cover.labels == j].mean() >= 0.5])
    fence = chdtri(means.shape[1], _FENCE_SHARE) / 2
    mixture = LikeliestGroup(
        *of(used, log_peaks[used]), np.searchsorted(numbers, groups[used]).astype(np.int32)
    )
    return Fenced(mixture, of(dense, np.full(len(dense), fence)), anchors)
