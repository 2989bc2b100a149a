"""HDBSCAN."""

from dataclasses import replace

import numpy as np

from covey.algorithms.hdbscan import Selection, fit_hdbscan, selection_for
from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.neighbours.search import CoordinateNeighbours
from covey.options import FitParams

_LEAST_SHARE, _LEAST_SIZES = 0.01, (10, 1000)  # of a cluster: that share of the rows, within these
_MIN_SAMPLES = 10


class HDBSCAN(Method):
    title = "HDBSCAN"
    parameters = ("min_cluster_size", "min_samples")
    is_by_density = True
    takes_weights = False

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        if not params.min_cluster_size:
            count = problem.population
            size = min(int(np.clip(_LEAST_SHARE * count, *_LEAST_SIZES)), max(count // 4, 2))
            min_samples = params.min_samples or min(size, _MIN_SAMPLES)
            params = replace(
                params, min_samples=min_samples, min_cluster_size=None if params.k else size
            )
        if params.k:
            return params, f"HDBSCAN's least cluster size was set to give k={params.k}, as asked."
        return (
            params,
            f"HDBSCAN kept the longest-lived clusters of {params.min_cluster_size} or more.",
        )

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        values, size = problem.values, params.min_cluster_size or 0
        min_samples = params.min_samples or size
        if problem.population < (needed := max(min_samples, 2)):
            raise ValueError(
                f"there are only {len(values):,} rows, but density is read from {needed:,}"
            )
        problem.progress("Finding neighbours", 0, None)
        neighbours = CoordinateNeighbours(values, "euclidean")
        tree = neighbours.spanning_tree(problem.in_sample(min_samples), alpha=1)
        selection = (
            selection_for(tree, params.k) if params.k else Selection(problem.in_sample(size))
        )
        fit = fit_hdbscan(tree, selection)
        anchors = Anchors.by_cluster(values.copy(), fit.labels, fit.probabilities, fit.reaches)
        facts: dict[str, float] = {
            "min_cluster_size": size or selection.min_cluster_size,
            "min_samples": min_samples,
        }
        centres = cluster_means(values, fit.labels)
        return Fit(fit.labels, centres, Model.of(anchors), facts, fit.probabilities)


METHOD = HDBSCAN()
