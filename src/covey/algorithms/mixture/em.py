"""Expectation-maximisation: the plain step, and a faster climb that never goes down."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._types import Floats
from covey.algorithms.mixture.model import Mixture
from covey.rows.local import LocalRows
from covey.rows.protocols import Moments, Rows

_FIRST_LEAP_LIMIT = 4.0
_CYCLE_STEPS = 3
_SETTLED_CYCLES = 2
_CYCLES_TO_CATCH_UP = 3
_ROUGH_TOL = 0.01
_ROUNDING = 1e-13


class State(NamedTuple):
    """A mixture, its mean log-likelihood per row, and its sums over the rows."""

    mixture: Mixture
    score: float
    moments: Moments


class Trial(NamedTuple):
    """Where some steps led: the mixture, its score, and how many rows each component rests on."""

    mixture: Mixture
    score: float
    supports: Floats


@dataclass(frozen=True)
class Safeguards:
    floor: Floats  # added to each column's variance
    # A component on fewer rows than this keeps its covariance, so it cannot collapse onto them.
    # The M-step is then partial, which still never lowers the likelihood.
    fewest_rows: float = 0


def take_steps(
    step: Callable[[list[int]], list[float]], limits: list[tuple[int, float]]
) -> list[float]:
    """Steps each run until it has had its most steps, or one gains under its least gain.

    `step` moves the listed runs on and gives their log-likelihoods; at first it only scores them.
    """
    going = [*range(len(limits))]
    reached, taken = step(going), 0
    while going := [i for i in going if taken < limits[i][0]]:
        gaining, taken = [], taken + 1
        for i, log_likelihood in zip(going, step(going), strict=True):
            if log_likelihood - reached[i] >= limits[i][1]:
                gaining.append(i)
            reached[i] = log_likelihood
        going = gaining
    return reached


class EM:
    def __init__(self, rows: Rows, safeguards: Safeguards) -> None:
        self.rows = rows
        self.safeguards = safeguards

    def expect(self, mixture: Mixture) -> State:
        moments = self.rows.moments(mixture.gaussians, mixture.weights)
        return State(mixture, moments.log_likelihood / self.rows.total_weight, moments)

    def maximise(self, state: State) -> Mixture:
        return self._maximised(state.mixture, state.moments)[0]

    def _maximised(self, old: Mixture, moments: Moments) -> tuple[Mixture, float]:
        """The M-step, and the longest move of a mean, squared, in the new standard deviations."""
        weights, means, covariances, longest_move = _core.maximise(
            *moments[1:],
            old.means,
            old.covariances,
            self.safeguards.floor,
            self.safeguards.fewest_rows,
            old.kind == "spherical",
        )
        return Mixture(old.kind, weights, means, covariances), longest_move

    def step(self, state: State) -> State:
        old = state.mixture
        new, longest_move = self._maximised(old, state.moments)
        # Sums about a mean that was very far off have lost the new variance to cancellation.
        if longest_move > 1e6:
            moments = self.rows.moments(old.gaussians, old.weights, about=new.means)
            new = self._maximised(replace(old, means=new.means), moments)[0]
        return self.expect(new)

    def plain_steps(self, state: State) -> Iterator[State]:
        while True:
            yield (state := self.step(state))

    def trials(self, starts: list[Mixture], steps: int, least_gain: float) -> list[Trial]:
        """Plain steps from starts of one kind: so many, or until one gains under `least_gain`."""
        limits = [(steps, least_gain * self.rows.total_weight)] * len(starts)
        if isinstance(self.rows, LocalRows):
            return self._side_by_side(self.rows.matrix, starts, limits)
        states: dict[int, State] = {}

        def step(which: list[int]) -> list[float]:
            for i in which:
                states[i] = self.step(states[i]) if i in states else self.expect(starts[i])
            return [states[i].moments.log_likelihood for i in which]

        take_steps(step, limits)
        return [Trial(s.mixture, s.score, s.moments.supports) for s in states.values()]

    def _side_by_side(
        self, matrix: _core.Matrix, starts: list[Mixture], limits: list[tuple[int, float]]
    ) -> list[Trial]:
        runs, kind, guards = _core.Runs(), starts[0].kind, self.safeguards
        for start in starts:
            runs.add(
                matrix, start.parameters, guards.floor, guards.fewest_rows, kind == "spherical"
            )
        reached = take_steps(runs.step, limits)
        return [
            Trial(Mixture(kind, *parameters), log_likelihood / self.rows.total_weight, supports)
            for log_likelihood, (parameters, supports) in zip(reached, runs.finish(), strict=True)
        ]

    def climb(self, state: State, tol: float) -> Iterator[State]:
        """Ever likelier states, which end once the parameters have settled to within `tol`.

        This is SQUAREM (Varadhan and Roland 2008): two EM steps show a direction and how slowly EM
        follows it, and a leap along it is kept if, after one more step, the likelihood has risen.
        """
        limit, calm, slowness = _FIRST_LEAP_LIMIT, 0, 1.0
        while calm < _SETTLED_CYCLES:
            path = [state]
            for _ in range(2):
                new = self.step(state)
                # At the very top, only rounding and the floor still change the score.
                if not new.score > state.score + _ROUNDING:
                    return
                path.append(state := new)
                yield state
            before, middle, after = (point.mixture for point in path)
            first, second = _difference(middle, before, after), _difference(after, middle, after)
            with np.errstate(all="ignore"):  # with no floor, a collapse is an infinite step
                pace = _length(first) / max(_length(second - first), 1e-300)
            if pace > 1:
                leap = self._leap(before, middle, after, min(pace, limit))
                if leap is not None and leap.score > state.score:
                    limit *= 4 if pace > limit else 1
                    yield (state := leap)
                else:
                    limit = max(min(pace, limit) / 4, 2)
            # A small step can hide a long way to go. Just after a leap the pace understates that.
            slowness = max(pace, slowness / 2, 1)
            is_calm = (
                slowness * _length(second) < tol
                and _length(_difference(state.mixture, before, after)) < tol
            )
            calm = calm + 1 if is_calm else 0

    def climb_briefly(
        self, mixture: Mixture, steps: int, least_gain: float, rival: float = -math.inf
    ) -> State:
        """At most `steps` of a climb, which ends once a cycle gains less than `least_gain` a row.

        It also ends once a few more such cycles would not reach the rival's score.
        """
        start = state = self.expect(mixture)
        scores = [start.score]
        for state in islice(self.climb(start, _ROUGH_TOL), steps):
            scores.append(state.score)
            if len(scores) > _CYCLE_STEPS:
                gain = state.score - scores[-1 - _CYCLE_STEPS]
                if gain < max(least_gain, (rival - state.score) / _CYCLES_TO_CATCH_UP):
                    break
        return state

    def _leap(
        self, before: Mixture, middle: Mixture, after: Mixture, length: float
    ) -> State | None:
        def extended(a: Floats, b: Floats, c: Floats) -> Floats:
            return a + length * (2 - length) * (b - a) + length**2 * (c - b)

        for _ in range(5):
            weights, means, covariances = map(
                extended, before.parameters, middle.parameters, after.parameters
            )
            guess = Mixture(before.kind, weights / weights.sum(), means, covariances)
            if guess.is_proper:
                moments = self.expect(guess).moments
                # A component that the leap strands keeps a covariance that EM gave it.
                held = Mixture(guess.kind, guess.weights, means, after.covariances)
                return self.expect(self._maximised(held, moments)[0])
            length = (length + 1) / 2
        return None


def _difference(new: Mixture, old: Mixture, ruler: Mixture) -> Floats:
    """The change in all parameters, in the ruler's standard deviations, so that units drop out."""
    whiteners = ruler.gaussians.whiteners
    return _core.measure_change(new.parameters, old.parameters, ruler.weights, whiteners)


def _length(vector: Floats) -> float:
    return math.sqrt(np.einsum("i,i->", vector, vector))
