"""What the estimators share: reading their input, their arrays and their random state."""

from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from covey._types import Array, Floats
from covey.estimators.parameters import Device
from covey.rows.checks import refuse_masked
from covey.rows.gpu import gpu_for
from covey.rows.homes import home_of, on_host, refuse_remote

_FEW_FRAME_ROWS = 100  # it is quicker to convert so many than to ask if they are sparse


def is_plain(X: Any) -> TypeGuard[Array]:
    """Whether scikit-learn's checks, which cost more than a small fit, have nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "iuf"


def _plain_input(estimator: Any, X: Any, fitting: bool) -> Array | None:
    """A plain array or frame as an array, if the estimator is given its columns or has them."""
    names, known = _plain_names(X), getattr(estimator, "feature_names_in_", None)
    if not (fitting and names) and names != (None if known is None else list(known)):
        return None
    X = X.to_numpy() if names else X
    if not is_plain(X) or (fitting and len(X) == 1):
        return None
    if fitting:
        estimator.n_features_in_ = X.shape[1]
    if fitting and names:
        estimator.feature_names_in_ = np.array(names, object)
    return X if getattr(estimator, "n_features_in_", None) == X.shape[1] else None


def _plain_names(X: Any) -> list[str] | None:
    """A pandas frame's column names, if they are distinct texts and it may be made dense."""
    if not (_is_frame(X) and hasattr(type(X), "to_numpy") and hasattr(type(X), "iloc")):
        return None
    if len(X) > _FEW_FRAME_ROWS and not all(isinstance(kind, np.dtype) for kind in X.dtypes):
        return None
    names = X.columns.tolist()
    return names if {*map(type, names)} == {str} and len({*names}) == len(names) else None


def input_array(estimator: BaseEstimator, X: ArrayLike, *, fitting: bool, **checks: Any) -> Array:
    """X as a numeric array, copied only if it is not one. The rows check their own finiteness."""
    refuse_remote(X, type(estimator).__name__)
    X = on_host(X)
    X = np.asarray(X) if isinstance(X, list) else X
    if (plain := _plain_input(estimator, X, fitting)) is not None:
        return plain
    if not fitting:
        check_is_fitted(estimator)
    if isinstance(X, np.ndarray) and X.dtype.kind in "SU":
        X = X.astype(object)  # which scikit-learn converts, if it holds numbers as text
    refuse_masked(X)
    array: Array = validate_data(estimator, X, reset=fitting, ensure_all_finite=False, **checks)
    return array if array.dtype.kind in "biuf" else _as_numbers(array)


class OnDevice:
    """An estimator that sends rows in memory to the GPU that its `device` names."""

    device: Device = None

    def _gpu(self, values: Any) -> str | None:
        return None if self.device is None else gpu_for(self.device, values)


def placed(estimator: OnDevice, X: Any) -> Any:
    """X as it is, or else on the host, if it is on another device than the estimator's."""
    if estimator.device is None:
        return X
    wanted = gpu_for(estimator.device, X)
    is_elsewhere = home_of(X) == "device" and (wanted is None or wanted != gpu_for(None, X))
    return on_host(X) if is_elsewhere else X


def input_anywhere(estimator: Any, X: Any, *, fitting: bool, **checks: Any) -> Any:
    """As `input_array`, but a Dask array or one on a device stays where it is."""
    X = placed(estimator, X)
    if home_of(X) not in ("dask", "device"):
        return input_array(estimator, X, fitting=fitting, **checks)
    if not fitting:
        check_is_fitted(estimator)
    if X.ndim != 2:
        raise ValueError(f"the data must have rows and columns, but has {X.ndim} dimensions")
    if np.isnan(columns := column_count(X)):
        raise ValueError("the number of columns is unknown; call X.compute_chunk_sizes() first")
    outline = X._meta if _is_frame(X) else np.empty((0, columns))
    validate_data(estimator, outline, reset=fitting, skip_check_array=True)
    return X


def checked_array(given: Any, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A finite float64 copy of a parameter, or of a fitted attribute, which users may set too.

    None in the shape stands for any length.
    """
    array = on_host(given)
    if not (type(array) is np.ndarray and array.dtype.kind in "iuf" and np.isfinite(array).all()):
        array = array.toarray() if home_of(array) == "sparse" else array
        array = check_array(array, dtype=float, ensure_2d=False, allow_nd=True, input_name=name)
    if array.ndim != len(shape) or any(
        size not in (None, found) for size, found in zip(shape, array.shape, strict=True)
    ):
        expected = str(shape).replace("None", "any")
        raise ValueError(f"{name} should have the shape {expected}, but has {array.shape}")
    return np.array(array, np.float64, order="C")


def column_count(values: Any) -> int:
    """The number of columns, without `shape`, which would count a Dask frame's rows."""
    return len(values.columns) if _is_frame(values) else values.shape[1]


def _is_frame(values: Any) -> bool:
    return hasattr(type(values), "columns")


def result_type(values: Any) -> type[np.float32] | type[np.float64]:
    dtype = values._meta.to_numpy().dtype if _is_frame(values) else values.dtype
    name = dtype.type.__name__ if isinstance(dtype, np.dtype) and dtype.isnative else str(dtype)
    return np.float32 if name.endswith("float32") else np.float64


def _as_numbers(array: Array) -> Array:
    if array.dtype.kind != "O":
        raise ValueError(f"the data must be real numbers, not {array.dtype}")
    return array.astype(np.float64)


def generator(random_state: Any) -> np.random.Generator:
    """A generator from anything that scikit-learn takes as `random_state`, or a generator."""
    if isinstance(random_state, np.random.Generator | int | np.integer):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
