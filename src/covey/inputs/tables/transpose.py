"""Turns a table on its side, for data with a variable in each row, such as genes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from covey.inputs.tables.as_text import as_text
from covey.inputs.tables.cells import is_number
from covey.inputs.tables.number_formats import GENERAL
from covey.inputs.tables.numbers import holds_numbers, sample_of
from covey.inputs.tables.stored import StoredColumn
from covey.inputs.tables.table import Block, Source, Table
from covey.inputs.tables.text import MOST_COLUMNS

_HEADING = "name"  # of the column that the old headings become


def transposed(source: Source) -> Source:
    """Each column as a row. A table's headings become a column, and its row names headings."""
    if isinstance(source, Block):
        return replace(source, values=np.ascontiguousarray(source.values.T))
    if len(source) >= MOST_COLUMNS:
        raise ValueError(
            f"transposed, {source.source} is over the limit of {MOST_COLUMNS:,} columns"
        )
    table, naming = source, _naming_position(source)
    others = [at for at in range(len(table.columns)) if at != naming]
    if not (kept := _of_values(table, others)):
        raise ValueError(f"{table.source} has only names, and no values to transpose")
    notes, headings = list(table.notes), [""] * len(table)
    if naming is not None:
        headings = as_text(table.columns[naming]).fill_null("").to_pylist()
        notes.append(f"Transposed, with the headings from {table.quoted([naming])}.")
    if left_out := sorted(set(others) - set(kept)):
        notes.append(f"Left out before transposing: {table.quoted(left_out)}.")
    names = [table.names[at] for at in kept]
    return Table(
        f"{table.source} (transposed)",
        [_HEADING, *headings],
        [pa.chunked_array([names]), *_rows([table.unflagged(at) for at in kept])],
        table.options,
        None if table.lines is None else np.arange(len(kept)) + 2,
        separator=table.separator,
        skipped=table.skipped,
        notes=notes,
        is_plain_utf8=table.is_plain_utf8,
        stored=_stored_rows(names, [table.stored[at] for at in kept]) if table.stored else (),
        index_positions=(0,),
    )


def _naming_position(table: Table) -> int | None:
    """The column that names the rows: pandas' index, or a first one of words or distinct ids."""
    if table.index_positions:
        return table.index_positions[0]
    cells = _some_cells(table, 0)
    are_ids = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    is_worded = 2 * sum(map(is_number, cells)) < len(cells)
    return 0 if is_worded or (are_ids and table.has_header) else None


def _of_values(table: Table, positions: list[int]) -> list[int]:
    """Less hidden columns, an index, and annotations: a few columns of words among numbers."""
    aside = {*table.hidden_positions(()), *table.index_positions}
    shown = [at for at in positions if at not in aside]
    numeric = [
        at
        for at in shown
        if holds_numbers(table.columns[at]) or any(map(is_number, _some_cells(table, at)))
    ]
    return numeric if 2 * len(numeric) > len(shown) else shown


def _some_cells(table: Table, position: int) -> list[str]:
    return list(filter(None, as_text(sample_of(table.columns[position])).to_pylist()))


def _rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """The columns' rows: as numbers if all are typed so, or else as text."""
    are_numbers = all(map(holds_numbers, columns))
    alike = (c.cast(pa.float64(), safe=False) if are_numbers else as_text(c) for c in columns)
    cells = pa.concat_arrays([chunk for column in alike for chunk in column.chunks])
    width = len(columns)
    cells = cells.take(np.arange(len(cells)).reshape(width, -1).T.ravel())
    return [
        pa.chunked_array([cells[first : first + width]]) for first in range(0, len(cells), width)
    ]


def _stored_rows(names: list[str], columns: list[StoredColumn]) -> list[StoredColumn]:
    plain = np.empty(len(names), object)
    plain.fill(GENERAL)
    cells = np.column_stack([column.cells for column in columns])
    formats = np.column_stack([column.formats for column in columns])
    return [StoredColumn(np.array(names, object), plain), *map(StoredColumn, cells, formats)]
