"""The `Rows` of an array, wherever that lives."""

from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from covey._types import Floats
from covey.rows import gpu
from covey.rows.homes import home_of
from covey.rows.local import LocalRows


def rows_of(
    values: Any, weights: Any = None, *, on_sphere: bool = False, points: Floats | None = None
) -> Any:
    """Sparse rows are `KMeansRows`, and the others `Rows` in full."""
    match home_of(values):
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


def per_row(values: Any, function: Callable[[Any], Any], dtype: DTypeLike, *width: int) -> Any:
    """`function(values)`, which treats each row alone. For Dask it is lazy, and runs by chunk."""
    if home_of(values) != "dask":
        return function(values)
    from covey.rows.dask_input import lazily

    return lazily(values, function, dtype, *width)
