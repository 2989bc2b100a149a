"""Keeps the native kernels to the calling thread."""

from collections.abc import Callable
from typing import Any, TypeVar

from covey import _core

T = TypeVar("T")


def alone(function: Callable[[Any], T], argument: Any) -> T:
    """The call, without the pool: as Dask's tasks need, which already keep every core busy."""
    _core.work_alone(True)
    try:
        return function(argument)
    finally:
        _core.work_alone(False)
