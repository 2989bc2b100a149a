"""Writes every row with its cells, and its results beside them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from covey.outputs.files import replacing
from covey.outputs.writers.delimited import write_delimited
from covey.outputs.writers.geojson import write_geojson
from covey.outputs.writers.npy import write_npy
from covey.outputs.writers.parquet import write_parquet
from covey.outputs.writers.piece import Piece, with_range_index


def write_pieces(
    path: Path, pieces: Iterable[Piece], count: int, *, verbatim: bool = False
) -> None:
    """Write pieces of `count` rows in all, taking each only when it is needed.

    Unless `verbatim`, text that a spreadsheet would run gets an apostrophe in CSV and TSV.
    """
    suffix, pieces = path.suffix.lower(), pieces if verbatim else map(_with_safe_paths, pieces)
    if suffix != ".parquet":  # which keeps the index in its metadata
        pieces = with_range_index(pieces, count)
    with replacing(path) as file:
        if suffix == ".npy":
            write_npy(file, pieces, count)
        elif suffix == ".parquet":
            write_parquet(file, pieces)
        elif suffix == ".geojson":
            write_geojson(file, pieces)
        elif suffix == ".xlsx":
            from covey.outputs.writers.workbook import write_workbook

            write_workbook(file, pieces, count)
        else:
            write_delimited(file, pieces, "\t" if suffix == ".tsv" else None, verbatim)


def _with_safe_paths(piece: Piece) -> Piece:
    """Puts ./ before paths that look like formulas, so that they still open their files."""
    if not piece.table.names_files:
        return piece
    paths, *others = piece.table.columns
    paths = pc.replace_substring_regex(paths, r"^(\s*[-=+@])", r"./\1")
    return replace(piece, table=replace(piece.table, columns=[paths, *others]))
