"""Converts typed cells to text and to JSON, with nothing lost."""

import json
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from covey.inputs.tables.cells import any_match

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell as it would be typed; null stays null."""
    if column.type == pa.string():
        return column
    return pa.chunked_array(map(_text, column.chunks), pa.string())


def json_values(cells: pa.Array) -> list[Any]:
    """Each cell as JSON would hold it, or else as text. NaN is null."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return json_values(cells.dictionary_decode())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_union(kind):
        return cells.to_pylist()
    if pa.types.is_floating(kind):
        values = widened(cells).to_pylist()
        return [x if x is None or math.isfinite(x) else str(x) if x == x else None for x in values]
    if pa.types.is_struct(kind):
        fields = dict(zip(kind.names, map(json_values, cells.flatten()), strict=True))
        return [
            {name: values[row] for name, values in fields.items()} if is_valid else None
            for row, is_valid in enumerate(cells.is_valid().to_pylist())
        ]
    if pa.types.is_map(kind):
        entries = pa.struct([kind.key_field, kind.item_field])
        return [
            None if cell is None else {str(key): value for key, value in map(dict.values, cell)}
            for cell in json_values(cells.cast(pa.list_(entries)))
        ]
    if is_list(kind):
        items = iter(json_values(cells.flatten()))
        lengths = pc.list_value_length(cells).to_pylist()
        return [None if length is None else list(islice(items, length)) for length in lengths]
    return _text(cells).to_pylist()


def is_binary(kind: pa.DataType) -> bool:
    is_sized = pa.types.is_fixed_size_binary(kind) and not pa.types.is_decimal(kind)
    return is_sized or kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists | pa.ListViewType | pa.LargeListViewType)


def _text(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _text(cells.dictionary_decode())
    if kind == pa.uuid():
        return _each(cells.to_pylist(), str)
    if isinstance(kind, pa.BaseExtensionType):
        return _text(cells.storage)
    if is_binary(kind):
        return _each(cells.to_pylist(), lambda cell: f"0x{cell.hex()}")
    if pa.types.is_duration(kind):
        return _duration_text(cells)
    if pa.types.is_struct(kind) or pa.types.is_map(kind) or is_list(kind):
        return _each(json_values(cells), partial(json.dumps, ensure_ascii=False))
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # such as a zone that the system lacks
        return _each(cells.to_pylist(), str)
    if pa.types.is_decimal(kind) and any_match(text, "E"):
        return _each(text.to_pylist(), lambda cell: f"{Decimal(cell):f}")
    return text


def widened(floats: pa.Array) -> pa.Array:
    """Casts to 64-bit floats that print the same: a narrow 1.1 is not 1.100000023841858."""
    return floats if floats.type == pa.float64() else floats.cast(pa.string()).cast(pa.float64())


def _each(cells: list[Any], spell: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if cell is None else spell(cell) for cell in cells], pa.string())


def _duration_text(cells: pa.Array) -> pa.Array:
    """Durations as text such as 26:01:30.5, which pandas and spreadsheets both read."""
    ticks, per_second = cells.cast(pa.int64()), _TICKS_PER_SECOND[cells.type.unit]
    hours = pc.divide(size := pc.abs(ticks), 3600 * per_second)
    rest = pc.subtract(size, pc.multiply(hours, 3600 * per_second))
    clock = pc.multiply(rest, 10**9 // per_second).cast(pa.time64("ns")).cast(pa.string())
    return pc.binary_join_element_wise(
        pc.if_else(pc.less(ticks, 0), "-", ""),
        pc.ascii_lpad(hours.cast(pa.string()), 2, "0"),
        pc.ascii_rtrim(pc.ascii_rtrim(pc.binary_replace_slice(clock, 0, 2, ""), "0"), "."),
        "",
    )
