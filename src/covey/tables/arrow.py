"""Reads tables whose columns are typed: Parquet files and data frames."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from covey.tables.table import Hints, Table


def read_parquet(file: Path | pa.NativeFile, source: str, hints: Hints) -> Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file) as opened:
            return of_arrow(opened.read(), source, hints)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged Parquet file: {error}") from None


def of_frame(frame: Any, hints: Hints) -> Table:
    if hasattr(type(frame), "collect"):
        frame = frame.collect()
    if hasattr(type(frame), "to_frame"):  # a series
        frame = frame.to_frame()
    if not hasattr(frame, "iloc"):
        return of_arrow(pa.table(frame), "the table", hints)
    # pandas allows repeated names and columns of mixed types, which Arrow does not.
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.Array.from_pandas(series))
        except (pa.ArrowException, TypeError, OverflowError):
            columns.append(pa.Array.from_pandas(series.astype(object).map(str, na_action="ignore")))
    return of_arrow(pa.table(columns, list(map(str, frame.columns))), "the table", hints)


def of_arrow(table: pa.Table, source: str, hints: Hints) -> Table:
    columns = [c.cast(pa.string()) if c.type == pa.string_view() else c for c in table.columns]
    return Table(source, table.column_names, columns, hints)
