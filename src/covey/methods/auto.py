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
from covey.rows.local import LocalRows

_LEAST_VECTORS = 100
_LEAST_TABLE = 200  # rows, and columns too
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
    """Whether the graph of neighbours tells more of these rows than their leading axes do."""
    if problem.weights is not None or not _are_like_embeddings(problem.rows, params.are_vectors):
        return False
    problem.progress("Finding communities", 0, None)
    communities = communities_of(problem, params.seed)
    if communities.has_groups:
        # Where gaps are plain, the axes may also show groups too small for the graph.
        return not communities.are_plain or problem.natural_k < communities.natural_k
    # Scaling one long cloud to unit length heaps it up at both ends, which is no sign of groups.
    if np.allclose(np.linalg.norm(problem.rows.spaced_sample(_SEEN_ROWS), axis=1), 1, atol=0.01):
        natural = problem.automatic_fit(None)
        return natural is None or natural.verdict != "separated"
    return False


def _are_like_embeddings(rows: LocalRows, are_vectors: bool) -> bool:
    if are_vectors:
        return rows.count >= _LEAST_VECTORS and rows.columns > WIDE
    if min(rows.count, rows.columns) < _LEAST_TABLE:
        return False
    is_new = np.diff(np.sort(rows.spaced_sample(_SEEN_ROWS), axis=0), axis=0) > 0
    return bool(is_new.mean(axis=0).min() > 0.5)  # no column is of flags or counts


METHOD = Automatic()
