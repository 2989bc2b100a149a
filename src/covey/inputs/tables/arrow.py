"""Reads tables whose columns are typed: Parquet files and data frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from covey.inputs.tables.arrow_types import with_plain_type
from covey.inputs.tables.metadata import SPARK, index_positions
from covey.inputs.tables.table import Table
from covey.options import ReadOptions

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


@contextmanager
def opened_parquet(
    file: Path | pa.NativeFile, source: str, **settings: Any
) -> Iterator["ParquetFile"]:
    """An open Parquet file, whose faults are raised as a ValueError that names `source`."""
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(file)
        # Spark's times are whole microseconds, and as nanoseconds the year 9999 would wrap round.
        unit = "us" if SPARK in (metadata.metadata or {}) else None
        with parquet.ParquetFile(
            file, metadata=metadata, coerce_int96_timestamp_unit=unit, **settings
        ) as opened:
            yield opened
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged Parquet file: {error}") from None


def schema_of(file: "ParquetFile") -> pa.Schema:
    """The schema with all the file's metadata, of which Arrow would keep only its own."""
    schema, pairs = file.schema_arrow, dict(file.metadata.metadata or {})
    pairs.pop(b"ARROW:schema", None)
    return schema.with_metadata(pairs | (schema.metadata or {}))


def read_parquet(file: Path | pa.NativeFile, source: str, options: ReadOptions) -> Table:
    with opened_parquet(file, source) as opened:
        table = opened.read().replace_schema_metadata(schema_of(opened).metadata)
    return of_arrow(table, source, options)


def of_frame(frame: Any, options: ReadOptions) -> Table:
    if hasattr(type(frame), "collect"):
        frame = frame.collect()
    if hasattr(type(frame), "to_frame"):  # a series
        frame = frame.to_frame()
    if type(frame).__module__.startswith("polars."):  # Arrow has no 128-bit integers
        frame = frame.cast({n: str for n, kind in frame.schema.items() if "Int128" in str(kind)})
    if not hasattr(frame, "iloc"):
        return of_arrow(pa.table(frame), "the table", options)
    # pandas allows repeated names and columns of mixed types, which Arrow does not.
    columns = []
    for _, series in frame.items():
        try:
            columns.append(_of_series(series))
        except (pa.ArrowException, TypeError, OverflowError):
            columns.append(pa.Array.from_pandas(series.astype(object).map(str, na_action="ignore")))
    return of_arrow(pa.table(columns, list(map(str, frame.columns))), "the table", options)


def _of_series(series: Any) -> pa.Array:
    is_numeric = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf"
    # Arrow's own search for NaN is several times slower.
    if is_numeric and not np.isnan(values := series.to_numpy()).any():
        return pa.array(values)
    return pa.Array.from_pandas(series)


def of_arrow(table: pa.Table, source: str, options: ReadOptions) -> Table:
    columns = list(map(with_plain_type, table.columns, table.schema))
    index = index_positions(table.schema)
    return Table(source, table.column_names, columns, options, arrow=table, index_positions=index)
