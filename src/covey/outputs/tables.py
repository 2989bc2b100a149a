"""Writes every row with its cells, and its results beside them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from covey._types import Floats, Labels
from covey.dataset import Batch
from covey.inputs.tables.table import Table
from covey.outputs.files import replacing
from covey.outputs.writers.delimited import write_delimited
from covey.outputs.writers.geojson import write_geojson
from covey.outputs.writers.npy import write_npy
from covey.outputs.writers.parquet import write_parquet
from covey.outputs.writers.piece import Piece, with_range_index
from covey.outputs.writers.xlsx import write_xlsx

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".geojson", ".npy")


def check_table_name(path: Path | None, has_places: bool = False) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")
    if path and path.suffix.lower() == ".geojson" and not has_places:
        raise ValueError(f"cannot write {path}: GeoJSON needs places, from --lat and --lon")


def write_labelled(
    path: Path, batch: Batch, labels: Labels, confidence: Floats, *, verbatim: bool = False
) -> None:
    """Write a table that is all in memory."""
    table = _table_of(batch, verbatim)
    piece = Piece(table, labels, confidence, batch.places, batch.has_decimal_comma)
    write_pieces(path, [piece], len(labels), verbatim=verbatim)


def write_pieces(
    path: Path, pieces: Iterable[Piece], count: int, *, verbatim: bool = False
) -> None:
    """Write pieces of `count` rows in all, taking each only when it is needed.

    Unless `verbatim`, text that a spreadsheet would run gets an apostrophe in CSV and TSV.
    """
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".npy":
            write_npy(file, pieces, count)
        elif suffix == ".parquet":
            write_parquet(file, pieces)
        elif suffix == ".geojson":
            write_geojson(file, with_range_index(pieces, count))
        elif suffix == ".xlsx":
            write_xlsx(file, with_range_index(pieces, count), count)
        else:
            separator = "\t" if suffix == ".tsv" else None
            write_delimited(file, with_range_index(pieces, count), separator, verbatim)


def _table_of(batch: Batch, verbatim: bool) -> Table:
    """The columns that go before the results."""
    if batch.images is None:
        return Table("the array", [], []) if batch.table is None else batch.table
    if not batch.files:
        return Table("the images", ["image"], [pa.chunked_array([np.arange(len(batch.values))])])
    names = [_file_name(file, verbatim) for file in batch.files]
    is_plain = all(map(str.isascii, names))
    cells = {"file": names, "page": batch.pages}
    columns = {name: pa.chunked_array([column]) for name, column in cells.items() if column}
    return Table("the images", list(columns), list(columns.values()), is_plain_utf8=is_plain)


def _file_name(file: Path, verbatim: bool) -> str:
    """One that looks like a formula is led by its folder, and so still opens the file."""
    name = str(file).encode(errors="backslashreplace").decode()
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) and not verbatim else name
