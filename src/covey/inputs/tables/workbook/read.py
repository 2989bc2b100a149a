"""Reads a workbook's sheet as a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from covey._types import Array, Mask
from covey.inputs.tables.layout import table_of
from covey.inputs.tables.split import Grid
from covey.inputs.tables.stored import ErrorCell, Formula, StoredColumn, are_of_type, text_of
from covey.inputs.tables.table import Table
from covey.inputs.tables.workbook.formulas import Move
from covey.inputs.tables.workbook.sheets import Sheet, load_sheet
from covey.options import ReadOptions

_MOST_HEADING_ROWS = 4  # a taller cell is a label beside the table


def read_workbook(data: bytes, source: str, options: ReadOptions) -> Table:
    sheet = load_sheet(data, source, options.sheet)
    texts = np.vectorize(text_of, otypes=[object])(sheet.cells, sheet.formats)
    is_formula = are_of_type(sheet.cells, Formula)
    known = np.where(is_formula | are_of_type(sheet.cells, ErrorCell), "", texts)

    # The layout is found before merged cells are filled, as a title would then look like a header.
    # Formulas fill a row of data, but say nothing of a row that has no number, such as a total.
    is_pending = is_formula & are_of_type(sheet.cells, float).any(axis=1, keepdims=True)
    grid = Grid(_as_columns(np.where(is_pending, "NA", known)), sheet.rows + 1, {})
    # `decimal` is about cells of text, which the layout cannot tell from the others.
    table = table_of(grid, source, replace(options, decimal=None), ",")
    head, body = _head_and_body(table, sheet)
    kept = np.concatenate([head, body])

    cells = _with_formulas_moved(sheet, is_formula, kept, top=0 if len(head) else 1)
    origins = _origins(sheet, (texts[kept] != "").any(axis=0))
    heading_rows = texts.ravel()[origins[head]].tolist() or [table.headings]
    stored = [
        StoredColumn(
            cells.ravel()[origin],
            sheet.formats.ravel()[origin],
            any(column in hidden for hidden in sheet.hidden),
        )
        for column, origin in zip(sheet.columns, origins[body].T, strict=True)
    ]
    table = replace(
        table,
        headings=heading_rows[0],
        subheadings=heading_rows[1:],
        columns=_as_columns(known.ravel()[origins[body]]),
        options=options,
        lines=grid.lines[body],
        skipped=np.delete(grid.lines, kept).tolist(),
        stored=stored,
    )
    positions = np.flatnonzero(is_formula[body].any(axis=0)).tolist()
    return replace(table, notes=[*table.notes, *_formula_notes(table, positions)])


def _head_and_body(table: Table, sheet: Sheet) -> tuple[Array, Array]:
    """The heading rows and the rows of data. Rows that share a merged heading are all headings."""
    assert table.lines is not None
    start, end = np.searchsorted(sheet.rows, [table.lines[0] - 1, table.lines[-1]])
    first = start - (1 + len(table.subheadings) if table.has_header else 0)
    for (top, _), (bottom, _) in sheet.merged:
        above, below = np.searchsorted(sheet.rows, [top, bottom + 1])
        if max(above, first) < min(below, start) and below - above <= _MOST_HEADING_ROWS:
            first, start = min(first, above), min(max(start, below), end - 1)
    return np.arange(first, start), np.arange(start, end)


def _as_columns(texts: Array) -> list[pa.ChunkedArray]:
    return [pa.chunked_array([pa.array(column, pa.string())]) for column in texts.T]


def _origins(sheet: Sheet, is_used: Mask) -> Array:
    """The flat index of the cell that each cell takes its value from: itself, unless it is merged.

    A column that is not used only widens its neighbour, and stays empty.
    """
    origins = np.arange(sheet.cells.size).reshape(sheet.cells.shape)
    for (top, left), (bottom, right) in sheet.merged:
        first, end = np.searchsorted(sheet.rows, [top, bottom + 1])
        if first < end and sheet.rows[first] == top and left in sheet.columns:
            left, right = left - sheet.columns[0], right - sheet.columns[0]
            columns = left + np.flatnonzero(is_used[left : right + 1])
            origins[first:end, columns] = origins[first, left]
    return origins


def _with_formulas_moved(sheet: Sheet, is_formula: Mask, kept: Array, top: int) -> Array:
    """The sheet's cells, with formulas as they must be once the `kept` rows start at row `top`."""
    if not is_formula.any():
        return sheet.cells
    dropped = {
        (row, column): cell
        for row, cells in zip(
            np.delete(sheet.rows, kept).tolist(), np.delete(sheet.cells, kept, 0), strict=True
        )
        for column, cell in zip(sheet.columns, cells, strict=True)
        if cell is not None
    }
    move = Move(sheet.name, sheet.rows[kept].tolist(), top, sheet.columns, dropped)
    cells = sheet.cells.copy()
    cells[is_formula] = list(map(move.applied, cells[is_formula]))
    return cells


def _formula_notes(table: Table, positions: list[int]) -> Iterator[str]:
    if positions:
        yield (
            f"Formulas with no stored result count as missing, in {table.quoted(positions)}; "
            "to use them, save the workbook from a spreadsheet program."
        )
    if cut_off := [
        position
        for position in positions
        if any(isinstance(c, Formula) and not c.is_live for c in table.stored[position].cells)
    ]:
        names = table.quoted(cut_off)
        yield f"Formulas that need more than this table are written as text, in {names}."
