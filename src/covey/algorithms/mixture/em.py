"""Expectation-maximisation: the plain step, and a faster climb that never goes down."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covey._types import Floats
from covey.algorithms.mixture.model import Mixture, diagonals, per_component
from covey.rows.protocols import Moments, Rows

# A component with under this fraction of the total weight is too light to estimate anything from.
_NO_WEIGHT = 1e-200
_FIRST_LEAP_LIMIT = 4.0
_SETTLED_CYCLES = 2


class State(NamedTuple):
    """A mixture, its mean log-likelihood per row, and its sums over the rows."""

    mixture: Mixture
    score: float
    moments: Moments


@dataclass(frozen=True)
class Safeguards:
    floor: Floats  # added to each column's variance
    # A component on fewer rows than this keeps its covariance, so it cannot collapse onto them.
    # The M-step is then partial, which still never lowers the likelihood.
    fewest_rows: float = 0


class EM:
    def __init__(self, rows: Rows, safeguards: Safeguards) -> None:
        self.rows = rows
        self.safeguards = safeguards

    def expect(self, mixture: Mixture) -> State:
        moments = self.rows.moments(mixture.gaussians, mixture.weights)
        return State(mixture, moments.log_likelihood / self.rows.total_weight, moments)

    def maximise(self, state: State) -> Mixture:
        old, (_, weights, supports, firsts, seconds) = state.mixture, state.moments
        total = weights.sum()
        alive = weights > _NO_WEIGHT * total
        divisors = np.where(alive, weights, total)
        shifts = firsts / divisors[:, None]
        if old.kind == "tied":
            covariances = (seconds - np.einsum("ka,kb->ab", firsts, shifts)) / total
        else:
            squares = shifts[:, :, None] * shifts[:, None] if old.kind == "full" else shifts**2
            covariances = seconds / per_component(divisors, seconds) - squares
        variances = diagonals(covariances)
        if old.kind == "spherical":
            variances[:] = variances.mean(axis=1, keepdims=True)
        is_point = (variances <= self.safeguards.floor).all(axis=1)
        variances[:] = np.maximum(variances, 0) + self.safeguards.floor
        if old.kind != "tied" and len(weights) > 1:
            # Copies of one row count as one.
            held = ~alive | (np.where(is_point, 1, supports) < self.safeguards.fewest_rows)
            covariances[held] = old.covariances[held]
        return Mixture(old.kind, weights / total, old.means + shifts, covariances)

    def step(self, state: State) -> State:
        new = self.maximise(state)
        # Sums about a mean that was very far off have lost the new variance to cancellation.
        moved = np.square(new.means - state.mixture.means)
        if (moved > 1e6 * diagonals(new.covariances)).any():
            new = self._recentred(state, new)
        return self.expect(new)

    def _recentred(self, state: State, new: Mixture) -> Mixture:
        old = state.mixture
        moments = self.rows.moments(old.gaussians, old.weights, about=new.means)
        return self.maximise(State(replace(old, means=new.means), state.score, moments))

    def plain_steps(self, state: State) -> Iterator[State]:
        while True:
            yield (state := self.step(state))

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
                # Only rounding and the floor can do this, and only at the very top.
                if not new.score > state.score:
                    return
                path.append(state := new)
                yield state
            before, middle, after = (point.mixture for point in path)
            first, second = _difference(middle, before, after), _difference(after, middle, after)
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

    def _leap(
        self, before: Mixture, middle: Mixture, after: Mixture, length: float
    ) -> State | None:
        def extended(a: Floats, b: Floats, c: Floats) -> Floats:
            return a + 2 * length * (b - a) + length**2 * ((c - b) - (b - a))

        for _ in range(5):
            weights = extended(before.weights, middle.weights, after.weights)
            guess = Mixture(
                before.kind,
                weights / weights.sum(),
                extended(before.means, middle.means, after.means),
                extended(before.covariances, middle.covariances, after.covariances),
            )
            if guess.is_proper:
                state = self.expect(guess)
                # A component that the leap strands keeps a covariance that EM gave it.
                held = replace(guess, covariances=after.covariances)
                return self.expect(self.maximise(state._replace(mixture=held)))
            length = (length + 1) / 2
        return None


def _difference(new: Mixture, old: Mixture, ruler: Mixture) -> Floats:
    """The change in all parameters, in the ruler's standard deviations, so that units drop out."""
    whiteners, roots = ruler.gaussians.whiteners, np.sqrt(ruler.weights)
    means, spreads = new.means - old.means, new.covariances - old.covariances
    if whiteners.ndim == 2:
        means, spreads = means * whiteners, spreads * whiteners * whiteners
    else:
        means = (whiteners @ means[:, :, None])[:, :, 0]
        spreads = whiteners @ spreads @ whiteners.transpose(0, 2, 1)
    if len(spreads) > 1:
        spreads *= per_component(roots, spreads)
    weights = 2 * (np.sqrt(new.weights) - np.sqrt(old.weights))
    parts = [weights, (means * roots[:, None]).ravel(), spreads.ravel() / np.sqrt(2)]
    return np.concatenate(parts) / np.sqrt(means.shape[1])


def _length(vector: Floats) -> float:
    return float(np.sqrt(np.einsum("i,i->", vector, vector)))
