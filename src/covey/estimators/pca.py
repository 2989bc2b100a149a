"""The PCA estimator."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from covey._types import Array, Floats
from covey.algorithms.pca import Choice, fit_pca
from covey.estimators.common import input_anywhere, input_array, result_type
from covey.estimators.parameters import Count, NonNegative, Seed, Whole, between, check_parameters
from covey.rows.anywhere import as_read, per_row, rows_of
from covey.rows.homes import home_of
from covey.rows.local import LocalRows

# Standard deviations under this share of the first are rounding, and whiten to zero.
_NO_SPREAD = 1e-14
# float32 arithmetic serves while the last deviation is at least this share of the first.
_FLOAT32_SPREAD = 1e-2


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the principal components of X."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit, and return the rows' scores."""
        values, rows = self._fit(X)
        if isinstance(rows, LocalRows):
            return self._scorer()(values, rows)
        return self._transform(as_read(values, rows))

    def transform(self, X: ArrayLike) -> Array:
        """The rows' scores: float32 for float32 rows, otherwise float64."""
        return self._transform(input_anywhere(self, X, fitting=False))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these scores."""
        check_is_fitted(self)
        scores: Any = X
        if is_here := home_of(X) not in ("dask", "device"):
            scores = check_array(X, dtype=[np.float64, np.float32], ensure_min_features=0)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components"
            )
        axes = self.components_ * self._deviations()[:, None] if self.whiten else self.components_
        if is_here:
            return (scores @ axes + self.mean_).astype(scores.dtype, copy=False)
        return per_row(
            scores, partial(_restored, axes, self.mean_), result_type(scores), len(self.mean_)
        )

    def get_covariance(self) -> Floats:
        """The covariance under probabilistic PCA: the components, plus equal noise all round."""
        check_is_fitted(self)
        return self._from_spectrum(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        variances, noise = self._model_variances()
        return self._from_spectrum(1 / variances, 1 / noise)

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log-likelihood under probabilistic PCA."""
        variances, noise = self._model_variances()
        rows = LocalRows(input_array(self, X, fitting=False))
        left_out = rows.columns - self.n_components_
        squares = np.empty(rows.count)
        for begin in range(0, rows.count, 4096):
            offsets = rows.units.from_working(rows.take(slice(begin, begin + 4096))) - self.mean_
            along = offsets @ self.components_.T
            rest = np.square(offsets - along @ self.components_).sum(axis=1) if left_out else 0
            squares[begin : begin + 4096] = np.square(along) @ (1 / variances) + rest / noise
        log_volume = np.log(variances).sum() + left_out * math.log(noise)
        return -(squares + log_volume + rows.columns * math.log(2 * math.pi)) / 2

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit(self, X: ArrayLike) -> tuple[Any, Any]:
        check_parameters(self, PCA)
        rows = rows_of(values := input_anywhere(self, X, fitting=True))
        fit = fit_pca(rows.centred(), self._to_keep(rows.count, rows.columns))
        count, units = len(fit.variances), rows.units
        left_out = min(rows.count, rows.columns) - count
        noise = (
            max(fit.total_variance - float(fit.variances.sum()), 0) / left_out if left_out else 0.0
        )
        self.mean_ = units.from_working(fit.mean)
        self.components_ = fit.components
        self.explained_variance_ = units.from_working(fit.variances, 2)
        self.explained_variance_ratio_ = fit.variances / (fit.total_variance or 1)
        self.singular_values_ = units.from_working(np.sqrt(fit.variances * (rows.count - 1)))
        self.noise_variance_ = float(units.from_working(noise, 2))
        self.n_components_ = self._n_features_out = count
        self.n_samples_ = rows.count
        return values, rows

    def _transform(self, values: Any) -> Array:
        return per_row(values, self._scorer(), result_type(values), self.n_components_)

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

    def _deviations(self) -> Floats:
        return self.singular_values_ / math.sqrt(max(self.n_samples_ - 1, 1))

    def _scorer(self) -> Callable[..., Any]:
        return partial(_scores, self.mean_, self.components_, self._deviations(), self.whiten)

    def _model_variances(self) -> tuple[Floats, float]:
        check_is_fitted(self)
        noise = self.noise_variance_ if self.n_components_ < self.n_features_in_ else 1.0
        if not (noise > 0 and self.explained_variance_.all()):
            raise ValueError("the model has no variance in some direction; keep fewer components")
        return self.explained_variance_, noise

    def _from_spectrum(self, along: Floats, elsewhere: float) -> Floats:
        elsewhere = elsewhere if self.n_components_ < self.n_features_in_ else 0
        matrix = (self.components_.T * (along - elsewhere)) @ self.components_
        return matrix + elsewhere * np.eye(self.n_features_in_)


def _scores(
    mean: Floats, axes: Floats, deviations: Floats, whiten: bool, values: Any, rows: Any = None
) -> Any:
    rows = rows or rows_of(values, points=mean[None])
    deviations = rows.units.to_working(deviations)
    first = deviations.max(initial=0)
    if whiten:
        axes = axes / np.where(deviations > _NO_SPREAD * first, deviations, np.inf)[:, None]
    blocks = rows.centred(rows.units.to_working(mean))
    quick = (
        rows.result_type is np.float32
        and blocks.fits_float32
        and (deviations > _FLOAT32_SPREAD * first).all()
    )
    scores = blocks.projected(axes, np.float32 if quick else np.float64, rows.result_type)
    return scores if whiten else rows.units.from_working(scores)


def _restored(axes: Floats, mean: Floats, scores: Any) -> Any:
    rows = rows_of(scores)
    turn = rows.units.from_working(axes.T)
    return rows.centred(np.zeros(len(axes))).projected(turn, np.float64, rows.result_type, mean)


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
