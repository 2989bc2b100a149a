"""Data in parts, which are worked on one by one in this process, or by Dask."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from covey._extras import import_extra
from covey.inputs.streams.parts import Part, file_parts, format_of, map_parts, part_of_chunk
from covey.inputs.streams.sample import Draw, concatenated, draw, merged, width_of
from covey.inputs.tables.prose import are_texts
from covey.inputs.tables.read import MOST_BYTES, is_path, read_source
from covey.inputs.tables.table import Source
from covey.options import ReadOptions
from covey.rows.homes import home_of, is_mapped

T = TypeVar("T")

LARGE_BYTES = 1 << 28  # less is simply read whole
LEAST_SAMPLE = 2000
_UNEVENNESS = 4  # a part this many times the average size can still give its share of a sample


@dataclass(frozen=True)
class Stream:
    """Rows that are read a part at a time. A Dask collection's parts are lazy: `Delayed`."""

    parts: list[Any]
    options: ReadOptions
    is_lazy: bool = False

    @property
    def uses_dask(self) -> bool:
        return self.is_lazy or bool(self.options.scheduler)

    def delayed(self, work: Callable[..., Any], *more: Iterable[Any]) -> list[Any]:
        """As `map`, with a Dask task for each part."""
        import dask

        return list(map(dask.delayed(partial(_on_pieces, work, self.options)), self.parts, *more))

    def map(self, work: Callable[..., T], *more: Iterable[Any]) -> Iterator[T]:
        """For each part in order, the work on its pieces and on its item of any `more`."""
        if not self.uses_dask:
            return map(partial(_on_pieces, work, self.options), self.parts, *more)
        import dask

        return iter(dask.compute(*self.delayed(work, *more)))

    def pieces(self) -> Iterator[Source]:
        """Every piece in turn, in this process."""
        for part in self.parts:
            yield from (part.compute() if self.is_lazy else part).pieces(self.options)

    def sample(self, size: int, most_values: int, least: int, seed: int) -> Draw:
        """About `size` rows; of wide data as few as `least`, to keep within `most_values`."""
        share, least = min(_UNEVENNESS / len(self.parts), 1), max(least, LEAST_SAMPLE)
        quota = max(int(share * max(size, least)), LEAST_SAMPLE // _UNEVENNESS)
        values = int(share * most_values * least / LEAST_SAMPLE)
        draws = list(self.map(partial(draw, quota, values, seed), range(len(self.parts))))
        if (some := next((part.rows for part in draws if part.rows is not None), None)) is None:
            raise ValueError("the data has no rows")
        return merged(draws, max(min(size, most_values // width_of(some)), least))


def _on_pieces(work: Callable[..., T], options: ReadOptions, part: Part, *more: Any) -> T:
    return work(part.pieces(options), *more)


def paths_in(data: Any) -> list[Path]:
    """The files or folders that the data names, if it does."""
    items = data if isinstance(data, list | tuple) else [data]
    are_paths = all(map(is_path, items)) and not are_texts(data)
    return [Path(item).expanduser() for item in items] if are_paths else []


def open_data(data: Any, options: ReadOptions, most_bytes: int = 0) -> Source | Stream:
    """The data in memory, unless it is Dask's, or is large and can be read in parts."""
    most_bytes, paths = max(most_bytes, LARGE_BYTES), paths_in(data)
    if options.transpose:
        if home_of(data) == "dask" or options.scheduler:
            raise ValueError("`transpose` needs the data in memory, so not Dask's")
        sources = [read_source(item, options) for item in paths or [data]]
        return concatenated(sources) if len(sources) > 1 else sources[0]
    if home_of(data) == "dask":
        return Stream(_dask_parts(data), options, is_lazy=True)
    if isinstance(data, np.ndarray) and is_mapped(data) and data.nbytes > most_bytes:
        return Stream(map_parts(data if data.ndim > 1 else data[:, None]), options)
    is_one_file = len(paths) == 1 and not paths[0].is_dir()
    if not paths or (is_one_file and (not format_of(paths[0]) or options.sheet is not None)):
        return read_source(paths[0] if paths else data, options)
    if not (stream := Stream(file_parts(paths), options)).parts:
        raise ValueError(f"{paths[0]} is empty")
    if options.scheduler or sum(part.nbytes for part in stream.parts) > most_bytes:
        return stream
    return read_source(paths[0], options) if is_one_file else concatenated(list(stream.pieces()))


def in_memory(source: Source | Stream) -> Source:
    """All the rows at once, as rolling a log up needs them."""
    if not isinstance(source, Stream):
        return source
    if source.is_lazy or sum(part.nbytes for part in source.parts) > MOST_BYTES:
        raise ValueError("`per` needs every row in memory, so not Dask's data or over 2 GB")
    return concatenated(list(source.pieces()))


def _dask_parts(collection: Any) -> list[Any]:
    import dask

    make = dask.delayed(part_of_chunk)
    if not hasattr(type(collection), "chunks"):
        partitions = enumerate(collection.to_delayed())
        return [make(partition, f"partition {index}", 0) for index, partition in partitions]
    array = collection if collection.ndim > 1 else collection[:, None]
    chunks = (array if array.numblocks[1] == 1 else array.rechunk({1: -1})).to_delayed().ravel()
    if np.isnan(array.shape[0]):
        return [make(chunk, f"chunk {index}", 0) for index, chunk in enumerate(chunks)]
    starts = np.cumsum([0, *array.chunks[0]]).tolist()
    return [make(chunk, "the array", first) for chunk, first in zip(chunks, starts, strict=False)]


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within the block, Dask works on the cluster whose scheduler is at this address, if any."""
    if address is None:
        yield
        return
    with import_extra("distributed").Client(address, timeout=10) as client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise ValueError(f"the scheduler at {address} has no workers") from None
        yield
