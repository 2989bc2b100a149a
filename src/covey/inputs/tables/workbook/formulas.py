"""Rewrites the references of a formula whose cells have moved."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name, xl_rowcol_to_cell

from covey.inputs.tables.stored import Cell, Formula
from covey.inputs.tables.workbook.details import MOST_ROWS, Address

_CORNER = re.compile(r"(\$?)([A-Za-z]{1,3})(?:(\$?)([0-9]+))?")
_CELL, _COLUMN = r"\$?[A-Za-z]{1,3}\$?[0-9]+", r"\$?[A-Za-z]{1,3}"
_TOKEN = re.compile(
    r'"[^"]*"|#[A-Z/0]+[!?]?|[0-9.]+[Ee][+-]?[0-9]+'
    r"|(?:(?P<sheet>'(?:[^']|'')+'|[\w.]+)!)?"
    rf"(?P<range>{_CELL}(?::{_CELL})?|{_COLUMN}:{_COLUMN})(?![\w.(])"
    r"|(?P<function>[\w.]+)\("
    r"|(?P<other>[^\W\d][\w.]*|[:!\['|])"  # a name, whole rows, a table, or another file
)
_POSITIONAL_FUNCTIONS = {"ROW", "COLUMN", "INDIRECT", "OFFSET", "ADDRESS", "CELL"}


def copied(formula: str, down: int, right: int) -> str:
    """The formula as it is when copied to another cell: what has a $ stays."""

    def corner(found: re.Match[str]) -> str:
        row, column = _address(found)
        return _spelt(
            found, row if found[3] else row + down, column if found[1] else column + right
        )

    def token(found: re.Match[str]) -> str:
        if not (cells := found["range"]):
            return found[0]
        return found[0].removesuffix(cells) + _CORNER.sub(corner, cells)

    return _TOKEN.sub(token, formula)


class _LeftBehind(Exception):
    """A formula needs something that is not in the output."""


@dataclass(frozen=True)
class Move:
    """How cells move from a sheet to the output, which holds only the table, from A1 on."""

    sheet: str
    rows: list[int]  # those of the sheet that are kept, in order
    top: int  # where the first of them goes
    columns: range
    dropped: dict[Address, Cell]  # the cells of titles and footers

    def applied(self, formula: Formula) -> Formula:
        """The formula that has the same result in the output, or else one that is not live."""
        try:
            return Formula(_TOKEN.sub(self._token, formula.text)) if formula.is_live else formula
        except _LeftBehind:
            return replace(formula, is_live=False)

    def _token(self, found: re.Match[str]) -> str:
        sheet = (found["sheet"] or self.sheet).strip("'").replace("''", "'")
        is_name = (found["other"] or "TRUE").upper() not in ("TRUE", "FALSE")
        if is_name or sheet.casefold() != self.sheet.casefold():
            raise _LeftBehind
        if (found["function"] or "").upper() in _POSITIONAL_FUNCTIONS:
            stays = self.columns[0] == 0 and self.rows[-1] == self.top + len(self.rows) - 1
            if not stays or self.dropped:
                raise _LeftBehind
        return self._range(found["range"]) if found["range"] else found[0]

    def _range(self, cells: str) -> str:
        corners = list(_CORNER.finditer(cells))
        rows, columns = map(sorted, zip(*map(_address, corners), strict=True))
        top, bottom = (rows[0], rows[-1]) if corners[0][4] else (0, MOST_ROWS)
        left, right = columns[0], columns[-1]
        if len(corners) == 1 and (top, left) in self.dropped:
            return _constant(self.dropped[top, left])
        # Functions over a range pass over text, so only other cells would change the result.
        for (row, column), cell in self.dropped.items():
            if top <= row <= bottom and left <= column <= right and not isinstance(cell, str):
                raise _LeftBehind
        first, last = bisect_left(self.rows, top), bisect_right(self.rows, bottom) - 1
        if len(corners) == 1 and (first > last or left not in self.columns):
            return xl_rowcol_to_cell(self.top + len(self.rows), 0)  # another empty cell
        if first > last or left not in self.columns or right not in self.columns:
            raise _LeftBehind
        ends = zip(corners, (first, last), (left, right), strict=False)
        return ":".join(
            _spelt(corner, self.top + row, column - self.columns[0]) for corner, row, column in ends
        )


def _address(corner: re.Match[str]) -> Address:
    return xl_cell_to_rowcol(corner[2].upper() + (corner[4] or "1"))


def _spelt(like: re.Match[str], row: int, column: int) -> str:
    return like[1] + xl_col_to_name(column) + (f"{like[3]}{row + 1}" if like[4] else "")


def _constant(cell: Cell) -> str:
    if isinstance(cell, str):
        return '"' + cell.replace('"', '""') + '"'
    if isinstance(cell, bool | float):
        return f"({str(cell).upper()})"
    raise _LeftBehind
