"""Reads whole columns of cells as numbers, and settles which decimal mark they use."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey import _core
from covey._types import Floats, Mask
from covey.tables.as_text import as_text
from covey.tables.cells import GAPS, SIGNS, SPACES, SPELLINGS, UNIT, number
from covey.tables.table import Table

_SAMPLE_CELLS = 2000
_TRAILING_ZERO = re.compile(r"[0-9]([.,])[0-9]{2}0$")


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN for a gap
    unit: str = ""  # the currency or per cent sign
    has_decimal_comma: bool = False


def holds_numbers(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(is_kind(column.type) for is_kind in kinds)


def filled_text(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Trimmed text, with null for each gap."""
    text = pc.utf8_trim_whitespace(as_text(column))
    spellings = pa.array(sorted(GAPS | {word.strip().lower() for word in missing}))
    gaps = pc.is_in(pc.ascii_lower(text) if not missing else pc.utf8_lower(text), spellings)
    return pc.if_else(gaps, None, text) if pc.any(gaps).as_py() else text


def _bytes_of(text: pa.ChunkedArray) -> list[bytes]:
    return [chunk.buffers()[2].to_pybytes() for chunk in text.chunks if chunk.buffers()[2]]


def _among(text: pa.ChunkedArray, characters: str) -> list[str]:
    """Those of the characters that the text may hold, by a quick look at its bytes."""
    held = _bytes_of(text)
    return [c for c in characters if any(c.encode() in letters for letters in held)]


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


def _plain_numbers(table: Table, place: int) -> Floats | None:
    """A column that is typed as numbers, or spells them in the one way that leaves no doubt."""
    if holds_numbers(column := table.columns[place]):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if table.separator != "," or table.hints.decimal == "," or column.type != pa.string():
        return None
    if not all(map(_is_bare, column[:50].drop_null().to_pylist())):
        return None
    empty = pc.equal(pc.binary_length(column), 0)
    try:
        filled = pc.if_else(empty, None, column) if pc.any(empty).as_py() else column
        return filled.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def read_numbers(table: Table, places: Sequence[int]) -> dict[int, Numbers]:
    """These columns as numbers. One that shows its decimal mark settles it for the doubtful."""

    def read(place: int) -> Numbers | _TextColumn:
        if (values := _plain_numbers(table, place)) is None:
            return _TextColumn(table, place)
        stand_ins = [x for word in table.hints.missing if (x := number(word, ".")) is not None]
        values = np.where(np.isin(values, stand_ins), np.nan, values) if stand_ins else values
        if (infinite := np.isinf(values)).any():
            raise ValueError(f"{table.where(int(infinite.argmax()), place)}: the value is infinite")
        return Numbers(values)

    with ThreadPoolExecutor(_core.thread_count()) as pool:
        columns = dict(zip(places, pool.map(read, places), strict=True))
    doubtful = [column for column in columns.values() if isinstance(column, _TextColumn)]
    marks = {column.certain_mark for column in doubtful} - {None}
    plain = [at for at, c in columns.items() if isinstance(c, Numbers) and table.lines is not None]
    if doubtful and any(_shows_a_point(table.columns[place]) for place in plain):
        marks.add(".")
    file_mark = marks.pop() if len(marks) == 1 else None
    return {
        place: column.numbers(file_mark) if isinstance(column, _TextColumn) else column
        for place, column in columns.items()
    }


def _shows_a_point(column: pa.ChunkedArray) -> bool:
    return any(cell and number(cell, ",") is None for cell in sample_of(column).to_pylist())


