"""Folds the small fragments of a segmentation into the regions around them."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from covey._types import Array, Floats, Labels


def without_fragments(labels: Labels, colours: Floats, min_area: int) -> Labels:
    """Join each region under `min_area` pixels to the larger neighbour nearest in colour.

    Regions meet along sides, not at corners. Pixels labelled -1 neither join nor take in.
    """
    starts, pairs = _runs(labels)
    lengths = np.diff(starts, append=labels.size)
    region_of_run = np.arange(len(starts), dtype=np.int32)
    clusters, areas = labels.ravel()[starts], lengths
    pairs = pairs[:, (clusters[pairs] >= 0).all(axis=0)]
    distances = np.linalg.norm(colours[:, None] - colours, axis=2)
    while True:
        regions = _joined(pairs[:, np.equal(*clusters[pairs])], len(areas))
        region_of_run, pairs = regions[region_of_run], regions[pairs]
        areas, before = np.bincount(regions, areas), clusters
        clusters = np.empty(len(areas), np.int32)
        clusters[regions] = before

        ranks = areas * len(areas) + np.arange(len(areas))
        pairs = np.where(np.less(*ranks[pairs]), pairs, pairs[::-1])[:, np.not_equal(*pairs)]
        small, large = pairs[:, areas[pairs[0]] < min_area]
        if not len(small):
            return clusters[region_of_run].repeat(lengths).reshape(labels.shape)
        # A region that is large enough already comes before any that is not.
        costs = distances[clusters[small], clusters[large]]
        costs[areas[large] < min_area] += 1e3
        least, hosts = np.full(len(areas), np.inf), np.arange(len(areas))
        np.minimum.at(least, small, costs)
        best = costs == least[small]
        hosts[small[best]] = large[best]
        while not np.array_equal(hosts[hosts], hosts):
            hosts = hosts[hosts]
        clusters = clusters[hosts]


def _runs(labels: Labels) -> tuple[Array, Array]:
    """Where each run of one label along a row starts, and the pairs of runs that touch."""
    is_start = np.ones(labels.shape, bool)
    is_start[:, 1:] = labels[:, 1:] != labels[:, :-1]
    starts, width = np.flatnonzero(is_start), labels.shape[1]
    runs = is_start.cumsum(dtype=np.int32)
    upper = np.flatnonzero(is_start[:-1] | is_start[1:])
    right = np.flatnonzero(starts % width).astype(np.int32)
    return starts, np.hstack([[runs[upper] - 1, runs[upper + width] - 1], [right - 1, right]])


def _joined(pairs: Array, count: int) -> Labels:
    graph = sparse.csr_array((np.ones(pairs.shape[1], bool), pairs), shape=(count, count))
    return connected_components(graph, directed=False)[1]
