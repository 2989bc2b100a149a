"""eps for DBSCAN: the middle of the widest range over which the clusters stay the same."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.algorithms.hdbscan import Hierarchy
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.checks import as_rows

_LEAST_SHARE = 0.01
# The width of a plateau is the log of its ends' ratio, times the share of rows in its clusters.
_NARROWEST = 0.1


@dataclass(frozen=True)
class EpsChoice:
    """DBSCAN finds `clusters` sizeable clusters at any eps in `plateau`.

    From `steps[i]` up to the next step it finds `counts[i]`. `k_distances` has, in rising order,
    each row's distance to its `min_samples`-th nearest, itself included.
    """

    eps: float
    plateau: tuple[float, float]
    clusters: int
    min_samples: int
    steps: Floats
    counts: Array
    k_distances: Floats


def choose_eps(
    X: ArrayLike, min_samples: int = 5, *, metric: str = "euclidean", k: int | None = None
) -> EpsChoice:
    """Reads every eps off one hierarchy. With `k`, only plateaus of that many clusters count.

    A cluster is sizeable with `min_samples` core rows and 1% of all rows. If no plateau of several
    is wide, the choice is the eps at which they have just become one.
    """
    neighbours = CoordinateNeighbours(as_rows(X), metric)
    if not 1 <= min_samples < neighbours.count:
        raise ValueError(f"min_samples must be from 1 to {neighbours.count - 1}, not {min_samples}")
    tree = neighbours.spanning_tree(min_samples, alpha=1)
    share = _LEAST_SHARE if k is None else min(_LEAST_SHARE, 0.1 / k)
    hierarchy = Hierarchy(tree, max(min_samples, 2, int(share * neighbours.count)))
    # A cluster stands from when it is first large enough, or its children meet, until its birth.
    formed = np.full(len(hierarchy.parents), np.inf)
    np.minimum.at(formed, hierarchy.homes, hierarchy.exits)
    formed[hierarchy.parents[:-1]] = hierarchy.births[:-1]
    births = hierarchy.births[:-1]
    # Below the least gap between distinct rows nothing changes, so plateaus start there.
    least = float(np.min(tree.lengths, where=tree.lengths > 0, initial=np.inf))
    least = least if least < math.inf else 1.0
    steps = np.unique(np.append(formed, births))
    counts = np.searchsorted(np.sort(formed), steps, "right") - np.searchsorted(
        np.sort(births), steps, "right"
    )
    lows, highs = np.maximum(steps, least / 1.2), np.append(steps[1:], np.inf)
    middles = np.sqrt(lows) * np.sqrt(highs)
    covered = np.searchsorted(np.sort(hierarchy.exits), middles, "right") / neighbours.count
    widths = np.log(highs / lows) * covered
    widths[(counts != k) if k else (counts < 2) | (widths < _NARROWEST)] = -1
    widths[-1] = 0 if k in (None, 1) else -1
    best = int(widths.argmax())
    if widths[best] < 0:
        raise ValueError(f"no eps gives {k} clusters with min_samples={min_samples}")
    k_distances = np.sort(tree.core_distances)
    eps = (
        middles[best]
        if highs[best] < np.inf
        else max(1.2 * lows[best], np.quantile(k_distances, 0.99))
    )
    plateau = float(steps[best]), float(highs[best])
    return EpsChoice(
        float(eps), plateau, int(counts[best]), min_samples, steps, counts, k_distances
    )
