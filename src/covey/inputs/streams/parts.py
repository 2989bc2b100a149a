"""Parts of the data, each readable by any process, in pieces that are small enough to hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from covey._types import Array
from covey.inputs.formats import NPY_MAGIC, PARQUET_MAGIC, magic_of
from covey.inputs.tables.arrow import of_arrow, of_frame, opened_parquet
from covey.inputs.tables.folder import PartFile, parquet_files
from covey.inputs.tables.read import is_frame, read_source
from covey.inputs.tables.table import Block, RowOrigins, Source
from covey.options import ReadOptions
from covey.rows.checks import as_rows
from covey.rows.files import Window, windows_of

PIECE_VALUES = 1 << 21
_PIECES_PER_PART = 4


class Part(Protocol):
    @property
    def source(self) -> str:
        """The name of the file or collection that it is from."""

    @property
    def nbytes(self) -> int:
        """About what its rows take once they are read."""

    def pieces(self, options: ReadOptions) -> Iterator[Source]: ...


@dataclass(frozen=True)
class ArrayPart:
    """Rows of numbers, from row `first` of the source on."""

    rows: Array | Window
    source: str
    first: int

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def pieces(self, options: ReadOptions) -> Iterator[Source]:
        values = self.rows() if isinstance(self.rows, Window) else self.rows
        step = max(PIECE_VALUES // max(values[:1].size, 1), 1)
        for start in range(0, len(values), step):
            rows = as_rows(values[start : start + step])
            origins = RowOrigins.run(self.source, self.first + start, len(rows))
            yield Block(rows, self.source, isinstance(self.rows, Window), origins)


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a Parquet file."""

    file: PartFile
    groups: tuple[int, ...]
    first: int  # the rows before them in the file
    count: int
    piece_rows: int

    @property
    def source(self) -> str:
        return self.file.source

    @property
    def nbytes(self) -> int:
        return self.count * 8 * PIECE_VALUES // self.piece_rows

    def pieces(self, options: ReadOptions) -> Iterator[Source]:
        source, first = self.source, self.first
        with opened_parquet(self.file.path, source, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(self.piece_rows, self.groups):
                table = of_arrow(self.file.completed(pa.table(batch), first), source, options)
                yield replace(table, origins=RowOrigins.run(source, first, len(batch)))
                first += len(batch)


@dataclass(frozen=True)
class WholePart:
    """A data frame, or a file that is read in one piece."""

    data: Any
    nbytes: int
    source: str

    def pieces(self, options: ReadOptions) -> Iterator[Source]:
        if is_frame(self.data) and not len(self.data):
            return
        table = (of_frame if is_frame(self.data) else read_source)(self.data, options)
        yield replace(table, origins=RowOrigins.run(self.source, 0, len(table)))


def part_of_chunk(chunk: Any, source: str, first: int) -> Part:
    """A chunk of an array, or a partition of a data frame."""
    return WholePart(chunk, 0, source) if is_frame(chunk) else ArrayPart(chunk, source, first)


def format_of(path: Path) -> bytes:
    """The first bytes of .npy or Parquet, which a folder counts as; else none. No pipe is read."""
    magic = PARQUET_MAGIC if path.is_dir() else magic_of(path) if path.is_file() else b""
    return magic if magic in (NPY_MAGIC, PARQUET_MAGIC) else b""


def file_parts(paths: list[Path]) -> list[Part]:
    sizes, kind = [path.stat().st_size for path in paths], format_of(paths[0])
    if other := next((path for path in paths if format_of(path) != kind), None):
        raise ValueError(f"{paths[0]} and {other} must both be .npy, Parquet or text")
    if kind == PARQUET_MAGIC:
        return [part for file in parquet_files(paths) for part in _row_groups(file)]
    if kind == NPY_MAGIC:
        return [ArrayPart(w, str(path), w.first) for path in paths for w in windows_of(path)]
    return [WholePart(path, size, str(path)) for path, size in zip(paths, sizes, strict=True)]


def map_parts(values: Array) -> list[Part]:
    step = max(_PIECES_PER_PART * PIECE_VALUES // values[:1].size, 1)
    starts = range(0, len(values), step)
    return [ArrayPart(values[at : at + step], "the array", at) for at in starts]


def _row_groups(file: PartFile) -> list[RowGroups]:
    with opened_parquet(file.path, file.source) as opened:
        metadata = opened.metadata
    parts: list[RowGroups] = []
    end = 0
    for number in range(metadata.num_row_groups):
        if not (count := (group := metadata.row_group(number)).num_rows):
            continue
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        piece_rows = max(PIECE_VALUES * count // max(group.total_byte_size // 8, values, 1), 1)
        is_small = parts and parts[-1].count < _PIECES_PER_PART * parts[-1].piece_rows
        last = parts.pop() if is_small else RowGroups(file, (), end, 0, piece_rows)
        end += count
        parts.append(replace(last, groups=(*last.groups, number), count=end - last.first))
    return parts
