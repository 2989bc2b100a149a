"""The chunks of a Dask array. They stay with their workers, and Dask rebuilds any that are lost."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.task_spec import DataNode, Task, TaskRef
from numpy.typing import DTypeLike

from covey import _core
from covey._types import Array
from covey.rows.checks import plain
from covey.rows.chunk import Chunk

T = TypeVar("T")

_FAN_IN = 32
_MOST_LOCAL_BYTES = 2**31  # with no cluster, a larger array is computed afresh for each pass
_LEAST_CACHE_BYTES = 64  # for a row


class DaskChunks:
    def __init__(self, array: Any, weights: Any = None) -> None:
        array, parts = _in_whole_rows(array), []
        if weights is not None:
            if np.isnan(array.shape[0]):
                array = array.copy().compute_chunk_sizes()
            parts = [_aligned(weights, array).to_delayed()]
        self._array = array
        blocks = zip(array.to_delayed().ravel(), *parts, strict=True)
        name, make = f"covey-chunk-{uuid4().hex}", dask.delayed(Chunk)
        chunks = [make(at, *block, dask_key_name=(name, at)) for at, block in enumerate(blocks)]
        on_cluster = hasattr(get_scheduler(), "__self__")
        if on_cluster or array.nbytes <= _MOST_LOCAL_BYTES:
            chunks = list(dask.persist(*chunks))
        self._keys = [chunk.key for chunk in chunks]
        graphs = [chunk.__dask_graph__() for chunk in chunks]
        self._graph = {key: task for graph in graphs for key, task in dict(graph).items()}

    def gather(self, function: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T:
        """One task a chunk, and a tree of merges whose shape depends only on their number."""
        token = uuid4().hex
        keys: list[Any] = [(f"covey-pass-{token}", place) for place in range(len(self._keys))]
        tasks: dict[Any, Any] = {}
        sent: Any = function
        # Few chunks are served directly, which spares a pass three trips through the scheduler.
        if len(keys) > _FAN_IN:
            sent = TaskRef(name := f"covey-send-{token}")
            tasks[name] = DataNode(name, function)
        for key, chunk in zip(keys, self._keys, strict=True):
            tasks[key] = Task(key, _alone, sent, TaskRef(chunk))
        while len(keys) > _FAN_IN:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(f"covey-merge-{token}", len(tasks) + place) for place in range(len(groups))]
            for key, group in zip(keys, groups, strict=True):
                tasks[key] = Task(key, _merged, merge, *map(TaskRef, group))
        found = _merged(merge, *(get_scheduler() or dask.threaded.get)(self._graph | tasks, keys))
        assert found is not None, "some chunk has rows with weight"
        return found

    def per_row(self, function: Callable[[Array], Array], dtype: DTypeLike) -> Any:
        return lazily(self._array, function, dtype)

    def cache_bytes(self, count: int, columns: int) -> float:
        return count * max(columns * self._array.itemsize, _LEAST_CACHE_BYTES)


def as_array(collection: Any) -> Any:
    array = collection.values if hasattr(collection, "columns") else collection
    if not isinstance(array, da.Array) or not isinstance(array._meta, np.ndarray):
        raise TypeError("a Dask collection must be a data frame, or an array of NumPy chunks")
    return array


def from_loaders(loaders: list[Callable[[], Array]], columns: int) -> Any:
    """An array whose chunks these functions load on the workers."""
    name = f"covey-load-{uuid4().hex}"
    tasks = {(name, at, 0): Task((name, at, 0), load) for at, load in enumerate(loaders)}
    return da.Array(tasks, name, ((np.nan,) * len(loaders), (columns,)), meta=np.empty((0, 0)))


def lazily(array: Any, function: Callable[[Array], Array], dtype: DTypeLike, *width: int) -> Any:
    array, empty = _in_whole_rows(array), np.empty((0, *width), dtype)
    return array.map_blocks(
        partial(_unless_empty, function, empty),
        chunks=(array.chunks[0], *((size,) for size in width)),
        drop_axis=() if width else 1,
        meta=empty,
        name=f"covey-rows-{uuid4().hex}",
    )


def _in_whole_rows(array: Any) -> Any:
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def _aligned(weights: Any, array: Any) -> Any:
    weights = da.asarray(weights, dtype=np.float64)
    if weights.ndim == 0:
        weights = da.broadcast_to(weights, array.shape[:1])
    if np.isnan(weights.shape[0]):
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape != array.shape[:1]:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {len(array)} rows"
        )
    return weights.rechunk(array.chunks[:1])


def _alone(function: Callable[[Any], T], argument: Any) -> T:
    """Dask runs as many tasks at once as a worker has cores, so each keeps to one."""
    _core.work_alone(True)
    try:
        return function(argument)
    finally:
        _core.work_alone(False)


def _unless_empty(function: Callable[[Array], Array], empty: Array, block: Array) -> Array:
    return _alone(function, plain(block)) if len(block) else empty


def _merged(merge: Callable[[T, T], T], *parts: T | None) -> T | None:
    known = [part for part in parts if part is not None]
    return reduce(merge, known) if known else None
