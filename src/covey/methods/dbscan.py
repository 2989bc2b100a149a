"""DBSCAN. It runs on straight-line distances, whatever those of `eps` are."""

import math
from dataclasses import replace

import numpy as np

from covey._types import EARTH_KM, NOISE, Floats
from covey.algorithms.dbscan import fit_dbscan
from covey.choose.eps import choose_eps
from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.neighbours.search import CoordinateNeighbours
from covey.options import FitParams

DEFAULT_MIN_SAMPLES = 5


class DBSCAN(Method):
    title = "DBSCAN"
    parameters = ("eps", "min_samples")
    is_by_density = True

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        unit = " km" if params.on_globe else ""
        if params.eps:
            return params, f"DBSCAN was run with eps {params.eps:g}{unit}, as asked."
        needed, count = params.min_samples or DEFAULT_MIN_SAMPLES, problem.rows.count
        if problem.weights is not None:  # min_samples is a weight, but eps is chosen by rows
            usual = float(problem.weights.mean())
            least = params.min_samples or math.ceil(needed * usual)
            params, needed = replace(params, min_samples=least), math.ceil(least / usual)
        if count <= needed:
            raise ValueError(f"there are only {count} rows; choosing eps takes over {needed}")
        problem.progress("Choosing eps", 0, None)
        choice = choose_eps(problem.values, problem.in_sample(needed), k=params.k)
        low, high, eps = from_chords(np.array([*choice.plateau, choice.eps]), params).tolist()
        why = (
            f"DBSCAN keeps {choice.clusters} main clusters for eps from {low:.3g} to {high:.3g}"
            if choice.clusters > 1
            else "DBSCAN keeps no set of several clusters over a wide range of eps"
        )
        return replace(params, eps=eps, k=None), f"{why}, so eps is {eps:.3g}{unit}."

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        assert params.eps is not None
        problem.progress("Finding neighbours", 0, None)
        values, weights, radius = problem.values, problem.weights, _chord(params.eps, params)
        min_samples = params.min_samples or DEFAULT_MIN_SAMPLES
        neighbours = CoordinateNeighbours(values, "euclidean")
        fit = fit_dbscan(neighbours, radius, problem.in_sample(min_samples), weights)
        confidence, border = fit.core.astype(np.float64), ~fit.core & (fit.labels != NOISE)
        reaches = np.full(fit.labels.max() + 1, radius)
        cores = Anchors.by_cluster(
            values[fit.core], fit.labels[fit.core], confidence[fit.core], reaches
        )
        if border.any():
            confidence[border] = cores.predict(values[border])[1]
        facts = {"eps": params.eps, "min_samples": min_samples, "core": int(fit.core.sum())}
        centres = cluster_means(values, fit.labels, weights)
        return Fit(fit.labels, centres, Model.of(cores), facts, confidence)


def _chord(eps: float, params: FitParams) -> float:
    if params.on_globe:
        return 2 * EARTH_KM * math.sin(min(eps / EARTH_KM, math.pi) / 2)
    return math.sqrt(2 * eps) if params.metric == "cosine" else eps


def from_chords(chords: Floats, params: FitParams) -> Floats:
    """Straight distances as the user gives eps: along the ground, or as one minus the cosine."""
    if params.on_globe:
        return 2 * EARTH_KM * np.arcsin(np.minimum(chords / (2 * EARTH_KM), 1))
    return chords * chords / 2 if params.metric == "cosine" else chords


METHOD = DBSCAN()
