"""Reads a table from a file, standard input, a data frame or an array, changing no cell."""

import io
import os
import sys
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from covey.inputs.formats import NPY_MAGIC, PARQUET_MAGIC, mapped
from covey.inputs.tables.arrow import of_arrow, of_frame, read_parquet
from covey.inputs.tables.compressed import (
    UNPACKING_ERRORS,
    ZIP_MAGIC,
    is_compressed,
    open_compressed,
)
from covey.inputs.tables.prose import are_texts
from covey.inputs.tables.table import Block, Source, Table
from covey.inputs.tables.text import HEAD_BYTES, MOST_COLUMNS, check_head, read_text
from covey.inputs.tables.transpose import transposed
from covey.options import ReadOptions
from covey.rows.checks import as_rows
from covey.rows.homes import home_of, on_host, refuse_remote

MOST_BYTES = 2**31

_BLOCK_BYTES = 2**20
_WORKBOOKS = (ZIP_MAGIC, b"\xd0\xcf\x11\xe0")


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") or hasattr(data, "__arrow_c_stream__")


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def read_source(data: Any, options: ReadOptions) -> Source:
    """Reads a table, or the bare rows of an array or .npy file."""
    data = on_host(data) if home_of(data) == "device" else data
    refuse_remote(data, "covey.cluster, unlike the estimators,")
    if is_path(data):
        source = _read_file(Path(data).expanduser(), options)
    elif are_texts(data):
        source = _of_texts(data, options)
    else:
        source = of_frame(data, options) if is_frame(data) else Block(as_rows(data))
    if isinstance(source, Table):
        if not source.columns or not len(source):
            raise ValueError(f"{source.source} is empty")
        if len(source.columns) > MOST_COLUMNS:
            raise ValueError(f"{source.source} is over the limit of {MOST_COLUMNS:,} columns")
    return transposed(source) if options.transpose else source


def _of_texts(items: Any, options: ReadOptions) -> Table:
    try:
        texts = pa.array(list(items), pa.string(), from_pandas=True)
    except pa.ArrowTypeError as error:
        raise ValueError(f"a list of texts holds only strings and None ({error})") from None
    return of_arrow(pa.table({"text": texts}), "the list", options)


def _read_file(path: Path, options: ReadOptions) -> Source:
    """Reads a file in the format that its first bytes show, as its name may be anything."""
    is_stdin = str(path) == "-"
    source = "standard input" if is_stdin else str(path)
    with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
        magic, is_stored = file.peek(4)[:4], not is_stdin and path.is_file()
        if is_stored and magic == NPY_MAGIC and options.sheet is None:
            return _read_npy(path)
        if is_stored and magic == PARQUET_MAGIC and options.sheet is None:
            return read_parquet(path, source, options)
        _check_size(path.stat().st_size if is_stored else 0, source)
        data = _contents(file, source, options)
    try:
        if (packed := open_compressed(data, source)) is not None:
            with packed:
                data = _contents(packed, source, options)
    except UNPACKING_ERRORS as error:
        kind = "a workbook or archive" if magic == ZIP_MAGIC else "a compressed file"
        raise ValueError(
            f"{source} is not {kind} that can be read; is it cut short or damaged? ({error})"
        ) from None
    magic = data[:4]
    if options.sheet is not None and magic not in _WORKBOOKS:
        raise ValueError(f"`sheet` is for workbooks, and {source} is not one")
    if magic in _WORKBOOKS:
        from covey.inputs.tables.workbook.read import read_workbook

        return read_workbook(data, source, options)
    if magic == PARQUET_MAGIC:
        return read_parquet(pa.BufferReader(data), source, options)
    if magic == NPY_MAGIC:
        raise ValueError("a .npy file cannot be compressed or come through a pipe; give its name")
    return read_text(data, source, options)


def _contents(file: IO[bytes], source: str, options: ReadOptions) -> bytes:
    """Reads a whole file, but refuses it as soon as it proves too wide or too large."""
    contents, block = io.BytesIO(), file.read(HEAD_BYTES)
    is_binary = block[:4] in (*_WORKBOOKS, PARQUET_MAGIC, NPY_MAGIC) or is_compressed(block)
    if len(block) == HEAD_BYTES and not is_binary:
        check_head(block, source, options)
    while block:
        _check_size(contents.tell() + len(block), source)
        contents.write(block)
        block = file.read(_BLOCK_BYTES)
    return contents.getvalue()


def _check_size(size: int, source: str) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{source} is over the limit of 2 GiB; split it, or save it as Parquet")


def _read_npy(path: Path) -> Block:
    values = mapped(path)
    if values.ndim not in (1, 2):
        raise ValueError(f"{path} has shape {values.shape}, but rows and columns are needed")
    return Block(as_rows(values), str(path), is_file=True)
