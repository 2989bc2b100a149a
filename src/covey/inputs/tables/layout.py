"""Makes a table of a grid, leaving out its titles and footers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from covey.inputs.tables.cells import (
    count_filled,
    is_blank,
    is_missing,
    is_number,
    is_timestamp,
    number,
)
from covey.inputs.tables.flags import find_flagged
from covey.inputs.tables.headings import find_headings
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.split import SAMPLE_ROWS, Grid, Line
from covey.inputs.tables.table import Table, listed
from covey.options import ReadOptions

_REMARK = re.compile(
    r"\s*[*#(\u00a9]|.*:|(\S+ ){6}|(?=.*\d)(\S+ ){3}"
    r"|\s*(source|notes?|data|end|export\w*|generated|printed|created|report|page|all) (\S+ )+",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"\s*(grand |sub)?(totals?|totale|totaal|sum|summe|somme|gesamt\w*|average|avg|mean|median"
    r"|mittelwert|count)\b(?P<rest>.{0,20})",
    re.IGNORECASE,
)


def table_of(grid: Grid, source: str, options: ReadOptions, separator: str) -> Table:
    if not (count := len(grid.lines)):
        raise ValueError(f"{source} is empty")
    head = [cells for _, cells in grid.rows(slice(SAMPLE_ROWS))]
    found = find_headings(_with_missing(head, options.missing), options.header)
    if not found and options.header is None and set() < set(options.headings) <= set(head[0]):
        found = range(1)
    start, width = found.stop, len(grid.columns)
    header, *further = head[found.start : start] or [[]]
    if separator == " " and header[:1] == ["#"]:  # as NumPy writes it
        header = header[1:]
    if start == count:
        raise ValueError(f"{source} has a header, but no rows under it")
    if len(header) == width - 1 > 0 and any(cells[-1] for cells in head[start:]):
        header = ["", *header]  # R gives its row names no heading
    headings, *subheadings = ((cells + [""] * width)[:width] for cells in (header, *further))

    def table_to(end: int) -> Table:
        return Table(
            source,
            headings,
            [column[start:end] for column in grid.columns],
            options,
            grid.lines[start:end],
            has_header=bool(header),
            separator=separator,
            skipped=[*grid.lines[: found.start].tolist(), *grid.lines[end:].tolist()],
            subheadings=subheadings,
        )

    tail = grid.rows(slice(max(start, count - SAMPLE_ROWS), None))
    end = count
    while len(tail) > 1 and (_is_footnote(tail) or _is_summary(tail, table_to(end))):
        tail.pop()
        end -= 1
    table = table_to(end)
    _refuse_ragged(table, grid.ragged, header)
    flagged, notes = find_flagged(headings, table.columns, head[start:end]), []
    if not header and options.header is None:
        notes.append("Took the first row for data; if it is a header, give `header=True`.")
    if subheadings:
        notes.append(f"Took as headings: line {listed(grid.lines[found.start : start])}.")
    if flagged:
        notes.append("Took letters after numbers for status flags, and used the numbers.")
    return replace(table, flagged=flagged, notes=notes)


def _with_missing(rows: list[list[str]], missing: Sequence[str]) -> list[list[str]]:
    words = {word.strip().lower() for word in missing if not is_number(word)}
    return [["NA" if c.strip().lower() in words else c for c in cells] for cells in rows]


def _refuse_ragged(table: Table, ragged: dict[int, list[str]], header: list[str]) -> None:
    """Refuses rows of another width, unless by empty cells beyond the last column in use."""
    assert table.lines is not None
    first, last = table.lines[[0, -1]].tolist()
    width = needed = len(table.columns)
    if any(map(str.strip, header[width:])) and table.separator != " ":
        raise ValueError(
            f"{table.source} is ragged: it has {len(header)} headings, "
            f"but most rows have {_cells(width)}"
        )
    headings, columns = table.headings, table.columns
    while ragged and needed and not headings[needed - 1] and is_blank(columns[needed - 1]):
        needed -= 1
    for line, cells in ragged.items():
        if first <= line <= last and (len(cells) < needed or "".join(cells[width:]).strip()):
            raise ValueError(
                f"{table.source} is ragged: line {line} has {_cells(len(cells))}, "
                f"but other rows have {width}"
            )


def _cells(count: int) -> str:
    return "1 cell" if count == 1 else f"{count} cells"


def _is_footnote(rows: list[Line]) -> bool:
    """Whether the last row is a remark, with no sign that it names an item that has no values."""
    (before, above), (line, cells) = rows[-2:]
    usual = rows[(len(rows) - 1) // 2][1]
    if is_number(cells[0]) or is_missing(cells[0]) or all(map(is_timestamp, (cells[0], usual[0]))):
        return False
    if any(row[0] == cells[0] and count_filled(row) > count_filled(cells) for _, row in rows):
        return False
    spacing = min((b - a for (a, _), (b, _) in pairwise(rows[:-1])), default=1)
    set_off = line > before + spacing + "".join(above).count("\n")
    if not set_off and len(rows) > 2 and count_filled(above) < count_filled(usual):
        set_off = _is_footnote(rows[:-1])
    marked = bool(_REMARK.match(cells[0])) and not _REMARK.match(usual[0])
    # A long name is no remark if its row has every cell, and a number where others have one.
    if len(cells) == len(usual) and not cells[0].rstrip().endswith(":"):
        marked &= not any(is_number(a) and is_number(b) for a, b in zip(cells, usual, strict=True))
    if count_filled(cells) > 1:
        is_sparse = count_filled(cells) < count_filled(usual) and len(cells) < len(usual)
        is_sparse |= 2 * count_filled(cells) <= count_filled(usual)
        out_of_kind = is_number(usual[0]) and count_filled(cells) <= 2
        return is_sparse and (set_off or marked or out_of_kind)
    if len(usual) == 1 and not is_number(usual[0]):
        return False
    return set_off or marked or len(cells) < len(usual) or (is_number(usual[0]) and len(usual) > 1)


def _is_summary(rows: list[Line], table: Table) -> bool:
    """Whether the last row holds totals or averages of the others."""
    cells, usual = rows[-1][1], rows[(len(rows) - 1) // 2][1]
    words = [at for at, cell in enumerate(cells) if cell.strip() and not is_number(cell)]
    label = _SUMMARY.fullmatch(cells[words[0]]) if len(words) == 1 else None
    # "Total Wine" may be a name, so only its numbers can show that it is a total.
    if labelled := bool(label and not re.search(r"\w", label["rest"])):
        column = [row[words[0]] for _, row in rows[:-1] if len(row) > words[0]]
        if column.count(cells[words[0]]):
            return False
        lacks_text = any(not a.strip() and b.strip() for a, b in zip(cells, usual, strict=False))
        if lacks_text or 2 * sum(map(is_number, column)) > len(column):
            return True
    positions = [at for at, cell in enumerate(cells[: len(usual)]) if is_number(cell)]
    if not positions or len(rows) < 4:
        return False
    if not label:  # reading whole columns is worth it only for a row that towers over the rest
        sizes = [abs(_value(row[positions[-1]])) for _, row in rows if len(row) > positions[-1]]
        if len(words) > 1 or sizes[-1] <= 1.5 * max(sizes[:-1], default=0):
            return False
    try:
        columns = [np.asarray(n.values) for n in read_numbers(table, positions).values()]
    except ValueError:  # a label is proof enough where the columns cannot be added up
        return labelled
    sums = [np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-4, atol=0) for v in columns]
    if not label:
        return all(sums) and len(sums) > 1
    if not labelled:
        return any(sums) or any(
            all(np.isclose(middle(v[:-1]), v[-1], rtol=2e-3, atol=0) for v in columns)
            for middle in (np.nanmean, np.nanmedian)
        )
    return any(sums) or not re.match(r"(?i)\s*total\s*$", cells[words[0]])


def _value(cell: str) -> float:
    return number(cell, ".") or number(cell, ",") or 0.0
