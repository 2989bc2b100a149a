"""Draws an even sample of rows from parts, in one pass, without knowing their sizes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from covey._types import Array, Floats
from covey.inputs.tables.arrow import of_arrow
from covey.inputs.tables.arrow_types import without_views
from covey.inputs.tables.table import Block, RowOrigins, Source, Table, listed


class Draw(NamedTuple):
    """The rows whose random keys are under `bound`, and their numbers among `total` rows."""

    rows: Source | None
    keys: Floats
    numbers: Array
    bound: float
    total: int


def draw(quota: int, most_values: int, seed: int, pieces: Iterable[Source], index: int) -> Draw:
    """The rows with the least keys: `quota` of them, or fewer if they have over `most_values`."""
    rng = np.random.default_rng([seed, index])
    found = Draw(None, np.zeros(0), np.zeros(0, int), 1, 0)
    for piece in pieces:
        size = min(quota, max(most_values // width_of(piece), 1))
        whole = Draw(piece, rng.random(len(piece)), np.arange(len(piece)), found.bound, len(piece))
        found = merged([found, _thinned(whole, size)], size)
    return found


def merged(draws: Sequence[Draw], size: int) -> Draw:
    """An even sample of at most `size` of all the draws' rows, in their order."""
    starts = np.cumsum([0, *(part.total for part in draws)])
    pieces = [part.rows for part in draws if part.rows is not None]
    every = Draw(
        concatenated(pieces) if pieces else None,
        np.concatenate([part.keys for part in draws]),
        np.concatenate([part.numbers + at for part, at in zip(draws, starts, strict=False)]),
        min(part.bound for part in draws),
        int(starts[-1]),
    )
    return _thinned(every, size)


def width_of(rows: Source) -> int:
    """The values in a row, counting each of those in a list."""
    if isinstance(rows, Block):
        return rows.values.shape[1]
    nested = [c.nbytes // (8 * len(c) or 1) for c in rows.columns if pa.types.is_nested(c.type)]
    return len(rows.columns) + sum(nested)


def _thinned(found: Draw, size: int) -> Draw:
    keys, bound = found.keys, found.bound
    if len(keys) > size:
        bound = min(bound, float(np.partition(keys, size)[size]))
    if found.rows is None or len(kept := np.flatnonzero(keys < bound)) == len(keys):
        return found
    return Draw(taken(found.rows, kept), keys[kept], found.numbers[kept], bound, found.total)


def taken(rows: Source, chosen: Array) -> Source:
    """The chosen rows, which still know their places in the user's files."""
    origins = rows.origins and rows.origins.take(chosen)
    if isinstance(rows, Block):
        return replace(rows, values=rows.values[chosen], origins=origins)
    if rows.arrow is None:
        columns = [column.take(chosen) for column in rows.columns]
        lines = np.asarray(rows.lines)[chosen]
        return replace(rows, columns=columns, lines=lines, origins=origins)
    fields = [field.with_type(without_views(field.type)) for field in rows.arrow.schema]
    arrow = rows.arrow.cast(pa.schema(fields, rows.arrow.schema.metadata)).take(chosen)
    return replace(of_arrow(arrow, rows.source, rows.options), origins=origins)


def concatenated(pieces: Sequence[Source]) -> Source:
    """The pieces' rows as one source, with the columns of the first."""
    if len(pieces) == 1:
        return pieces[0]
    first, origins = pieces[0], RowOrigins.joined([p.origins for p in pieces if p.origins])
    if isinstance(first, Block):
        blocks = [piece for piece in pieces if isinstance(piece, Block)]
        width = width_of(first)
        if odd := next((block for block in blocks if width_of(block) != width), None):
            raise ValueError(
                f"{odd.source} has {width_of(odd)} columns, but {first.source} has {width}"
            )
        return replace(first, values=np.concatenate([b.values for b in blocks]), origins=origins)
    tables = [aligned(piece, first) for piece in pieces if isinstance(piece, Table)]
    if first.arrow is not None:
        try:
            rows = pa.concat_tables([table.arrow for table in tables], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"the parts' columns do not agree: {error}") from None
        return replace(of_arrow(rows, first.source, first.options), origins=origins)
    by_column = zip(*(table.columns for table in tables), strict=True)
    chunks = ([chunk for part in parts for chunk in part.chunks] for parts in by_column)
    return replace(
        first,
        columns=[pa.chunked_array(own, pa.string()) for own in chunks],
        lines=np.concatenate([np.asarray(table.lines) for table in tables]),
        flagged=sorted({place for table in tables for place in table.flagged}),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        is_plain_utf8=all(table.is_plain_utf8 for table in tables),
        origins=origins,
    )


def aligned(table: Table, first: Table) -> Table:
    """A table of text with its columns in the order of the first one's."""
    if table.stored or first.stored:
        raise ValueError("several workbooks cannot be read as one; save them as CSV or Parquet")
    if table.arrow is not None or (table.names, table.separator) == (first.names, first.separator):
        return table
    if table.separator != first.separator:  # their decimal marks may then differ too
        raise ValueError(f"{table.source} and {first.source} have different separators")
    ignores = table.options.ignores
    if absent := [name for name in first.names if ignores(name) and table.find(name) is None]:
        blanks = [pa.chunked_array([pa.repeat("", len(table))])] * len(absent)
        names, columns = [*table.names, *absent], [*table.columns, *blanks]
        table = replace(table, headings=names, subheadings=(), columns=columns)
    order = table.positions(first.names)
    others = (name for at, name in enumerate(table.names) if at not in order)
    if extra := [repr(name) for name in others if not ignores(name)]:
        raise ValueError(
            f"{table.source} has the column {listed(extra)}, and {first.source} does not"
        )
    return replace(
        table,
        headings=first.headings,
        subheadings=first.subheadings,
        columns=[table.columns[at] for at in order],
        flagged=[order.index(at) for at in table.flagged if at in order],
    )
