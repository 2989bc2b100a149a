"""The base of all that a model file stores. docs/model-format.md lists every record's fields."""

import msgspec
import numpy as np

from covey._types import Array

LEAST_ROWS = 5  # a stored value that describes fewer rows may give one of them away


class Record(msgspec.Struct, eq=False, forbid_unknown_fields=True, tag_field="kind"):
    """Typed fields, stored by their names under the `tag` that each subclass gives."""


def require(
    array: Array, name: str, *shape: int | None, least: int | None = None, finite: bool = True
) -> None:
    """Check a stored array. None is any length, and `least` asks for whole numbers from there."""
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    if not fits:
        raise ValueError(f"{name} has the wrong shape, {array.shape}")
    if least is not None and (array.dtype.kind != "i" or array.min(initial=least) < least):
        raise ValueError(f"{name} must be whole numbers from {least} up")
    if not (np.isfinite(array) if finite else ~np.isnan(array)).all():
        raise ValueError(f"{name} is not finite")
