"""Finds a CSV file's separator, and which of its lines are the header and the data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

from covey.tables.cells import is_gap, is_number

_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_ROWS = 200
_NEARLY_A_NUMBER = re.compile(r"\s*(#|[<>~\u2248\u2264\u2265]=?\s*[-.0-9])")
_REMARK = re.compile(r"\s*[*#(]|.*:|(\S+ ){3}")

Line = tuple[int, list[str]]  # where a row ends in the file, and its cells


def split(text: str, separator: str, strict: bool = True) -> Iterator[Line]:
    """The rows that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=separator != "\t",
        strict=strict,
    )
    return ((reader.line_num, cells) for cells in reader if "".join(cells).strip())


def find_separator(text: str) -> str:
    return max(_SEPARATORS, key=lambda separator: _fit_of(separator, text[:_SAMPLE_CHARACTERS]))


def _fit_of(separator: str, sample: str) -> tuple[bool, bool, int]:
    """How well a separator explains the start of a file; the first of equals wins."""
    rows = [cells for _, cells in islice(split(sample, separator, strict=False), _SAMPLE_ROWS)]
    if not rows:
        return False, False, 0
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    numbers = sum(is_number(cell) for cells in rows for cell in cells)
    # Under a single heading, a comma or space within numbers is a decimal or thousands mark.
    one_column = len(rows[0]) == 1 and all(is_number(separator.join(cells)) for cells in rows[1:])
    splits = width > 1 and 2 * agreeing > len(rows) and numbers > 0 and not one_column
    if not splits:
        return False, width == 1, 0
    headed = any(len(cells) == width and not _has_number(cells) for cells in rows)
    # Spaces also turn up inside cells, so they never outscore another separator.
    return True, headed and separator != " ", numbers * (separator != " ")


def find_data(lines: list[Line], header: bool | None) -> tuple[int | None, slice] | None:
    """The header's place among the lines, if there is one, and the data's. None if no numbers."""
    sample = [cells for _, cells in lines[:_SAMPLE_ROWS]]
    votes = Counter(at for cells in sample for at, cell in enumerate(cells) if is_number(cell))
    if not votes:
        return None
    numeric = sorted(at for at, count in votes.items() if 2 * count > max(votes.values()))
    found = [[cells[at] for at in numeric if at < len(cells)] for cells in sample]
    # One number is enough: a row with a typing error is still data, and is reported as such.
    first = next(index for index, cells in enumerate(found) if _has_number(cells))

    def could_head(index: int) -> bool:
        # A title starts in the first column, which a header may leave empty.
        return index >= 0 and 2 * _filled(sample[index]) + (not sample[index][0]) > _filled(
            sample[first]
        )

    above = first - 1
    while above > 0 and all(is_gap(c) or _NEARLY_A_NUMBER.match(c) for c in found[above]):
        if len(sample[above]) < len(sample[first]) or not any(map(could_head, range(above))):
            break
        above -= 1
    end = len(lines)
    while end > first + 1 and _is_footnote(lines[end - 2], lines[end - 1], 0 in numeric):
        end -= 1

    if header is False:
        return None, slice(first, end)
    only_titles_above = not could_head(above) or _filled(sample[above]) < len(numeric) - 1
    if only_titles_above and first + 1 < len(found) and (header or _are_headings(found[first:])):
        return first, slice(first + 1, end)
    return (above, slice(above + 1, end)) if could_head(above) else (None, slice(first, end))


def _are_headings(rows: list[list[str]]) -> bool:
    """Whether the first row's numbers head columns: years or even steps, unlike any row below."""

    def is_series(cells: list[str]) -> bool:
        cells = [cell.strip(" %") for cell in cells if is_number(cell)]
        if not cells or not all(map(str.isdecimal, cells)):
            return False
        values = list(map(int, cells))
        steps = {b - a for a, b in pairwise(values)}
        years = all(1900 <= value <= 2100 for value in values) and all(abs(s) <= 10 for s in steps)
        return 0 not in steps and (
            years or values == [0, 1] or (len(values) > 2 and len(steps) == 1)
        )

    # Headings stand apart from the values under them, which a first row of data seldom does.
    below = [cell for cells in rows[1:] for cell in cells]
    apart = not any(is_series(cells) for cells in rows[1:]) and not set(rows[0]) <= set(below)
    if len(rows[0]) == 2 and rows[0] == ["0", "1"]:
        apart &= not any(cell.isdecimal() and int(cell) < 10 for cell in below)
    return is_series(rows[0]) and apart


def _is_footnote(previous: Line, line: Line, starts_with_numbers: bool) -> bool:
    """One cell of text, and no sign that it names a row whose values are missing."""
    (before, above), (number, cells) = previous, line
    if _filled(cells) != 1 or _has_number(cells) or not cells[0] or is_gap(cells[0]):
        return False
    set_off = number > before + 1 or _filled(above) == 1 < len(above)
    marked = bool(_REMARK.match(cells[0])) or len(cells) < len(above)
    return set_off or marked or (starts_with_numbers and len(above) > 1)


def _has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
