"""Rough fits of a small sample, many at a time: k-means, and mixtures from a partition."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from covey import _core
from covey._types import Array, Floats, Labels
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.mixture.model import CovarianceType, Mixture
from covey.algorithms.mixture.summary import fewest_rows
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
    return _core.try_kmeans(
        [
            (matrix_of(points), rng.random((runs, k, 2 + int(math.log(k)))), _SWEEPS)
            for points, k, runs in problems
        ]
    )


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
        self._points, (count, columns) = points, points.shape
        self._borrowed = columns + 2 if borrowed is None else borrowed
        self._floor = 1e-3 * points.var(axis=0) if floor is None else floor
        self._even_floor = np.full(columns, self._floor.min())
        self._limits = steps, max(0.1, tol * count)

    def arguments(self, labels: Array, form: Form) -> Any:
        """The kernel's, for one trial."""
        shape = form in ("diag", "round"), form in ("tied", "round"), form == "round"
        floor = self._even_floor if form == "round" else self._floor
        rows = self._borrowed, fewest_rows(FORMS[form], len(floor))
        return self._points, without_unused(labels)[0], *shape, floor, *rows, *self._limits


def try_mixtures(starts: list[tuple[MixtureProblem, Array, Form]]) -> list[GaussianFit]:
    """A mixture from each partition, in its form."""
    fits = _core.try_mixtures([problem.arguments(labels, form) for problem, labels, form in starts])
    return [
        GaussianFit(Mixture(FORMS[form], *fit[:3]), *fit[3:])
        for (*_, form), fit in zip(starts, fits, strict=True)
    ]
