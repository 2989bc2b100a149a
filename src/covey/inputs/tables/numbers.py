"""Reads whole columns of cells as numbers, and settles which decimal mark they use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey import _core
from covey._types import Array, Floats, Mask
from covey.inputs.tables import marks
from covey.inputs.tables.as_text import as_text
from covey.inputs.tables.cells import (
    MISSING_WORDS,
    SIGNS,
    SPACES,
    SPELLINGS,
    UNIT,
    any_match,
    number,
)
from covey.inputs.tables.column import Column
from covey.inputs.tables.table import Table

T = TypeVar("T")

_SERIAL_ROWS, _SERIAL_LIGHT_ROWS = 4096, 100_000
_SAMPLE_CELLS = 2000
_FIRST_CELLS = 50


def in_parallel(
    rows: int, work: Callable[..., T], *columns: Sequence[Any], is_light: bool = False
) -> list[T]:
    """Maps `work` over columns, on threads if they have enough rows to pay for them.

    Work on numbers is light beside work on text.
    """
    if rows <= (_SERIAL_LIGHT_ROWS if is_light else _SERIAL_ROWS):
        return list(map(work, *columns))
    with ThreadPoolExecutor(_core.thread_count()) as pool:
        return list(pool.map(work, *columns))


def holds_numbers(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(column.type) for is_kind in kinds)


def filled_text(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Trimmed text, with null for each missing value."""
    text = pc.utf8_trim_whitespace(as_text(column))
    spellings = pa.array(sorted(MISSING_WORDS | {word.strip().lower() for word in missing}))
    is_missing = pc.is_in(pc.ascii_lower(text) if not missing else pc.utf8_lower(text), spellings)
    return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text


def _bytes_of(text: pa.ChunkedArray) -> list[bytes]:
    return [chunk.buffers()[2].to_pybytes() for chunk in text.chunks if chunk.buffers()[2]]


def sample_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells from all over the column, in order."""
    if len(column) <= _SAMPLE_CELLS:
        return column
    chosen = np.sort(np.random.default_rng(0).choice(len(column), _SAMPLE_CELLS, replace=False))
    # Taking from all chunks at once would first join them into a copy.
    ends = np.cumsum([len(chunk) for chunk in column.chunks])
    parts = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    taken = zip(column.chunks, parts, ends, strict=True)
    return pa.chunked_array([c.take(part - end + len(c)) for c, part, end in taken], column.type)


def _plain_numbers(table: Table, position: int) -> Floats | None:
    """A column that is typed as numbers, or spells them in the one way that leaves no doubt."""
    if holds_numbers(column := table.columns[position]):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if table.separator != "," or table.options.decimal == "," or column.type != pa.string():
        return None
    first = list(filter(None, column[:_FIRST_CELLS].to_pylist()))
    if table.stored or not all(map(_is_bare, first)) or marks.reads_two_ways(first):
        return None
    empty = pc.equal(pc.binary_length(column), 0)
    try:
        filled = pc.if_else(empty, None, column) if pc.any(empty).as_py() else column
        return filled.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def read_numbers(table: Table, positions: Sequence[int]) -> dict[int, Column]:
    """Reads columns as numbers. The rest of the file settles those that read in two ways."""

    def read(position: int) -> Column | _TextColumn:
        if (values := _plain_numbers(table, position)) is None:
            return _TextColumn(table, position)
        return Column(table.names[position], "number", _without_missing(table, position, values))

    has_text = not all(holds_numbers(table.columns[position]) for position in positions)
    signs, found = (
        cache(lambda: _signs_of(table)),
        in_parallel(len(table), read, positions, is_light=not has_text),
    )
    columns = (c.numbers(signs) if isinstance(c, _TextColumn) else c for c in found)
    return dict(zip(positions, columns, strict=True))


def _without_missing(table: Table, position: int, values: Floats) -> Floats:
    """Puts NaN for the numbers that the user calls missing, and refuses infinite ones."""
    sentinels = [x for word in table.options.missing if (x := number(word, ".")) is not None]
    values = np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values
    if (infinite := np.isinf(values)).any():
        raise ValueError(f"{table.where(int(infinite.argmax()), position)}: the value is infinite")
    return values


def _text_cells(table: Table, position: int, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with null for missing values, and for a workbook's numeric cells."""
    if table.stored:
        column = pc.if_else(table.stored[position].holds(float), None, column)
    return filled_text(column, table.options.missing)


def _signs_of(table: Table) -> marks.FileSigns:
    """Gathers evidence from all columns of text, so the choice of columns changes no number."""
    texts = (
        _text_cells(table, position, column)
        for position, column in enumerate(table.columns)
        if column.type in (pa.string(), pa.large_string())
    )
    samples = (sample_of(text).drop_null().to_pylist() for text in texts)
    is_text_file = table.lines is not None and not table.stored
    return marks.FileSigns.of(samples, table.separator if is_text_file else None)


