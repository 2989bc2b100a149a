"""Rows of the host, worked on by a GPU: sent once if they fit, or else in chunks for each pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from covey._types import Array, Floats, Labels
from covey.rows.checks import MOST_ROWS, RowError, check_shape, checked_weights
from covey.rows.chunk import Chunk, Setting
from covey.rows.chunked import ChunkedRows
from covey.rows.files import ChunksInTurn, Window
from covey.rows.gpu.rounding import step_and_width
from covey.rows.gpu.rows import GpuRows
from covey.rows.gpu.transfer import download, room_on, sent_type, upload

# For each row: its label, bounds and lists, and what a sort or a sample takes for a while.
_CACHE_ROW_BYTES = 160
# The room is divided into so many places for chunks. All but one keep theirs between passes.
_PLACES = 8
_RESULT_BYTES = 24  # for each number of a row's result: its parts in float64, and their join


def sent_rows(
    parts: Sequence[Window | Array],
    device: str,
    weights: Any = None,
    on_sphere: bool = False,
    points: Floats | None = None,
    is_stream: bool = False,
) -> Any:
    """The `Rows` of all the parts in turn. A stream's chunks give no labels, as in `FileChunks`."""
    count = sum(part.shape[0] for part in parts)
    check_shape((1, parts[0].shape[1]))
    weights, fitting = checked_weights(weights, count), room_on(device) // _row_bytes(parts)
    if count <= min(fitting, MOST_ROWS):
        return GpuRows(upload(parts, slice(0, count), device), weights, on_sphere, points)
    chunks = [
        _SentChunk(
            index, partial(upload, parts, span, device), None if weights is None else weights[span]
        )
        for index, span in enumerate(_spans(count, fitting // _PLACES))
    ]
    return (ChunkedRows if is_stream else _SentRows)(ChunksInTurn(chunks), on_sphere, points)


def sent_per_row(values: Array, device: str, function: Callable[[Any], Any], width: int) -> Any:
    """`function(values)` in NumPy. It gives a tensor, or several, with `width` numbers a row."""
    row_bytes, outs = _row_bytes([values]) + _RESULT_BYTES * width, list[Array]()
    for span in _spans(len(values), room_on(device) // _PLACES // row_bytes):
        try:
            found = function(upload([values], span, device))
        except RowError as error:
            raise error.after(span.start) from None
        results = found if isinstance(found, tuple) else [found]
        outs = outs or [_empty_like(result, len(values)) for result in results]
        for result, out in zip(results, outs, strict=True):
            download(result, out[span])
    return tuple(outs) if isinstance(found, tuple) else outs[0]


def _row_bytes(parts: Sequence[Window | Array]) -> int:
    """K-means also keeps the rows in float16. A mixture may copy half, to merge duplicates."""
    columns = parts[0].shape[1]
    stored = columns * sent_type([part.dtype for part in parts]).itemsize
    return stored + max(2 * step_and_width(columns)[1], stored // 2) + _CACHE_ROW_BYTES


def _spans(count: int, size: int) -> list[slice]:
    if size < 1:
        raise MemoryError("the GPU has too little free memory; free some, or leave out `device`")
    size = min(size, MOST_ROWS)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def _empty_like(tensor: Any, count: int) -> Array:
    return np.empty((count, *tensor.shape[1:]), str(tensor.dtype).removeprefix("torch."))


class _SentChunk(Chunk):
    """Its values are a tensor. The first few chunks keep theirs, and the others send it again."""

    _kept: Any = None

    @property
    def _stays(self) -> bool:
        return self.index < _PLACES - 1

    def values(self) -> Any:
        values = super().values() if self._kept is None else self._kept
        self._kept = values if self._stays else None
        return values

    def nearest(self, setting: Setting, centres: Floats) -> list[Labels]:
        """Rows get a label even where all of the chunk's weights are zero."""
        labels = self.run(setting, lambda chunk, rows: chunk.partition(rows, centres).labels)
        if labels is None:
            labels = self._rows_of(self.values(), None, setting).nearest(centres)
        download(labels, out := _empty_like(labels, len(labels)))
        return [out]

    def _ranges(self, values: Any, on_sphere: bool) -> tuple[Floats, Floats]:
        extent = GpuRows(values, None, on_sphere, None).extent
        return extent.low, extent.high

    def _rows_of(self, values: Any, weights: Array | None, setting: Setting) -> Any:
        return GpuRows(values, weights, setting.on_sphere, None, setting.extent)

    def _keeps_caches(self, rows: Any, setting: Setting) -> bool:
        return self._stays


class _SentRows(ChunkedRows):
    def nearest(self, centres: Floats) -> Labels:
        nearest: Any = partial(_SentChunk.nearest, setting=self._setting, centres=centres)
        return np.concatenate(self.chunks.gather(nearest, list.__add__))
