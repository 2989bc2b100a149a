"""Splits text into a grid of cells: with Arrow where each line is one row, else with `csv`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covey._types import Array
from covey.tables.cells import is_number

Line = tuple[int, list[str]]  # where a row ends in the file, and its cells

SAMPLE_ROWS = 200
_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 1 << 20
_BATCH_ROWS, _BLOCK_BYTES = 10_000, 1 << 18


@dataclass(frozen=True)
class Grid:
    """The rows that are not blank, cut or padded to one width. `odd` has the others whole."""

    columns: list[pa.ChunkedArray]
    lines: Array
    odd: dict[int, list[str]]  # by line

    def rows(self, chosen: slice) -> list[Line]:
        cells = zip(*(column[chosen].to_pylist() for column in self.columns), strict=True)
        rows = zip(self.lines[chosen].tolist(), cells, strict=True)
        return [(line, self.odd.get(line) or list(row)) for line, row in rows]


def find_separator(text: str) -> str:
    return max(_SEPARATORS, key=lambda separator: _fit_of(separator, text))


def split(text: str, separator: str, utf8: bytes | None = None) -> Grid:
    """Raises `csv.Error` if the quotation marks are amiss. `utf8` spares encoding the text."""
    widths = Counter(len(cells) for cells in _sample(text, separator))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    suits_arrow = separator.isascii() and not _has_padding(text, separator)
    grid = _split_by_line(utf8 or text.encode(), separator, width) if suits_arrow else None
    try:
        return grid or grid_of(_rows(text, separator), width)
    except csv.Error as error:
        if separator != "\t" or "expected after" not in str(error):
            raise
    # Tab-separated exports often quote nothing, so that a quotation mark is just a letter.
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return grid_of(((n, row.rstrip("\n").split("\t")) for n, row in lines if row.strip()), width)


def grid_of(rows: Iterable[Line], width: int) -> Grid:
    rows, lines = iter(rows), []
    odd: dict[int, list[str]] = {}
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        lines += [line for line, _ in batch]
        odd |= {line: cells for line, cells in batch if len(cells) != width}
        columns = zip_longest(*(cells[:width] for _, cells in batch), [""] * width, fillvalue="")
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pa.array(cells[:-1], pa.string()))
    return Grid([pa.chunked_array(c, pa.string()) for c in chunks], np.array(lines, int), odd)


def _rows(text: str, separator: str, strict: bool = True) -> Iterator[Line]:
    skips_spaces = _has_padding(text, separator)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=skips_spaces,
        strict=strict,
    )
    return ((reader.line_num, cells) for cells in reader if "".join(cells).strip())


def _has_padding(text: str, separator: str) -> bool:
    """Whether spaces must be passed over: between cells, or before a quotation mark."""
    padded_quote = f'{re.escape(separator)} +"[^"]+"'
    return separator == " " or bool(re.search(padded_quote, text[:_SAMPLE_CHARACTERS]))


def _sample(text: str, separator: str) -> list[list[str]]:
    rows = _rows(text[:_SAMPLE_CHARACTERS], separator, strict=False)
    return [cells for _, cells in islice(rows, SAMPLE_ROWS)]


def _fit_of(separator: str, text: str) -> tuple[bool, bool, int, int]:
    """How well a separator explains the start of a file; the first of equals wins."""
    if not (rows := _sample(text, separator)):
        return False, False, 0, 0
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    numbers = sum(is_number(cell) for cells in rows[:60] for cell in cells[:40])
    # Under a single heading, a comma or space within numbers is a decimal or thousands mark.
    one_column = len(rows[0]) == 1 and all(is_number(separator.join(cells)) for cells in rows[1:])
    # Spaces also turn up inside cells, so they never outscore another separator.
    is_space = separator == " "
    splits = width > 1 and (2 * agreeing > len(rows) or not is_space) and not one_column
    if not splits or (is_space and not numbers):
        return False, width == 1, 0, 0
    headed = any(len(cells) == width and not any(map(is_number, cells)) for cells in rows)
    return True, headed and not is_space, numbers * (not is_space), width * (not is_space)


def _split_by_line(data: bytes, separator: str, width: int) -> Grid | None:
    """None unless each line proves to be one row, which also rules out an unclosed quotation."""
    if not _quotes_end_cells(data, separator):
        return None
    # A last blank line leaves an unclosed quotation something to swallow.
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
    data += b"\n\n" if b'"' in last_line and not data.endswith(b"\r") else b""
    names = [str(place) for place in range(width)]
    odd: dict[int, str] = {}
    # Rows of another width can only be numbered on one thread.
    table = _parsed(data, separator, names, None) or _parsed(data, separator, names, odd)
    if table is None:
        return None
    count = len(table) + len(odd)
    breaks = sum(np.count_nonzero(block == ord("\n")) for block in _blocks(data))
    if count != breaks + (not data.endswith(b"\n")):
        return None
    lines = np.delete(np.arange(1, count + 1), np.array(list(odd), int) - 1)
    extra = grid_of(
        ((n, cells) for n, row in odd.items() for _, cells in _rows(row, separator)), width
    )

    blank = np.ones(len(table), bool)
    for column in table.columns:
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    end = len(blank) - int(blank[::-1].argmin()) if len(blank) else 0
    table, lines, blank = table[:end], lines[:end], blank[:end]
    if blank.any():
        table, lines = table.filter(~blank), lines[~blank]
    if len(extra.lines):
        lines = np.append(lines, extra.lines)
        order = np.argsort(lines, kind="stable")
        table = pa.concat_tables([table, pa.table(extra.columns, names)]).take(order)
        lines = lines[order]
    return Grid(table.columns, lines, extra.odd)


def _blocks(data: bytes) -> list[Array]:
    """Fresh memory for a comparison of all bytes at once would cost more than the comparison."""
    return np.split(np.frombuffer(data, np.uint8), range(_BLOCK_BYTES, len(data), _BLOCK_BYTES))


def _quotes_end_cells(data: bytes, separator: str) -> bool:
    """Arrow would drop the marks from the likes of `"Big" Al`."""
    if b'"' not in data:
        return True
    letters, ends = np.frombuffer(data, np.uint8), list(f"\r\n{separator}".encode())
    blocks = enumerate(_blocks(data))
    quotes = [at * _BLOCK_BYTES + np.flatnonzero(block == ord('"')) for at, block in blocks]
    closing = np.concatenate(quotes)[1::2]
    first, second = (
        np.where(closing + step < len(data), letters.take(closing + step, mode="clip"), ord("\n"))
        for step in (1, 2)
    )
    is_padded = (first == ord(" ")) & np.isin(second, ends)
    return bool((np.isin(first, [*ends, ord('"')]) | is_padded).all())


def _parsed(
    data: bytes, separator: str, names: list[str], odd: dict[int, str] | None
) -> pa.Table | None:
    def keep(row: pyarrow.csv.InvalidRow) -> str:
        assert odd is not None
        odd[row.number] = row.text
        return "skip"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=odd is None, block_size=1 << 22, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=None if odd is None else keep,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
