"""The GaussianMixture estimator."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning

from covey._blas import one_blas_thread
from covey._types import Array, Floats, Labels
from covey.algorithms.mixture.em import State
from covey.algorithms.mixture.fit import fit_mixture
from covey.algorithms.mixture.model import CovarianceType, as_gaussians, free_parameters
from covey.estimators.common import OnDevice, column_count, generator, input_anywhere
from covey.estimators.mixture_shapes import Fitted, fitted, has_parameters, public, start_of
from covey.estimators.parameters import (
    Count,
    Device,
    NonNegative,
    Seed,
    Values,
    Whole,
    check_parameters,
)
from covey.rows.anywhere import as_read, per_row, rows_of
from covey.rows.checks import matrix_of
from covey.rows.homes import home_of
from covey.rows.protocols import Gaussians
from covey.rows.units import Units


@dataclass(frozen=True)
class MixtureStep:
    """What a callback sees after each iteration. Runs count from 0 and iterations from 1."""

    run: int
    iteration: int
    weights: Floats
    means: Floats
    covariances: Floats
    log_likelihood: float  # the mean per row


class GaussianMixture(OnDevice, DensityMixin, BaseEstimator):
    """A Gaussian mixture fitted by EM, with scikit-learn's interface.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float, default=1e-3
        The fit has converged once the parameters are estimated to be within this many standard
        deviations of where EM is heading, or once EM from the "auto" start is only fitting noise.
        With 0, `max_iter` steps of textbook EM are taken.
    reg_covar : "auto" or float, default="auto"
        Added to every variance. "auto" suits it to each column's units and finest groups, and also
        keeps components from collapsing onto a handful of rows.
    max_iter : int, default=1000
    n_init : int, default=1
        Runs, of which the likeliest that has not collapsed wins.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        "auto" briefly tries starts of several kinds. None depends on the columns' units.
    weights_init, means_init, precisions_init : array, optional
        Shaped like `weights_`, `means_` and `precisions_`.
    random_state : int, RandomState, Generator or None, default=None
    warm_start : bool, default=False
        Go on from the last fit, or from parameters that were set by hand.
    verbose : int, default=0
        Print the log-likelihood every `verbose_interval` iterations.
    verbose_interval : int, default=10
    callback : callable, optional
        Called with a `MixtureStep` after each iteration.
    device : {"cuda", "cuda:N", "cpu"} or torch.device, optional
        Where to work; by default, where X is. Rows in memory are sent to a GPU, in chunks if they
        do not fit, and give NumPy results. It needs ``covey[gpu]``
        and ``COVEY_GPU_KERNELS=1``.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : float64 arrays
        Shaped as in scikit-learn.
    converged_ : bool
    n_iter_ : int
    history_ : array of shape (n_iter_,)
        The mean log-likelihood per row after each iteration; the last is the model's own.
    lower_bounds_ : list of float
        The same before each iteration.
    lower_bound_ : float
        The last of those.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import GaussianMixture
    >>> model = GaussianMixture().fit([[0], [4]], sample_weight=[3, 1])
    >>> model.means_.item(), round(model.covariances_.item(), 4)
    (1.0, 3.0)
    """

    def __init__(
        self,
        n_components: Count = 1,
        *,
        covariance_type: CovarianceType = "full",
        tol: NonNegative = 1e-3,
        reg_covar: NonNegative | Literal["auto"] = "auto",
        max_iter: Whole = 1000,
        n_init: Count = 1,
        init_params: Literal["auto", "kmeans", "k-means++", "random", "random_from_data"] = "auto",
        weights_init: Values | None = None,
        means_init: Values | None = None,
        precisions_init: Values | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: Whole | bool = 0,
        verbose_interval: Count = 10,
        callback: Callable[[MixtureStep], object] | None = None,
        device: Device = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.callback = callback
        self.device = device

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the parameters. A weight counts as that many copies of its row."""
        self._fit(X, sample_weight)
        return self

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Any:
        """Fit, and return the values of X as they were read."""
        check_parameters(self, GaussianMixture)
        resuming = self.warm_start and has_parameters(self)
        is_known = resuming and hasattr(self, "n_features_in_")
        values = input_anywhere(self, X, fitting=not is_known, ensure_min_samples=2)
        rows = rows_of(values, sample_weight, device=self._gpu(values))
        if rows.count < self.n_components:
            raise ValueError(
                "Expected n_samples >= n_components but got "
                f"n_components = {self.n_components}, n_samples = {rows.count}"
            )
        units, kind = rows.units, self.covariance_type
        floor = None if self.reg_covar == "auto" else float(units.to_working(self.reg_covar, 2))
        watched = self.callback is not None or self.verbose
        with one_blas_thread():
            given = start_of(self, rows, resuming)
            fit = fit_mixture(
                rows,
                int(self.n_components),
                generator(self.random_state),
                kind=kind,
                start=self.init_params,
                given=given,
                floor=floor,
                runs=int(self.n_init) if given.means is None else 1,
                max_iter=int(self.max_iter),
                tol=float(self.tol),
                on_step=(lambda *step: self._report(units, *step)) if watched else None,
            )
            whiteners = fit.mixture.gaussians.whiteners
            factors = whiteners if whiteners.ndim == 2 else whiteners.transpose(0, 2, 1)
            precisions = factors**2 if whiteners.ndim == 2 else factors @ whiteners

        self.weights_ = fit.mixture.weights
        self.means_ = units.from_working(fit.mixture.means)
        self.covariances_ = public(kind, units.from_working(fit.mixture.covariances, 2))
        self.precisions_ = public(kind, units.to_working(precisions, 2))
        self.precisions_cholesky_ = public(kind, units.to_working(factors))
        scores = units.log_density(fit.scores, rows.columns)
        self.history_ = scores[1:]
        self.lower_bounds_ = scores[:-1].tolist()
        self.lower_bound_ = self.lower_bounds_[-1] if self.lower_bounds_ else -math.inf
        self.n_iter_ = len(self.history_)
        self.converged_ = fit.converged
        if not fit.converged and self.max_iter > 0 and self.tol > 0:
            warnings.warn(
                f"The mixture did not converge in {self.max_iter} iterations: its parameters were "
                "still moving. Raise max_iter or tol, or try fewer components.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if (unused := np.count_nonzero(self.weights_ < 1e-200)) > 0:
            warnings.warn(
                f"{unused} of the {self.n_components} components got no rows: X has too few "
                "distinct rows, or their starts were far from all of it.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return as_read(values, rows)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit, and return each row's likeliest component."""
        if home_of(X) != "dask":
            # A subclass written for scikit-learn has a `fit` that takes no weights.
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            return self.fit(X, **weights).predict(X)
        return self._per_row(self._fit(X, sample_weight), "likeliest", np.int32)

    def predict(self, X: ArrayLike) -> Labels:
        """Each row's likeliest component."""
        return self._per_row(self._input(X), "likeliest", np.int32)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of belonging to each component."""
        return self._per_row(self._input(X), "probabilities", np.float64, len(self.means_))

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log of the mixture's density at each row."""
        return self._per_row(self._input(X), "log_densities", np.float64)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood per row."""
        log_likelihood, _, count = self._evidence(X, sample_weight)
        return log_likelihood / count

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion; lower is better."""
        return -2 * self._evidence(X, sample_weight)[0] + 2 * self._n_parameters()

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion; lower is better."""
        log_likelihood, _, count = self._evidence(X, sample_weight)
        return -2 * log_likelihood + self._n_parameters() * math.log(count)

    def icl(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """BIC minus twice the summed log-probability of each row's label; lower is better.

        It favours components that are distinct clusters over ones that merely fit the density.
        """
        log_likelihood, of_labels, count = self._evidence(X, sample_weight, with_labels=True)
        return -2 * (log_likelihood + of_labels) + self._n_parameters() * math.log(count)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Array]:
        """Random rows from the mixture, grouped by component, and their components."""
        weights, means, whiteners, _ = fitted(self, None, True)
        if n_samples < 1:
            raise ValueError(f"Invalid value for 'n_samples': {n_samples}. It must be at least 1.")
        rng = generator(self.random_state)
        counts = rng.multinomial(n_samples, weights / weights.sum())
        rows, ends = rng.standard_normal((n_samples, means.shape[1])), counts.cumsum()
        for j in counts.nonzero()[0]:
            part, whitener = rows[ends[j] - counts[j] : ends[j]], whiteners[j % len(whiteners)]
            if whitener.ndim == 1:
                part /= whitener
                part += means[j]
            else:
                root = np.ascontiguousarray(lapack.dtrtri(whitener, lower=1)[0])
                matrix_of(part.copy()).project(np.zeros(len(root)), root, means[j], part)
        return rows, np.arange(len(counts)).repeat(counts)

    def _n_parameters(self) -> int:
        return free_parameters(self.covariance_type, *np.shape(self.means_))

    def _evidence(
        self, X: ArrayLike, weights: ArrayLike | None, with_labels: bool = False
    ) -> tuple[float, float, float]:
        """The log-likelihood, that of the labels, and the rows that the weights stand for."""
        values = self._input(X)
        model = fitted(self, column_count(values))
        rows, gaussians = _against(model, values, weights, self._gpu(values))
        sums = *rows.evidence(gaussians, with_labels), rows.total_weight
        working, of_labels, count = np.ldexp(sums, -rows.units.weight).tolist()
        return working + count * rows.units.log_density(0.0, rows.columns), of_labels, count

    def _input(self, X: ArrayLike) -> Any:
        return input_anywhere(self, X, fitting=False)

    def _per_row(self, values: Any, method: str, dtype: type, *width: int) -> Any:
        scored = partial(_scored, fitted(self, column_count(values)), method)
        return per_row(values, scored, dtype, *width, device=self._gpu(values))

    def _report(self, units: Units, run: int, iteration: int, state: State) -> None:
        if iteration == 0:
            return
        mixture = state.mixture
        score = float(units.log_density(state.score, mixture.means.shape[1]))
        if self.verbose and iteration % self.verbose_interval == 0:
            print(f"Run {run}, iteration {iteration}, log-likelihood {score}.")
        if self.callback is not None:
            means = units.from_working(mixture.means).copy()
            covariances = public(self.covariance_type, units.from_working(mixture.covariances, 2))
            self.callback(
                MixtureStep(run, iteration, mixture.weights.copy(), means, covariances, score)
            )


def _against(
    model: Fitted, values: Any, weights: Any = None, device: str | None = None
) -> tuple[Any, Gaussians]:
    rows = rows_of(values, weights, points=model.means, device=device)
    if not rows.units.length:
        return rows, Gaussians(model.means, model.whiteners, model.log_peaks)
    means, whiteners = rows.units.to_working(model.means), rows.units.from_working(model.whiteners)
    return rows, as_gaussians(model.weights, means, whiteners)


def _scored(model: Fitted, method: str, values: Any) -> Any:
    rows, gaussians = _against(model, values)
    found = getattr(rows, method)(gaussians)
    if method == "log_densities":
        return rows.units.log_density(found, rows.columns)
    return found[0] if method == "likeliest" else found
