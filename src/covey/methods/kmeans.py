"""K-means."""

from dataclasses import replace

import numpy as np

from covey._progress import Progress
from covey._types import Labels
from covey.algorithms.kmeans import KMeansFit, Watcher, fit_kmeans
from covey.choose.k import kmeans_sweep
from covey.choose.problem import Problem
from covey.methods.base import ChunkedMethod
from covey.model.fit import Fit
from covey.model.model import Model
from covey.model.predictors import Centres
from covey.options import FitParams
from covey.rows.homes import on_host
from covey.rows.protocols import Rows

# Small tables have many near-equal optima, and several runs cost them nothing.
_SMALL_RUNS, _SMALL_WORK = 8, 100_000


class KMeans(ChunkedMethod):
    title = "K-means"

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        if params.k:
            return params, f"K-means was fitted with k={params.k}, as asked."
        if problem.natural_k == 1:
            return replace(params, k=1), problem.natural_reason
        problem.progress("Choosing k", 0, None)
        k = kmeans_sweep(problem.values, problem.largest_k, seed=params.seed).elbow
        return replace(params, k=k), f"The inertia of k-means has its elbow at k={k}."

    def is_spherical(self, params: FitParams) -> bool:
        return params.metric == "cosine" and not params.pca  # components are not of unit length

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        rows = problem.rows_to_fit(self.is_spherical(params))
        fit = as_fit(rows, _fitted(rows, params, problem.progress))
        if not problem.device:
            return fit
        # Left for later, this would fall to the CPU, and take longer than the fit.
        return replace(fit, confidence=fit.model.predict(problem.values, problem.device)[1])

    def fit_rows(self, rows: Rows, params: FitParams, progress: Progress) -> Fit:
        return as_fit(rows, replace(_fitted(rows, params, progress), labels=np.zeros(0, np.int32)))


def _fitted(rows: Rows, params: FitParams, progress: Progress) -> KMeansFit:
    assert params.k is not None
    watcher = Watcher(
        on_seed=lambda seeds: progress("Seeding", seeds, params.k),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    rng, runs = np.random.default_rng(params.seed), run_count(rows, params.k)
    return fit_kmeans(rows, params.k, rng, runs=runs, watcher=watcher)


def run_count(rows: Rows, k: int) -> int:
    return _SMALL_RUNS if rows.count * rows.columns * k < _SMALL_WORK else 1


def as_fit(rows: Rows, fit: KMeansFit) -> Fit:
    inertia = float(rows.units.inertia(fit.inertia)) / (2 if rows.on_sphere else 1)
    used = fit.weights > 0
    centres = rows.units.from_working(fit.centres[used])
    labels: Labels = on_host(fit.labels)
    labels = labels if used.all() else (used.cumsum(dtype=np.int32) - 1)[labels]
    facts = {"inertia": inertia, "iterations": len(fit.history)}
    return Fit(labels, centres, Model.of(Centres(centres)), facts)


METHOD = KMeans()
