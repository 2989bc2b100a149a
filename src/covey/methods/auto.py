"""The automatic method: whatever groups the data's own structure shows."""

from dataclasses import replace

from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.methods.kmeans import METHOD as KMEANS
from covey.model.fit import Fit
from covey.options import FitParams


class Automatic(Method):
    title = "Automatic"
    is_compared = False
    has_alternatives = True
    needs_every_row = False

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        found = problem.automatic_fit(params.k, params.alternative)
        if found is not None:
            return params, found.reason
        return KMEANS.resolve(problem, replace(params, method="kmeans"))

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        found = problem.automatic_fit(params.k, params.alternative)
        assert found is not None
        return found


METHOD = Automatic()
