"""Notices that a table is a log, with several rows for each customer or the like."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from covey.inputs.tables.column import Column
from covey.inputs.tables.identifiers import words_of
from covey.inputs.tables.numbers import filled_text
from covey.inputs.tables.table import Table

# The pattern is of a heading's letters alone.
_ENTITY = re.compile(
    r"(cust(omer)?|client|user|member|account|patient|visitor|household|donor|buyer|guest|player"
    r"|student|subscriber|shopper|device|card|kunden?)(id|no|nr|num(ber|mer)?|key|code|name|email)?"
    r"|email(address)?"
)
_LEAST_REPEATS = 1.5  # rows for each entity; fewer may be a table with some duplicates


def repeating_entity(table: Table, columns: Sequence[Column]) -> str | None:
    """The name of the first column that seems to say whose each row is."""
    for cells, column in zip(table.columns, columns, strict=True):
        identifies = column.kind in ("id", "code", "text")
        if identifies and _ENTITY.fullmatch("".join(words_of(column.name))):
            ids = filled_text(cells, table.options.missing).drop_null()
            if len(ids) >= _LEAST_REPEATS * pc.count_distinct(ids).as_py() > _LEAST_REPEATS:
                return column.name
    return None
