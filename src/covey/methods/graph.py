"""Communities in the graph of nearest neighbours, at the scale that the rows bear out."""

from weakref import WeakKeyDictionary

from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.methods.graph_answers import Communities
from covey.model.fit import Fit
from covey.options import FitParams

_KNOWN: WeakKeyDictionary[Problem, Communities] = WeakKeyDictionary()


class GraphCommunities(Method):
    title = "Graph"
    is_compared = False
    has_alternatives = True
    takes_weights = False
    needs_every_row = False

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        return params, ""  # the fit has its own verdict and reason

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        problem.progress("Finding communities", 0, None)
        return communities_of(problem, params.seed).fit(params.k, params.alternative)


def communities_of(problem: Problem, seed: int) -> Communities:
    """They last as long as the problem, so that other layers need no new graph."""
    if problem not in _KNOWN:
        _KNOWN[problem] = Communities(problem.values, problem.rows, seed, problem.device)
    return _KNOWN[problem]


METHOD = GraphCommunities()
