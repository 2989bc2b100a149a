"""Reads a table from a file, standard input, a data frame or an array, changing no cell."""

import csv
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa

from covey._types import Array
from covey.npy import NPY_MAGIC, mapped
from covey.rows.checks import as_rows
from covey.rows.homes import refuse_remote
from covey.tables.layout import table_of
from covey.tables.split import find_separator, split
from covey.tables.table import Hints, Table

MOST_BYTES = 2**31
MOST_COLUMNS = 100_000
PARQUET_MAGIC = b"PAR1"

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[ ,;]*(?=\r?\n)')  # which tells Excel the separator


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
        source = _of_frame(data, hints) if is_frame(data) else as_rows(data)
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
    with open(
        sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=source == str(path)
    ) as file:
        magic, is_stored = file.peek(4)[:4], str(path) != "-" and path.is_file()
        if hints.sheet is not None and magic not in _WORKBOOKS:
            raise ValueError(f"--sheet is for workbooks, and {source} is not one")
        if is_stored and magic == NPY_MAGIC:
            return _read_npy(path)
        if is_stored and magic == PARQUET_MAGIC:
            return _read_parquet(path, source, hints)
        if (is_stored and path.stat().st_size > MOST_BYTES) or len(
            data := file.read() if is_stored else file.read(MOST_BYTES + 1)
        ) > MOST_BYTES:
            raise ValueError(f"{source} is over the limit of 2 GiB; save it as Parquet or .npy")
    if magic in _WORKBOOKS:
        from covey.tables.workbook import read_workbook

        return read_workbook(data, source, hints)
    if magic == PARQUET_MAGIC:
        return _read_parquet(pa.BufferReader(data), source, hints)
    if magic == NPY_MAGIC:
        raise ValueError("a .npy file cannot come through a pipe; give its name")
    return _read_text(data, source, hints)


def _read_text(data: bytes, source: str, hints: Hints) -> Table:
    text, encoding = _decoded(data, source, hints.encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() :]
    separator = hints.separator or (declared[1] if declared else find_separator(text))
    is_unchanged = encoding == "utf_8" and len(text) == len(data)
    try:
        grid = split(text, separator, data if is_unchanged else None)
    except csv.Error as error:
        raise ValueError(
            f"{source} is not a table: {error}; is a quotation mark unclosed?"
        ) from None
    table = table_of(grid, source, hints, separator)
    notes = ["Took the first row for data; if it is a header, add --header."] * (
        not table.has_header and hints.header is None
    )
    if encoding == "cp1252" and not hints.encoding:
        notes.append("Read the text as Windows-1252; if accents look wrong, give --encoding.")
    is_plain = text.isascii() or (encoding == "utf_8" and not data.startswith(b"\xef\xbb\xbf"))
    return replace(table, notes=notes, is_plain_utf8=is_plain)


def _decoded(data: bytes, source: str, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"cannot read {source} as {encoding}: {error}") from None
    # The first that decodes is taken: guesses are too often wrong for text that is mostly digits.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    ordered = sorted(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    best = next((match for match in ordered if "\0" not in str(match)), None)
    text = str(best)
    if best is None or (best.encoding == "utf_16_le" and "\n" not in text):
        raise ValueError(
            f"{source} is not a table: covey reads CSV, workbooks, Parquet and .npy; "
            "if it is text, name its code page with --encoding"
        )
    if best.encoding == "cp1252" and re.search(r"[^\x00-\x7f]{4}", text):
        raise ValueError(
            f"{source} is neither Unicode nor Western European text; "
            "name its code page with --encoding, such as cp1251 or cp932"
        )
    return text, best.encoding


def _read_npy(path: Path) -> Array:
    values = mapped(path)
    if values.ndim not in (1, 2):
        raise ValueError(f"{path} has shape {values.shape}, but rows and columns are needed")
    return as_rows(values)


def _read_parquet(file: Path | pa.NativeFile, source: str, hints: Hints) -> Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file) as opened:
            return of_arrow(opened.read(), source, hints)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged Parquet file: {error}") from None


def _of_frame(frame: Any, hints: Hints) -> Table:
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
