"""Reads a table from a file, standard input, a data frame or an array, changing no cell."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from covey._types import Array
from covey.npy import NPY_MAGIC, mapped
from covey.parquet_folder import PARQUET_MAGIC
from covey.rows.checks import as_rows
from covey.rows.homes import refuse_remote
from covey.tables.arrow import of_frame, read_parquet
from covey.tables.folder import read_folder
from covey.tables.table import Hints, Table
from covey.tables.text import read_text

MOST_BYTES = 2**31
MOST_COLUMNS = 100_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") or hasattr(data, "__arrow_c_stream__")


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def read_source(data: Any, hints: Hints) -> Table | Array:
    """A table, or the bare rows of an array or .npy file."""
    refuse_remote(data, "covey.cluster, unlike the estimators,")
    if isinstance(data, Table):
        return data
    if is_path(data):
        source = _read_file(Path(data).expanduser(), hints)
    else:
        source = of_frame(data, hints) if is_frame(data) else as_rows(data)
    if isinstance(source, Table):
        if not source.columns or not len(source):
            raise ValueError(f"{source.source} is empty")
        if len(source.columns) > MOST_COLUMNS:
            raise ValueError(f"{source.source} is over the limit of {MOST_COLUMNS:,} columns")
    return source


def table_of_array(values: Array, source: str, hints: Hints) -> Table:
    columns = [pa.chunked_array([np.ascontiguousarray(column)]) for column in values.T]
    return Table(source, [""] * len(columns), columns, hints)


def _read_file(path: Path, hints: Hints) -> Table | Array:
    """The format goes by a file's first bytes, as its name may be anything."""
    source = "standard input" if str(path) == "-" else str(path)
    if str(path) != "-" and path.is_dir():
        return read_folder(path, hints)
    with open(
        sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=source == str(path)
    ) as file:
        magic, is_stored = file.peek(4)[:4], str(path) != "-" and path.is_file()
        if hints.sheet is not None and magic not in _WORKBOOKS:
            raise ValueError(f"--sheet is for workbooks, and {source} is not one")
        if is_stored and magic == NPY_MAGIC:
            return _read_npy(path)
        if is_stored and magic == PARQUET_MAGIC:
            return read_parquet(path, source, hints)
        if (is_stored and path.stat().st_size > MOST_BYTES) or len(
            data := file.read() if is_stored else file.read(MOST_BYTES + 1)
        ) > MOST_BYTES:
            raise ValueError(f"{source} is over the limit of 2 GiB; save it as Parquet or .npy")
    if magic in _WORKBOOKS:
        from covey.tables.workbook.read import read_workbook

        return read_workbook(data, source, hints)
    if magic == PARQUET_MAGIC:
        return read_parquet(pa.BufferReader(data), source, hints)
    if magic == NPY_MAGIC:
        raise ValueError("a .npy file cannot come through a pipe; give its name")
    return read_text(data, source, hints)


def _read_npy(path: Path) -> Array:
    values = mapped(path)
    if values.ndim not in (1, 2):
        raise ValueError(f"{path} has shape {values.shape}, but rows and columns are needed")
    return as_rows(values)
