"""What a writer is fed: successive rows of a table, with their results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from covey._types import Floats, Labels
from covey.inputs.tables.metadata import RangeIndex
from covey.inputs.tables.table import Table
from covey.inputs.tables.text_numbers import as_numbers

_BLOCK_CELLS, _BLOCK_BYTES = 1 << 19, 1 << 24


@dataclass(frozen=True)
class Piece:
    """Some rows with their results. One whose confidence is NaN gets an empty label."""

    table: Table  # with no columns, if the results are written alone
    labels: Labels
    confidence: Floats
    places: Floats | None = None  # latitude and longitude
    has_decimal_comma: bool = False
    cluster_names: Sequence[str] = ()  # if the user has named any

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> list[str]:
        """A name for each column, the results' last, that no other has."""
        return [*self.table.names, *self.result_names]

    @property
    def result_names(self) -> list[str]:
        named = ["cluster_name"] if self.cluster_names else []
        return [_unused(name, self.table.names) for name in ("cluster", *named, "confidence")]

    @property
    def headings(self) -> list[str]:
        """The table's own headings if it has any, or else `names`."""
        own = self.table.headings
        return [*own, *self.result_names] if any(own) else self.names

    @property
    def heading_rows(self) -> list[list[str]]:
        blanks = ["" for _ in self.result_names]
        return [self.headings, *([*row, *blanks] for row in self.table.subheadings)]

    @property
    def results(self) -> list[pa.ChunkedArray]:
        unlabelled = np.isnan(self.confidence)
        parts = self.labels, self.confidence.astype(np.float64, copy=False).round(6)
        labels, confidence = (pa.chunked_array([pa.array(p, mask=unlabelled)]) for p in parts)
        if not self.cluster_names:
            return [labels, confidence]
        names = pa.chunked_array([["noise", *self.cluster_names]])
        return [labels, names.take(pa.array(self.labels + 1, mask=unlabelled)), confidence]

    def text_columns(self) -> list[pa.ChunkedArray]:
        """The table's columns for a format of text."""
        return [column.as_text() for column in self.table.stored] or self.table.columns

    def typed_columns(self, may_mix: bool = False) -> list[pa.ChunkedArray]:
        """The table's columns for a format with types. Some can mix them within a column."""
        table = self.table
        if table.stored:
            return [column.as_typed(may_mix) for column in table.stored]
        if table.lines is None:
            return table.columns
        has_comma = self.has_decimal_comma or table.options.decimal == ","
        pairs = zip(table.columns, table.headings, strict=True)
        return [as_numbers(column, heading, has_comma) for column, heading in pairs]


class BarePiece(Piece):
    """A table that is written as it is, with no results beside it."""

    @property
    def result_names(self) -> list[str]:
        return []

    @property
    def results(self) -> list[pa.ChunkedArray]:
        return []


def peeked(pieces: Iterable[Piece]) -> tuple[Piece, Iterator[Piece]]:
    """The first piece, and all of them."""
    first = next(rest := iter(pieces))
    return first, chain([first], rest)


def with_range_index(pieces: Iterable[Piece], count: int) -> Iterator[Piece]:
    """Adds a column for an index of pandas that only the metadata holds, unless it counts rows."""
    first = 0
    for piece in pieces:
        table = piece.table
        index = None if table.arrow is None else RangeIndex.of(table.arrow.schema, count)
        if index and not index.counts_rows():
            headings = [*table.headings, index.heading(table.headings)]
            columns = [*table.columns, index.column(first, len(piece))]
            table = replace(table, headings=headings, columns=columns, arrow=None)
        yield replace(piece, table=table)
        first += len(piece)


def blocks(columns: list[pa.ChunkedArray]) -> Iterator[list[pa.ChunkedArray]]:
    """The columns cut across, small enough to convert in a moment and in little memory."""
    count, size = len(columns[0]), sum(column.nbytes for column in columns)
    step = max(min(_BLOCK_CELLS // len(columns), _BLOCK_BYTES * count // max(size, 1)), 1)
    for start in range(0, count, step):
        yield [column[start : start + step] for column in columns]


def _unused(name: str, taken: list[str]) -> str:
    folded = {other.casefold() for other in taken}
    options = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in folded)
