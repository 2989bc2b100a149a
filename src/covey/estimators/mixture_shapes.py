"""Between scikit-learn's shapes for a mixture's parameters, which vary by type, and our stacks."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.exceptions import NotFittedError

from covey._types import Floats
from covey.algorithms.mixture.fit import Given
from covey.algorithms.mixture.model import CovarianceType, as_gaussians, diagonals, whiteners_of
from covey.estimators.common import checked_array
from covey.estimators.remembered import remembered
from covey.rows.protocols import Rows

# A matrix counts as symmetric and positive within this share of its size.
_ROUNDING = 1e-5


class Fitted(NamedTuple):
    weights: Floats
    means: Floats
    whiteners: Floats
    log_peaks: Floats

    @classmethod
    def of(cls, weights: Floats, means: Floats, whiteners: Floats) -> "Fitted":
        return cls(weights, *as_gaussians(weights, means, whiteners))


def public(kind: CovarianceType, stack: Floats) -> Floats:
    """Covariances or their like, in scikit-learn's shape."""
    if kind == "tied":
        return stack[0].copy()
    return stack[:, 0].copy() if kind == "spherical" else stack.copy()


def has_parameters(model: Any) -> bool:
    """Whether a fit, or the user, has set enough to define a mixture."""
    has_spreads = hasattr(model, "precisions_cholesky_") or hasattr(model, "covariances_")
    return has_spreads and hasattr(model, "weights_") and hasattr(model, "means_")


@remembered("weights_", "means_", "precisions_cholesky_", "covariances_", "covariance_type")
def fitted(model: Any, columns: int | None = None, by_covariances: bool = False) -> Fitted:
    """The model's attributes as they are now.

    As in scikit-learn, samples go by `covariances_` and all else by `precisions_cholesky_`.
    Here, either stands in for the other.
    """
    if not has_parameters(model):
        raise NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call 'fit', or set weights_, means_, "
            "and covariances_ or precisions_cholesky_."
        )
    means = checked_array(model.means_, "means_", (None, columns))
    weights = checked_array(model.weights_, "weights_", means.shape[:1])
    if weights.min(initial=0) < 0 or not weights.any():
        raise ValueError("weights_ must not be negative, nor all zero")
    if hasattr(model, "precisions_cholesky_"):
        whiteners = _triangular(_stack(model, "precisions_cholesky_", means.shape))
        # Only the factors hold a spread whose square is beyond the range of float64.
        is_extreme = np.abs(np.log10(diagonals(whiteners))).max() > 140
        if is_extreme or not (by_covariances and hasattr(model, "covariances_")):
            return Fitted.of(weights, means, whiteners)
    covariances = _stack(model, "covariances_", means.shape)
    spectra = covariances if covariances.ndim == 2 else np.linalg.eigvalsh(covariances)
    if (spectra.min(axis=1) < -_ROUNDING * spectra.max(axis=1)).any():
        raise ValueError("covariances_ must be positive-semidefinite")
    return Fitted.of(weights, means, whiteners_of(covariances))


def start_of(model: Any, rows: Rows, resuming: bool) -> Given:
    """The starting parameters in working units: the last fit's, or else those given."""
    if resuming:
        return _last_fit(model, rows)
    shape = model.n_components, rows.columns
    weights = means = covariances = None
    if model.weights_init is not None:
        weights = checked_array(model.weights_init, "weights_init", shape[:1])
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise ValueError("weights_init must not be negative, and must add up to 1")
    if model.means_init is not None:
        means = rows.units.to_working(checked_array(model.means_init, "means_init", shape))
    if model.precisions_init is not None:
        covariances = rows.units.to_working(_inverses(_stack(model, "precisions_init", shape)), 2)
    return Given(weights, means, covariances)


def _last_fit(model: Any, rows: Rows) -> Given:
    shape = model.n_components, rows.columns
    spreads: Any = getattr(model, "precisions_cholesky_", getattr(model, "covariances_", None))
    if (np.shape(model.means_), np.shape(spreads)) != (shape, _spread_shape(model, shape)):
        raise ValueError("warm_start needs the n_components and covariance_type of the last fit")
    weights, means, whiteners, _ = fitted(model)
    # From the factors, which float64 holds even where the data's squares are out of its range.
    whiteners = rows.units.from_working(whiteners)
    if whiteners.ndim == 2:
        covariances = whiteners**-2
    else:
        roots = np.array([solve_triangular(w, np.eye(rows.columns), lower=True) for w in whiteners])
        covariances = roots @ roots.transpose(0, 2, 1)
    return Given(weights.copy(), rows.units.to_working(means.copy()), covariances)


def _stack(model: Any, name: str, means_shape: tuple[int, ...]) -> Floats:
    """An attribute that is shaped like the covariances, as a stack."""
    shaped = checked_array(getattr(model, name), name, _spread_shape(model, means_shape))
    if model.covariance_type == "tied":
        return shaped[None]
    is_spherical = model.covariance_type == "spherical"
    return shaped[:, None].repeat(means_shape[1], 1) if is_spherical else shaped


def _spread_shape(model: Any, means_shape: tuple[int, ...]) -> tuple[int, ...]:
    k, d = means_shape
    shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
    return shapes[model.covariance_type]


def _triangular(factors: Floats) -> Floats:
    """Lower triangular whiteners, from any factors F whose precisions are F @ F.T.

    A fit's are upper triangular, but those that users take from `numpy.linalg.cholesky` are lower.
    """
    whiteners = factors if factors.ndim == 2 else factors.transpose(0, 2, 1)
    if factors.ndim == 3:
        if np.triu(whiteners, 1).any():
            whiteners = np.linalg.qr(whiteners[:, :, ::-1]).R[:, ::-1, ::-1]
        whiteners = whiteners * np.sign(diagonals(whiteners))[:, :, None]
    if diagonals(whiteners).min() <= 0:
        raise ValueError("precisions_cholesky_ must be the factors of positive-definite precisions")
    return np.ascontiguousarray(whiteners)


def _inverses(precisions: Floats) -> Floats:
    if precisions.ndim == 2:
        if precisions.min() <= 0:
            raise ValueError("precisions_init must be positive")
        return 1 / precisions
    try:
        whiteners = np.linalg.inv(np.linalg.cholesky(precisions))
    except np.linalg.LinAlgError:
        whiteners = None
    sizes = np.sqrt(np.abs(np.einsum("kii->ki", precisions)))
    skew = np.abs(precisions - precisions.transpose(0, 2, 1))
    if whiteners is None or (skew > _ROUNDING * sizes[:, None] * sizes[:, :, None]).any():
        raise ValueError("precisions_init must be symmetric and positive-definite")
    return whiteners.transpose(0, 2, 1) @ whiteners
