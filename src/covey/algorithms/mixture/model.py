"""A Gaussian mixture's parameters.

Covariances take one of two shapes, and little else needs to know their type: a stack of matrices
(one per component if full, a single one if tied), or a row of variances per component (all equal
if spherical).
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from covey._cached import cached_property
from covey._types import Floats
from covey.rows.protocols import Gaussians

CovarianceType = Literal["full", "tied", "diag", "spherical"]

_TINY = 1e-300


@dataclass(frozen=True)
class Mixture:
    kind: CovarianceType
    weights: Floats
    means: Floats
    covariances: Floats

    @cached_property
    def gaussians(self) -> Gaussians:
        return as_gaussians(self.weights, self.means, whiteners_of(self.covariances))

    @property
    def is_proper(self) -> bool:
        """Whether all weights are positive, and all covariances positive definite."""
        if not (self.weights.min() > 0 and diagonals(self.covariances).min() > 0):
            return False
        return self.covariances.ndim == 2 or _cholesky(self.covariances) is not None

    @property
    def pooled(self) -> Floats:
        """The components' average covariance, in a stack of one."""
        if len(self.covariances) == 1:
            return self.covariances
        return np.einsum("k,k...->...", self.weights, self.covariances)[None]


def free_parameters(kind: CovarianceType, components: int, columns: int) -> int:
    triangle = columns * (columns + 1) // 2
    spreads = {
        "full": components * triangle,
        "tied": triangle,
        "diag": components * columns,
        "spherical": components,
    }
    return spreads[kind] + components * columns + components - 1


def as_gaussians(weights: Floats, means: Floats, whiteners: Floats) -> Gaussians:
    log_peaks = np.log(np.maximum(weights, _TINY)) + np.log(diagonals(whiteners)).sum(axis=1)
    return Gaussians(means, whiteners, log_peaks - means.shape[1] / 2 * math.log(2 * math.pi))


def diagonals(stack: Floats) -> Floats:
    """A view of each covariance's or whitener's diagonal."""
    return stack if stack.ndim == 2 else np.einsum("kii->ki", stack)


def per_component(values: Floats, stack: Floats) -> Floats:
    """One value per component, shaped to multiply the stack."""
    return values.reshape(-1, *[1] * (stack.ndim - 1))


def whiteners_of(covariances: Floats) -> Floats:
    """The inverses of the covariances' Cholesky factors."""
    if covariances.ndim == 2:
        return 1 / np.sqrt(np.maximum(covariances, _TINY))
    factors = _cholesky(covariances)
    if factors is None:
        factors = np.stack([_nudged_cholesky(covariance) for covariance in covariances])
    return np.array([lapack.dtrtri(factor, lower=1)[0] for factor in factors], order="C")


def _cholesky(matrices: Floats) -> Floats | None:
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return None


def _nudged_cholesky(covariance: Floats) -> Floats:
    """The Cholesky factor of a matrix that is singular, or just short of positive definite."""
    sizes = np.abs(covariance.diagonal())
    nudge = np.diag(np.where(sizes > 0, sizes, max(1e-16 * sizes.max(), 1e-200)))
    for share in (0, *np.logspace(-14, 4, 10)):
        if (factor := _cholesky(covariance + share * nudge)) is not None:
            return factor
    raise ValueError("a covariance is not finite: the data spans more than float64 can square")
