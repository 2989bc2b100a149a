"""Brings Arrow's rarer types to the few that the rest of covey reads."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array
from covey.inputs.tables.as_text import as_text, is_binary, is_list
from covey.inputs.tables.cells import any_match

_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# NumPy's unit for each of pandas' frequencies whose name differs, now or before pandas 2.2.
_PERIOD_UNITS = {"A": "Y", "H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us"}
_PERIOD_UNITS |= {"N": "ns"}
_CONTROL_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"


def with_plain_type(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """The column with no views or extension types but UUIDs. Periods and intervals become text."""
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if pa.types.is_dictionary(kind := column.type) and isinstance(
        kind.value_type, pa.BaseExtensionType
    ):
        column = pa.chunked_array([c.dictionary_decode() for c in column.chunks], kind.value_type)
    if column.type == pa.uuid():
        return column
    # Unless pandas has registered its types, they are named in the field's metadata alone.
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    settings = (field.metadata or {}).get(b"ARROW:extension:metadata", b"")
    if isinstance(kind := column.type, pa.BaseExtensionType):
        name = kind.extension_name
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
    if name == "pandas.period":
        return _periods(column, json.loads(settings)["freq"])
    if name == "pandas.interval":
        return _intervals(column, json.loads(settings)["closed"])
    if name == "arrow.bool8":
        return column.cast(pa.bool_())
    column = column.cast(without_views(column.type))
    return _text_if_it_is(column) if is_binary(column.type) else column


def without_views(kind: pa.DataType) -> pa.DataType:
    """The type without Polars' string and binary views, from which Arrow cannot take rows."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(without_views(field.type))

    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if is_list(kind) and without_views(kind.value_type) != kind.value_type:
        return pa.large_list(inner(kind.value_field))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)


def _text_if_it_is(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decodes bytes that are all text, which is how Hive and Impala store it."""
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:
        return column
    return column if any_match(text, _CONTROL_CHARACTER) else text


def _periods(ordinals: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    encoded = ordinals.combine_chunks().dictionary_encode()
    names = pa.array(_period_names(encoded.dictionary.to_numpy(), frequency), pa.string())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(encoded.indices, names)])


def _period_names(ordinals: Array, frequency: str) -> list[str]:
    """Periods as pandas prints them, from their ordinals, which count from 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit == "Q":
        return [f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}" for ordinal in ordinals.tolist()]
    if unit == "W":
        ends = np.datetime64("1969-12-28") + 7 * ordinals + _WEEK_ENDS.index(anchor or "SUN")
        return [f"{end - 6}/{end}" for end in ends]
    if unit == "B":
        return list(map(str, np.busday_offset(np.datetime64("1970-01-01"), ordinals)))
    starts = ordinals.astype(f"datetime64[{_PERIOD_UNITS.get(unit, unit)}]")
    starts = starts.astype("datetime64[m]") if starts.dtype == "datetime64[h]" else starts
    return [str(start).replace("T", " ") for start in starts]


def _intervals(ends: pa.ChunkedArray, closed: str) -> pa.ChunkedArray:
    """Intervals as text, such as (0, 5]."""
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    left, right = map(as_text, ends.flatten())
    return pc.binary_join_element_wise(opening, left, ", ", right, closing, "")
