"""A spectral cut of the graph of nearest neighbours."""

from dataclasses import replace

import numpy as np

from covey._types import NOISE, Floats, Labels
from covey.algorithms.spectral.fit import fit_spectral, neighbour_count, neighbour_graph
from covey.choose.problem import Problem
from covey.choose.view import MOST_DIMENSIONS
from covey.methods.base import Method
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.neighbours.graph import find_neighbours
from covey.options import FitParams


class Spectral(Method):
    title = "Spectral"
    is_compared = False
    takes_weights = False

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        cut = "A graph of nearest neighbours was cut"
        if params.k:
            return params, f"{cut} with k={params.k}, as asked."
        if problem.rows.columns <= MOST_DIMENSIONS or not problem.can_be_judged:
            return replace(params, k=problem.natural_k), problem.natural_reason
        return params, f"{cut} where its eigenvalues fall most, which is only a rough guide to k."

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        rows, distinct = problem.rows, problem.rows.matrix.distinct(problem.rows.count)
        assert distinct is not None
        firsts, kinds, _ = distinct
        points, facts, usual = problem.values[firsts], {}, None
        labels: Labels = np.arange(len(points), dtype=np.int32)
        confidence: Floats = np.ones(len(points))
        if len(points) > (params.k or 1):
            problem.progress("Finding neighbours", 0, None)
            each = neighbour_count(len(points), rows.columns, params.k)
            found = find_neighbours(points, each, params.seed, device=problem.device)
            graph, known = neighbour_graph(found.nearest), rows.take(firsts)
            steps = np.linalg.norm(known - known[found.nearest[:, 0]], axis=1)
            usual = float(rows.units.from_working(float(np.quantile(steps, 0.95))))
            problem.progress("Cutting the graph", 0, None)
            fit = fit_spectral(graph, known, params.k, np.random.default_rng(params.seed))
            labels, confidence = fit.labels, fit.agreement
            facts = {"neighbours": each, "cut": fit.cut, "is_approximate": not found.is_exact}
        reaches = np.full(labels.max() + 1, np.inf)
        if (left := labels == NOISE).any():
            rest = Anchors.by_cluster(
                points[~left], labels[~left], confidence[~left], reaches, usual
            )
            labels[left], confidence[left] = rest.predict(points[left])
        model = Model.of(Anchors.by_cluster(points, labels, confidence, reaches, usual))
        centres = cluster_means(problem.values, labels[kinds])
        return Fit(labels[kinds], centres, model, facts, confidence[kinds])


METHOD = Spectral()
