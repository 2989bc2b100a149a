"""The chunks of a Dask array. They stay with their workers, and Dask rebuilds any that are lost."""

import asyncio
import operator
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

from covey._threads import alone
from covey._types import Array
from covey.rows.chunk import Chunk
from covey.rows.dask_input import as_array, lazily, mapped_keys
from covey.rows.homes import home_of, on_host
from covey.rows.spill import Spill

T = TypeVar("T")

_FAN_IN = 32
_MOST_LOCAL_BYTES = 2**31  # with no cluster, more than this goes to temporary files
_LEAST_CACHE_BYTES = 64  # for a row


class DaskChunks:
    """Rows and weights are computed once and together, as a second time may give another order."""

    def __init__(self, collection: Any, weights: Any = None) -> None:
        has_lazy_weights = home_of(weights) == "dask"
        self._source = source = as_array(collection, optimize=not has_lazy_weights)
        weights = as_array(weights, optimize=False) if has_lazy_weights else on_host(weights)
        self._client: Any = getattr(get_scheduler(), "__self__", None)
        fits = self._client or source.nbytes <= _MOST_LOCAL_BYTES  # an unknown size is NaN
        self._spill = Spill(np.inf if fits else _MOST_LOCAL_BYTES / source.npartitions)
        # What not even the disk has room for is computed afresh for each pass.
        self._is_kept = fits or np.isnan(source.nbytes) or source.nbytes <= Spill.room()
        blocks = source.to_delayed(optimize_graph=not has_lazy_weights).ravel()
        make = self._spill.chunk if self._is_kept and not fits else Chunk
        chunks = _delayed_chunks(make, range(len(blocks)), blocks)
        if has_lazy_weights:
            *chunks, weights = self._kept(*chunks, weights)
        else:
            chunks = self._kept(*chunks)
        self._use(chunks)
        if weights is not None:
            sizes = source.chunks[0]
            if np.isnan(source.shape[0]):
                sizes = self.gather(_size, operator.add)
            parts = _aligned(weights, sizes).to_delayed(optimize_graph=False)
            self._use(self._kept(*_delayed_chunks(Chunk.weighted, chunks, parts)))

    def _kept(self, *lazy: Any) -> list[Any]:
        # Optimising would give each collection its own copy of the tasks that they share.
        return list(dask.persist(*lazy, optimize_graph=False) if self._is_kept else lazy)

    def _use(self, chunks: list[Any]) -> None:
        self._keys = [chunk.key for chunk in chunks]
        self._held = self._client.futures_of(chunks) if self._client else []
        self._may_call = 0 < len(self._held) <= _FAN_IN
        graphs = [chunk.__dask_graph__() for chunk in chunks]
        self._graph = {key: task for graph in graphs for key, task in dict(graph).items()}

    @property
    def array(self) -> Any:
        """The rows as they were computed, in the source's chunks."""
        chunks, empty = self._source.chunks, self._source._meta
        return mapped_keys(self._spill.values_of, self._graph, self._keys, chunks, empty)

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
            tasks[key] = Task(key, alone, sent, TaskRef(chunk))
        while len(keys) > _FAN_IN:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(f"covey-merge-{token}", len(tasks) + place) for place in range(len(groups))]
            for key, group in zip(keys, groups, strict=True):
                tasks[key] = Task(key, _merged, merge, *map(TaskRef, group))
        return list((get_scheduler() or dask.threaded.get)(self._graph | tasks, keys))

    def per_row(self, function: Callable[[Array], Array], dtype: DTypeLike) -> Any:
        """The result is computed now, so that it does not keep the rows."""
        found = lazily(self.array, function, dtype)
        return found.persist() if self._is_kept else found

    def cache_bytes(self, count: int, columns: int) -> float:
        """A cache would keep a spilled chunk's file open."""
        per_row = max(columns * self._source.itemsize, _LEAST_CACHE_BYTES)
        return 0 if self._spill.is_used else count * per_row


def _delayed_chunks(make: Callable[..., Chunk], *arguments: Any) -> list[Any]:
    name, delayed = f"covey-chunk-{uuid4().hex}", dask.delayed(make)
    parts = enumerate(zip(*arguments, strict=True))
    return [delayed(*part, dask_key_name=(name, at)) for at, part in parts]


def _size(chunk: Chunk) -> tuple[int, ...]:
    return (len(chunk.values()),)


def _aligned(weights: Any, sizes: tuple[int, ...]) -> Any:
    """The weights in chunks of these sizes. They go with the rows by position."""
    weights, count = da.asarray(weights, dtype=np.float64), sum(sizes)
    if weights.ndim == 0:
        weights = da.broadcast_to(weights, (count,))
    if np.isnan(weights.shape[0]):
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {count} rows")
    return weights.rechunk((sizes,))


async def _serve(
    function: Callable[[Chunk], Any], owners: dict[Any, str], dask_worker: Any
) -> bytes:
    """Runs on a worker, in the threads of its tasks. Pickling keeps the results' types."""
    keys = [key for key, owner in owners.items() if owner == dask_worker.address]
    # A worker that spills to disk is left to tasks, which wait for its memory to clear.
    if getattr(dask_worker.data, "slow", None):
        keys = []
    run = partial(asyncio.get_running_loop().run_in_executor, dask_worker.executor)
    work: Callable[..., Any] = partial(alone, function)
    parts = await asyncio.gather(*(run(work, dask_worker.data[key]) for key in keys))
    return pickle.dumps(list(zip(keys, parts, strict=True)))


def _merged(merge: Callable[[T, T], T], *parts: T | None) -> T | None:
    known = [part for part in parts if part is not None]
    return reduce(merge, known) if known else None
