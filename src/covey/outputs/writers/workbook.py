"""Writes a table as an .xlsx workbook."""

import datetime
import io
import math
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import cache
from itertools import chain, islice, repeat, starmap
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from covey.inputs.tables.as_text import as_text, widened
from covey.inputs.tables.number_formats import GENERAL, NumberFormat
from covey.inputs.tables.stored import EXACT_WHOLES, ErrorCell, Formula, text_of
from covey.inputs.tables.workbook.details import MOST_COLUMNS, MOST_ROWS
from covey.outputs.writers.piece import Piece, peeked

_BATCH_ROWS = 256
_MEASURED_ROWS = 50  # for the width of a column
_DAY = datetime.timedelta(days=1)
_IN_MICROSECONDS = {kind("ns"): kind("us") for kind in (pa.timestamp, pa.time64, pa.duration)}
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
}


def write_workbook(file: BinaryIO, pieces: Iterable[Piece], count: int) -> None:
    """Writes `count` rows. Text is always written as text, so none becomes a formula or a link."""
    first, pieces = peeked(pieces)
    heading_rows = first.heading_rows
    if len(heading_rows) + count > MOST_ROWS or len(heading_rows[0]) > MOST_COLUMNS:
        raise ValueError(
            f"a workbook holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns; "
            "write .csv or .parquet instead"
        )
    with _new_workbook(file) as workbook:
        sheet, bold = workbook.add_worksheet("clusters"), workbook.add_format({"bold": True})
        writer = _CellWriter(workbook, sheet)
        sheet.freeze_panes(len(heading_rows), 0)
        hidden = first.table.hidden_positions(())
        for at, (heading, cells) in enumerate(zip(first.headings, _columns(first), strict=True)):
            texts = [heading, *starmap(text_of, islice(cells, _MEASURED_ROWS))]
            width = min(max(*map(len, texts), 10) + 2, 40)
            sheet.set_column(at, at, width, None, {"hidden": at in hidden})
        for row, headings in enumerate(heading_rows):
            for position, heading in enumerate(headings):
                writer.write_text(row, position, heading, bold)
        rows = chain.from_iterable(zip(*_columns(piece), strict=True) for piece in pieces)
        for row, pairs in enumerate(rows, len(heading_rows)):
            for position, (cell, shown) in enumerate(pairs):
                writer.write(row, position, cell, shown)


def _columns(piece: Piece) -> list[Iterator[tuple[Any, NumberFormat]]]:
    """Each column's cells with their formats, which only those from a workbook have."""
    stored = [zip(column.cells, column.formats, strict=True) for column in piece.table.stored]
    others = piece.results if stored else [*piece.typed_columns(), *piece.results]
    return [*stored, *(zip(_cells_of(column), repeat(GENERAL)) for column in others)]


@contextmanager
def _new_workbook(file: BinaryIO) -> Iterator[Workbook]:
    """A workbook that goes to `file` once it is complete, and leaves nothing behind if it fails.

    XlsxWriter's own context manager would finish the file even after Ctrl-C, and on an error it
    leaves its temporary files and its archive open.
    """
    with TemporaryDirectory(prefix="covey-") as scratch, io.BytesIO() as packed:
        workbook = Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        try:
            yield workbook
            try:
                workbook.close()
            except FileCreateError as error:
                raise error.args[0] from None
        except BaseException as error:
            for sheet in workbook.worksheets():
                for handle in filter(None, (sheet.row_data_fh, sheet.fh)):
                    with suppress(OSError):
                        handle.close()
            traceback.clear_frames(error.__traceback__)  # closes the archive while it still can
            raise
        file.write(packed.getvalue())


def _cells_of(column: pa.ChunkedArray) -> Iterator[Any]:
    """The cells as Python objects, or as text if a workbook has no type for them."""
    for start in range(0, len(column), _BATCH_ROWS):
        part = column[start : start + _BATCH_ROWS]
        if pa.types.is_dictionary(part.type):
            part = part.cast(part.type.value_type)
        kind = part.type
        if kind == pa.float32():
            part = widened(part)
        if pa.types.is_temporal(kind):
            yield from _times_of(part)
            continue
        has_type = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
        yield from (part if has_type else as_text(part)).to_pylist()


def _times_of(column: pa.ChunkedArray) -> Iterator[Any]:
    """Times as Python objects; as text if they have a zone or nanoseconds, or are past 9999."""
    kind = column.type
    times = column.cast(_IN_MICROSECONDS.get(kind, kind), safe=False)
    are_exact, has_zone = pc.equal(times.cast(kind), column).to_pylist(), getattr(kind, "tz", None)
    for time, is_exact, text in zip(times, are_exact, as_text(column).to_pylist(), strict=True):
        try:
            yield time.as_py() if is_exact and not has_zone else text
        except OverflowError:
            yield text


class _EveryDigit(float):
    """A float that prints all 17 digits, where XlsxWriter would keep 16."""

    def __format__(self, spec: str) -> str:
        return repr(self).removesuffix(".0")


class _CellWriter:
    def __init__(self, workbook: Workbook, sheet: Any) -> None:
        self._sheet = sheet
        self._style = cache(
            lambda code: workbook.add_format({"num_format": code}) if code else None
        )

    def write(self, row: int, position: int, cell: Any, shown: NumberFormat) -> None:
        sheet, style = self._sheet, self._style(shown.code)
        if cell is None or cell != cell:
            return
        if isinstance(cell, bool):
            sheet.write_boolean(row, position, cell, style)
        elif _is_exact_number(cell):
            sheet.write_number(row, position, _EveryDigit(cell), style)
        elif isinstance(cell, datetime.timedelta):
            sheet.write_number(row, position, cell / _DAY, style or self._style("[h]:mm:ss"))
        elif code := _date_format(cell):
            sheet.write_datetime(row, position, cell, style or self._style(code))
        elif isinstance(cell, Formula) and cell.is_live:
            sheet.write_formula(row, position, cell.text, style, "")
        elif isinstance(cell, ErrorCell):
            try:
                sheet.write_error(row, position, cell.text, style)
            except ValueError:  # the likes of #SPILL!, which only a formula can give
                self.write_text(row, position, cell.text, style)
        else:
            self.write_text(row, position, text_of(cell, shown), style)

    def write_text(self, row: int, position: int, text: str, style: Any) -> None:
        if text and self._sheet.write_string(row, position, text, style):
            raise ValueError(
                f"the text in row {row + 1}, column {position + 1} is too long for a workbook; "
                "write .csv or .parquet instead"
            )


def _is_exact_number(cell: object) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    if isinstance(cell, Decimal):
        return Decimal(f"{float(cell):.15g}") == cell
    return isinstance(cell, int) and abs(cell) < EXACT_WHOLES


def _date_format(cell: object) -> str | None:
    """The format of a date or time, if a workbook can hold it: no zone, from 1900 on."""
    for kind, code in _DATE_FORMATS.items():
        if isinstance(cell, kind):
            # XlsxWriter takes the first day of 1900 for a bare time.
            is_early = isinstance(cell, datetime.date) and cell.timetuple()[:3] <= (1900, 1, 1)
            return None if is_early or getattr(cell, "tzinfo", None) else code
    return None
