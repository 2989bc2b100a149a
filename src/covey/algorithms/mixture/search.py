"""Looks for the start that leads EM to the best optimum.

Unless k-means is plainly right, starts of several kinds run side by side on a summary of the rows.
The best few are each regrouped while that pays, and compared on the summary's judge.
"""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from covey._types import Array
from covey.algorithms.mixture.em import EM, Safeguards, Trial
from covey.algorithms.mixture.evident import is_evident, is_one_cloud
from covey.algorithms.mixture.model import CovarianceType, Mixture, free_parameters
from covey.algorithms.mixture.regroup import (
    merged_down,
    overlapping_regions,
    replaced,
    split_labels,
    widened,
)
from covey.algorithms.mixture.starts import round_groups, scattered_starts, varied_partitions
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_STARTS, _FEWEST_STARTS = 12, 3
_START_BUDGET = 2e10  # multiplications in one pass over the summary, times starts
_FINALISTS, _MORE_FINALISTS = 4, 6
_REGIONS, _REGION = 3, 4  # how many are searched again, and the components in each
_ROUNDS = 4  # of regrouping, or more for many components
_FIRST_STEPS, _SPLIT_STEPS, _STEPS, _JUDGING_STEPS = 6, 8, 20, 2
_SPLIT_WIDENING, _MERGED_WIDENING = 8, 3
_FEWEST_ROWS_EACH = 3  # with fewer distinct rows, all fits collapse, and merit cannot rank them
_SURE = 0.99  # the mean probability of the rows' labels, under which groups cannot be apart
# In log-likelihood per row.
_SAME, _SLIGHT, _ALIKE, _WORTHWHILE, _OUT_OF_REACH = 1e-4, 3e-4, 1e-3, 2e-3, 0.02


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

    def best_start(self) -> Mixture:
        summary, starts = self._summary, []
        for labels in round_groups(summary, self._components, self._kind, self._rng):
            starts.append(self._mixture_of(labels))
            if is_evident(summary, labels, starts[-1], self._rng):
                return starts[-1]
        if len(summary.points) < _FEWEST_ROWS_EACH * self._components:
            return starts[0]
        count, finalists = self._effort()
        starts += self._other_starts(count - len(starts))
        first = self._best(self._em.trials(starts, _FIRST_STEPS, _SLIGHT), finalists)
        trials = self._advanced(one.mixture for one in first)
        found = self._best(trials, finalists)
        is_unanimous = all(abs(one.score - found[0].score) < _ALIKE for one in trials)
        if is_unanimous or self._is_plain(found[0]):
            return found[0].mixture
        if not summary.is_complete:
            found = [self._candidate(trial) for trial in self._judged(found)]
        if count < _STARTS:
            return self._winner(found).mixture
        winner = self._winner(self._improved(found))
        if self._is_rugged and self._components > _REGION:
            winner = self._searched_by_regions(winner)
        return winner.mixture

    def best_of(self, partitions: Iterable[Array]) -> Mixture:
        """The mixture that does best after a few steps from each partition."""
        return self._best(self._advanced(map(self._mixture_of, partitions)), 1)[0].mixture

    @property
    def _is_rugged(self) -> bool:
        """Whether there are so many parameters, and so many more rows, that more search pays."""
        if self._kind != "full" or not self._summary.is_slight:
            return False
        count, columns = self._summary.points.shape
        return free_parameters("full", self._components, columns) > count / 2

    def _effort(self) -> tuple[int, int]:
        """How many starts to try, and how many of them to follow up."""
        count, columns = self._summary.points.shape
        work = count * self._components * columns * (columns if self._kind == "full" else 1)
        if (starts := max(int(_START_BUDGET // work), _FEWEST_STARTS)) < _STARTS:
            return starts, starts // 2
        return _STARTS, _MORE_FINALISTS if self._is_rugged else _FINALISTS

    def _other_starts(self, count: int) -> list[Mixture]:
        summary, components, rng = self._summary, self._components, self._rng
        scattered = count // 5 if summary.is_slight else count * 2 // 5
        partitions = varied_partitions(summary, components, self._kind, count - scattered, rng)
        together = np.zeros(len(summary.points), np.int32)
        whole = summary.mixture_of(together, 1, self._kind, self._safeguards.floor)
        return [
            *map(self._mixture_of, partitions),
            *scattered_starts(summary, whole, components, scattered, rng),
        ]

    def _is_plain(self, leader: Candidate) -> bool:
        """Whether it shows no groups, or groups that are evident."""
        if is_one_cloud(leader.mixture, leader.score, len(self._summary.points)):
            return True
        labels, probabilities = map(on_host, self._summary.rows.likeliest(leader.mixture.gaussians))
        if probabilities.mean() < _SURE:
            return False
        return is_evident(self._summary, labels, self._mixture_of(labels), self._rng)

    def _improved(self, parents: list[Candidate]) -> list[Candidate]:
        """Regroups each finalist while that pays: the children of the best alone are too alike."""
        done: list[Candidate] = []
        for _ in range(max(_ROUNDS, self._components // 5)):
            gaining: list[Candidate] = []
            trials = self._regrouped(parents)
            trials = trials if self._summary.is_complete else self._judged(trials)
            for parent, trial in zip(parents, trials, strict=True):
                best = parent
                if trial.score > parent.merit and _is_new(trial.score, [parent]):
                    best = max(parent, self._candidate(trial), key=_merit)
                if _is_new(best.score, done + gaining):
                    (gaining if best.merit > parent.merit + _WORTHWHILE else done).append(best)
            if not (parents := gaining):
                break
        return done + parents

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

    def _winner(self, found: list[Candidate]) -> Candidate:
        """Close rivals are first let settle."""
        best = max(found, key=_merit)
        rivals = [one.mixture for one in found if one.merit > best.merit - _OUT_OF_REACH]
        if len(rivals) == 1:
            return best
        steps = _JUDGING_STEPS if self._summary.is_slight else 2 * _STEPS
        trials = EM(self._summary.judge, self._safeguards).trials(rivals, steps, _SLIGHT / 10)
        return max(map(self._candidate, _distinct(trials)), key=_merit)

    def _searched_by_regions(self, best: Candidate) -> Candidate:
        """Searches afresh among the rows of a few components at a time.

        Each region has its own local optima, and one start is seldom lucky in all of them.
        """
        em = EM(self._summary.judge, self._safeguards)
        for region in islice(overlapping_regions(self._summary, best.mixture, _REGION), _REGIONS):
            if part := self._summary.of_region(best.mixture, region):
                others = Search(part, _REGION, self._kind, self._safeguards, self._rng).best_start()
                (trial,) = em.trials(
                    [replaced(best.mixture, region, others)], _FIRST_STEPS, _SLIGHT
                )
                best = max(best, self._candidate(trial), key=_merit)
        return best

    def _advanced(self, mixtures: Iterable[Mixture]) -> list[Trial]:
        # Many steps on a small sample would only fit its noise.
        return self._em.trials(
            list(mixtures), _STEPS // 2 if self._summary.is_slight else _STEPS, _SLIGHT
        )

    def _best(self, trials: list[Trial], count: int) -> list[Candidate]:
        """Those with most merit on the summary, and no two alike."""
        summary, kept = self._summary, list[Candidate]()
        # Near equals keep their order, so that rounding does not choose.
        for mixture, score, supports in sorted(trials, key=lambda trial: -trial.score // _SAME):
            if len(kept) == count and score < kept[-1].merit:
                break  # merit takes a pass, and is seldom above the score
            if _is_new(score, kept):
                kept.append(
                    Candidate(summary.merit(mixture, supports, summary.rows), score, mixture)
                )
                kept = sorted(kept, key=_merit, reverse=True)[:count]
        return kept

    def _judged(self, found: Iterable[Candidate | Trial]) -> list[Trial]:
        mixtures = [one.mixture for one in found]
        return EM(self._summary.judge, self._safeguards).trials(mixtures, _JUDGING_STEPS, _SLIGHT)

    def _candidate(self, judged: Trial) -> Candidate:
        mixture, score, supports = judged
        return Candidate(
            self._summary.merit(mixture, supports, self._summary.judge), score, mixture
        )

    def _mixture_of(self, labels: Array) -> Mixture:
        count = max(int(labels.max()) + 1, self._components)
        return self._summary.mixture_of(labels, count, self._kind, self._safeguards.floor)


def _merit(candidate: Candidate) -> float:
    return candidate.merit


def _distinct(trials: list[Trial]) -> list[Trial]:
    kept: list[Trial] = []
    for trial in trials:
        if _is_new(trial.score, kept):
            kept.append(trial)
    return kept


def _is_new(score: float, others: Iterable[Candidate | Trial]) -> bool:
    return all(abs(score - other.score) > _SAME for other in others)
