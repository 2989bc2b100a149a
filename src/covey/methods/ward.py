"""Ward's agglomerative clustering."""

from dataclasses import replace

import numpy as np

from covey.algorithms.hierarchy.tree import cut, most_clusters
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.options import FitParams


class Ward(Method):
    title = "Ward"

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        if params.k:
            return params, f"Ward's tree was cut at k={params.k}, as asked."
        if (k := problem.natural_k) == 1:
            return replace(params, k=1), problem.natural_reason
        return replace(params, k=k), f"Ward's tree was cut at k={k}, the number that covey finds."

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        assert params.k is not None
        values = problem.values
        tree = ward_linkage(problem.rows, progress=problem.progress)
        labels = cut(tree, min(params.k, most_clusters(tree)))
        centres = cluster_means(values, labels, problem.weights)
        confidence = np.ones(len(values))
        reaches = np.full(len(centres), np.inf)
        anchors = Anchors.by_cluster(values.copy(), labels, confidence, reaches)
        return Fit(labels, centres, Model.of(anchors), {}, confidence, linkage=tree)


METHOD = Ward()