class _TextColumn:
    """A column of numbers in text, read with a decimal point and with a decimal comma.

    In a workbook it may also have numeric cells, which are taken as they are.
    """

    def __init__(self, table: Table, position: int) -> None:
        self._table, self._position = table, position
        self._text = _text_cells(table, position, table.unflagged(position))
        self._filled: Mask = pc.is_valid(self._text).to_numpy()
        self._sample = sample = sample_of(self._text).drop_null().to_pylist()
        self._reading = cache(self._read)
        self._typed = table.stored[position].amounts() if table.stored else None

        first = sample[:_FIRST_CELLS]
        likely = min(".,", key=lambda mark: sum(number(cell, mark) is None for cell in first))
        self._mark, self._is_ambiguous = table.options.decimal or likely, False
        self._has_marks = any("." in c or "," in c for c in sample) or any_match(self._text, "[.,]")
        fits, other = self._fits(self._mark), marks.OTHER_MARK[likely]
        if self._has_marks and not table.options.decimal:
            other_fits = all(number(c, other) is not None for c in sample) and self._fits(other)
            self._is_ambiguous = fits and other_fits
            self._mark = other if other_fits and not fits else likely

    def numbers(self, signs: Callable[[], marks.FileSigns]) -> Column:
        mark, note, name = self._mark, "", self._table.names[self._position]
        if not self._fits(mark):
            row = int((self._filled & ~np.isfinite(self._reading(mark))).argmax())
            cell = self._text[row].as_py()
            raise ValueError(
                f"{self._table.where(row, self._position)}: {cell[:60]!r} is not a number; "
                f"mend it, add it to `missing`, or give `ignore={name!r}`"
            )
        if self._is_ambiguous:
            mark, note = self._settled_mark(signs())
        if self._typed:
            values, unit = self._with_typed(self._reading(mark), *self._typed)
            return Column(name, "number", values, unit=unit)
        values, unit, has_comma = self._reading(mark), self._unit(), mark == "," and self._has_marks
        return Column(name, "number", values, unit=unit, has_decimal_comma=has_comma, note=note)

    def _settled_mark(self, signs: marks.FileSigns) -> tuple[str, str]:
        """The decimal mark of a column that reads in two ways, and a note if it is assumed."""
        table, point, comma = self._table, self._reading("."), self._reading(",")
        if not (differing := self._filled & (point != comma)).any():
            return self._mark, ""
        if self._typed:
            known = self._typed[0][~np.isnan(self._typed[0])]
            if mark := marks.nearest_mark({".": point[differing], ",": comma[differing]}, known):
                return mark, ""
        cell = self._text[row := int(differing.argmax())].as_py()
        if settled := marks.settle_mark(cell, self._sample, signs):
            return settled
        raise ValueError(
            f"{table.where(row, self._position)}: {cell!r} may be {point[row]:g} or "
            f"{comma[row]:g}; say which with `decimal='.'` or `decimal=','`"
        )

    def _with_typed(self, values: Floats, amounts: Floats, units: Array) -> tuple[Floats, str]:
        """Merges a workbook's numeric cells into the numbers in text, and gives their unit."""
        amounts = _without_missing(self._table, self._position, amounts)
        is_typed = ~np.isnan(amounts)
        unit = self._unit() or next(filter(None, units[is_typed]), "")
        is_bare_share = (unit == "%") & (amounts != 0) & (abs(amounts) < 1)
        odd = is_typed & np.where(units == "", is_bare_share, units != unit)
        if odd.any():
            row = int(odd.argmax())
            raise self._unit_error(row, f"{amounts[row]:g} {units[row]}".strip(), unit)
        return np.where(is_typed, amounts, values), unit

    def _fits(self, mark: str) -> bool:
        return bool(np.array_equal(np.isfinite(self._reading(mark)), self._filled))

    def _read(self, mark: str) -> Floats:
        """Parses the cells with this decimal mark; NaN where one is no number."""
        core = pc.utf8_trim(self._text, SIGNS + " \xa0")
        regular = pc.match_substring_regex(core, f"^(?:{SPELLINGS[mark].pattern})$")
        plain = pc.if_else(regular, core, None)
        held = _bytes_of(plain)  # a look at the bytes is quicker than replacing nothing
        for grouping in SPACES + marks.OTHER_MARK[mark]:
            if any(grouping.encode() in letters for letters in held):
                plain = pc.replace_substring(plain, grouping, "")
        plain = pc.replace_substring(plain, ",", ".") if mark == "," else plain
        values = plain.cast(pa.float64()).to_numpy().copy()
        if (rare := self._filled & np.isnan(values)).any():
            cells = self._text.filter(rare).to_pylist()
            values[rare] = list(map(cache(lambda cell: number(cell, mark)), cells))
        return values

    def _unit(self) -> str:
        """The column's one unit. Amounts in two currencies, or shares two ways, do not compare."""
        unit = next((found[0] for cell in self._sample if (found := UNIT.search(cell))), "")
        if not unit:
            return ""
        if len(unit) == 1 and unit != "%":  # most often there is no other letter at all
            rests = (part.replace(unit.encode(), b"") for part in _bytes_of(self._text))
            if not any(rest.translate(None, b"0123456789.,+-() ") for rest in rests):
                return unit
        rest = pc.replace_substring(self._text, unit, "")
        odd = pc.match_substring_regex(rest, UNIT.pattern)
        if unit == "%":
            bare = pc.invert(pc.match_substring(self._text, "%"))
            odd = pc.or_(odd, pc.and_(bare, pc.match_substring_regex(rest, "^-?0[.,]0*[1-9]")))
        if pc.any(odd).as_py():
            row = pc.index(odd, True).as_py()
            raise self._unit_error(row, self._text[row].as_py(), unit)
        return unit

    def _unit_error(self, row: int, cell: str, unit: str) -> ValueError:
        return ValueError(
            f"{self._table.where(row, self._position)}: {cell!r} is not in {unit} as other cells "
            "are; bring the column to one unit, or leave it out with `ignore`"
        )


def _is_bare(cell: str) -> bool:
    return not cell.strip("0123456789.eE+-")
