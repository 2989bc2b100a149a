"""A Gaussian mixture with full covariances."""

from dataclasses import replace

import numpy as np

from covey._progress import Progress
from covey.algorithms.mixture.fit import fit_mixture
from covey.choose.k import mixture_sweep
from covey.choose.problem import Problem
from covey.methods.base import ChunkedMethod
from covey.model.fit import Fit
from covey.model.model import Model
from covey.model.predictors import Mixture
from covey.options import FitParams
from covey.rows.protocols import Rows

_MOST_COMPONENTS = 24


class GaussianMixture(ChunkedMethod):
    title = "Gaussian mixture"

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        if params.k:
            return params, f"A Gaussian mixture was fitted with k={params.k}, as asked."
        if problem.natural_k == 1:
            return replace(params, k=1), problem.natural_reason
        problem.progress("Choosing k", 0, None)
        most = problem.largest_k
        # A curved group takes many components, so look further while the best is near the end.
        while (k := mixture_sweep(problem.values, most, seed=params.seed).best_bic) > most - 3:
            if most >= _MOST_COMPONENTS:
                break
            most *= 2
        return replace(
            params, k=k
        ), f"Of mixtures with up to {most} components, {k} had the best BIC."

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        fit = self.fit_rows(problem.rows_to_fit(), params, problem.progress)
        labels, confidence = fit.model.predict(problem.values, problem.device)
        return replace(fit, labels=labels, confidence=confidence)

    def fit_rows(self, rows: Rows, params: FitParams, progress: Progress) -> Fit:
        assert params.k is not None
        progress("Trying starts", 0, None)
        fit = fit_mixture(
            rows,
            params.k,
            np.random.default_rng(params.seed),
            on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
        )
        mixture = Mixture.from_working(fit.mixture.gaussians, rows.units)
        score = rows.units.log_density(float(fit.scores[-1]), rows.columns)
        facts = {
            "log_likelihood": score * float(np.ldexp(rows.total_weight, -rows.units.weight)),
            "iterations": len(fit.scores) - 1,
            "converged": fit.converged,
        }
        return Fit(np.zeros(0, np.int32), mixture.means, Model.of(mixture), facts)


METHOD = GaussianMixture()
