"""Joins the clusters of a partition that have no density valley between them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from covey._types import Array, Floats
from covey.choose.view import Graph

# A valley is real if its log-likelihood ratio is above this.
DEEP = 7.0
_BINS = 32
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
# A link this many times sparser than the hearts of both sides is clutter, not a bridge.
_CLUTTER_RATIO = 10.0


class Link(NamedTuple):
    """Two clusters that touch. `radius` is the neighbour radius where they touch most densely."""

    radius: float
    a: int
    b: int
    depth: float


def find_links(graph: Graph, labels: Array) -> list[Link]:
    """The links by mutual neighbours or the spanning tree, densest first."""
    edges = np.vstack([graph.mutual_edges, graph.tree.ends])
    ends = np.sort(labels[edges], axis=1)
    crossing = ends[:, 0] != ends[:, 1]
    ends, edges = ends[crossing], edges[crossing]
    lengths = np.linalg.norm(graph.points[edges[:, 0]] - graph.points[edges[:, 1]], axis=1)
    radii = np.maximum(graph.radii[edges].max(axis=1), lengths)
    order = radii.argsort()
    firsts = np.sort(np.unique(ends[order] @ [labels.max() + 1, 1], return_index=True)[1])
    members = [graph.points[labels == label] for label in range(labels.max() + 1)]
    return [
        Link(radius, a, b, valley_depth(members[a], members[b]))
        for radius, (a, b) in zip(
            radii[order[firsts]].tolist(), ends[order[firsts]].tolist(), strict=True
        )
    ]


def joined(graph: Graph, labels: Array, links: list[Link], count: int) -> Array:
    """The group of each of `count` clusters."""
    groups = np.arange(count)
    hearts = np.array(
        [np.median(graph.radii[labels == j]) if (labels == j).any() else np.inf for j in groups]
    )
    widest = _CLUTTER_RATIO ** (1 / min(graph.points.shape[1], 2))
    for link in links:
        a, b = groups[link.a], groups[link.b]
        if a != b and link.depth < DEEP and link.radius < widest * max(hearts[a], hearts[b]):
            groups[groups == b] = a
            hearts[a] = min(hearts[a], hearts[b])
    return groups


def valley_depth(a: Floats, b: Floats) -> float:
    """How surely the rows of two clusters thin out between them, on the axis that best parts them.

    It is the best, over stretches of a histogram, of the lesser of two Poisson log-likelihood
    ratios: for a denser stretch to the left, and for one to the right.
    """
    gap = b.mean(axis=0) - a.mean(axis=0)
    offsets = [points - points.mean(axis=0) for points in (a, b)]
    spread = sum(offset.T @ offset / len(offset) for offset in offsets)
    # With few rows for the columns, the best axis would part any two sets.
    doubt = min(1, len(gap) / min(len(a), len(b))) ** 2
    ridge = (
        doubt * spread.diagonal() + 1e-6 * (spread.trace() + 1e-6 * gap @ gap) / len(gap) + 1e-300
    )
    axis = np.linalg.solve(spread + np.diag(ridge), gap)
    left, right = a @ axis, b @ axis
    low, high = left.mean() - left.std(), right.mean() + right.std()
    if not high > low:
        return 0.0
    places = np.floor((np.append(left, right) - low) / (high - low) * (_BINS - 1e-9))
    counts = np.bincount(places[(places >= 0) & (places < _BINS)].astype(int), minlength=_BINS)

    begins, ends, log_shares, is_left, is_right = _stretches()
    running = np.append(0, counts.cumsum())
    totals = running[ends] - running[begins]
    rates, table = totals / (ends - begins), np.arange(2 * running[-1] + 1.0)
    table = xlogy(table, table)
    # Rows are valleys, and columns are the stretches that they are held against.
    own = table[totals][:, None] - totals[:, None] * log_shares
    ratios = (own + own.T - table[totals[:, None] + totals]) * (rates > rates[:, None])
    return float(np.minimum((ratios * is_left).max(axis=1), (ratios * is_right).max(axis=1)).max())


@cache
def _stretches() -> tuple[Array, Array, Floats, Array, Array]:
    spans = [(at, at + w) for w in _WIDTHS for at in range(0, _BINS - w + 1, max(1, w // 3))]
    begins, ends = np.array(spans).T
    widths = ends - begins
    log_shares = np.log(widths[:, None] / (widths[:, None] + widths))
    return begins, ends, log_shares, ends <= begins[:, None], begins >= ends[:, None]
