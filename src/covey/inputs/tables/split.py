"""Splits text into a grid of cells: with Arrow where each line is one row, else with `csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from covey._types import Array
from covey.inputs.tables.cells import is_number, is_year

Line = tuple[int, list[str]]  # where a row starts in the file, and its cells

SAMPLE_ROWS = 200
_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 1 << 20
_BATCH_ROWS = 10_000
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")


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


def first_rows(text: str, separator: str) -> list[list[str]]:
    rows, size = [], 0
    for _, cells in islice(_rows(text, separator), SAMPLE_ROWS):
        rows.append(cells)
        if (size := size + len(cells) + sum(map(len, cells))) > _SAMPLE_CHARACTERS:
            break
    return rows


def split(text: str, separator: str, utf8: bytes | None = None) -> Grid:
    """Raises `csv.Error` if the quotation marks are amiss. `utf8` spares encoding the text."""
    width, data = _usual_width(first_rows(text, separator)), utf8 or text.encode()
    is_padded = _has_padding(text, separator)
    # Both parsers would drop the marks from `"Big" Al`, and let an unclosed one swallow rows.
    ends, spaces = rf"\r\n{re.escape(separator)}", " " if is_padded else ""
    cell = rf'{" *" if is_padded else ""}(?:(?:"[^"]*")+ *|[^"{ends}{spaces}][^{ends}]*)?'
    if b'"' in data and not _matches(rf"^(?:{cell}[{ends}])*{cell}$", data):
        if separator == "\t":  # such exports often quote nothing, so that a mark is just a letter
            return grid_of(_rows(text, separator, quoted=False), width)
        sound = re.match(rf"(?:{cell}[{ends}])*+", text)
        line = len(_LINE.findall(sound[0] + '"' if sound else "")) - 1
        raise csv.Error(f"line {line} has a quotation mark that is unclosed or out of place")
    grid = _split_lines(data, separator, width) if separator.isascii() and not is_padded else None
    return grid or grid_of(_rows(text, separator), width)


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


def _rows(text: str, separator: str, quoted: bool = True) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)),
        delimiter=separator,
        skipinitialspace=_has_padding(text, separator),
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    start = 1
    for cells in reader:
        if "".join(cells).strip():
            yield start, cells
        start = reader.line_num + 1


def _has_padding(text: str, separator: str) -> bool:
    """Whether spaces must be passed over: between cells, or before a quotation mark."""
    padded_quote = f'{re.escape(separator)} +"[^"]+"'
    return separator == " " or bool(re.search(padded_quote, text[:_SAMPLE_CHARACTERS]))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit_of(separator: str, text: str) -> tuple[int, ...]:
    """How well a separator explains the start of a file; the first of equals wins."""
    rows = first_rows(text, separator)
    width = _usual_width(rows)
    full = [cells[:40] for cells in rows if len(cells) == width]
    numbers = sum(is_number(cell) for cells in rows[:60] for cell in cells[:40])
    # Under a single heading, a comma or space within numbers is a decimal or thousands mark.
    if width == 1 or (len(rows[0]) == 1 and all(is_number(separator.join(c)) for c in rows[1:])):
        return False, width == 1
    if separator == " ":  # spaces also turn up inside cells, so they never outscore another
        return 2 * len(full) > len(rows) and numbers > 0, False
    is_headed = any(all(is_year(c) or not is_number(c) for c in cells) for cells in full)
    return True, is_headed, len(full) > 0.9 * len(rows), numbers, width


def _matches(pattern: str, utf8: bytes) -> bool:
    """Arrow's regular expressions take linear time, and are far quicker than Python's."""
    return pc.match_substring_regex(pa.scalar(utf8, pa.large_string()), pattern).as_py()


def _split_lines(data: bytes, separator: str, width: int) -> Grid | None:
    """None unless each line proves to be one row, as Arrow does not say where a row is."""
    names = list(map(str, range(width)))
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip"

    for handler in (None, set_aside):  # rows of another width are numbered only on one thread
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=not handler, block_size=1 << 22, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=b'"' in data,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
            break
    else:
        return None
    count = len(table) + len(odd)
    if b'"' in data and count != data.count(b"\n") + (not data.endswith(b"\n")):
        return None
    lines = np.delete(np.arange(1, count + 1), np.array(list(odd), int) - 1)
    blank = np.ones(len(table), bool)
    for column in table.columns:
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    if not odd and not blank.any():
        return Grid(table.columns, lines, {})
    extra = grid_of(((n, c) for n, row in odd.items() for _, c in _rows(row, separator)), width)
    lines, blank = np.append(lines, extra.lines), np.pad(blank, (0, len(extra.lines)))
    order = np.argsort(lines, kind="stable")
    order = order[~blank[order]]
    table = pa.concat_tables([table, pa.table(extra.columns, names)]).take(order)
    return Grid(table.columns, lines[order], extra.odd)
