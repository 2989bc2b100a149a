"""Reads the details of an .ods file's sheets: formats, hidden columns and merged cells."""

import datetime
import re
from itertools import product
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from covey.inputs.tables.cells import UNIT
from covey.inputs.tables.number_formats import number_format
from covey.inputs.tables.stored import Cell, Formula
from covey.inputs.tables.workbook.details import MOST_COLUMNS, MOST_ROWS, SheetDetails

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_MOST_REPEATS = 10 * MOST_ROWS  # a few bytes can fill a whole sheet


def ods_details(archive: ZipFile) -> dict[str, SheetDetails]:
    """The details of each sheet, by name."""
    sheets = {}
    details, row, column, repeats = SheetDetails(), 0, 0, 0
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            if element.tag == f"{_TABLE}table-column":
                columns = range(column, column := column + _count(element, "columns-repeated"))
                if element.get(f"{_TABLE}visibility", "visible") != "visible":
                    details.hidden.append(columns)
            elif element.tag == f"{_TABLE}table-row":
                rows = range(row, row := row + _count(element, "rows-repeated"))
                for cell, columns in _filled_cells(element):
                    repeats += len(rows) * len(columns) - 1
                    if repeats > _MOST_REPEATS or row > MOST_ROWS or columns.stop > MOST_COLUMNS:
                        raise ValueError("its cells are repeated beyond the limit of a sheet")
                    _read_cell(cell, rows, columns, details)
                element.clear()
            elif element.tag == f"{_TABLE}table":
                sheets[element.get(f"{_TABLE}name", "")] = details
                details, row, column = SheetDetails(), 0, 0
    return sheets


def _filled_cells(row: Element) -> list[tuple[Element, range]]:
    found, column = [], 0
    for cell in row:
        columns = range(column, column := column + _count(cell, "columns-repeated"))
        if cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula"):
            found.append((cell, columns))
    return found


def _read_cell(cell: Element, rows: range, columns: range, details: SheetDetails) -> None:
    if (shown := number_format(_format_code(cell))) not in details.formats:
        details.formats.append(shown)
    style, correction = details.formats.index(shown), _correction(cell)
    height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
    for row, column in product(rows, columns):
        details.filled.extend((row, column, style))
        if correction is not None:
            details.corrections[row, column] = correction
        if height * width > 1:
            details.merged.append(((row, column), (row + height - 1, column + width - 1)))


def _format_code(cell: Element) -> str:
    """An .xlsx format with the same meaning. A cell stores its kind, and the text that it shows."""
    kind, shown = cell.get(f"{_OFFICE}value-type"), "".join(cell.itertext()).strip()
    if kind not in ("float", "percentage", "currency"):
        return ""
    if kind == "percentage":
        return "0.00%"
    sign = UNIT.search(shown)
    if unit := sign[0] if sign else cell.get(f"{_OFFICE}currency"):
        return f'#,##0.00"{unit}"'
    return "0" * len(shown) if re.fullmatch("0[0-9]+", shown) else ""


def _correction(cell: Element) -> Cell:
    """What calamine misses: a formula with no result, and a time that is not within a day."""
    formula = cell.get(f"{_TABLE}formula")
    if formula and not cell.get(f"{_OFFICE}value-type"):
        text = re.sub(r"\[\.([$\w]+)(?:(:)\.([$\w]+))?\]", r"\1\2\3", formula.removeprefix("of:"))
        # Only arithmetic and functions of one argument are spelt alike in both formats.
        return Formula(text, is_live=text.startswith("=") and ";" not in text)
    if found := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        hours, minutes, seconds = map(float, found.groups()[1:])
        duration = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if found[1] or duration.days:
            return -duration if found[1] else duration
    return None


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
