"""Pieces of .npy and Parquet files, each small enough to hold, and readable by any process."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from covey._types import Array
from covey.inputs.formats import NPY_MAGIC, magic_of
from covey.inputs.parquet_folder import PARQUET_MAGIC
from covey.inputs.tables.arrow import of_arrow, opened_parquet, schema_of
from covey.inputs.tables.arrow_types import without_views
from covey.inputs.tables.folder import PartFile, parts_in
from covey.inputs.tables.table import Hints, Table
from covey.rows.files import WINDOW_BYTES, Window, windows_of

_BATCH_BYTES = WINDOW_BYTES // 4


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a Parquet file."""

    path: Path
    groups: tuple[int, ...]
    count: int
    batch_rows: int
    first: int  # the rows before them in the file
    in_folder: PartFile | None

    def batches(self) -> Iterator[pa.Table]:
        options = {"pre_buffer": False, "buffer_size": 1 << 20}
        with opened_parquet(self.path, str(self.path), **options) as file:
            first, metadata = self.first, schema_of(file).metadata
            for batch in file.iter_batches(self.batch_rows, self.groups, use_threads=False):
                rows = pa.table(batch).replace_schema_metadata(metadata)
                yield self.in_folder.completed(rows, first) if self.in_folder else rows
                first += len(rows)


Part = Window | RowGroups


def can_stream(path: Path) -> bool:
    return _magic(path) in (NPY_MAGIC, PARQUET_MAGIC)


def decoded_bytes(path: Path) -> int:
    if _magic(path) != PARQUET_MAGIC:
        return path.stat().st_size
    return sum(part.count * _BATCH_BYTES // part.batch_rows for part in _parquet_parts(path))


def parts_of(paths: list[Path]) -> list[Part]:
    for path in paths:
        path.stat()
        if not can_stream(path) or _magic(path) != _magic(paths[0]):
            raise ValueError(f"cannot stream {path}: the files must all be .npy, or all Parquet")
    is_parquet = _magic(paths[0]) == PARQUET_MAGIC
    parts: list[Part] = []
    for path in paths:
        parts += _parquet_parts(path) if is_parquet else windows_of(path)
    if not parts:
        raise ValueError(f"{paths[0]} is empty")
    return parts


def row_count(part: Part) -> int:
    return part.shape[0] if isinstance(part, Window) else part.count


def pieces(part: Part, hints: Hints) -> Iterator[Array | Table]:
    if isinstance(part, Window):
        yield part()
    else:
        yield from (of_arrow(batch, "the table", hints) for batch in part.batches())


def sample_of(parts: list[Part], size: int, hints: Hints, seed: int) -> Array | Table:
    """About `size` rows from all over."""
    rng, share = np.random.default_rng(seed), min(size / sum(map(row_count, parts)), 1)
    found = []
    for part in parts:
        for rows in [part()] if isinstance(part, Window) else part.batches():
            chosen = np.flatnonzero(rng.random(len(rows)) < share)
            found.append(rows[chosen] if isinstance(part, Window) else _taken(rows, chosen))
            if isinstance(part, Window) and rows.shape[1] != found[0].shape[1]:
                raise ValueError(
                    f"{part.path} has {rows.shape[1]} columns, "
                    f"but {parts[0].path} has {found[0].shape[1]}"
                )
    if isinstance(parts[0], Window):
        return np.concatenate(found)
    try:
        table = pa.concat_tables(found, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the files' columns do not agree: {error}") from None
    return of_arrow(table, "the table", hints)


def _taken(rows: pa.Table, chosen: Array) -> pa.Table:
    fields = [field.with_type(without_views(field.type)) for field in rows.schema]
    return rows.cast(pa.schema(fields, rows.schema.metadata)).take(chosen)


def _magic(path: Path) -> bytes:
    """A folder stands for the Parquet files in it, and a pipe must not be read from."""
    if path.is_dir():
        return PARQUET_MAGIC
    return magic_of(path) if path.is_file() else b""


def _parquet_parts(path: Path) -> list[RowGroups]:
    if not path.is_dir():
        return _row_groups(path, None)
    return [part for file in parts_in(path) for part in _row_groups(file.path, file)]


def _row_groups(path: Path, in_folder: PartFile | None) -> list[RowGroups]:
    with opened_parquet(path, str(path)) as file:
        metadata = file.metadata
    parts: list[RowGroups] = []
    end = 0
    for number in range(metadata.num_row_groups):
        if not (count := (group := metadata.row_group(number)).num_rows):
            continue
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        batch_rows = max(_BATCH_BYTES * count // max(group.total_byte_size, 8 * values, 1), 1)
        last = parts.pop() if parts and parts[-1].count < 4 * parts[-1].batch_rows else None
        groups, first = ((*last.groups, number), last.first) if last else ((number,), end)
        end += count
        parts.append(RowGroups(path.absolute(), groups, end - first, batch_rows, first, in_folder))
    return parts
