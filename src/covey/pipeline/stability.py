"""How well clusters survive resampling, beside how well those of structureless data do."""

from dataclasses import dataclass, replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.choose.decide import decide
from covey.grouping import find_groups
from covey.groups import Recipe, Reduction
from covey.rows.local import LocalRows

_KEPT_SHARE = 0.8
_MOST_ROWS = 5000


@dataclass(frozen=True)
class Stability:
    """Per cluster, its mean Jaccard overlap with its best match in refits on 80% of the rows.

    `baseline` is the mean of the same for one cloud of the data's size and spread, cut by the same
    method. Slices of one cloud can be very stable, so only a score above it is evidence.
    """

    jaccard: Floats
    baseline: float
    rounds: int


def measure_stability(values: Array, labels: Labels, recipe: Recipe, rounds: int) -> Stability:
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1, not {rounds}")
    recipe = replace(recipe, on_sphere=False)  # the cloud that stands in is not on it
    rng, k = np.random.default_rng(recipe.seed), int(labels.max()) + 1
    if recipe.pca is not None:
        values, recipe = Reduction.of(values, recipe.pca).scores, replace(recipe, pca=None)
    # A density method's settings only suit the number of rows that they were made for.
    by_density = recipe.method in ("dbscan", "hdbscan")
    chosen = LocalRows(values).even_sample(
        len(values) if by_density else max(_MOST_ROWS, 20 * k), rng
    )
    values, labels = values[chosen], labels[chosen]

    # The automatic method would not cut one cloud at all, so there a mixture stands in for it.
    cutter = Recipe("gmm", k, recipe.seed) if recipe.method == "auto" else recipe
    cloud = _structureless(values, rng)
    sliced = _jaccards(
        cloud, slices := _labels(cloud, cutter), int(slices.max()) + 1, cutter, rounds, rng
    )
    return Stability(
        _jaccards(values, labels, k, recipe, rounds, rng),
        float(sliced.mean()) if len(sliced) else 0.0,
        rounds,
    )


def _labels(values: Array, recipe: Recipe) -> Labels:
    recipe = replace(recipe, k=recipe.k and min(recipe.k, len(values)))
    if recipe.method == "auto":
        return decide(values, recipe).groups.labels
    try:
        return find_groups(values, recipe).labels
    except ValueError:  # these rows are too few for HDBSCAN, or no setting gives them k clusters
        return np.full(len(values), -1, np.int32)


def _jaccards(
    values: Array, labels: Labels, k: int, recipe: Recipe, rounds: int, rng: np.random.Generator
) -> Floats:
    totals, seen = np.zeros(k), np.zeros(k)
    for _ in range(rounds):
        kept = rng.permutation(len(values))[: max(1, round(_KEPT_SHARE * len(values)))]
        old = labels[kept] + 1
        new = _labels(values[kept], replace(recipe, seed=int(rng.integers(2**31)))) + 1
        keys, shared = np.unique(old.astype(np.int64) << 32 | new, return_counts=True)
        a, b = keys >> 32, keys & 0xFFFFFFFF
        sizes, best = np.bincount(old, minlength=k + 1), np.zeros(k + 1)
        np.maximum.at(best, a, (b > 0) * shared / (sizes[a] + np.bincount(new)[b] - shared))
        totals += best[1:]
        seen += sizes[1:] > 0
    return totals / np.maximum(seen, 1)


def _structureless(values: Array, rng: np.random.Generator) -> Floats:
    """Uniform in a box along the principal axes, with the same variances."""
    scores = Reduction.of(values, min(values.shape)).scores
    largest = np.abs(scores).max() or 1
    return rng.uniform(-1, 1, scores.shape) * (
        np.sqrt(3) * largest * (scores / largest).std(axis=0)
    )
