"""DBSCAN: rows with enough neighbours are core, and neighbouring core rows share a cluster."""

from dataclasses import dataclass

import numpy as np

from covey._types import NOISE, Floats, Labels, Mask
from covey.neighbours.protocol import Neighbours
from covey.rows.parallel import gathered, numbered_in_order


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
        groups[seekers] = np.where(nearest >= 0, gathered(groups, nearest), NOISE)
    roles = neighbours.by_row((core & (groups != NOISE)).view(np.uint8) + anchors)
    anchors = roles == 2
    return DBSCANFit(numbered_in_order(neighbours.by_row(groups), anchors)[0], roles > 0, anchors)
