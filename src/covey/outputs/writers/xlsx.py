"""Gives the writer of workbooks its rows."""

from collections.abc import Iterable
from typing import BinaryIO

from covey.outputs.writers.piece import Piece, peeked


def write_xlsx(file: BinaryIO, pieces: Iterable[Piece], count: int) -> None:
    from covey.outputs.writers.workbook import write_workbook

    first, pieces = peeked(pieces)
    stored = first.table.stored
    columns = ([*(p.table.columns if stored else p.typed_columns()), *p.results] for p in pieces)
    write_workbook(file, first.heading_rows, columns, count, stored)
