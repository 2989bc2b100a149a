"""How well clusters survive resampling, beside how well those of structureless data do."""

from dataclasses import dataclass, replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.choose.problem import Problem
from covey.methods import method_named
from covey.model.fit import Fit
from covey.model.projection import leading_scores
from covey.options import FitParams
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


def measure_stability(fit: Fit, rounds: int) -> Stability:
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1, not {rounds}")
    values, labels, k, params = fit.values, fit.labels, fit.k, fit.params
    rng = np.random.default_rng(params.seed)
    if params.pca is not None:
        values = leading_scores(values, params.pca)
    # The cloud that stands in has no directions; eps alone keeps its meaning.
    params = replace(params, pca=None, metric=params.metric if params.eps else "euclidean")
    by_density = method_named(params.method).is_by_density
    size = len(values) if by_density else max(_MOST_ROWS, 20 * k)
    chosen = LocalRows(values).even_sample(size, rng)
    values, labels = values[chosen], labels[chosen]

    # A method that chooses k would not cut one cloud at all, so there a mixture stands in for it.
    cutter = params if params.k or by_density else FitParams(method="gmm", k=k, seed=params.seed)
    cloud = _structureless(values, rng)
    slices = _labels(cloud, cutter)
    sliced = _jaccards(cloud, slices, int(slices.max()) + 1, cutter, rounds, rng)
    baseline = float(sliced.mean()) if len(sliced) else 0.0
    return Stability(_jaccards(values, labels, k, params, rounds, rng), baseline, rounds)


def _labels(values: Array, params: FitParams) -> Labels:
    params = replace(params, k=params.k and min(params.k, len(values)))
    problem = Problem(values, params.seed)
    try:
        params = method_named(params.method).resolve(problem, params)[0]
        return method_named(params.method).fit(problem, params).labels
    except ValueError:  # these rows are too few for HDBSCAN, or no setting gives them k clusters
        return np.full(len(values), -1, np.int32)


def _jaccards(
    values: Array, labels: Labels, k: int, params: FitParams, rounds: int, rng: np.random.Generator
) -> Floats:
    totals, seen = np.zeros(k), np.zeros(k)
    for _ in range(rounds):
        kept = rng.permutation(len(values))[: max(1, round(_KEPT_SHARE * len(values)))]
        old = labels[kept] + 1
        new = _labels(values[kept], replace(params, seed=int(rng.integers(2**31)))) + 1
        keys, shared = np.unique(old.astype(np.int64) << 32 | new, return_counts=True)
        a, b = keys >> 32, keys & 0xFFFFFFFF
        sizes, best = np.bincount(old, minlength=k + 1), np.zeros(k + 1)
        overlaps = shared / (sizes[a] + np.bincount(new)[b] - shared)
        np.maximum.at(best, a, np.where(b > 0, overlaps, 0))  # noise is no match
        totals += best[1:]
        seen += sizes[1:] > 0
    return totals / np.maximum(seen, 1)


def _structureless(values: Array, rng: np.random.Generator) -> Floats:
    """Uniform in a box along the principal axes, with the same variances."""
    scores = leading_scores(values, values.shape[1])
    largest = np.abs(scores).max() or 1
    half_widths = np.sqrt(3) * largest * (scores / largest).std(axis=0)
    return rng.uniform(-1, 1, scores.shape) * half_widths
