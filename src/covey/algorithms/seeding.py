"""Starting centres for k-means."""

import math
from collections.abc import Callable

import numpy as np

from covey._types import Floats
from covey.rows.local import LocalRows
from covey.rows.protocols import Sampling, Seeding

_MOST_CANDIDATES = 16
_REDRAWS = 8
_ROUNDS = 3


def greedy_plus_plus(
    rows: Seeding,
    clusters: int,
    rng: np.random.Generator,
    on_seed: Callable[[int], None] | None = None,
) -> Floats:
    """k-means++ that draws several candidates for each seed and keeps the one that helps most."""
    tries = min(2 + int(math.log(clusters)), _MOST_CANDIDATES)
    seeder = rows.seeder(clusters)
    seeds = np.empty((clusters, rows.columns))
    for index, fractions in enumerate(rng.random((clusters, tries))):
        candidates = seeder.draw(fractions if index else fractions[:1])
        if candidates is None:  # every distinct row is a seed already
            seeds[index:] = seeds[0]
            break
        gains = seeder.weigh(candidates).tolist() if index else [0.0]
        # Two rows that would each only gain the other tie exactly; rounding must not choose.
        enough = max(gains) * (1 - 1e-6)
        best = next(place for place, gain in enumerate(gains) if gain >= enough)
        seeds[index] = candidates[best]
        if index + 1 < clusters:
            seeder.add(seeds[index], best)
        if on_seed:
            on_seed(index + 1)
    return seeds


def random_rows(rows: Seeding, clusters: int, rng: np.random.Generator) -> Floats:
    """Rows drawn by weight, distinct unless nearly all the weight lies on fewer rows."""
    seeder = rows.seeder(clusters)
    seeds: dict[bytes, Floats] = {}
    for _ in range(_REDRAWS):
        drawn = seeder.draw(rng.random(clusters))
        assert drawn is not None, "some row has weight"
        keys = drawn.round(12) if rows.on_sphere else drawn
        seeds.update((key.tobytes(), point) for key, point in zip(keys, drawn, strict=True))
        if len(seeds) >= clusters:
            break
    # Repeats start out empty, and Lloyd's first step moves them.
    return np.resize(np.array(list(seeds.values())), (clusters, rows.columns))


def oversampled(rows: Sampling, clusters: int, rng: np.random.Generator) -> LocalRows:
    """k-means|| (Bahmani et al. 2012): in a few passes, weighted points that stand for the rows."""
    each = clusters + min(clusters, 200) + 16
    points = rows.weighted_sample(None, each, rng).points
    for _ in range(_ROUNDS):
        points = np.vstack([points, rows.weighted_sample(points, each, rng).points])
    totals = rows.partition(len(points)).assign(points)
    used = totals.weights > 0
    return LocalRows(
        (points if rows.on_sphere else totals.means)[used],
        totals.weights[used],
        on_sphere=rows.on_sphere,
    )
