"""Reads a column of dates, as people and programs spell them, as numbers of days."""

import re
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from covey._types import Floats
from covey.inputs.tables.cells import is_number
from covey.inputs.tables.numbers import filled_text, read_numbers
from covey.inputs.tables.table import Table

_TIME = r"(?i)(,? at |,? +|t|^)\d+:\d\d.*$|t\d{4,6}([.z+-].*)?$"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}")
_EPOCH = datetime(1970, 1, 1)
_SECONDS_A_DAY = 86_400
_SPREADSHEET_EPOCH = 25_569  # a spreadsheet's number for 1 January 1970


class _Words(parser.parserinfo):
    """English, and the German months that are spelt otherwise."""

    def month(self, name: str) -> int | None:
        german = {"mär": 3, "mai": 5, "okt": 10, "dez": 12}
        return german.get(start := name[:3].lower()) or super().month(start)


def read_days(
    table: Table, position: int, is_day_first: bool | None = None
) -> tuple[Floats, bool | None]:
    """Each cell's days since 1970, and whether days precede months, if that is known.

    `is_day_first` settles dates that read both ways. A time of day alone is a missing value.
    """
    cells = filled_text(table.columns[position], table.options.missing)
    first = next((cell for cell in cells.drop_null()[:1].to_pylist()), "")
    if is_number(first) and not re.fullmatch(r"(19|20)\d{6}", first):
        return _of_counts(read_numbers(table, [position])[position].values), is_day_first
    encoded = pc.replace_substring_regex(cells, _TIME, "").combine_chunks().dictionary_encode()
    spellings = encoded.dictionary.to_pylist()

    def fault(spelling: str, why: str) -> ValueError:
        row = pc.index(encoded.indices, spellings.index(spelling)).as_py()
        return ValueError(
            f"{table.where(row, position)}: {spelling[:60]!r} {why}; write dates like "
            f"2024-01-31, or give `ignore={table.names[position]!r}`"
        )

    year_last = [found for found in map(_YEAR_LAST.fullmatch, spellings) if found]
    day_first = [found[0] for found in year_last if int(found[1]) > 12 or found[2] == "."]
    month_first = [found[0] for found in year_last if int(found[3]) > 12]
    if day_first and month_first:
        raise fault(month_first[0], f"has the month first, and {day_first[0]!r} the day")
    if day_first or month_first:
        is_day_first = bool(day_first)
    elif is_day_first is None and year_last:
        raise fault(year_last[0][0], "may have the day or the month first, as may every date here")

    days, reader = [], parser.parser(_Words())
    for spelling in spellings:
        is_reversed = bool(is_day_first and _YEAR_LAST.fullmatch(spelling))
        try:
            date = spelling and reader.parse(spelling, _EPOCH, ignoretz=True, dayfirst=is_reversed)
        except (ValueError, OverflowError):
            raise fault(spelling, "is not a date") from None
        days.append((date - _EPOCH).days if date else None)
    by_row = pa.array(days, pa.float64()).take(encoded.indices)
    return by_row.to_numpy(zero_copy_only=False), is_day_first


def _of_counts(values: Floats | None) -> Floats:
    """Days, from a spreadsheet's days or from seconds or milliseconds since 1970."""
    counts = np.asarray(values)
    if (largest := np.nanmax(counts)) < 1e6:
        return np.floor(counts) - _SPREADSHEET_EPOCH
    return counts // (_SECONDS_A_DAY * (1000 if largest > 1e11 else 1))
