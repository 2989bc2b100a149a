"""A workbook's cells as they are stored, and what they become in the fit and in other formats."""

import datetime
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from covey._types import Array, Floats, Mask
from covey.inputs.tables.number_formats import NumberFormat

EXACT_WHOLES = 10**15  # a spreadsheet keeps 15 digits

_ARROW_TYPES = {
    bool: pa.bool_(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
}


@dataclass(frozen=True)
class ErrorCell:
    """The likes of #DIV/0!."""

    text: str


@dataclass(frozen=True)
class Formula:
    """A formula with no stored result. One that would not work in the output is not live."""

    text: str
    is_live: bool = True


Cell = (
    float
    | bool
    | str
    | datetime.date
    | datetime.time
    | datetime.timedelta
    | ErrorCell
    | Formula
    | None
)


@dataclass(frozen=True)
class StoredColumn:
    cells: Array  # of Cell
    formats: Array  # of NumberFormat
    is_hidden: bool = False

    def holds(self, kind: type) -> Mask:
        return are_of_type(self.cells, kind)

    def amounts(self) -> tuple[Floats, Array]:
        """Each numeric cell's number as it is shown, and its unit; NaN and "" for other cells."""
        is_number = self.holds(float)
        numbers, formats = self.cells[is_number], self.formats[is_number]
        amounts, units = np.full(len(self.cells), np.nan), np.full(len(self.cells), "", object)
        amounts[is_number] = list(map(NumberFormat.amount, formats, numbers))
        units[is_number] = [shown.unit for shown in formats]
        # A share that lost its format is still on the scale of those that kept theirs.
        shares = numbers[[shown.is_percentage for shown in formats]]
        bare = is_number & (units == "")
        if len(shares) and (abs(amounts[bare]) <= max(1, *abs(shares))).all():
            amounts[bare], units[bare] = 100 * amounts[bare], "%"
        return amounts, units

    def as_text(self) -> pa.ChunkedArray:
        """Every cell as text, with null for an empty one."""
        pairs = zip(self.cells, self.formats, strict=True)
        texts = [None if cell is None else text_of(cell, shown) for cell, shown in pairs]
        return pa.chunked_array([texts], pa.string())

    def as_typed(self, may_mix: bool = False) -> pa.ChunkedArray:
        """The column in its cells' one type, or else as text.

        With `may_mix`, numbers among other cells stay numbers, in a union that Parquet cannot hold.
        """
        cells = self.cells.copy()
        cells[cells == ""] = None
        kinds, is_number = set(map(type, cells)) - {type(None)}, self.holds(float)
        if any(shown.digit_prefixes for shown in self.formats[is_number]):
            return self.as_text()
        if kinds == {datetime.date, datetime.datetime}:
            return pa.chunked_array([pa.array(cells.astype("datetime64[us]"))])
        if len(kinds) == 1 and (arrow_type := _ARROW_TYPES.get(*kinds)):
            return pa.chunked_array([cells.tolist()], arrow_type)
        if float not in kinds or (len(kinds) > 1 and not may_mix):
            return self.as_text()
        values = np.where(is_number, cells, 0).astype(float)
        are_whole = (abs(values) < EXACT_WHOLES).all() and (values % 1 == 0).all()
        numbers = pa.array(values.astype(np.int64) if are_whole else values, mask=~is_number)
        if len(kinds) > 1:
            members = [self.as_text().chunk(0), numbers]
            numbers = pa.UnionArray.from_sparse(pa.array(is_number.astype(np.int8)), members)
        return pa.chunked_array([numbers])


def are_of_type(cells: Array, kind: type) -> Mask:
    return np.array([type(cell) is kind for cell in cells.flat], bool).reshape(cells.shape)


def text_of(cell: Cell, shown: NumberFormat) -> str:
    """The cell as text, in one spelling whatever the workbook's language."""
    match cell:
        case float():
            return shown.text(cell)
        case None:
            return ""
        case bool():
            return str(cell).upper()
        case ErrorCell() | Formula():
            return cell.text
        case datetime.timedelta():
            hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
            return f"{'-' if cell.days < 0 else ''}{hours}{str(rest).removeprefix('0')}"
    return str(cell)
