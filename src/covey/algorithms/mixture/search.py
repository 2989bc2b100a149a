"""Looks for the start that leads EM to the best optimum.

Starts of several kinds run briefly on a small summary of the rows, until one is plainly right or
two agree. The best few are regrouped while that pays. A mixture overfits the summary it was made
on, so a larger one does the judging.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from covey._types import Array
from covey.algorithms.mixture.em import EM, Safeguards
from covey.algorithms.mixture.evident import is_evident, is_one_cloud
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.regroup import merged_down, split_labels
from covey.algorithms.mixture.starts import refined_kmeans, rough_kmeans, varied_starts
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_STARTS = 8
_FEWEST_STARTS = 2
_START_BUDGET = 2e10  # multiplications in one pass over the summary, times starts
_UNLIKE_STARTS = 3  # the first two agree too easily to be trusted
_FEW_COMPONENTS = 4  # of which k-means++ hardly ever misses one
_FINALISTS = 4
_REGROUPINGS = 16  # of all finalists together
_BRIEF_STEPS = 12
_SPLIT_STEPS = 9
_JUDGING_STEPS = 2
_SURE = 0.99  # the mean probability of the rows' labels, under which groups cannot be apart
# In log-likelihood per row.
_SAME, _ALIKE, _WORTHWHILE = 1e-4, 1e-3, 2e-3


class Candidate(NamedTuple):
    merit: float
    score: float
    mixture: Mixture


class Search:
    def __init__(
        self,
        summary: Summary,
        components: int,
        kind: CovarianceType,
        safeguards: Safeguards,
        rng: np.random.Generator,
    ) -> None:
        self._summary, self._components, self._kind = summary, components, kind
        self._safeguards, self._rng = safeguards, rng
        # More steps on a sample would only fit its noise.
        self._steps = 2 * _BRIEF_STEPS if summary.is_complete else _BRIEF_STEPS

    def best_start(self, judge: Callable[[], Summary]) -> Mixture:
        """`judge` makes the larger summary, which is needed only if there is a choice."""
        summary, rng = self._summary, self._rng
        runs = []
        # A second run is cheaper than refining the first, and k-means++ seldom misses twice.
        for _ in range(1 if self._components <= _FEW_COMPONENTS else 2):
            runs.append(run := rough_kmeans(summary.standard_rows, self._components, rng))
            if is_evident(summary, run.labels, mixture := self._mixture_of(run.labels), rng):
                return mixture
        centres = runs[-1 if runs[-1].inertia < 0.999 * runs[0].inertia else 0].centres
        round_groups = refined_kmeans(summary.standard_rows, centres, rng).labels
        finalists = _best(self._explored(round_groups), _FINALISTS)
        if len(finalists) > 1:
            steps = 2 * self._steps if summary.is_complete else _JUDGING_STEPS
            judged = (self._climbed(judge(), one.mixture, steps, _SAME) for one in finalists)
            finalists = _best(judged, 1)
        return finalists[0].mixture

    def best_of(self, partitions: Iterable[Array]) -> Mixture:
        """The mixture that does best after a few steps from each partition."""
        *_, ranking = self._rankings(partitions)
        return ranking[0].mixture

    def _rankings(self, partitions: Iterable[Array]) -> Iterator[list[Candidate]]:
        """The candidates so far, best first, after each partition has had its steps."""
        found: list[Candidate] = []
        for labels in partitions:
            rival = found[0].score if found else -math.inf
            new = self._climbed(self._summary, self._mixture_of(labels), self._steps, rival=rival)
            place = sum(other.merit > new.merit - _SAME for other in found)
            found.insert(place, new)
            yield found

    def _explored(self, round_groups: Array) -> list[Candidate]:
        count, columns = self._summary.points.shape
        work = count * self._components * columns * (columns if self._kind == "full" else 1)
        starts = int(min(max(_START_BUDGET // work, _FEWEST_STARTS), _STARTS))
        partitions = varied_starts(self._summary, round_groups, self._components, self._rng)
        leader = None
        for found in self._rankings(islice(partitions, starts)):
            if found[0] is not leader and self._is_evident((leader := found[0]).mixture):
                return found[:1]
            if len(found) < _UNLIKE_STARTS:
                continue
            is_unanimous = found[0].merit - found[-1].merit < _ALIKE
            if is_unanimous or all(is_one_cloud(one.mixture, one.score, count) for one in found):
                return found[:1]
            if found[0].merit - found[1].merit < _ALIKE:
                found = found[:1]
                break
        return found if starts < _STARTS else self._improved(_best(found, _FINALISTS))

    def _is_evident(self, mixture: Mixture) -> bool:
        labels, probabilities = map(on_host, self._summary.rows.likeliest(mixture.gaussians))
        if probabilities.mean() < _SURE:
            return False
        return is_evident(self._summary, labels, self._mixture_of(labels), self._rng)

    def _improved(self, waiting: list[Candidate]) -> list[Candidate]:
        """Regroups the first while that pays, then the next, until two end alike."""
        done: list[Candidate] = []
        for _ in range(_REGROUPINGS):
            last = waiting[0]
            waiting[0] = found = _best([last, self._regrouped(last.mixture)], 1)[0]
            if any(abs(found.merit - other.merit) < _ALIKE for other in done):
                return [*done, found]
            if found.merit < last.merit + _WORTHWHILE:
                done.append(waiting.pop(0))
            if not waiting:
                break
        return done + waiting

    def _regrouped(self, mixture: Mixture) -> Candidate:
        labels = split_labels(self._summary, mixture, self._rng)
        split = self._climbed(self._summary, self._mixture_of(labels), _SPLIT_STEPS).mixture
        return self._climbed(self._summary, merged_down(split, self._components), self._steps)

    def _mixture_of(self, labels: Array) -> Mixture:
        count = max(int(labels.max()) + 1, self._components)
        return self._summary.mixture_of(labels, count, self._kind, self._safeguards.floor)

    def _climbed(
        self,
        summary: Summary,
        mixture: Mixture,
        steps: int,
        least_gain: float = _ALIKE,
        rival: float = -math.inf,
    ) -> Candidate:
        state = EM(summary.rows, self._safeguards).climb_briefly(mixture, steps, least_gain, rival)
        merit = summary.merit(state.mixture, state.moments.supports)
        return Candidate(merit, state.score, state.mixture)


def _best(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """Those with most merit. Of near equals the first stays, so that rounding does not choose."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if all(abs(candidate.merit - other.merit) > _SAME for other in kept):
            kept = sorted([*kept, candidate], key=lambda entry: -entry.merit)[:count]
    return kept
