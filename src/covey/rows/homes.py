"""Tells where an array lives, without importing the library that it may belong to."""

import mmap
from typing import Any, Literal

import numpy as np

from covey._extras import import_extra

Home = Literal["memory", "sparse", "dask", "device"]

_FETCHING = {
    "dask": "a Dask collection would have to be gathered; if it fits, pass X.compute()",
    "device": "an array on a device would have to be copied; move it to the CPU first",
}


def home_of(data: Any) -> Home:
    kind = type(data)
    if isinstance(data, np.ndarray | np.generic):
        return "memory"
    if hasattr(kind, "__dask_graph__"):
        return "dask"
    if hasattr(kind, "tocsr"):
        return "sparse"
    if hasattr(kind, "__dlpack__") and hasattr(data, "device"):
        return "memory" if _is_host(data.device) else "device"
    return "memory"


def _is_host(device: Any) -> bool:
    return str(getattr(device, "platform", device)).startswith("cpu")


def namespace_of(array: Any) -> Any:
    """The array API's functions for this array. NumPy's need no extra."""
    if isinstance(array, np.ndarray):
        return np
    return import_extra("array_api_compat").array_namespace(array)


def refuse_remote(data: Any, user: str) -> None:
    if (home := home_of(data)) in _FETCHING:
        raise TypeError(f"{user} works in this process's memory, and {_FETCHING[home]}")


def map_under(values: Any) -> mmap.mmap | None:
    while values is not None and not isinstance(values, mmap.mmap):
        values = getattr(values, "obj" if isinstance(values, memoryview) else "base", None)
    return values


def is_mapped(values: Any) -> bool:
    return map_under(values) is not None


def on_host(data: Any) -> Any:
    """A tensor, a list of tensors or an array on a device, in NumPy. Anything else stays as it is.

    What is on a device is copied, so it should be small.
    """
    if isinstance(data, list | tuple) and data and hasattr(type(data[0]), "detach"):
        return np.array([on_host(item) for item in data])
    is_on_device = home_of(data) == "device"
    if hasattr(type(data), "detach"):
        tensor = data.detach().cpu() if is_on_device else data.detach()
        try:
            return np.asarray(tensor)
        except TypeError:  # NumPy lacks bfloat16 and the 8-bit floats, which float32 holds exactly
            return np.asarray(tensor.float())
    if not is_on_device:
        return data
    is_cupy = import_extra("array_api_compat").is_cupy_array(data)
    return data.get() if is_cupy else np.from_dlpack(data, device="cpu").copy()
