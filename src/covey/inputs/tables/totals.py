"""Finds rows of totals and subtotals among a file's data."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from covey._types import Array
from covey.inputs.tables.column import Column
from covey.inputs.tables.table import Table

_LABEL = r"(?i)total|summe|gesamt|ergebnis|somme|totaal"
_LABEL_COLUMNS = 2
_ENOUGH_ROWS = 100_000  # nobody types subtotals into more


def find_totals(table: Table, amounts: Iterable[Array]) -> list[int]:
    """Finds rows labelled as totals that add up all others, or the run of rows above or below.

    `amounts` are the columns of numbers, which are read only if some row has such a label.
    """
    if table.lines is None or len(table) > _ENOUGH_ROWS:
        return []
    named = np.zeros(len(table), bool)
    for column in table.columns[:_LABEL_COLUMNS]:
        named |= pc.match_substring_regex(column, _LABEL).to_numpy()
    if not len(rows := np.flatnonzero(named)) or not (amounts := list(amounts)):
        return []
    values = np.column_stack(amounts)
    running = np.where(named[:, None], 0, np.nan_to_num(values)).cumsum(axis=0)
    runs = np.diff(running[rows], axis=0, prepend=0, append=running[-1:])
    lengths = np.diff(rows, prepend=-1, append=len(table)) - 1
    filled, is_total = np.isfinite(values[rows]).sum(axis=1).clip(1), np.zeros(len(rows), bool)
    for sums, length in ((runs[:-1], lengths[:-1]), (runs[1:], lengths[1:]), (running[-1], 2)):
        matches = np.isclose(values[rows], sums, rtol=1e-4, atol=0)
        telling = (matches & (sums != 0)).sum(axis=1)
        # A cell may equal its neighbour's by chance, so the total of one row must match in all.
        is_whole = (telling > 0) & (matches.sum(axis=1) == filled)
        is_total |= np.where(length > 1, 2 * telling >= filled, is_whole)
    return rows[is_total].tolist()


def without_rows(column: Column, rows: list[int]) -> Column:
    """The column with missing values in these rows."""
    values, codes = (None if x is None else x.copy() for x in (column.values, column.codes))
    for cells, missing in ((values, np.nan), (codes, -1)):
        if cells is not None:
            cells[rows] = missing
    return replace(column, values=values, codes=codes)
