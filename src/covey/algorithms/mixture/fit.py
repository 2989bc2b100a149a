"""Fits a mixture: find a start, then run EM from it on all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from covey._blas import one_blas_thread
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.algorithms.mixture.em import EM, Safeguards, State
from covey.algorithms.mixture.evident import is_one_cloud
from covey.algorithms.mixture.model import CovarianceType, Mixture, free_parameters
from covey.algorithms.mixture.search import Search
from covey.algorithms.mixture.starts import named_start
from covey.algorithms.mixture.summary import Summary
from covey.rows.local import LocalRows
from covey.rows.protocols import Rows

_RIDGE_STEPS = 6


@dataclass(frozen=True)
class Given:
    """Starting parameters, of which any may be missing."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None


@dataclass(frozen=True)
class MixtureFit:
    """A result, in working units. `scores` has the mean log-likelihood, from the start on."""

    mixture: Mixture
    scores: Floats
    converged: bool


def fit_mixture(
    rows: Rows,
    components: int,
    rng: np.random.Generator,
    *,
    kind: CovarianceType = "full",
    start: str = "auto",
    given: Given | None = None,
    floor: float | None = None,
    runs: int = 1,
    max_iter: int = 1000,
    tol: float = 1e-3,
    on_step: Callable[[int, int, State], None] | None = None,
) -> MixtureFit:
    """The best of `runs` fits. `floor=None` suits the floor to the data; `tol=0` is textbook EM."""
    with one_blas_thread():
        starter = _Starter(rows.compacted(), components, kind, floor, rng)
        em = EM(starter.final_rows, starter.safeguards)
        is_searched = start == "auto" and (given is None or given.means is None)
        fits = []
        for run in range(runs):
            first = em.expect(starter.start(start, given or Given()))
            steps = em.climb(first, tol) if tol else em.plain_steps(first)
            scores: list[float] = []
            for state in chain([first], islice(steps, max_iter)):
                if on_step:
                    on_step(run, len(scores), state)
                scores.append(state.score)
                if is_searched and tol and _is_crawling(state.mixture, scores, em.rows.count, tol):
                    break
            converged = len(scores) <= max_iter
            # If the top came at once, the step that found no more to gain counts too.
            if converged and (len(scores) == 1 or scores[-1] - scores[-2] > tol):
                if on_step:
                    on_step(run, len(scores), state)
                scores.append(state.score)
            fits.append(MixtureFit(state.mixture, np.array(scores), converged))
        return fits[0] if runs == 1 else max(fits, key=lambda fit: starter.merit(fit.mixture))


def _is_crawling(mixture: Mixture, scores: list[float], count: int, tol: float) -> bool:
    """Whether EM is on a ridge too flat to matter, along which it would never settle.

    Many parameters, or components in one cloud, can go on fitting noise for hundreds of steps.
    """
    if len(scores) <= _RIDGE_STEPS or (gain := scores[-1] - scores[-1 - _RIDGE_STEPS]) >= tol:
        return False
    # With few parameters a slow climb does lead somewhere, and is followed to the top.
    parameters = free_parameters(mixture.kind, *mixture.means.shape)
    is_noise = gain < tol / 10 * min(parameters**2 / count, 1)
    return is_noise or is_one_cloud(mixture, scores[-1], count)


class _Starter:
    def __init__(
        self,
        rows: Rows,
        components: int,
        kind: CovarianceType,
        floor: float | None,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._components, self._kind, self._rng = rows, components, kind, rng
        self.final_rows = rows
        if floor is None:
            if self._summary.is_complete:  # where duplicates count once against a collapse
                self.final_rows = self._summary.rows
            self.safeguards = self._summary.safeguards(kind)
        else:
            self.safeguards = Safeguards(np.full(rows.columns, floor))

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self._rows, self._components, self._rng)

    def start(self, name: str, given: Given) -> Mixture:
        known = {name: value for name, value in vars(given).items() if value is not None}
        if len(known) == 3:
            return Mixture(self._kind, **known)
        summary = self._summary
        if given.means is not None:
            scales = np.where(summary.deviations > 0, summary.deviations, 1)
            means = (given.means - summary.middle) / scales
            mixture = self._mixture_of(LocalRows(summary.standardised, points=means).nearest(means))
            weights = np.maximum(mixture.weights, 1 / len(summary.points))
            mixture = replace(mixture, weights=weights / weights.sum())
        elif self._components == 1:
            mixture = self._mixture_of(np.zeros(len(summary.points), int))
        elif name == "auto":
            search = Search(summary, self._components, self._kind, self.safeguards, self._rng)
            mixture = search.best_start()
        else:
            mixture = self._mixture_of(named_start(name, summary, self._components, self._rng))
        return replace(mixture, **known)

    def merit(self, mixture: Mixture) -> float:
        judge = self._summary.judge
        supports = judge.moments(mixture.gaussians, mixture.weights).supports
        return self._summary.merit(mixture, supports, judge)

    def _mixture_of(self, labels: Array) -> Mixture:
        return self._summary.mixture_of(labels, self._components, self._kind, self.safeguards.floor)
