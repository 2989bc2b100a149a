"""Turns the columns of a table or an array file into the matrix that is clustered."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from covey._types import Array
from covey.tables.cells import is_gap, is_number, number
from covey.tables.read import Hints, Table, read_table

_TRAILING_ZERO = re.compile(r"[0-9]([.,])[0-9]{2}0$")


@dataclass(frozen=True)
class Features:
    values: Array
    names: list[str]
    left_out: dict[str, str]  # a column's name, and why
    table: Table | None
    truth: Array | None = None  # each row's class as text, or "" if it is unknown


def read_features(
    path: Path, ignore: list[str], hints: Hints, truth: str | None = None
) -> Features:
    """The numeric columns of a CSV file, or a .npy array."""
    if path.suffix.lower() == ".npy":
        if ignore or truth:
            raise ValueError("--ignore and --truth need named columns, and a .npy file has none")
        values = _read_npy(path)
        return Features(values, [f"column {c + 1}" for c in range(values.shape[1])], {}, None)

    table = read_table(path, hints)
    ignored = {name.strip().casefold() for name in ignore}
    truth, classes = truth and truth.strip().casefold(), None
    if unknown := (ignored | {truth} if truth else ignored) - {
        name.casefold() for name in table.names
    }:
        raise ValueError(f"{path} has no column {min(unknown)!r}; it has {', '.join(table.names)}")
    columns, left_out = [], {}
    for name, cells in zip(table.names, zip(*table.rows, strict=True), strict=True):
        if name.casefold() == truth:
            left_out[name], classes = "truth", _classes(cells)
            if (classes == "").all():
                raise ValueError(f"{path}: the column {name!r} is empty, so nothing can be scored")
            continue
        if name == "column 1" and table.has_header and _is_index(cells):
            left_out[name] = "row numbers"
            continue
        reason = "ignored" if name.casefold() in ignored else _why_not_numeric(cells)
        if reason:
            left_out[name] = reason
        else:
            columns.append(_Column(table, name, cells))
    if not columns:
        raise ValueError(f"{path} has no column of numbers to cluster")

    marks = {column.certain_mark for column in columns} - {None}
    shown_mark = marks.pop() if len(marks) == 1 else None
    values = np.column_stack([column.values(hints.decimal, shown_mark) for column in columns])
    if (
        len(values) > 3
        and values[-1].all()
        and np.allclose(values[:-1].sum(axis=0), values[-1], atol=0)
        and values[-1].sum() > 1.5 * values[:-1].sum(axis=1).max()
    ):
        raise ValueError(f"{path}, line {table.lines[-1]}: remove this row of totals first")
    table = replace(table, decimal_comma=(hints.decimal or shown_mark) == ",")
    return Features(values, [column.name for column in columns], left_out, table, classes)


def _classes(cells: tuple[str, ...]) -> Array:
    """One spelling per class: 1 and 1.0 are the same, and so are Adelie and ADELIE."""
    spellings = {
        cell: ""
        if is_gap(cell) and cell.strip().lower() != "none"
        else f"{value:.17g}"
        if (value := number(cell, ".")) is not None
        else cell.strip().casefold()
        for cell in set(cells)
    }
    return np.array([spellings[cell] for cell in cells])


def _read_npy(path: Path) -> Array:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None
    if values.ndim not in (1, 2):
        raise ValueError(f"{path} has shape {values.shape}, but rows and columns are needed")
    return np.asarray(values[:, None] if values.ndim == 1 else values)


def _is_index(cells: tuple[str, ...]) -> bool:
    """Whether cells are distinct whole numbers, as in the unheaded index of pandas and R."""
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _why_not_numeric(cells: tuple[str, ...]) -> str | None:
    filled = [cell for cell in cells[:: len(cells) // 2000 + 1] if not is_gap(cell)]
    filled = filled or [cell for cell in cells if not is_gap(cell)]
    if not filled:
        return "empty"
    if 2 * sum(map(is_number, filled)) < len(filled):
        return "text"
    if any(re.fullmatch(r"0[0-9]+", cell.strip()) for cell in filled):
        return "codes with leading zeros"
    return None


class _Column:
    """A column of numbers, read with a decimal point and with a decimal comma."""

    def __init__(self, table: Table, name: str, cells: tuple[str, ...]) -> None:
        self.name = name
        self._table = table
        self._cells = cells
        self._readings = {mark: self._read(mark) for mark in ".,"}
        complete = [mark for mark, read in self._readings.items() if len(read) == len(cells)]
        self.certain_mark = complete[0] if len(complete) == 1 else None
        self._has_whole = any(cell.strip().isdecimal() for cell in cells)
        if len(complete) == 2 and self._has_whole:
            # Whatever writes 214 for 214.000 would not write 1.230 for 1.23: that marks thousands.
            grouped = next(filter(None, map(_TRAILING_ZERO.search, cells)), None)
            if grouped and (grouped[1] == "," or table.separator != ","):
                self.certain_mark = "." if grouped[1] == "," else ","

    def _read(self, mark: str) -> Array:
        """The values up to the first cell that is no number."""
        values = []
        for cell in self._cells:
            value = number(cell, mark)
            if value is None or not math.isfinite(value):
                break
            values.append(value)
        return np.array(values)

    def values(self, asked_mark: str | None, file_mark: str | None) -> Array:
        point, comma = self._readings.values()
        mark = asked_mark or self.certain_mark or ("," if len(comma) > len(point) else ".")
        if (row := len(self._readings[mark])) < len(self._cells):
            cell = self._cells[row]
            fault = "a value is missing" if is_gap(cell) else f"{cell!r} is not a number"
            raise ValueError(f"{self._place(row)}: {fault}; mend it, or use --ignore {self.name!r}")
        if asked_mark or self.certain_mark or np.array_equal(point, comma):
            return self._readings[mark]
        row = int((point != comma).argmax())
        # 1.234 may be over a thousand only where commas are free to be decimal marks.
        doubtful = self._table.separator == ";" or (
            self._table.separator != "," and self._has_whole
        )
        if file_mark is None and ("," in self._cells[row] or doubtful):
            raise ValueError(
                f"{self._place(row)}: {self._cells[row]!r} may be {point[row]:g} or "
                f"{comma[row]:g}; say which with --decimal . or --decimal ,"
            )
        return self._readings[file_mark or "."]

    def _place(self, row: int) -> str:
        return f"{self._table.path}, line {self._table.lines[row]}, column {self.name!r}"
