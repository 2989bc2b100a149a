"""Fits complete rows in memory: chooses what is left open, runs the method, and judges it."""

from dataclasses import replace

from msgspec import structs

from covey.choose.problem import Problem
from covey.methods import METHODS, method_named
from covey.model.fit import Fit
from covey.model.projection import Projection
from covey.options import FitParams

_VERDICTS = {
    "separated": "The data thins out clearly between every two of them.",
    "overlapping": "Some run into each other with no gap, so they may be parts of one cloud.",
    "none": "The data forms one cloud, so these are slices of it and not natural groups.",
}


def with_implied_method(params: FitParams) -> FitParams:
    """The parameters, with the method that they imply. Those of another method are an error."""
    given = [name for name in FitParams.method_parameters() if getattr(params, name) is not None]
    takers = {name: [m for m in METHODS if name in method_named(m).parameters] for name in given}
    if params.method == "auto" and given:
        params = replace(params, method=min(takers.values(), key=len)[0])
    if params.alternative and not method_named(params.method).has_alternatives:
        others = " and ".join(name for name in METHODS if method_named(name).has_alternatives)
        raise ValueError(f"`alternative` does not apply to {params.method}; it is for {others}")
    for name in given:
        if params.method not in takers[name]:
            others = " and ".join(takers[name])
            raise ValueError(f"`{name}` does not apply to {params.method}; it is for {others}")
        if params.k and name == method_named(params.method).parameters[0]:
            raise ValueError(f"`{name}` settles the number of clusters; give either it or `k`")
    return params


def unprojected(fit: Fit, projection: Projection) -> Fit:
    """A fit of principal components, as a fit of the rows that they came from."""
    fit = fit.with_models(
        lambda model: structs.replace(model, projections=(projection, *model.projections))
    )
    return replace(fit, centres=projection.inverse_transform(fit.centres))


def fit_problem(problem: Problem, params: FitParams) -> Fit:
    if (params.k or 1) > problem.rows.count:
        raise ValueError(f"cannot make {params.k:,} clusters from {problem.rows.count:,} rows")
    method = method_named(params.method)
    if problem.weights is not None and not method.takes_weights:
        takers = ", ".join(name for name in METHODS if method_named(name).takes_weights)
        raise ValueError(f"`weights` does not apply to {params.method}; it is for {takers}")
    params, why = method.resolve(problem, params)
    fit = run_method(problem, params)
    if fit.verdict is None:
        fit = replace(fit, verdict=problem.verdict_on(fit))
        fit = replace(fit, reason=" ".join([why, *_comments(problem, fit)]))
    if fit.judged_rows:  # by the method itself
        return fit
    is_one_cloud = fit.k == 1 and problem.natural_k == 1
    return replace(fit, judged_rows=problem.judged_rows, is_one_cloud=is_one_cloud)


def run_method(problem: Problem, params: FitParams) -> Fit:
    """The clusters for resolved parameters, largest first."""
    fit = method_named(params.method).fit(problem, params)
    fit = replace(fit, method=fit.method or params.method, params=params)
    return replace(fit, values=problem.values, weights=problem.weights).by_size()


def _comments(problem: Problem, fit: Fit) -> list[str]:
    comments = []
    if fit.k > 1 and fit.verdict:
        comments.append(
            _VERDICTS[fit.verdict]
            if problem.can_be_judged
            else "There are too few rows to judge them."
        )
    elif problem.natural_k > 1:
        comments.append(f"Left to itself, covey finds {problem.natural_k} groups here.")
    if fit.k < (fit.params.k or 0):
        comments.append(f"Only {fit.k} got any rows, as too few rows differ.")
    return comments
