"""The PCA estimator."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from covey._types import Array, Floats
from covey.algorithms.pca import Choice, fit_pca
from covey.estimators.common import (
    OnDevice,
    checked_array,
    column_count,
    input_anywhere,
    input_array,
    is_plain,
    placed,
    result_type,
)
from covey.estimators.parameters import (
    Count,
    Device,
    NonNegative,
    Seed,
    Whole,
    between,
    check_parameters,
)
from covey.estimators.principal_axes import PrincipalAxes, Spectrum
from covey.estimators.remembered import remembered
from covey.rows.anywhere import as_read, per_row, rows_of
from covey.rows.homes import home_of, on_host

_ATTRIBUTES = "components_", "mean_", "explained_variance_"


class PCA(OnDevice, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis, with scikit-learn's interface.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A count; a share of the variance to exceed, between 0 and 1; Minka's estimate; or all.
    copy : bool, default=True
        Has no effect: X is never written to.
    whiten : bool, default=False
        Scale each component's scores to unit variance. One with no variance scores zero.
    svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Have no effect: covey picks a solver by shape and conditioning, and each is accurate.
    device : {"cuda", "cuda:N", "cpu"} or torch.device, optional
        Where to work; by default, where X is. Rows in memory are sent to a GPU, in chunks if they
        do not fit, and give NumPy results. It needs ``covey[gpu]``
        and ``COVEY_GPU_KERNELS=1``. Scoring stays on the CPU.

    Attributes
    ----------
    components_ : float64 array of shape (n_components_, n_features)
        Each one's largest entry is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : arrays, one per component
    mean_ : float64 array of shape (n_features,)
    noise_variance_ : float
        The mean variance of the components left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : array of str
        Only where X had names for its columns.

    Examples
    --------
    >>> from covey import PCA
    >>> PCA(1).fit_transform([[0, 0], [3, 4], [6, 8]]).round(6).ravel().tolist()
    [-5.0, 0.0, 5.0]
    """

    def __init__(
        self,
        n_components: Whole | Annotated[float, between(0, 1)] | Literal["mle"] | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: Literal["auto", "full", "covariance_eigh", "arpack", "randomized"] = "auto",
        tol: NonNegative = 0.0,
        iterated_power: Whole | Literal["auto"] = "auto",
        n_oversamples: Count = 10,
        power_iteration_normalizer: Literal["auto", "QR", "LU", "none"] = "auto",
        random_state: Seed = None,
        device: Device = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the principal components of X."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit, and return the rows' scores."""
        values, rows = self._fit(X)
        return self._transform(as_read(values, rows))

    def transform(self, X: ArrayLike) -> Array:
        """The rows' scores: float32 for float32 rows, otherwise float64."""
        return self._transform(input_anywhere(self, X, fitting=False))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these scores."""
        fitted, scores = self._axes(), placed(self, X)
        if home_of(scores) not in ("dask", "device") and not is_plain(scores):
            scores = check_array(
                on_host(scores), dtype=[np.float64, np.float32], ensure_min_features=0
            )
        if (columns := column_count(scores)) != (count := len(fitted.axes)):
            raise ValueError(f"X has {columns} columns, but there are {count} components")
        dtype, device = result_type(scores), self._gpu(scores) if count else None
        return per_row(scores, fitted.restored, dtype, len(fitted.mean), device=device)

    def get_covariance(self) -> Floats:
        """The covariance under probabilistic PCA: the components, plus equal noise all round."""
        return self._spectrum().matrix()

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        return self._spectrum().inverse().matrix()

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log-likelihood under probabilistic PCA."""
        spectrum, values = self._spectrum(), input_array(self, placed(self, X), fitting=False)
        return spectrum.log_densities(values, self._axes_for(values).mean)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _fit(self, X: ArrayLike) -> tuple[Any, Any]:
        check_parameters(self, PCA)
        values = input_anywhere(self, X, fitting=True)
        rows = rows_of(values, device=self._gpu(values))
        fit = fit_pca(rows.centred(), self._to_keep(rows.count, rows.columns))
        count, units = len(fit.variances), rows.units
        left_out = min(rows.count, rows.columns) - count
        residual = max(fit.total_variance - float(fit.variances.sum()), 0)
        noise = residual / left_out if left_out else 0.0
        self.mean_ = units.from_working(fit.mean)
        self.components_ = fit.components
        self.explained_variance_ = units.from_working(fit.variances, 2)
        self.explained_variance_ratio_ = fit.variances / (fit.total_variance or 1)
        self.singular_values_ = units.from_working(np.sqrt(fit.variances * (rows.count - 1)))
        self.noise_variance_ = float(units.from_working(noise, 2))
        self.n_components_ = count
        self.n_samples_ = rows.count
        return values, rows

    def _transform(self, values: Any) -> Array:
        fitted = self._axes_for(values)
        return per_row(
            values, fitted.scores, result_type(values), len(fitted.axes), device=self._gpu(values)
        )

    def _to_keep(self, rows: int, columns: int) -> int | Choice:
        asked, most = self.n_components, min(rows, columns)
        if isinstance(asked, str):
            if rows < columns:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            return lambda squares, _: _likeliest_rank(squares, rows)
        if asked is not None and 0 < asked < 1:
            share = float(asked)
            return lambda squares, total: min(
                int(np.searchsorted(squares.cumsum(), share * total, "right")) + 1, most
            )
        if asked is not None and asked > most:
            raise ValueError(
                f"n_components={asked} must be between 0 and min(n_samples, n_features)={most}"
            )
        return most if asked is None else int(asked)

    @remembered(*_ATTRIBUTES, "whiten", "singular_values_")
    def _axes(self) -> PrincipalAxes:
        """Checked copies of the attributes, which may have been set by hand."""
        check_is_fitted(self, ["components_", "mean_"])
        axes = checked_array(self.components_, "components_", (None, None))
        mean = checked_array(np.ravel(on_host(self.mean_)), "mean_", axes.shape[1:])
        is_known = self.whiten or len(getattr(self, "explained_variance_", ())) == len(axes)
        deviations = self._deviations(len(axes)) if is_known else np.zeros(len(axes))
        return PrincipalAxes(mean, axes, deviations, bool(self.whiten))

    def _axes_for(self, values: Any) -> PrincipalAxes:
        fitted = self._axes()
        if (columns := column_count(values)) != len(fitted.mean):
            raise ValueError(f"components_ has {len(fitted.mean)} columns, but X has {columns}")
        return fitted

    def _variances(self, count: int) -> Floats:
        variances = np.array(on_host(self.explained_variance_), np.float64)
        if variances.shape != (count,):
            raise ValueError(f"explained_variance_ needs one value for each of {count} components")
        return variances

    def _deviations(self, count: int) -> Floats:
        variances = self._variances(count)
        is_extreme = not 1e-280 < variances.max(initial=0) < math.inf
        if is_extreme and hasattr(self, "singular_values_"):  # their squares have left float64
            return self.singular_values_[:count] / math.sqrt(max(self.n_samples_ - 1, 1))
        return np.sqrt(variances)

    @remembered(*_ATTRIBUTES, "noise_variance_")
    def _spectrum(self) -> Spectrum:
        axes = self._axes().axes
        return Spectrum.of(axes, self._variances(len(axes)), float(self.noise_variance_))


def _likeliest_rank(squares: Floats, rows: int) -> int:
    """The rank with the most evidence, by Minka's (2000) Laplace approximation."""
    columns = len(squares)
    spectrum = np.maximum(squares / (squares[0] or 1), 1e-28)
    evidence = [-np.inf]
    for rank in range(1, min(columns, int(np.count_nonzero(spectrum > 1e-28)) + 1)):
        kept, noise = spectrum[:rank], spectrum[rank:].mean()
        halves = (columns - np.arange(rank)) / 2
        prior = (gammaln(halves) - halves * math.log(math.pi)).sum() - rank * math.log(2)
        fit = -rows / 2 * (np.log(kept).sum() + (columns - rank) * math.log(noise))
        precisions = 1 / np.append(kept, np.full(columns - rank, noise))
        i, j = np.triu_indices(rank, 1, columns)
        gaps = (spectrum[i] - spectrum[j]) * (precisions[j] - precisions[i])
        curvature = np.log(np.maximum(gaps, 1e-300) * rows).sum()
        volume = (len(i) + rank) / 2 * math.log(2 * math.pi) - curvature / 2
        evidence.append(prior + fit + volume - rank / 2 * math.log(rows))
    return max(int(np.argmax(evidence)), 1)
