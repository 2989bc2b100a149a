"""DBSCAN: rows with enough neighbours are core, and neighbouring core rows share a cluster."""

from dataclasses import dataclass

import numpy as np

from covey._types import NOISE, Array, Floats, Labels, Mask
from covey.neighbours.protocol import Neighbours


@dataclass(frozen=True)
class DBSCANFit:
    labels: Labels
    core: Mask
    anchors: Mask  # the core rows that have weight, and so can draw others in


def fit_dbscan(
    neighbours: Neighbours, eps: float, min_samples: int, weights: Floats | None = None
) -> DBSCANFit:
    """Run DBSCAN. Clusters are numbered in the order of their first core row."""
    # Ten weights of 0.1 make 1, in whatever order they are added.
    needed = min_samples * (1 - 1e-13)
    weights = neighbours.point_weights(weights)
    may_fall = weights is not None and weights.min() < 0
    totals = neighbours.weights_within(eps, weights, np.inf if may_fall else needed)
    core = totals > needed
    seekers = ~core if weights is not None else ~core & (totals > 1)
    del totals
    # A row of no weight is as good as absent: it gets a label, but joins nothing together.
    anchors = core if weights is None else core & (weights != 0)
    seekers |= core & ~anchors

    groups = neighbours.groups_within(eps, anchors)
    if seekers.any() and anchors.any():
        nearest = neighbours.nearest(eps, seekers, anchors)
        groups[seekers] = np.where(nearest >= 0, groups[nearest], NOISE)
    roles = neighbours.by_row((core & (groups != NOISE)).view(np.uint8) + anchors)
    # Few distinct numbers make the steps over all rows cheap.
    groups = neighbours.by_row(numbered_in_order(groups))
    return DBSCANFit(numbered_in_order(groups, roles == 2), roles > 0, roles == 2)


def numbered_in_order(groups: Array, leaders: Mask | None = None) -> Labels:
    """Renumbers groups from 0 in the order of their first row, or first leader. Noise stays."""
    led = groups if leaders is None else groups[leaders]
    firsts = np.full(int(groups.max()) + 2, len(groups), np.int32)
    # Only a row that differs from the one before can be a first.
    changes = np.flatnonzero(np.diff(led, prepend=np.int32(NOISE))).astype(np.int32)
    np.minimum.at(firsts, led[changes], changes)
    used = np.flatnonzero(firsts[:-1] < len(groups))
    numbers = np.full(len(firsts), NOISE, np.int32)
    numbers[used[np.argsort(firsts[used])]] = np.arange(len(used))
    return numbers[groups]
