"""A Gaussian mixture's parameters.

Covariances take one of two shapes, and little else needs to know their type: a stack of matrices
(one per component if full, a single one if tied), or a row of variances per component (all equal
if spherical).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Floats
from covey.rows.protocols import Gaussians

CovarianceType = Literal["full", "tied", "diag", "spherical"]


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
    def parameters(self) -> tuple[Floats, Floats, Floats]:
        return self.weights, self.means, self.covariances

    @property
    def is_proper(self) -> bool:
        """Whether all weights are positive, and all covariances positive definite."""
        return bool(self.weights.min() > 0) and _core.whiteners(self.covariances, False)[1]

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
    return Gaussians(means, whiteners, _core.log_peaks(weights, whiteners))


def diagonals(stack: Floats) -> Floats:
    """A view of each covariance's or whitener's diagonal."""
    return stack if stack.ndim == 2 else np.einsum("kii->ki", stack)


def per_component(values: Floats, stack: Floats) -> Floats:
    """One value per component, shaped to multiply the stack."""
    return values.reshape(-1, *[1] * (stack.ndim - 1))


def whiteners_of(covariances: Floats) -> Floats:
    """The inverses of the covariances' Cholesky factors. Singular ones are nudged first."""
    return _core.whiteners(covariances, True)[0]
