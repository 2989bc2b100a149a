"""Chunks that are windows on .npy files, which together may be far larger than memory."""

import mmap
import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from covey._types import Array
from covey.rows.chunk import Chunk
from covey.rows.homes import map_under
from covey.rows.local import MEMORY_FLOOR

T = TypeVar("T")

WINDOW_BYTES = 1 << 26
_MOST_OPEN = 400  # each map that is kept holds a file open


@dataclass(frozen=True)
class Window:
    """Some rows of a file. Only these are mapped, which suits a limit on the address space too."""

    path: Path
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, int]
    column_step: int = 0  # in bytes, if the file is stored by columns
    first: int = 0  # the rows before these in the file

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.itemsize

    def __call__(self) -> Array:
        if not self.column_step:
            return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)
        starts = self.offset + self.column_step * np.arange(self.shape[1])
        return np.array(
            [np.fromfile(self.path, self.dtype, self.shape[0], "", at) for at in starts]
        ).T


def windows_of(path: Path) -> list[Window]:
    with path.open("rb") as file:
        try:
            is_old = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, by_columns, dtype = read(file)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None
        start = file.tell()
    if len(shape) not in (1, 2) or dtype.kind not in "biuf" or min(shape) < 0 or 0 in shape[1:]:
        raise ValueError(f"{path} holds {dtype} of shape {shape}, not rows of numbers")
    count, columns = (*shape, 1)[:2]
    if start + count * columns * dtype.itemsize > path.stat().st_size:
        raise ValueError(f"{path} is cut short: its header promises {count:,} rows")
    row_step = dtype.itemsize * (1 if by_columns else columns)
    step = max(WINDOW_BYTES // max(columns * dtype.itemsize, 32), 1)
    column_step, windows = count * dtype.itemsize if by_columns else 0, []
    for first in range(0, count, step):
        offset, size = start + first * row_step, (min(step, count - first), columns)
        windows.append(Window(path.absolute(), dtype, offset, size, column_step, first))
    return windows


def appended(path: Path, values: Array) -> Window:
    """Adds rows to the end of a file of our own."""
    with path.open("ab") as file:
        offset = file.tell()
        file.write(np.ascontiguousarray(values).data)
    return Window(path, values.dtype, offset, (len(values), values.shape[1]))


def release(values: Array) -> None:
    """Lets the pages of a shared map leave this process. The file and its cache keep them."""
    if (mapped := map_under(values)) is not None:
        mapped.madvise(mmap.MADV_DONTNEED)


class ChunksInTurn:
    """`Chunks` that this process works on, one after another."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks

    def gather(self, function: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, (part for part in map(function, self._chunks) if part is not None))

    def per_row(self, function: Callable[[Array], Array], dtype: DTypeLike) -> None:
        """The rows of files are labelled piece by piece, by the fitted model."""

    def cache_bytes(self, count: int, columns: int) -> float:
        return 0


class FileChunks(ChunksInTurn):
    """Windows on files, or slices of the user's own map."""

    def __init__(self, parts: Sequence[Window | Array]) -> None:
        self._windows = [part for part in parts if isinstance(part, Window)]
        is_large = sum(window.nbytes for window in self._windows) > MEMORY_FLOOR
        after = release if is_large else None
        super().__init__([Chunk(index, part, after_pass=after) for index, part in enumerate(parts)])

    def cache_bytes(self, count: int, columns: int) -> float:
        """A cache keeps its window mapped."""
        is_capped = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        is_copied = any(window.column_step for window in self._windows)
        return 0 if is_capped or is_copied or len(self._windows) > _MOST_OPEN else MEMORY_FLOOR
