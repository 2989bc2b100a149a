"""What calamine, which reads the values, does not report of a sheet."""

from array import array
from dataclasses import dataclass, field

from covey.inputs.tables.number_formats import GENERAL, NumberFormat
from covey.inputs.tables.stored import Cell

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384

Address = tuple[int, int]  # a row and a column, from 0


@dataclass
class SheetDetails:
    formats: list[NumberFormat] = field(default_factory=lambda: [GENERAL])
    # Of each cell that holds something, in turn: its row, its column and its position in `formats`.
    filled: "array[int]" = field(default_factory=lambda: array("i"))
    corrections: dict[Address, Cell] = field(default_factory=dict)  # where calamine has no value
    negatives: dict[Address, float] = field(default_factory=dict)  # as dates, it makes them 00:00
    hidden: list[range] = field(default_factory=list)  # of columns
    merged: list[tuple[Address, Address]] = field(default_factory=list)  # first and last cells
