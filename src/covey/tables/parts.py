"""Pieces of .npy and Parquet files, each small enough to hold, and readable by any process."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from covey._types import Array
from covey.npy import NPY_MAGIC, magic_of
from covey.rows.files import WINDOW_BYTES, Window, windows_of
from covey.tables.arrow import of_arrow
from covey.tables.read import PARQUET_MAGIC
from covey.tables.table import Hints, Table

_BATCH_BYTES = WINDOW_BYTES // 4


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a Parquet file."""

    path: Path
    groups: tuple[int, ...]
    count: int
    batch_rows: int

    def batches(self) -> Iterator[pa.Table]:
        from pyarrow import parquet

        try:
            with parquet.ParquetFile(self.path, pre_buffer=False, buffer_size=1 << 20) as file:
                for batch in file.iter_batches(self.batch_rows, self.groups, use_threads=False):
                    yield pa.table(batch)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{self.path} is a damaged Parquet file: {error}") from None


Part = Window | RowGroups


def can_stream(path: Path) -> bool:
    return path.is_file() and magic_of(path) in (NPY_MAGIC, PARQUET_MAGIC)


def decoded_bytes(path: Path) -> int:
    if magic_of(path) != PARQUET_MAGIC:
        return path.stat().st_size
    return sum(part.count * _BATCH_BYTES // part.batch_rows for part in _row_groups(path))


def parts_of(paths: list[Path]) -> list[Part]:
    for path in paths:
        path.stat()
        if not can_stream(path) or magic_of(path) != magic_of(paths[0]):
            raise ValueError(f"cannot stream {path}: the files must all be .npy, or all Parquet")
    is_parquet = magic_of(paths[0]) == PARQUET_MAGIC
    parts: list[Part] = []
    for path in paths:
        parts += _row_groups(path) if is_parquet else windows_of(path)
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
            found.append(rows[chosen] if isinstance(part, Window) else rows.take(chosen))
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


def _row_groups(path: Path) -> list[RowGroups]:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(path)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is a damaged Parquet file: {error}") from None
    parts: list[RowGroups] = []
    for number in range(metadata.num_row_groups):
        if not (count := (group := metadata.row_group(number)).num_rows):
            continue
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        batch_rows = max(_BATCH_BYTES * count // max(group.total_byte_size, 8 * values, 1), 1)
        last = parts.pop() if parts and parts[-1].count < 4 * parts[-1].batch_rows else None
        groups, before = (last.groups, last.count) if last else ((), 0)
        parts.append(RowGroups(path.absolute(), (*groups, number), before + count, batch_rows))
    return parts
