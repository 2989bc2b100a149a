"""How well clusters survive resampling, beside how well those of structureless data do."""

from dataclasses import dataclass, replace

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.choose.problem import Problem
from covey.methods import method_named
from covey.model.fit import Fit, sample_of_clusters
from covey.model.projection import leading_scores, sketch
from covey.options import FitParams
from covey.rows.local import LocalRows

_KEPT_SHARE = 0.8
_MOST_ROWS, _ROWS_PER_CLUSTER = 5000, 20
_QUICK_ROWS, _QUICK_ROUNDS, _QUICK_BASELINE_ROUNDS = 600, 5, 2
_STAND_INS = ("kmeans", "spectral", "gmm")  # for the automatic method, the quickest first
FIRM = 0.85


@dataclass(frozen=True)
class Stability:
    """Per cluster, its mean Jaccard overlap with its best match in refits on 80% of the rows.

    `baseline` is the mean of the same for one cloud of the data's size and spread, cut by the same
    method. Slices of one cloud can be very stable, so only a score above it is evidence.
    """

    jaccard: Floats
    baseline: float
    rounds: int
    method: str  # of the refits


def measure_stability(fit: Fit, rounds: int) -> Stability:
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1, not {rounds}")
    values, params = fit.values, fit.params
    rng = np.random.default_rng(params.seed)
    if params.pca is not None:
        values = leading_scores(values, params.pca)
    by_density = method_named(params.method).is_by_density
    size = len(values) if by_density else max(_MOST_ROWS, _ROWS_PER_CLUSTER * fit.k)
    chosen = LocalRows(values).even_sample(size, rng)
    # The cloud that stands in has no directions; eps alone keeps its meaning.
    params = replace(params, pca=None, metric=params.metric if params.eps else "euclidean")
    values, labels = values[chosen], fit.labels[chosen]
    # A method that chooses k would not cut one cloud at all, so there a mixture stands in for it.
    cutter = (
        params if params.k or by_density else FitParams(method="gmm", k=fit.k, seed=params.seed)
    )
    baseline = _baseline(values, cutter, rounds, rng)
    jaccard = _jaccards(values, labels, fit.k, params, rounds, rng)
    return Stability(jaccard, baseline, rounds, params.method)


def estimate_stability(fit: Fit) -> Stability:
    """A quick `measure_stability`, on a few rows' leading components.

    The automatic method's whole search is not repeated. The first plain method that finds its
    clusters again stands in for it, or else the first that comes about as close as any.
    """
    if method_named(fit.params.method).is_by_density:
        return measure_stability(fit, _QUICK_ROUNDS)
    rows = sample_of_clusters(fit.labels, max(_QUICK_ROWS, _ROWS_PER_CLUSTER * fit.k))
    rows = rows[fit.labels[rows] != NOISE]
    values, labels = sketch(fit.model.project(fit.values[rows]), fit.k), fit.labels[rows]
    rng, closeness = np.random.default_rng(fit.params.seed), {}
    for method in _STAND_INS if fit.params.method == "auto" else [fit.params.method]:
        params = FitParams(method=method, k=fit.k, seed=fit.params.seed)
        closeness[params] = _jaccards(values, labels, fit.k, params, 1, rng)
        if closeness[params].min() >= FIRM:
            break
    else:
        best = max(scores.mean() for scores in closeness.values())
        params = next(tried for tried, scores in closeness.items() if scores.mean() >= FIRM * best)
    later = _jaccards(values, labels, fit.k, params, _QUICK_ROUNDS - 1, rng)
    jaccard = later + (closeness[params] - later) / _QUICK_ROUNDS
    baseline = _baseline(values, params, _QUICK_BASELINE_ROUNDS, rng)
    return Stability(jaccard, baseline, _QUICK_ROUNDS, params.method)


def _baseline(values: Array, params: FitParams, rounds: int, rng: np.random.Generator) -> float:
    cloud = _structureless(values, rng)
    slices = _labels(cloud, params)
    sliced = _jaccards(cloud, slices, int(slices.max()) + 1, params, rounds, rng)
    return float(sliced.mean()) if len(sliced) else 0.0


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
