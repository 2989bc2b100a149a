"""The automatic method: whatever groups the data's own structure shows."""

from dataclasses import replace

import numpy as np

from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.methods.graph import METHOD as GRAPH
from covey.methods.graph import communities_of
from covey.methods.graph_answers import WIDE
from covey.methods.kmeans import METHOD as KMEANS
from covey.model.fit import Fit
from covey.options import FitParams

# The rows and columns from which the graph is tried: on vectors, and on a table's columns.
_LEAST_VECTORS, _LEAST_TABLE = (100, WIDE + 1), (200, 200)
_SEEN_ROWS = 200


class Automatic(Method):
    title = "Automatic"
    is_compared = False
    has_alternatives = True
    needs_every_row = False

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        if _is_for_graph(problem, params):
            return GRAPH.resolve(problem, replace(params, method="graph"))
        found = problem.automatic_fit(params.k, params.alternative)
        if found is not None:
            return params, found.reason
        return KMEANS.resolve(problem, replace(params, method="kmeans"))

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        found = problem.automatic_fit(params.k, params.alternative)
        assert found is not None
        return found


def _is_for_graph(problem: Problem, params: FitParams) -> bool:
    """Whether the rows are like embeddings, with communities that a few axes would not show."""
    rows, columns = _LEAST_VECTORS if params.are_vectors else _LEAST_TABLE
    if problem.weights is not None or problem.rows.count < rows or problem.rows.columns < columns:
        return False
    if not params.are_vectors:
        steps = np.diff(np.sort(problem.rows.spaced_sample(_SEEN_ROWS), axis=0), axis=0)
        if (np.mean(steps > 0, axis=0) < 0.5).any():  # an embedding has no flags or counts
            return False
    problem.progress("Finding communities", 0, None)
    communities = communities_of(problem, params.seed)
    # Where gaps are plain, Gaussians may also find groups too small or too wide for the graph.
    return communities.has_groups and not (
        communities.are_plain and problem.natural_k >= communities.natural_k
    )


METHOD = Automatic()
