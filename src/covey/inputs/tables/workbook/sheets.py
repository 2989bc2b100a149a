"""Opens a workbook, and loads the cells of the one sheet that is wanted."""

import datetime
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum
from xlsxwriter.utility import xl_range

from covey._types import Array
from covey.inputs.tables.number_formats import GENERAL
from covey.inputs.tables.stored import Cell, ErrorCell
from covey.inputs.tables.table import listed
from covey.inputs.tables.workbook.details import Address, SheetDetails
from covey.inputs.tables.workbook.ods import ods_details
from covey.inputs.tables.workbook.xlsx import XlsxPackage

_MOST_BYTES, _MOST_CELLS = 2**31, 100_000_000
# Past a harmless size, a file may unpack, and its cells spread, only so many times over.
_HARMLESS_BYTES, _MOST_UNPACKING = 2**26, 200
_HARMLESS_CELLS, _MOST_SPREAD = 4_000_000, 100
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, RuntimeError),  # the archive
    *(CalamineError, ParseError, LookupError, ValueError, OverflowError),  # its contents
)


@dataclass(frozen=True)
class Sheet:
    """The rows of a sheet that hold something, from its first column in use to its last."""

    name: str
    rows: Array  # their positions in the sheet, from 0
    columns: range
    cells: Array  # of Cell
    formats: Array  # of NumberFormat
    hidden: list[range]
    merged: list[tuple[Address, Address]]


class _Refusal(ValueError):
    """Says what is wrong with a workbook that is not damaged, in words that follow its name."""


def load_sheet(data: bytes, source: str, wanted: str | int | None) -> Sheet:
    try:
        details_of = _details_reader(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for names in _candidates(workbook, wanted):
            sheets = [sheet for name in names if (sheet := _load(workbook, name, details_of(name)))]
            if len(sheets) > 1:
                found = listed([repr(sheet.name) for sheet in sheets])
                raise _Refusal(f"has the sheets {found}; say which with `sheet`")
            if sheets:
                return sheets[0]
        raise _Refusal("is empty")
    except _Refusal as error:
        raise ValueError(f"{source} {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{source} is not a workbook that can be read: {error}") from None


def _details_reader(data: bytes) -> Callable[[str], SheetDetails | None]:
    """Gives a sheet's details by its name, if the format is XML. Refuses what unpacks too far."""
    if not data.startswith(b"PK"):
        return lambda name: None
    archive = ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    if size > (most := min(max(_HARMLESS_BYTES, _MOST_UNPACKING * len(data)), _MOST_BYTES)):
        raise _Refusal(f"unpacks to {size:,} bytes, over its limit of {most:,}; save it as CSV")
    if member := archive.testzip():  # calamine would read on past a false size
        raise BadZipFile(f"{member} is damaged")
    if "content.xml" not in archive.namelist():
        return XlsxPackage(archive).details
    sheets = ods_details(archive)
    for details in sheets.values():  # calamine loads them all as it opens the file
        _check_extent(details)
    return sheets.get


def _candidates(workbook: CalamineWorkbook, wanted: str | int | None) -> list[list[str]]:
    """The sheets that may be meant, the likeliest first."""
    names = workbook.sheet_names
    if wanted is None:
        shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return [shown, [name for name in names if name not in shown]]
    wanted = str(wanted)
    named = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if not named and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [[names[int(wanted) - 1]]]
    if not named:
        raise _Refusal(f"has no sheet {wanted!r}; it has {listed(names)}")
    return [named[:1]]


def _check_extent(details: SheetDetails) -> None:
    """Refuses a sheet that spans too much: calamine takes memory for its empty cells too."""
    if not (filled := len(addresses := np.reshape(details.filled, (-1, 3))[:, :2])):
        return
    first, last = addresses.min(axis=0).tolist(), addresses.max(axis=0).tolist()
    area, cells = (last[0] - first[0] + 1) * (last[1] - first[1] + 1), xl_range(*first, *last)
    if area > max(_HARMLESS_CELLS, _MOST_SPREAD * filled):
        raise _Refusal(
            f"spreads {filled:,} cells over {cells}; delete those that lie far from the table"
        )
    if area > _MOST_CELLS:
        raise _Refusal(f"is over the limit of {_MOST_CELLS:,} cells, in {cells}")


def _load(workbook: CalamineWorkbook, name: str, details: SheetDetails | None) -> Sheet | None:
    """Loads a sheet's cells; None if it is empty."""
    lacks_details, details = details is None, details or SheetDetails()
    _check_extent(details)
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=lacks_details)
    values = sheet.to_python(preserve_errors=True, empty_as_none=True)
    used = [*details.corrections, *filter(None, (sheet.start, sheet.end))]
    if not used:
        return None
    first, last = np.min(used, axis=0), np.max(used, axis=0)
    cells = np.full(last - first + 1, None, object)
    top, left = (sheet.start or first) - first
    holds_something = np.zeros(len(cells), bool)
    for row, line in enumerate(values, top):
        if line.count(None) < len(line):
            cells[row, left : left + len(line)] = list(map(_as_cell, line))
            holds_something[row] = any(map(_is_filled, cells[row]))
    for (row, column), cell in details.corrections.items():
        cells[row - first[0], column - first[1]] = cell
        holds_something[row - first[0]] = True
    for (row, column), number in details.negatives.items():
        if isinstance(cells[row - first[0], column - first[1]], datetime.time):
            cells[row - first[0], column - first[1]] = number
    if not len(rows := np.flatnonzero(holds_something)):
        return None
    columns = range(first[1], last[1] + 1)
    formats = _formats(details, rows + first[0], columns)
    merged = sheet.merged_cell_ranges if lacks_details else details.merged
    return Sheet(name, rows + first[0], columns, cells[rows], formats, details.hidden, merged)


def _formats(details: SheetDetails, rows: Array, columns: range) -> Array:
    formats = np.full((len(rows), len(columns)), GENERAL, object)
    row, column, style = np.reshape(details.filled, (-1, 3)).T
    inside = np.isin(row, rows) & np.isin(column, columns) & (style < len(details.formats))
    positions = np.searchsorted(rows, row[inside]), column[inside] - columns[0]
    formats[positions] = np.array(details.formats, object)[style[inside]]
    return formats


def _as_cell(value: Cell | CellError) -> Cell:
    if isinstance(value, CellError):
        return ErrorCell(value.value)
    return float(value) if type(value) is int else value


def _is_filled(cell: Cell) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
