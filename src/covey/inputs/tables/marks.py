"""Settles whether the mark in 1,234 or 1.234 is a decimal mark or a thousands mark."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from covey._types import Floats
from covey.inputs.tables.cells import number

OTHER_MARK = {".": ",", ",": "."}

_SENTINEL = re.compile(r"-9+|9999+")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.(\d{4}|\d\d)\b(?!\.)")
_POINT_CURRENCY = re.compile(r"[-(]?(US)?[$£¥₹]")
_STRAY_SHARE = 0.1  # so few whole numbers may have been typed in by hand
_TELLING_SHARE = 0.02  # and fewer may be chance
_ASSUMED = {
    ".": "Took the point in the likes of 1.234 for a decimal point, as nothing in the file shows "
    "otherwise; if it marks thousands, give `decimal=','`",
    ",": "Took the comma in the likes of 1,234 for a thousands mark, as nothing in the file shows "
    "otherwise; if it is a decimal comma, give `decimal=','`",
}


class _Wholes(Enum):
    """What a column's whole numbers say of a mark that has three digits after it."""

    NOTHING = auto()
    THOUSANDS = auto()
    UNCLEAR = auto()


@dataclass(frozen=True)
class FileSigns:
    """What a file as a whole shows of its decimal mark."""

    separator: str | None  # None if it is not text
    spelt: set[str]  # the marks of columns that can be read in only one way
    sized: set[str]  # the marks of columns whose whole numbers show the other to be for thousands
    has_dotted_dates: bool  # which mostly go with decimal commas

    @classmethod
    def of(cls, samples: Iterable[Sequence[str]], separator: str | None) -> "FileSigns":
        """Gathers the evidence from some filled cells of each column of text."""
        spelt, sized, has_dotted_dates = set(), set(), False
        for cells in filter(None, samples):
            has_dotted_dates |= all(map(_DOTTED_DATE.match, cells))
            if len(marks := _fitting_marks(cells)) == 1:
                spelt.update(marks)
            elif marks and _weigh_wholes(cells) == _Wholes.THOUSANDS:
                sized.add(OTHER_MARK[_written_mark("".join(cells))])
        return cls(separator, spelt, sized, has_dotted_dates)


def reads_two_ways(cells: Sequence[str]) -> bool:
    """Whether all are numbers with either decimal mark, and some then differ."""
    return len(_fitting_marks(cells)) == 2 and any("." in cell or "," in cell for cell in cells)


def settle_mark(cell: str, sample: Sequence[str], signs: FileSigns) -> tuple[str, str] | None:
    """The decimal mark of a column that reads two ways, as `cell` does; None if it is unclear.

    With it comes a note for the user, if the mark rests on custom alone.
    """
    written, wholes, is_euro = _written_mark(cell), _weigh_wholes(sample), "€" in cell
    if written == "." and signs.separator == ",":
        # Commas between cells mean decimal points, unless both file and column say otherwise.
        if signs.spelt == {","}:
            return (",", "") if wholes == _Wholes.THOUSANDS or is_euro else None
        return (".", "") if signs.spelt or not is_euro else None
    marks = set(signs.spelt or signs.sized)
    if wholes == _Wholes.THOUSANDS:
        marks.add(OTHER_MARK[written])
    if marks:
        return (marks.pop(), "") if len(marks) == 1 else None
    if signs.separator == ";" or is_euro:
        return None
    if _POINT_CURRENCY.match(cell):
        return ".", ""
    is_customary = signs.separator == "," if written == "," else wholes == _Wholes.NOTHING
    return (".", _ASSUMED[written]) if is_customary and not signs.has_dotted_dates else None


def nearest_mark(readings: dict[str, Floats], known: Floats) -> str | None:
    """The mark whose reading is over ten times closer, by ratio, to the `known` numbers."""
    if not len(sizes := np.log10(np.abs(known[known != 0]))):
        return None

    def distance(mark: str) -> float:
        return float(np.abs(sizes - np.median(np.log10(np.abs(readings[mark])))).min())

    nearer = min(readings, key=distance)
    return nearer if distance(OTHER_MARK[nearer]) > distance(nearer) + 1 else None


def _fitting_marks(cells: Sequence[str]) -> list[str]:
    return [mark for mark in ".," if all(number(cell, mark) is not None for cell in cells)]


def _written_mark(text: str) -> str:
    return "," if "," in text else "."


def _weigh_wholes(cells: Sequence[str]) -> _Wholes:
    """Judges the mark by the sizes of cells that are numbers with either.

    Whatever writes 1.230 would write 987 as 987.000, unless the mark is for thousands. But 20
    beside 20.130 is more likely a round measurement, and 0 says nothing at all.
    """
    readings = [(number(c, "."), number(c, ",")) for c in cells if not _SENTINEL.fullmatch(c)]
    small, large = np.sort(np.abs(np.array(readings, float).reshape(-1, 2))).T
    wholes, marked = small[(small == large) & (small > 0)], small[small < large]
    if not len(wholes) or not len(marked):
        return _Wholes.NOTHING
    share = len(wholes) / (len(wholes) + len(marked))
    if wholes.max() > 10 * marked.max():  # as decimals, the others would all be far below them
        return _Wholes.THOUSANDS
    if wholes.max() > 30 * marked.min():  # about halfway, by ratio, to the least of the thousands
        are_many = len(np.unique(wholes)) > 1 and share >= _TELLING_SHARE
        return _Wholes.THOUSANDS if are_many else _Wholes.UNCLEAR
    return _Wholes.NOTHING if len(wholes) == 1 or share <= _STRAY_SHARE else _Wholes.UNCLEAR
