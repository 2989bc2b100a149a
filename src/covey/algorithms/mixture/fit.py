"""Fits a mixture: try several starts briefly on a summary, then run EM on all rows from the best."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from covey._blas import one_blas_thread
from covey._types import Array, Floats
from covey.algorithms.mixture.em import EM, Safeguards, State
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.starts import named_start, varied_starts
from covey.algorithms.mixture.summary import Summary, fewest_rows
from covey.rows.local import LocalRows
from covey.rows.protocols import Rows

_STARTS = 8
_FEWEST_STARTS = 2
_START_BUDGET = 2e10  # multiplications in one pass over the summary, times starts
_BRIEF_STEPS = 12
_FINALISTS = 3
_FINAL_STEPS = 60
_FINAL_TOL = 0.01


@dataclass(frozen=True)
class Given:
    """Starting parameters, of which any may be missing."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None


@dataclass(frozen=True)
class MixtureFit:
    """In the rows' working units. `scores` has the mean log-likelihood at the start and after each iteration."""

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
        starter = _Starter(rows, components, kind, floor, rng)
        em = EM(starter.final_rows, starter.safeguards)
        fits = []
        for run in range(runs):
            state = em.expect(starter.start(start, given or Given()))
            scores = [state.score]
            steps = em.climb(state, tol) if tol else em.plain_steps(state)
            for state in islice(steps, max_iter):
                scores.append(state.score)
                if on_step:
                    on_step(run, len(scores) - 1, state)
            converged = len(scores) <= max_iter
            if converged and len(scores) == 1:  # the start was at the top already
                scores.append(state.score)
                if on_step:
                    on_step(run, 1, state)
            fits.append(MixtureFit(state.mixture, np.array(scores), converged))
        return fits[0] if runs == 1 else max(fits, key=lambda fit: starter.merit(fit.mixture))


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
            self.safeguards = Safeguards(self._summary.floor(kind), fewest_rows(kind, rows.columns))
        else:
            self.safeguards = Safeguards(np.full(rows.columns, floor))

    @cached_property
    def _summary(self) -> Summary:
        return Summary(self._rows, self._components, self._rng)

    @cached_property
    def _em(self) -> EM:
        return EM(self._summary.rows, self.safeguards)

    def start(self, name: str, given: Given) -> Mixture:
        known = {name: value for name, value in vars(given).items() if value is not None}
        if len(known) == 3:
            return Mixture(self._kind, **known)
        summary = self._summary
        if given.means is not None:
            scales = np.where(summary.deviations > 0, summary.deviations, 1)
            means = (given.means - summary.mean) / scales
            mixture = self._mixture_of(LocalRows(summary.standardised, points=means).nearest(means))
            weights = np.maximum(mixture.weights, 1 / len(summary.points))
            mixture = replace(mixture, weights=weights / weights.sum())
        elif self._components == 1:
            mixture = self._mixture_of(np.zeros(len(summary.points), int))
        elif name == "auto":
            mixture = self._best_of_several()
        else:
            mixture = self._mixture_of(named_start(name, summary, self._components, self._rng))
        return replace(mixture, **known)

    def merit(self, mixture: Mixture) -> float:
        return self._merit(self._em.expect(mixture))

    def _merit(self, state: State) -> float:
        return self._summary.merit(state.mixture, state.moments.supports)

    def _mixture_of(self, labels: Array) -> Mixture:
        return self._summary.mixture_of(labels, self._components, self._kind, self.safeguards.floor)

    def _best_of_several(self) -> Mixture:
        count, columns = self._summary.points.shape
        work = count * self._components * columns * (columns if self._kind == "full" else 1)
        starts = int(np.clip(_START_BUDGET // work, _FEWEST_STARTS, _STARTS))
        partitions = islice(varied_starts(self._summary, self._components, self._rng), starts)
        states = (self._em.expect(self._mixture_of(labels)) for labels in _distinct(partitions))
        finalists = self._best(states, _BRIEF_STEPS, min(_FINALISTS, starts // 2))
        return self._best(finalists, _FINAL_STEPS if len(finalists) > 1 else 0, 1)[0].mixture

    def _best(self, states: Iterable[State], steps: int, count: int) -> list[State]:
        """The few with most merit after some steps. Of near equals the first stays, whatever rounding says."""
        kept: list[tuple[float, State]] = []
        for state in states:
            state = deque([state, *islice(self._em.climb(state, _FINAL_TOL), steps)], 1)[0]
            merit = self._merit(state)
            if all(abs(merit - other) > 1e-6 for other, _ in kept):
                kept = sorted([*kept, (merit, state)], key=lambda entry: -entry[0])[:count]
        return [state for _, state in kept]


def _distinct(partitions: Iterable[Array]) -> Iterable[Array]:
    seen = set()
    for labels in partitions:
        _, firsts, numbered = np.unique(labels, return_index=True, return_inverse=True)
        if (key := firsts[numbered].tobytes()) not in seen:
            seen.add(key)
            yield labels
