"""Groups of any shape in a few columns: many Gaussians, joined where no valley lies between."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import chdtri

from covey._types import Array, Floats
from covey.choose.graph import LEAKY, Graph, cut_share
from covey.choose.islands import find_islands, follow_gaps, split_by_islands
from covey.choose.pieces import Cover, Coverer
from covey.choose.sample import FEWEST_ROWS
from covey.choose.valleys import HINT, Link, find_links, joined, typical_radii
from covey.choose.view import FEW_COLUMNS
from covey.model.model import Model
from covey.model.predictors import Anchors, Mixture
from covey.model.projection import Projection
from covey.neighbours.search import nearest_known
from covey.rows.local import LocalRows

# In neighbour radii: unless they are strays, rows under this much sparser than their group are its
# anchors. Outside its Gaussians, a group reaches this far from them.
_SPARSE, _REACH = 2.5, 1.5
_FALSE_NOISE = 0.005  # rows expected outside Gaussian groups, before strays are left out of the fit
_LEAST_GROUP = 4


class Shapes(NamedTuple):
    model: Model
    cut: float  # the share of the links between neighbours that it cuts
    is_parted: bool  # by valleys or sparse stretches, and not by hints of them
    is_separated: bool


def find_shapes(
    spread: Floats, exact: Floats, projection: Projection, rng: np.random.Generator
) -> list[Shapes]:
    """The groups that clear valleys part, and finer ones. `spread` is `exact` without its ties."""
    spread = spread + 1e-14 * (1 + np.abs(spread)) * rng.standard_normal(spread.shape)
    graph = Graph(spread)
    if graph.remote.any():
        exact, graph = exact[~graph.remote], Graph(spread[~graph.remote])
    cover = Coverer(graph, rng).best()
    links = find_links(graph, cover.labels)

    sets = _joined(graph, cover, links, depth=1)
    labels = sets[cover.labels]
    islands = split_by_islands(graph, labels, find_islands(graph.tree, spread.shape[1]))
    has_valleys = all(link.depth > 1 for link in links if sets[link.a] != sets[link.b])

    def shapes(groups: Array | None, labels: Array, is_coarsest: bool = True) -> Shapes:
        model = Model.of(_model(graph, exact, cover, groups, labels), projection)
        cut = cut_share(graph.neighbours, labels)
        # In more columns, sets that only sparseness keeps apart are seldom groups.
        is_parted = is_coarsest and (has_valleys or spread.shape[1] <= FEW_COLUMNS)
        is_gapped = cut * len(labels) < FEWEST_ROWS
        is_separated = is_parted and (is_gapped or (has_valleys and cut < LEAKY))
        return Shapes(model, cut, is_parted, is_separated)

    found, count = [], _count(labels)
    if _count(islands) > count:
        found.append(shapes(None, islands))
    elif count > 1:
        sure = LocalRows(graph.points).probabilities(cover.mixture.gaussians)
        moved = follow_gaps(graph, labels, (sure * (sets == labels[:, None])).sum(axis=1))
        found.append(shapes(sets, labels) if moved is None else shapes(None, moved))
    for finer in (_joined(graph, cover, links, HINT), np.arange(cover.size)):
        if count < (count := _count(finer[cover.labels])):
            found.append(shapes(finer, finer[cover.labels], False))
    return found


def joined_down(shapes: Shapes, k: int, rows: Array) -> Shapes:
    """With the smallest group joined to its nearest, by these rows, until k are left."""
    model = shapes.model
    points, labels = model.project(rows), model.predict_complete(rows)[0]
    points, labels = points[labels >= 0], labels[labels >= 0]
    numbers = np.arange(model.predictor.k)
    while len(left := np.unique(numbers)) > k:
        smallest = left[np.bincount(numbers[labels], minlength=len(numbers))[left].argmin()]
        is_own, target = numbers[labels] == smallest, left[left != smallest][0]
        if is_own.any():
            nearest, gaps = nearest_known(points[~is_own], points[is_own], "euclidean", np.inf)
            target = numbers[labels[~is_own][nearest[gaps.argmin()]]]
        numbers[numbers == smallest] = target
    numbers = np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    predictor, anchors = model.predictor, model.anchors
    assert anchors is not None
    anchors = replace(anchors, labels=numbers[anchors.labels])
    if isinstance(predictor, Mixture):
        predictor = replace(predictor, clusters=numbers[predictor.clusters], outside=anchors)
    joined = predictor if isinstance(predictor, Mixture) else anchors
    return shapes._replace(model=Model.of(joined, *model.projections))


def _joined(graph: Graph, cover: Cover, links: list[Link], depth: float) -> Array:
    """Each piece's group. A group of a few rows joins the one that it touches most densely."""
    groups = joined(graph, cover.labels, cover.mixture, links, depth)
    for link in links:
        a, b = groups[link.a], groups[link.b]
        sizes = np.bincount(groups[cover.labels])
        if a != b and min(sizes[a], sizes[b]) < _LEAST_GROUP:
            groups[groups == b] = a
    return groups


def _count(labels: Array) -> int:
    return len(np.unique(labels))


def _model(
    graph: Graph, exact: Floats, cover: Cover, groups: Array | None, labels: Array
) -> Mixture | Anchors:
    numbers, labels = np.unique(labels, return_inverse=True)
    typical = typical_radii(graph, labels, len(numbers))
    anchored = graph.radii <= np.where(graph.strays, 1, _SPARSE) * typical[labels]
    agreement = (labels[graph.neighbours] == labels[:, None]).mean(axis=1)
    reaches = _REACH * np.maximum(graph.radii, typical[labels])  # further along a group's skirts
    own, confidence = labels.astype(np.int32), (1 + agreement) / 2
    anchors = Anchors(exact[anchored], own[anchored], confidence[anchored], reaches[anchored])
    if groups is None:
        return anchors
    used = np.flatnonzero(np.bincount(cover.labels, minlength=cover.size))
    dense = tuple(at for at, j in enumerate(used) if anchored[cover.labels == j].mean() >= 0.5)
    fence = float(chdtri(exact.shape[1], _FALSE_NOISE / len(labels)) / 2)
    clusters = np.searchsorted(numbers, groups[used]).astype(np.int32)
    return Mixture(*cover.mixture.gaussians.subset(used), clusters, dense, fence, anchors)
