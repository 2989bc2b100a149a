"""k for k-means, mixtures and Ward's method. Each k is the one before, with a cluster split."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covey._blas import one_blas_thread
from covey._types import Array, Floats
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.mixture.em import EM
from covey.algorithms.mixture.model import CovarianceType, Mixture, free_parameters
from covey.algorithms.mixture.search import Search
from covey.algorithms.mixture.starts import named_start, with_one_more
from covey.algorithms.mixture.summary import Summary
from covey.algorithms.swaps import SwapPlanner
from covey.metrics import silhouette_score
from covey.rows.checks import as_rows
from covey.rows.local import LocalRows

SWEEP_ROWS = 50_000
SILHOUETTE_ROWS = 4000
WARD_ROWS = 10_000
_STEPS_AFTER_ELBOW = 3
_SWEEP_STEPS = 60


@dataclass(frozen=True)
class KMeansSweep:
    """One inertia and silhouette per k. They were measured on `rows` and `silhouette_rows` rows."""

    ks: Array
    inertias: Floats
    silhouettes: Floats
    elbow: int
    best_silhouette: int
    rows: int
    silhouette_rows: int


@dataclass(frozen=True)
class MixtureSweep:
    """One BIC and ICL per k, as `GaussianMixture` defines them, measured on `rows` rows."""

    ks: Array
    bics: Floats
    icls: Floats
    best_bic: int
    best_icl: int
    rows: int


@dataclass(frozen=True)
class WardSweep:
    """For each k, the height of the merge that leaves k clusters, in the tree of `rows` rows."""

    ks: Array
    heights: Floats
    best: int
    rows: int


def kmeans_sweep(X: ArrayLike, max_k: int = 25, *, seed: int = 0) -> KMeansSweep:
    """The inertia and silhouette of k-means for each k up to `max_k`, and the elbow.

    The elbow is the k whose share of the fall in log inertia most exceeds that of the next few.
    """
    rng = np.random.default_rng(seed)
    rows = _sample(X, max_k, rng)
    few = rows.even_sample(SILHOUETTE_ROWS, rng)
    fit = fit_kmeans(rows, 1, rng)
    inertias, silhouettes = [fit.inertia], [math.nan]
    # A few more than asked for show whether the last is an elbow.
    while len(inertias) < max_k + _STEPS_AFTER_ELBOW and fit.inertia > 0:
        partition = rows.partition(len(inertias))
        planner = SwapPlanner(partition, fit.centres.shape, rng)
        start = planner.centres_with_one_more(partition.assign(fit.centres))
        fit = fit_kmeans(rows, len(inertias) + 1, rng, start=start.copy)
        inertias.append(fit.inertia)
        if len(inertias) <= max_k:
            several = len(np.unique(fit.labels[few])) > 1
            silhouettes.append(
                silhouette_score(rows.values[few], fit.labels[few]) if several else math.nan
            )

    count = len(silhouettes)
    falls = -np.diff(np.log(np.maximum(inertias, 1e-300)))
    # Among a handful of rows, inertia falls to nothing whatever their shape.
    bends = [
        fall / (falls[at + 1 : at + 1 + _STEPS_AFTER_ELBOW].max(initial=0) + 0.01)
        for at, fall in enumerate(falls[: max(min(count, rows.count // 3) - 1, 0)])
    ]
    return KMeansSweep(
        np.arange(1, count + 1),
        rows.units.inertia(np.array(inertias[:count])),
        np.array(silhouettes),
        2 + int(np.argmax(bends)) if bends else 1,
        1 + int(np.nan_to_num(silhouettes, nan=-2).argmax()),
        rows.count,
        len(few),
    )


def mixture_sweep(
    X: ArrayLike, max_k: int = 15, *, covariance_type: CovarianceType = "full", seed: int = 0
) -> MixtureSweep:
    """BIC and ICL for each k up to `max_k`. BIC fits the density; ICL wants distinct clusters."""
    rng = np.random.default_rng(seed)
    rows = _sample(X, max_k, rng)
    bics, icls = [], []
    with one_blas_thread():
        summary = Summary(rows, max_k, rng)
        safeguards = summary.safeguards(covariance_type)
        em = EM(summary.rows if summary.is_complete else rows.compacted(), safeguards)
        # A climb may end once its gains are slight beside BIC's price for a component.
        slight = free_parameters(covariance_type, 1, rows.columns) / 10 / rows.count
        mixture: Mixture | None = None
        for k in range(1, min(max_k, len(summary.points)) + 1):
            partitions = [named_start("kmeans", summary, k, rng)]
            partitions += [with_one_more(summary, mixture)] if mixture else []
            start = Search(summary, k, covariance_type, safeguards, rng).best_of(partitions)
            mixture, score, _ = em.climb_briefly(start, _SWEEP_STEPS, slight)
            log_likelihood = rows.count * rows.units.log_density(score, rows.columns)
            price = free_parameters(covariance_type, k, rows.columns) * math.log(rows.count)
            bics.append(price - 2 * log_likelihood)
            icls.append(bics[-1] - 2 * np.log(rows.likeliest(mixture.gaussians)[1]).sum())
    ks = np.arange(1, len(bics) + 1)
    return MixtureSweep(
        ks,
        np.array(bics),
        np.array(icls),
        1 + int(np.argmin(bics)),
        1 + int(np.argmin(icls)),
        rows.count,
    )


def ward_sweep(X: ArrayLike, max_k: int = 25, *, seed: int = 0) -> WardSweep:
    """The top of Ward's tree. The best k is where the next merge is the most times higher."""
    rows = _sample(X, max_k, np.random.default_rng(seed), WARD_ROWS)
    heights = np.append(ward_linkage(rows)[::-1, 2], 0)[:max_k]
    # Among a handful of rows, the last heights are low whatever their shape.
    logs = np.log(np.maximum(heights[: max(rows.count // 3, 1)], np.finfo(float).tiny))
    best = 2 + int(np.argmin(np.diff(logs))) if len(logs) > 1 and heights[0] else 1
    return WardSweep(np.arange(1, len(heights) + 1), heights, best, rows.count)


def _sample(
    X: ArrayLike, max_k: int, rng: np.random.Generator, size: int = SWEEP_ROWS
) -> LocalRows:
    if max_k < 1:
        raise ValueError(f"max_k must be at least 1, not {max_k}")
    values = as_rows(X)
    return LocalRows(values[LocalRows(values).even_sample(size, rng)])
