"""Looks for the start that leads EM to the best optimum.

Unless k-means is plainly right, starts of several kinds run side by side on a small summary of the
rows. The best few are regrouped while that pays. A mixture overfits the summary it was made on, so
a larger one does the judging.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from covey._types import Array
from covey.algorithms.mixture.em import EM, Safeguards, Trial
from covey.algorithms.mixture.evident import is_evident, is_one_cloud
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.regroup import merged_down, split_labels, widened
from covey.algorithms.mixture.starts import round_groups, scattered_starts, varied_partitions
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_STARTS = 12
_START_BUDGET = 2e10  # multiplications in one pass over the summary, times starts
_FINALISTS, _FINALISTS_OF_SAMPLE = 4, 8
_ROUNDS = 4  # of regrouping
_FIRST_STEPS, _SPLIT_STEPS, _JUDGING_STEPS = 6, 8, 2
_STEPS, _STEPS_ON_SAMPLE = 20, 10  # more on a sample would only fit its noise
_SPLIT_WIDENING, _MERGED_WIDENING = 8, 3
_SURE = 0.99  # the mean probability of the rows' labels, under which groups cannot be apart
# In log-likelihood per row.
_SAME, _SLIGHT, _WORTHWHILE, _OUT_OF_REACH = 1e-4, 3e-4, 2e-3, 0.02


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
        self._em = EM(summary.rows, safeguards)

    def best_start(self, judge: Callable[[], Summary]) -> Mixture:
        """`judge` makes the larger summary, which is needed only if there is a choice."""
        summary, starts = self._summary, []
        for labels in round_groups(summary, self._components, self._kind, self._rng):
            starts.append(self._mixture_of(labels))
            if is_evident(summary, labels, starts[-1], self._rng):
                return starts[-1]
        count, columns = summary.points.shape
        work = count * self._components * columns * (columns if self._kind == "full" else 1)
        affordable = min(max(int(_START_BUDGET // work), 3), _STARTS)
        starts += self._other_starts(affordable - len(starts))
        finalists = _FINALISTS if summary.is_complete else _FINALISTS_OF_SAMPLE
        finalists = finalists if affordable == _STARTS else affordable // 3
        first = _best(summary, self._em.trials(starts, _FIRST_STEPS, _SLIGHT), finalists)
        found = _best(summary, self._advanced(one.mixture for one in first), finalists)
        if len(found) == 1 or self._is_plain(found[0]):
            return found[0].mixture
        if not summary.is_complete:
            found = _best(judge(), self._judged(found, judge()), finalists)
        if affordable == _STARTS:
            found = self._improved(found, judge())
        rivals = [one.mixture for one in found if one.merit > found[0].merit - _OUT_OF_REACH]
        if len(rivals) == 1 or not summary.is_complete:
            return rivals[0]
        return _best(summary, self._em.trials(rivals, 2 * _STEPS, _SLIGHT / 10), 1)[0].mixture

    def best_of(self, partitions: Iterable[Array]) -> Mixture:
        """The mixture that does best after a few steps from each partition."""
        return _best(self._summary, self._advanced(map(self._mixture_of, partitions)), 1)[0].mixture

    def _other_starts(self, count: int) -> list[Mixture]:
        summary, components, rng = self._summary, self._components, self._rng
        scattered = count * 2 // 5 if summary.is_complete else count // 5
        partitions = varied_partitions(summary, components, self._kind, count - scattered, rng)
        whole = summary.mixture_of(
            np.zeros(len(summary.points), np.int32), 1, self._kind, self._safeguards.floor
        )
        return [
            *map(self._mixture_of, partitions),
            *scattered_starts(summary, whole, components, scattered, rng),
        ]

    def _is_plain(self, leader: Candidate) -> bool:
        """Whether it shows no groups, or groups that are evident."""
        _, score, mixture = leader
        if is_one_cloud(mixture, score, len(self._summary.points)):
            return True
        labels, probabilities = map(on_host, self._summary.rows.likeliest(mixture.gaussians))
        if probabilities.mean() < _SURE:
            return False
        return is_evident(self._summary, labels, self._mixture_of(labels), self._rng)

    def _improved(self, found: list[Candidate], judge: Summary) -> list[Candidate]:
        """Regroups each finalist while that pays: the children of the best alone are too alike."""
        done: list[Candidate] = []
        for _ in range(_ROUNDS):
            trials = self._regrouped(found)
            if judge is not self._summary:
                trials = self._judged(trials, judge)
            parents, found = found, []
            for parent, trial in zip(parents, trials, strict=True):
                (best,) = _best(judge, [trial], 1, [parent])
                if _is_new(best.score, done + found):
                    (found if best.merit > parent.merit + _WORTHWHILE else done).append(best)
            if not found:
                break
        return sorted(done + found, key=lambda one: -one.merit)

    def _regrouped(self, parents: list[Candidate]) -> list[Trial]:
        summary, rng = self._summary, self._rng
        splits = [
            widened(self._mixture_of(split_labels(summary, one.mixture, rng)), _SPLIT_WIDENING, rng)
            for one in parents
        ]
        return self._advanced(
            widened(merged_down(trial.mixture, self._components), _MERGED_WIDENING, rng)
            for trial in self._em.trials(splits, _SPLIT_STEPS, _SLIGHT)
        )

    def _judged(self, found: list[Candidate] | list[Trial], judge: Summary) -> list[Trial]:
        mixtures = [one.mixture for one in found]
        return EM(judge.rows, self._safeguards).trials(mixtures, _JUDGING_STEPS, _SLIGHT)

    def _advanced(self, mixtures: Iterable[Mixture]) -> list[Trial]:
        steps = _STEPS if self._summary.is_complete else _STEPS_ON_SAMPLE
        return self._em.trials(list(mixtures), steps, _SLIGHT)

    def _mixture_of(self, labels: Array) -> Mixture:
        count = max(int(labels.max()) + 1, self._components)
        return self._summary.mixture_of(labels, count, self._kind, self._safeguards.floor)


def _best(
    summary: Summary, trials: list[Trial], count: int, known: Iterable[Candidate] = ()
) -> list[Candidate]:
    """Those with most merit. Of near equals the first stays, so that rounding does not choose."""
    kept = list(known)
    for mixture, score, supports in sorted(trials, key=lambda trial: -trial.score // _SAME):
        # Merit takes a pass, and is seldom above the score.
        if len(kept) == count and score < kept[-1].merit:
            break
        if _is_new(score, kept):
            kept.append(Candidate(summary.merit(mixture, supports), score, mixture))
            kept = sorted(kept, key=lambda one: -one.merit)[:count]
    return kept


def _is_new(score: float, others: list[Candidate]) -> bool:
    return all(abs(score - other.score) > _SAME for other in others)
