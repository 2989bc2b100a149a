"""Looks for the start that leads EM to the best optimum.

Starts of several kinds run briefly on a small summary of the rows. The best few are regrouped
while that pays. A mixture overfits the summary it was made on, so a larger one does the judging.
"""

from collections import deque
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from covey._types import Array
from covey.algorithms.mixture.em import EM, Safeguards
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.regroup import merged_down, split_labels
from covey.algorithms.mixture.starts import varied_starts
from covey.algorithms.mixture.summary import Summary

_STARTS = 8
_FEWEST_STARTS = 2
_START_BUDGET = 2e10  # multiplications in one pass over the summary, times starts
_BRIEF_STEPS = 12
_JUDGING_STEPS = 3
_MOST_REGROUPINGS = 4
_ROUGH_TOL = 0.01
# In log-likelihood per row.
_SAME, _WORTHWHILE = 1e-4, 2e-3


class Candidate(NamedTuple):
    merit: float
    mixture: Mixture


class Search:
    def __init__(
        self,
        summaries: tuple[Summary, Summary],
        components: int,
        kind: CovarianceType,
        safeguards: Safeguards,
        rng: np.random.Generator,
    ) -> None:
        self._small, self._large = summaries
        self._components, self._kind = components, kind
        self._safeguards, self._rng = safeguards, rng

    def best_start(self) -> Mixture:
        count, columns = self._small.points.shape
        work = count * self._components * columns * (columns if self._kind == "full" else 1)
        starts = int(np.clip(_START_BUDGET // work, _FEWEST_STARTS, _STARTS))
        partitions = islice(varied_starts(self._small, self._components, self._rng), starts)
        brief = (
            self._climbed(self._small, self._mixture_of(labels), _BRIEF_STEPS)
            for labels in _distinct(partitions)
        )
        finalists = _best(brief, starts // 2)
        finish = self._judged if starts < _STARTS else self._improved
        return _best((finish(found.mixture) for found in finalists), 1)[0].mixture

    def _improved(self, mixture: Mixture) -> Candidate:
        best = self._judged(mixture)
        for _ in range(_MOST_REGROUPINGS):
            labels = split_labels(self._small, best.mixture, self._rng)
            split = self._climbed(self._small, self._mixture_of(labels), _BRIEF_STEPS).mixture
            merged = merged_down(split, self._components)
            climbed = self._climbed(self._small, merged, _BRIEF_STEPS).mixture
            last, found = best, self._judged(climbed)
            best = _best([last, found], 1)[0]
            if found.merit < last.merit + _WORTHWHILE:
                break
        return best

    def _judged(self, mixture: Mixture) -> Candidate:
        steps = _BRIEF_STEPS if self._large is self._small else _JUDGING_STEPS
        return self._climbed(self._large, mixture, steps)

    def _mixture_of(self, labels: Array) -> Mixture:
        count = max(int(labels.max()) + 1, self._components)
        return self._small.mixture_of(labels, count, self._kind, self._safeguards.floor)

    def _climbed(self, summary: Summary, mixture: Mixture, steps: int) -> Candidate:
        em = EM(summary.rows, self._safeguards)
        start = em.expect(mixture)
        state = deque(chain([start], islice(em.climb(start, _ROUGH_TOL), steps)), 1)[0]
        return Candidate(summary.merit(state.mixture, state.moments.supports), state.mixture)


def _best(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """Those with most merit. Of near equals the first stays, so that rounding does not choose."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(abs(candidate.merit - other.merit) > _SAME for other in kept):
            kept = sorted([*kept, candidate], key=lambda entry: -entry.merit)[:count]
    return kept


def _distinct(partitions: Iterable[Array]) -> Iterable[Array]:
    seen = set()
    for labels in partitions:
        _, firsts, numbered = np.unique(labels, return_index=True, return_inverse=True)
        if (key := firsts[numbered].tobytes()) not in seen:
            seen.add(key)
            yield labels
