"""Finds the columns that a model was fitted on among those of new rows."""

from collections.abc import Sequence

from covey._types import Array
from covey.inputs.tables.block import Block, Source
from covey.inputs.tables.table import Table, listed
from covey.options import ReadOptions


def matched(
    source: Source, options: ReadOptions, names: Sequence[str], headings: Sequence[str]
) -> tuple[Table, list[int]]:
    """A table, and where these columns are in it: by name, or by place if it has no names."""
    if isinstance(source, Block) and source.values.shape[1] != len(headings):
        check_width(source.values, len(names))
    table = source.as_table(options) if isinstance(source, Block) else source
    was_unnamed = all(name == f"column {at}" for at, name in enumerate(headings, 1))
    if was_unnamed or not any(table.headings):
        if len(table.columns) == len(headings):
            return table, [headings.index(name) for name in names]
        if len(table.columns) == len(names):
            return table, list(range(len(names)))
    places = [table.find(name) for name in names]
    if absent := [repr(name) for name, at in zip(names, places, strict=True) if at is None]:
        raise ValueError(
            f"{table.source} has no column {listed(absent)}, which the clusters were found in"
        )
    found = [place for place in places if place is not None]
    table.refuse_uncalculated(found)
    return table, found


def check_width(values: Array, width: int) -> None:
    if values.shape[1] != width:
        raise ValueError(
            f"the new rows have {values.shape[1]} columns, but the clusters were found in "
            f"{width}; one row has the shape (1, {width})"
        )
