"""Joins the clusters of a partition that have no density valley between them."""

import math
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._types import Array, Floats, Mask
from covey.algorithms.mixture.model import Mixture
from covey.choose.graph import Graph
from covey.choose.quantiles import quantile, quantile_of_sorted

# A valley is real if its log-likelihood ratio is above this. Where a cluster ends, chance alone
# makes one of about 5. Less is asked of small clusters, and of those with no mutual neighbours.
_DEEP, _DEEP_IF_APART = 10.0, 4.0
HINT = 0.5  # of a valley, as a share of that
_BINS = 32
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_STRETCHES = np.array(
    sorted((at, at + w) for w in _WIDTHS for at in range(0, _BINS - w + 1, max(1, w // 3)))
)
# In neighbour radii: a cluster this much sparser than the hearts on both sides is clutter, not a
# bridge.
_CLUTTER = 2.5
# A cluster this many times smaller than its neighbours is held against their peaks instead.
_SCRAP = 3
# Tiles of a flat shape have a waist where they meet, which can pass for a valley up to this deep.
_WAIST = 2.5


class Link(NamedTuple):
    """Two clusters that touch. `radius` is the neighbour radius where they touch most densely."""

    radius: float
    a: int
    b: int
    depth: float  # above 1, there is a valley


def find_links(graph: Graph, labels: Array) -> list[Link]:
    """The links by mutual neighbours or the spanning tree, densest first."""
    edges = np.vstack([graph.mutual_edges, graph.tree.ends])
    ends = np.sort(labels[edges], axis=1)
    keys = ends @ [labels.max() + 1, 1]
    touching = set(keys[: len(graph.mutual_edges)].tolist())
    crossing = ends[:, 0] != ends[:, 1]
    ends, edges, keys = ends[crossing], edges[crossing], keys[crossing]
    lengths = np.linalg.norm(graph.points[edges[:, 0]] - graph.points[edges[:, 1]], axis=1)
    radii = np.maximum(graph.radii[edges].max(axis=1), lengths)
    order = radii.argsort()
    members = [graph.points[labels == label] for label in range(labels.max() + 1)]
    links = []
    for first in order[np.sort(np.unique(keys[order], return_index=True)[1])]:
        a, b = ends[first].tolist()
        chance = min(_DEEP, 3 * math.log(max(min(len(members[a]), len(members[b])), 4)))
        needed = chance if keys[first] in touching else _DEEP_IF_APART
        links.append(Link(radii[first], a, b, valley_depth(members[a], members[b]) / needed))
    return links


def typical_radii(graph: Graph, labels: Array, count: int, share: float = 0.5) -> Floats:
    members = (graph.radii[labels == j] for j in range(count))
    return np.array([quantile(radii, share) if len(radii) else np.inf for radii in members])


def joined(graph: Graph, labels: Array, mixture: Mixture, links: list[Link], depth: float) -> Array:
    """The group of each cluster, named after its densest one, its heart. Densest links go first."""
    count, columns = mixture.means.shape
    groups = np.arange(count)
    # Neighbour radii understate how thin clutter is beside a dense shape; its Gaussian does not.
    spacings = np.exp(-mixture.gaussians.log_peaks / max(columns, 2))
    radii, peaks = (typical_radii(graph, labels, count, share) for share in (0.5, 0.1))
    parted = {
        (a, b)
        for radius, a, b, found in links
        if found > _WAIST or (found > 1 and radius > min(radii[a], radii[b]))
    }
    sizes = np.bincount(labels, minlength=count)
    for link in sorted(links, key=lambda link: max(link.radius, radii[link.a], radii[link.b])):
        ends, hearts = [link.a, link.b], sorted(groups[[link.a, link.b]].tolist())
        is_clutter = any(of[ends].max() > _CLUTTER * of[hearts].max() for of in (radii, spacings))
        is_scrap = _SCRAP * sizes[ends].min() < max(sizes[hearts].min(), sizes[ends].max())
        is_skirt = is_scrap and link.radius > _CLUTTER * peaks[hearts].max()
        # No detour joins two hearts that have a valley between them.
        if link.depth <= depth and not (is_clutter or is_skirt or tuple(hearts) in parted):
            denser, sparser = sorted(hearts, key=radii.__getitem__)
            groups[groups == sparser] = denser
    return groups


def valley_depth(a: Floats, b: Floats) -> float:
    """How surely the rows of two clusters thin out between them, along their best axis."""
    gap = b.mean(axis=0) - a.mean(axis=0)
    offsets = [points - points.mean(axis=0) for points in (a, b)]
    spread = np.add(*(offset.T @ offset / len(offset) for offset in offsets))
    # With few rows for the columns, the best axis would part any two sets.
    doubt = min(1, len(gap) / min(len(a), len(b))) ** 2
    ridge = (
        doubt * spread.diagonal() + 1e-6 * (spread.trace() + 1e-6 * gap @ gap) / len(gap) + 1e-300
    )
    axis = np.linalg.solve(spread + np.diag(ridge), gap)
    left, right = a @ axis, b @ axis
    low, high = left.mean() - left.std(), right.mean() + right.std()
    return float(_depths_between(np.append(left, right)[:, None], low, high)[0])


def have_valleys(columns: Floats, depth: float = 1.2) -> Mask:
    """Whether each column thins out between two denser stretches, at large or in its middle."""
    ordered = np.sort(columns, axis=0)
    lows, highs = (
        np.append(ordered[end], quantile_of_sorted(ordered, share))
        for end, share in ((0, 0.03), (-1, 0.97))
    )
    depths = _depths_between(np.hstack([ordered, ordered]), lows, highs)
    return depths.reshape(2, -1).max(axis=0) > depth * _DEEP


def _depths_between(columns: Floats, lows: Floats, highs: Floats) -> Floats:
    """How surely the histogram of each column, over that span, has a valley."""
    width = columns.shape[1]
    places = np.floor(
        (columns - lows) / np.where(highs > lows, highs - lows, np.inf) * (_BINS - 1e-9)
    )
    # Values beyond the span go to a spare bin at either end.
    cells = places.clip(-1, _BINS).astype(int) + 1 + (_BINS + 2) * np.arange(width)
    counts = np.bincount(cells.ravel(), minlength=width * (_BINS + 2)).reshape(width, _BINS + 2)
    return _core.valley_depths(counts[:, 1:-1], _STRETCHES)
