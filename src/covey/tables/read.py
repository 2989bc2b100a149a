"""Reads a CSV file as a header and rows of cells, leaving every cell as it was typed."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from covey.tables.layout import find_data, find_separator, split

MOST_BYTES = 2**31


@dataclass(frozen=True)
class Hints:
    """What the user says of a file. What is None is worked out from the file."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    has_header: bool
    names: list[str]  # "column 1" and so on where there is no heading
    rows: list[list[str]]
    lines: list[int]  # where each row ends in the file
    skipped: list[int]  # the lines of titles and footnotes
    decimal_comma: bool = False  # known once its numbers are read


def read_table(path: Path, hints: Hints) -> Table:
    text = _decode(path)
    separator = hints.separator or find_separator(text)
    if not any(map(str.isdecimal, text)):
        raise ValueError(f"{path} has no rows of numbers" if text.strip() else f"{path} is empty")
    try:
        lines = list(split(text, separator))
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}; is a quotation mark unclosed?") from None
    if (found := find_data(lines, hints.header)) is None:
        raise ValueError(f"{path} has no rows of numbers")

    heading, data = found
    body = lines[data]
    header = [] if heading is None else [name.strip() for name in lines[heading][1]]
    if separator == " " and header[:1] == ["#"]:  # as NumPy writes it
        header = header[1:]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if len(header) == width - 1 > 0 and any(cells[-1] for _, cells in body):
        header = ["", *header]  # R gives its row names no heading
    for line, cells in body:
        if len(cells) > width and any(cells[width:]):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells, but other rows have {width}"
            )
    if any(header[width:]) and separator != " ":
        width = len(header)
    return Table(
        path,
        separator,
        bool(header),
        [name or f"column {place + 1}" for place, name in enumerate(_padded(header, width))],
        [_padded(cells, width) for _, cells in body],
        [line for line, _ in body],
        [line for line, _ in lines[: data.start - bool(header)] + lines[data.stop :]],
    )


def _decode(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the limit of {MOST_BYTES:,} bytes for CSV; use .npy")
    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise ValueError(f"{path} is not a text file; covey reads CSV and .npy")
    return str(decoded)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) == width else (cells + [""] * width)[:width]
