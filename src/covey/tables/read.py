"""Splits a CSV file into a header and rows of cells, leaving every cell as it was typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from covey.tables.cells import is_gap, is_number

MOST_BYTES = 2**31
_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_ROWS = 200

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    names: list[str]  # "column 1" and so on where the file has no header
    rows: list[list[str]]
    lines: list[int]  # where each row ends in the file


def read_table(path: Path) -> Table:
    text = _decode(path)
    try:
        separator = max(_SEPARATORS, key=lambda mark: _fit_of(mark, text[:_SAMPLE_CHARACTERS]))
        lines = list(_split(text, separator))
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}; is a quotation mark unclosed?") from None

    first = _first_data_row(lines)
    if first is None:
        raise ValueError(f"{path} has no rows of numbers" if lines else f"{path} is empty")
    header = lines[first - 1][1] if first else []
    width = Counter(len(cells) for _, cells in lines[first:]).most_common(1)[0][0]
    if len(header) < width - 1 or 2 * _filled(header) < _filled(lines[first][1]):
        header = []  # a title, with no header under it
    elif len(header) == width - 1 and any(cells[-1] for _, cells in lines[first:]):
        header = ["", *header]  # R gives its row names no heading
    body = lines[first:]
    while len(body) > 1 and _filled(body[-1][1]) == 1 < width and not _has_number(body[-1][1]):
        body.pop()  # a footnote
    for line, cells in body:
        if len(cells) > width and any(cells[width:]):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells, but other rows have {width}"
            )
    names = [name.strip() for name in _padded(header, width)]
    return Table(
        path,
        separator,
        [name or f"column {place + 1}" for place, name in enumerate(names)],
        [_padded(cells, width) for _, cells in body],
        [line for line, _ in body],
    )


def _decode(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the limit of {MOST_BYTES:,} bytes for CSV; use .npy")
    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise ValueError(f"{path} is not a text file; covey reads CSV and .npy")
    return str(decoded)


def _split(text: str, separator: str, strict: bool = True) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=separator != "\t",
        strict=strict,
    )
    return ((reader.line_num, cells) for cells in reader if "".join(cells).strip())


def _fit_of(separator: str, sample: str) -> tuple[bool, bool]:
    """How well a separator explains the start of a file; the first of equals wins."""
    rows = [cells for _, cells in islice(_split(sample, separator, strict=False), _SAMPLE_ROWS)]
    if not rows:
        return False, False
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    # Under a single heading, a comma or space within numbers is a decimal or thousands mark.
    rejoined = [separator.join(cells) for cells in rows[1:]]
    one_column = len(rows[0]) == 1 and _all_numbers(rejoined)
    splits = width > 1 and 2 * agreeing > len(rows) and any(map(_has_number, rows))
    return splits and not one_column, width == 1


def _all_numbers(cells: list[str]) -> bool:
    return all(is_number(cell) or is_gap(cell) for cell in cells)


def _first_data_row(lines: list[Line]) -> int | None:
    """The first row with a number where the rows below mostly have numbers."""
    sample = [cells for _, cells in lines[:_SAMPLE_ROWS]]
    votes = Counter(
        place for cells in sample for place, cell in enumerate(cells) if is_number(cell)
    )
    if not votes:
        return None
    numeric = sorted(place for place, count in votes.items() if 2 * count > max(votes.values()))
    found = [[cells[place] for place in numeric if place < len(cells)] for cells in sample]
    # One number is enough: a row with a typing error is still data, and is reported as such.
    first = next(index for index, cells in enumerate(found) if _has_number(cells))
    if first + 1 < len(found) and _are_headings(found[first], found[first + 1]):
        return first + 1
    while first > 1 and all(cell and is_gap(cell) for cell in found[first - 1] or [""]):
        first -= 1
    return first


def _are_headings(cells: list[str], below: list[str]) -> bool:
    """Whether numbers head columns: rising years, or 0, 1, 2 ... above decimals as from pandas."""

    def are_years(row: list[str]) -> bool:
        years = [int(cell) for cell in row if re.fullmatch(r"(19|20)[0-9]{2}", cell)]
        return len(years) == sum(map(is_number, row)) > 0 and years == sorted(set(years))

    headings = [cell for cell in cells if cell]
    if headings == [str(place) for place in range(len(headings))]:
        return all("." in cell for cell in below[-len(headings) :])
    return len(cells) > 1 and are_years(cells) and not are_years(below)


def _has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) == width else (cells + [""] * width)[:width]
