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
from covey.inputs.tables.cells import any_match, is_number, is_year

Line = tuple[int, list[str]]  # where a row starts in the file, and its cells

SAMPLE_ROWS = 200
_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 1 << 20
_BATCH_ROWS, _BLOCK_BYTES = 10_000, 1 << 18
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")


@dataclass(frozen=True)
class Grid:
    """The rows that are not blank, cut or padded to one width. `ragged` has the others whole."""

    columns: list[pa.ChunkedArray]
    lines: Array
    ragged: dict[int, list[str]]  # by line

    def rows(self, chosen: slice) -> list[Line]:
        cells = zip(*(column[chosen].to_pylist() for column in self.columns), strict=True)
        rows = zip(self.lines[chosen].tolist(), cells, strict=True)
        return [(line, self.ragged.get(line) or list(row)) for line, row in rows]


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
    """Splits text into cells, or raises `csv.Error`. `utf8` spares encoding the text."""
    width, data = _usual_width(first_rows(text, separator)), utf8 or text.encode()
    # Both parsers would drop the marks from `"Big" Al`, and let an unclosed one swallow rows.
    if b'"' in data and (line := _line_of_stray_quote(text, data, separator)):
        if separator != "\t":
            raise csv.Error(f"line {line} has a quotation mark that is unclosed or out of place")
        return _grid_of(_rows(text, separator, quoted=False), width)  # TSV often quotes nothing
    suits_arrow = separator.isascii() and not _has_padding(text, separator)
    grid = _split_lines(data, separator, width) if suits_arrow else None
    return grid or _grid_of(_rows(text, separator), width)


def _line_of_stray_quote(text: str, utf8: bytes, separator: str) -> int | None:
    quotes, letters = _offsets_of('"', utf8), np.frombuffer(utf8, np.uint8)
    if separator.isascii() and len(quotes) % 2 == 0:  # mostly they all open or close a cell
        is_edge = np.isin(np.arange(256), list(f'\r\n"{separator}'.encode()))
        outside = letters.take(quotes.reshape(-1, 2) + np.array([-1, 1]), mode="clip")
        if is_edge[outside].all():
            return None
    ends = rf"\r\n{re.escape(separator)}"
    padding, space = (" *", " ") if _has_padding(text, separator) else ("", "")
    cell = rf'{padding}(?:(?:"[^"]*")+ *|[^"{ends}{space}][^{ends}]*)?'
    # Arrow's regular expressions are far quicker than Python's, but do not say where they fail.
    if any_match(pa.array([utf8], pa.large_string()), rf"^(?:{cell}[{ends}])*{cell}$"):
        return None
    sound = re.match(rf"(?:{cell}[{ends}])*+", text)
    return len(_LINE.findall(sound[0] + '"' if sound else "")) - 1


def _offsets_of(character: str, utf8: bytes) -> Array:
    """Where an ASCII character occurs. Blocks stay in the cache, and need no fresh memory."""
    letters, starts = np.frombuffer(utf8, np.uint8), range(0, len(utf8), _BLOCK_BYTES)
    found = (
        at + np.flatnonzero(letters[at : at + _BLOCK_BYTES] == ord(character)) for at in starts
    )
    return np.concatenate(list(found))


def _grid_of(rows: Iterable[Line], width: int) -> Grid:
    rows, lines = iter(rows), []
    ragged: dict[int, list[str]] = {}
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        lines += [line for line, _ in batch]
        ragged |= {line: cells for line, cells in batch if len(cells) != width}
        columns = zip_longest(*(cells[:width] for _, cells in batch), [""] * width, fillvalue="")
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pa.array(cells[:-1], pa.string()))
    return Grid([pa.chunked_array(c, pa.string()) for c in chunks], np.array(lines, int), ragged)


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


def _split_lines(data: bytes, separator: str, width: int) -> Grid | None:
    """Splits with Arrow. None unless each line is one row, as Arrow gives no line numbers."""
    names = list(map(str, range(width)))
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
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
    count = len(table) + len(ragged)
    if b'"' in data and count != np.count_nonzero(_offsets_of("\n", data) < len(data) - 1) + 1:
        return None
    lines = np.delete(np.arange(1, count + 1), np.array(list(ragged), int) - 1)
    blank = np.ones(len(table), bool)
    for column in table.columns:
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    if not ragged and not blank.any():
        return Grid(table.columns, lines, {})
    extra = _grid_of(((n, c) for n, row in ragged.items() for _, c in _rows(row, separator)), width)
    lines, blank = np.append(lines, extra.lines), np.pad(blank, (0, len(extra.lines)))
    order = np.argsort(lines, kind="stable")
    order = order[~blank[order]]
    table = pa.concat_tables([table, pa.table(extra.columns, names)]).take(order)
    return Grid(table.columns, lines[order], extra.ragged)
