"""Keeps what is worked out from an estimator's attributes, for as long as they stay the same.

Users may replace fitted attributes or write into them, so arrays are compared byte for byte. What
is kept lives outside the estimator, whose pickles and copies therefore hold none of it.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_BYTES = 1 << 26
_IMMUTABLE = (str, int, float, np.number, type(None))


def remembered(*names: str) -> Callable[[Function], Function]:
    """For a function of an estimator's named attributes, and of further simple arguments.

    Its result is shared between calls, so it must not be changed, nor refer to the estimator.
    """

    def decorate(function: Function) -> Function:
        memory: dict[int, tuple[list[Any], Any]] = {}

        @wraps(function)
        def recall(estimator: Any, *arguments: Any) -> Any:
            state = [arguments, *[_stamp(name, getattr(estimator, name, None)) for name in names]]
            known = memory.get(key := id(estimator))
            if known and known[0] == state:
                return known[1]
            result = function(estimator, *arguments)
            if not known:
                weakref.finalize(estimator, memory.pop, key, None)
            memory[key] = [*map(_lasting, state)], result
            return result

        return cast(Function, recall)

    return decorate


def _stamp(name: str, value: Any) -> Any:
    """Equal to an earlier stamp only if the value is what it was."""
    if name.startswith("_"):  # these are replaced, and never written into
        return id(value), value
    if isinstance(value, _IMMUTABLE):
        return (value,)
    if type(value) is np.ndarray and value.dtype.kind in "iuf" and value.nbytes <= _MOST_BYTES:
        return [value.shape, value.dtype, np.ascontiguousarray(value).data]
    return object()


def _lasting(stamp: Any) -> Any:
    # A bytearray is compared with a view at the speed of memory.
    return [*stamp[:2], bytearray(stamp[2])] if isinstance(stamp, list) else stamp
