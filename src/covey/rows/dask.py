"""The chunks of a Dask array. They stay with their workers, and Dask rebuilds any that are lost."""

import asyncio
import pickle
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
        self._client: Any = getattr(get_scheduler(), "__self__", None)
        if self._client or array.nbytes <= _MOST_LOCAL_BYTES:
            chunks = list(dask.persist(*chunks))
        self._keys = [chunk.key for chunk in chunks]
        graphs = [chunk.__dask_graph__() for chunk in chunks]
        self._held = self._client.futures_of(chunks) if self._client else []
        self._may_call = 0 < len(self._held) <= _FAN_IN
        self._graph = {key: task for graph in graphs for key, task in dict(graph).items()}

    def gather(self, function: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T:
        found = _merged(merge, *(self._by_calls(function) or self._by_tasks(function, merge)))
        assert found is not None, "some chunk has rows with weight"
        return found

    def _by_calls(self, function: Callable[[Chunk], T | None]) -> list[T | None] | None:
        """One call to each worker that holds chunks, which spares the scheduling of tasks.

        None if the chunks are many, or any is not there, or anything goes wrong: tasks then
        rebuild what is lost, or raise the error.
        """
        if not self._may_call:
            return None
        holders = self._client.who_has(self._held)
        if not all(holders.get(key) for key in self._keys):
            return None
        owners = {key: min(holders[key]) for key in self._keys}
        workers = list(set(owners.values()))
        answers = self._client.run(_serve, function, owners, workers=workers, on_error="ignore")
        found = {key: part for answer in answers.values() for key, part in pickle.loads(answer)}
        if len(found) < len(self._keys):
            self._may_call = False  # or each pass might be done twice
            return None
        return [found[key] for key in self._keys]

    def _by_tasks(
        self, function: Callable[[Chunk], T | None], merge: Callable[[T, T], T]
    ) -> list[T | None]:
        """One task a chunk, and a tree of merges whose shape depends only on their number."""
        token = uuid4().hex
        keys: list[Any] = [(f"covey-pass-{token}", place) for place in range(len(self._keys))]
        tasks: dict[Any, Any] = {}
        sent: Any = function
        # For many chunks, the function and its centres are sent to the scheduler only once.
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
        return list((get_scheduler() or dask.threaded.get)(self._graph | tasks, keys))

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


async def _serve(
    function: Callable[[Chunk], Any], owners: dict[Any, str], dask_worker: Any
) -> bytes:
    """Runs on a worker, in the threads of its tasks. Pickling keeps the results' types."""
    keys = [key for key, owner in owners.items() if owner == dask_worker.address]
    # A worker that spills to disk is left to tasks, which wait for its memory to clear.
    if getattr(dask_worker.data, "slow", None):
        keys = []
    run = partial(asyncio.get_running_loop().run_in_executor, dask_worker.executor)
    work: Callable[..., Any] = partial(_alone, function)
    parts = await asyncio.gather(*(run(work, dask_worker.data[key]) for key in keys))
    return pickle.dumps(list(zip(keys, parts, strict=True)))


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
