"""Writes Parquet, with the types and metadata that the input had."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import pyarrow as pa

from covey.inputs.tables.metadata import with_fields
from covey.outputs.writers.piece import Piece

_SUBHEADINGS = b"covey.subheadings"
_GROUP_BYTES = 1 << 26  # a signal waits while a row group is encoded


def write_parquet(file: BinaryIO, pieces: Iterable[Piece]) -> None:
    from pyarrow import parquet

    first = next(tables := map(_arrow_table, pieces))
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            table = _cast(table, first.schema)
            step = max(_GROUP_BYTES * len(table) // max(table.get_total_buffer_size(), 1), 1)
            for start in range(0, len(table), step):
                writer.write_table(table.slice(start, step))


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Casts a piece to the first one's types, as each may suggest others."""
    try:
        return table if table.schema.equals(schema) else table.cast(schema)
    except pa.ArrowException as error:
        raise ValueError(
            f"a column changes its type part way; write .csv instead ({error})"
        ) from None


def _arrow_table(piece: Piece) -> pa.Table:
    table, headings, results = piece.table, piece.headings, piece.results
    names = headings if all(headings) and len(set(headings)) == len(headings) else piece.names
    own, new = names[: -len(results)], names[-len(results) :]
    rows = pa.table(piece.typed_columns(), own) if table.arrow is None else table.arrow
    metadata = dict(rows.schema.metadata or {})
    if table.subheadings:
        below = dict(zip(names, zip(*table.subheadings, strict=True), strict=False))
        metadata[_SUBHEADINGS] = json.dumps(below, ensure_ascii=False)
    schema = pa.schema(map(pa.Field.with_name, rows.schema, names), metadata)
    added = [pa.field(name, cells.type) for name, cells in zip(new, results, strict=True)]
    return pa.table([*rows.columns, *results], schema=with_fields(schema, added))
