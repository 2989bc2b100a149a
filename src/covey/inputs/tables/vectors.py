"""A column of lists, such as embeddings, which is clustered alone."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array
from covey.inputs.tables.table import Table
from covey.rows.checks import as_rows

_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType


def vector_place(table: Table, asked: Sequence[str], unread: Sequence[str] = ()) -> int | None:
    """The column of lists that is asked for, or else the only one that holds floats."""
    left_out, named = table.places(unread), table.places(asked)
    places = [at for at in named or range(len(table.columns)) if at not in left_out]
    lists = [at for at in places if isinstance(table.columns[at].type, _LISTS)]
    if lists and len(named) > 1:
        raise ValueError(f"{table.names[lists[0]]!r} holds lists, which are clustered alone")
    if not named:
        lists = [at for at in lists if pa.types.is_floating(table.columns[at].type.value_type)]
    return lists[0] if len(lists) == 1 else None


def vectors_at(table: Table, place: int) -> Array:
    column = table.columns[place].combine_chunks()
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))):
        fault = "the lists differ in length" if lengths[odd[0]] else "the list is empty or missing"
        raise ValueError(f"{table.where(int(odd[0]), place)}: {fault}")
    return as_rows(column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1))
