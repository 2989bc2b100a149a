"""Starting centres for k-means."""

import math
from collections.abc import Callable

import numpy as np

from covey._types import Floats
from covey.rows.local import LocalRows
from covey.rows.protocols import Sampling, Seeding

_MOST_CANDIDATES = 16
# A round adds up to this share of the seeds so far, and of those still to come. Its draws then
# differ little from those made one by one, and the last rounds find the smallest groups.
_ROUND_SHARE = 1 / 3
_WITNESSES_PER_SEED, _FEWEST_WITNESSES, _MOST_WITNESSES = 8, 256, 2**16
_REDRAWS = 8
_ROUNDS = 3


def seeding_tries(clusters: int) -> int:
    """How many candidates to draw for each seed."""
    return min(2 + int(math.log(clusters)), _MOST_CANDIDATES)


def greedy_plus_plus(
    rows: Seeding,
    clusters: int,
    rng: np.random.Generator,
    on_seed: Callable[[int], None] | None = None,
) -> Floats:
    """k-means++ that draws several candidates for each seed and keeps those that help most.

    Seeds come in rounds, so that one pass serves many. Candidates are drawn from all rows, and
    judged by witnesses: rows drawn likewise, at even steps.
    """
    tries = seeding_tries(clusters)
    seeder = rows.seeder(clusters)
    latest = seeder.draw(rng.random(1))
    assert latest is not None, "some row has weight"
    seeds, count = latest.repeat(clusters, axis=0), 1
    while count < clusters:
        seeder.add(latest)
        most = min(math.ceil(_ROUND_SHARE * min(count, clusters - count)), rows.seeds_at_once)
        candidates = seeder.draw(rng.random(tries * most))
        if candidates is None:  # every distinct row is a seed already
            break
        witnesses = min(_FEWEST_WITNESSES + _WITNESSES_PER_SEED * count, _MOST_WITNESSES)
        fractions = np.arange(rng.random(), witnesses) / witnesses
        latest = candidates[seeder.choose(candidates, fractions, most)]
        seeds[count : count + len(latest)] = latest
        count += len(latest)
        if on_seed:
            on_seed(count)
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
