"""Dask's frames and series as arrays, and functions applied lazily to an array's rows."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike

from covey._threads import alone
from covey._types import Array
from covey.rows.checks import RowError, as_numbers, plain


def as_array(collection: Any, *, optimize: bool = True) -> Any:
    """The collection as an array whose chunks hold whole rows.

    Dask optimises each frame on its own, after which two that came from one share no work.
    """
    if is_frame(collection):
        frame = collection.optimize() if optimize else collection
        empty, keys = _values_of(frame._meta), frame.__dask_keys__()
        shape = ((np.nan,) * len(keys), *((size,) for size in empty.shape[1:]))
        return mapped_keys(_values_of, frame.__dask_graph__(), keys, shape, empty)
    if not isinstance(collection, da.Array) or not isinstance(collection._meta, np.ndarray):
        raise TypeError("a Dask collection must be a data frame, or an array of NumPy chunks")
    is_split = collection.ndim == 2 and collection.numblocks[1] > 1
    return collection.rechunk({1: -1}) if is_split else collection


def is_frame(collection: Any) -> bool:
    """Whether it is a data frame or a series."""
    return hasattr(type(collection), "map_partitions") and hasattr(type(collection), "ndim")


def mapped_keys(
    function: Callable[[Any], Array], graph: Any, keys: list[Any], chunks: Any, empty: Array
) -> Any:
    """An array with a chunk for each key of a graph: the function of that key's value."""
    name, rest = f"covey-values-{uuid4().hex}", (0,) * (len(chunks) - 1)
    tasks = [Task((name, at, *rest), function, TaskRef(key)) for at, key in enumerate(keys)]
    return da.Array({**graph, **{task.key: task for task in tasks}}, name, chunks, meta=empty)


def from_delayed(
    parts: list[Any], function: Callable[[Any], Array], chunks: Any, dtype: Any
) -> Any:
    """An array with a chunk for each delayed part. `concatenate` would drop the empty ones."""
    graph, empty = dask.delayed(parts).__dask_graph__(), np.empty((0,) * len(chunks), dtype)
    return mapped_keys(function, graph, [part.key for part in parts], chunks, empty)


def lazily(
    collection: Any, function: Callable[[Array], Array], dtype: DTypeLike, *width: int
) -> Any:
    """An array of `width` values for each row, from a function of each chunk."""
    array, empty = as_array(collection), np.empty((0, *width), dtype)
    return array.map_blocks(
        partial(_of_block, function, empty, np.cumsum([0, *array.chunks[0]])),
        chunks=(array.chunks[0], *((size,) for size in width)),
        drop_axis=() if width else 1,
        meta=empty,
        name=f"covey-rows-{uuid4().hex}",
    )


def _values_of(partition: Any) -> Array:
    """Missing values of every kind become NaN."""
    values = partition.to_numpy()
    if values.dtype != object:
        return values
    return as_numbers(np.where(partition.isna().to_numpy(bool), np.nan, values))


def _of_block(
    function: Callable[[Array], Array],
    empty: Array,
    starts: Array,
    block: Array,
    block_id: tuple[int, ...] = (0,),
) -> Array:
    try:
        return alone(function, plain(block)) if len(block) else empty
    except RowError as error:
        if np.isnan(start := starts[block_id[0]]):
            raise ValueError(f"in chunk {block_id[0]}, {error}") from None
        raise error.after(int(start)) from None
