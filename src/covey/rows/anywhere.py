"""The `Rows` of an array, wherever that lives."""

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from covey._types import Floats
from covey.rows import gpu
from covey.rows.homes import home_of
from covey.rows.local import LocalRows


def rows_of(
    values: Any,
    weights: Any = None,
    *,
    on_sphere: bool = False,
    points: Floats | None = None,
    device: str | None = None,
) -> Any:
    """Sparse rows are `KMeansRows`, and the others `Rows` in full.

    An array in memory is sent to any `device`, which is a name from `gpu_for`.
    """
    match home_of(values):
        case "memory" if device:
            from covey.rows.gpu.sending import sent_rows

            return sent_rows([values], device, weights, on_sphere, points)
        case "dask":
            from covey.rows.chunked import ChunkedRows
            from covey.rows.dask import DaskChunks

            return ChunkedRows(DaskChunks(values, weights), on_sphere, points)
        case "device":
            if gpu.runs_kernels(values):
                from covey.rows.gpu.rows import GpuRows

                return GpuRows(values, weights, on_sphere, points)
            from covey.rows.device import DeviceRows

            return DeviceRows(values, weights, on_sphere, points)
        case "sparse":
            from covey.rows.sparse import SparseRows

            return SparseRows(values, weights, on_sphere, points)
    return LocalRows(values, weights, on_sphere=on_sphere, points=points)


def as_read(values: Any, rows: Any) -> Any:
    """The values that `rows` were made of. Computing a Dask collection again might give others."""
    return rows.chunks.array if home_of(values) == "dask" else values


def per_row(
    values: Any,
    function: Callable[[Any], Any],
    dtype: DTypeLike,
    *width: int,
    device: str | None = None,
) -> Any:
    """`function(values)`, which treats each row alone, and so may run by chunk.

    For Dask it is lazy. An array in memory is sent to any `device`, and the result comes back.
    """
    match home_of(values):
        case "memory" if device:
            from covey.rows.gpu.sending import sent_per_row

            return sent_per_row(values, device, function, math.prod(width))
        case "dask":
            from covey.rows.dask_input import lazily

            return lazily(values, function, dtype, *width)
    return function(values)
