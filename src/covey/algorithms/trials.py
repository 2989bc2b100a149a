"""Rough fits of a small sample, many at a time: k-means, and mixtures from a partition."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from covey import _core
from covey._types import Array, Floats, Labels
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.mixture.em import take_steps
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.summary import fewest_rows
from covey.algorithms.seeding import seeding_tries
from covey.rows.checks import matrix_of
from covey.rows.local import LocalRows

# "round" is one spherical covariance for all components.
Form = Literal["full", "tied", "diag", "round"]
FORMS: dict[Form, CovarianceType] = {
    "full": "full",
    "tied": "tied",
    "diag": "diag",
    "round": "spherical",
}
RUNS = 4  # of k-means, which among a few clusters nearly always find the best partition
_FEW_CLUSTERS, _FEW_ROWS, _FEW_VALUES = 12, 400, 20_000
_SWEEPS = 15


class GaussianFit(NamedTuple):
    mixture: Mixture
    log_likelihood: float
    labels: Labels
    probabilities: Floats  # of those labels


def without_unused(labels: Array) -> tuple[Labels, Array]:
    """The labels renumbered so that none is skipped, and how many rows have each."""
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) < len(sizes):
        labels, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
    return labels.astype(np.int32, copy=False), sizes


def try_kmeans(
    problems: Iterable[tuple[Floats, int, int]], rng: np.random.Generator
) -> list[Labels]:
    """For each set of points, with its k and a number of runs, the labels of the best run."""
    found = _core.try_kmeans(
        [
            (matrix_of(points), rng.random((runs, k, seeding_tries(k))), _SWEEPS)
            for points, k, runs in problems
        ]
    )
    return [labels[_first_least(inertias)] for labels, inertias in found]


def _first_least(inertias: list[float]) -> int:
    """The same clusters in another order differ only by rounding, which must not choose."""
    least = min(inertias) * (1 + 1e-12)
    return next(run for run, inertia in enumerate(inertias) if not inertia > least)


def suits_trials(points: Floats, k: int) -> bool:
    """Whether a few runs of `try_kmeans` do as well as `fit_kmeans`, and sooner."""
    return (k <= _FEW_CLUSTERS or len(points) <= _FEW_ROWS) and points.size <= _FEW_VALUES


def good_kmeans(
    spaces: list[Floats], k: int, rng: np.random.Generator, **limits: Any
) -> list[Labels]:
    """For each set of points, labels that are near the best.

    Large fits get there by swaps, within `fit_kmeans`'s `limits`.
    """
    if suits_trials(spaces[0], k):
        return try_kmeans([(points, k, RUNS) for points in spaces], rng)
    return [fit_kmeans(LocalRows(p), k, rng, **limits).labels for p in spaces]


class MixtureProblem:
    """Points, and how mixtures are to be fitted to them.

    Each covariance borrows so many rows' worth of the pooled one: by default, enough to estimate
    one from.
    """

    def __init__(
        self,
        points: Floats,
        borrowed: float | None = None,
        floor: Floats | None = None,
        steps: int = 12,
        tol: float = 2e-3,
    ) -> None:
        self._matrix, (count, columns) = (
            matrix_of(np.ascontiguousarray(points, float)),
            points.shape,
        )
        self._borrowed = columns + 2 if borrowed is None else borrowed
        self._floor = 1e-3 * points.var(axis=0) if floor is None else floor
        self._even_floor = np.full(columns, self._floor.min())
        self.limits = steps, max(0.1, tol * count)

    def add_to(self, runs: _core.Runs, labels: Array, form: Form) -> None:
        """Adds a run that starts from this partition."""
        labels, sizes = without_unused(labels)
        is_diagonal, is_tied = form in ("diag", "round"), form in ("tied", "round")
        floor = self._even_floor if form == "round" else self._floor
        rows = fewest_rows(FORMS[form], len(floor)), math.inf if is_tied else self._borrowed
        shape = len(sizes), is_diagonal, is_tied, form == "round"
        runs.add_partition(self._matrix, labels, *shape, floor, *rows)


def try_mixtures(starts: list[tuple[MixtureProblem, Array, Form]]) -> list[GaussianFit]:
    """A mixture from each partition, in its form."""
    runs = _core.Runs()
    for problem, labels, form in starts:
        problem.add_to(runs, labels, form)
    reached = take_steps(runs.step, [problem.limits for problem, *_ in starts])
    found = zip(starts, reached, runs.likeliest(), runs.finish(), strict=True)
    return [
        GaussianFit(Mixture(FORMS[form], *parameters), log_likelihood, *likeliest)
        for (*_, form), log_likelihood, likeliest, (parameters, _) in found
    ]