class _TextColumn:
    """A column of numbers in text, read with a decimal point and with a decimal comma."""

    def __init__(self, table: Table, place: int) -> None:
        self._table, self._place = table, place
        self._text = filled_text(table.columns[place], table.hints.missing)
        self._filled: Mask = pc.is_valid(self._text).to_numpy()
        self._sample = sample = sample_of(self._text).drop_null().to_pylist()
        self._reading = cache(self._read)
        self._has_whole = any(UNIT.sub("", cell).strip().isdecimal() for cell in sample)

        likely = min(".,", key=lambda mark: sum(number(c, mark) is None for c in sample[:50]))
        other = "," if likely == "." else "."
        self._likely = table.hints.decimal or likely
        self._reading(self._likely)
        self.certain_mark: str | None = None
        self._is_markless = not (
            any("." in cell or "," in cell for cell in sample)
            or pc.any(pc.match_substring_regex(self._text, "[.,]")).as_py()
        )
        if table.hints.decimal or self._is_markless:
            return
        if self._fits(likely) and any(number(cell, other) is None for cell in sample):
            self.certain_mark = likely
        elif self._fits(likely) != self._fits(other):
            self.certain_mark = likely if self._fits(likely) else other
        elif self._fits(likely) and self._has_whole:
            # Whatever writes 214 for 214.000 would not write 1.230 for 1.23: that marks thousands.
            grouped = next(filter(None, map(_TRAILING_ZERO.search, sample)), None)
            if grouped and (grouped[1] == "," or table.separator != ","):
                self.certain_mark = "." if grouped[1] == "," else ","

    def numbers(self, file_mark: str | None) -> Numbers:
        mark = self._table.hints.decimal or self.certain_mark or self._likely
        if not self._fits(mark):
            row = int((self._filled & ~np.isfinite(self._reading(mark))).argmax())
            cell, name = self._text[row].as_py(), self._table.names[self._place]
            raise ValueError(
                f"{self._table.where(row, self._place)}: {cell[:60]!r} is not a number; mend it, "
                f"call it a gap with --missing, or use --ignore {name!r}"
            )
        if not (self._table.hints.decimal or self.certain_mark or self._is_markless):
            mark = file_mark or self._mark_by_custom()
        return Numbers(self._reading(mark), self._unit(), mark == "," and not self._is_markless)

    def _mark_by_custom(self) -> str:
        point, comma = self._reading("."), self._reading(",")
        differing = self._filled & (point != comma)
        cell = self._text[row := int(differing.argmax())].as_py()
        separator = self._table.separator
        if not differing.any() or (separator == "," and re.match(r"-?(US)?[$£¥₹].*,", cell)):
            return "."
        # 1.234 may be over a thousand only where commas are free to be decimal marks.
        if "," in cell or "€" in cell or separator == ";" or (separator != "," and self._has_whole):
            raise ValueError(
                f"{self._table.where(row, self._place)}: {cell!r} may be {point[row]:g} or "
                f"{comma[row]:g}; say which with --decimal . or --decimal ,"
            )
        return "."

    def _fits(self, mark: str) -> bool:
        return bool(np.array_equal(np.isfinite(self._reading(mark)), self._filled))

    def _read(self, mark: str) -> Floats:
        """NaN where a cell is no number."""
        core = pc.utf8_trim(self._text, SIGNS + " \xa0")
        regular = pc.match_substring_regex(core, f"^(?:{SPELLINGS[mark].pattern})$")
        plain = pc.if_else(regular, core, None)
        for grouping in _among(plain, SPACES + ("," if mark == "." else ".")):
            plain = pc.replace_substring(plain, grouping, "")
        plain = pc.replace_substring(plain, ",", ".") if mark == "," else plain
        values = plain.cast(pa.float64()).to_numpy().copy()
        if (rare := self._filled & np.isnan(values)).any():
            cells = self._text.filter(rare).to_pylist()
            values[rare] = list(map(cache(lambda cell: number(cell, mark)), cells))
        return values

    def _unit(self) -> str:
        """The column's one sign. Amounts in two currencies, or shares two ways, do not compare."""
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
            raise ValueError(
                f"{self._table.where(row, self._place)}: {self._text[row].as_py()!r} is not in "
                f"{unit} as other cells are; bring the column to one unit, or --ignore it"
            )
        return unit


def _is_bare(cell: str) -> bool:
    return not cell.strip("0123456789.eE+-")
