"""What pandas and Spark say of a Parquet file's columns, in its metadata."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_PANDAS = b"pandas"
SPARK = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"int32": "integer", "int64": "long", "double": "double", "string": "string"}
_UNNAMED_INDEX = "__index_level_0__"


def index_positions(schema: pa.Schema) -> tuple[int, ...]:
    """The columns that hold pandas' index."""
    levels = _record(schema, _PANDAS).get("index_columns", [])
    return tuple(position for position, name in enumerate(schema.names) if name in levels)


class RangeIndex:
    """An index of evenly spaced numbers, which pandas keeps in the metadata alone."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.name: str | None = None if record["name"] is None else str(record["name"])
        self.numbers = range(record["start"], record["stop"], record["step"])

    @classmethod
    def of(cls, schema: pa.Schema, count: int) -> "RangeIndex | None":
        """The index of a file of `count` rows. One of another length is from a larger table."""
        levels = _record(schema, _PANDAS).get("index_columns", [])
        found = (cls(level) for level in levels if isinstance(level, dict))
        return next((index for index in found if len(index.numbers) == count), None)

    def counts_rows(self, first: int = 0) -> bool:
        """Whether it says no more than where each row is, counted from 0 or from `first`."""
        return self.name is None and self.numbers.step == 1 and self.numbers.start in (0, first)

    def heading(self, taken: Sequence[str]) -> str:
        return _UNNAMED_INDEX if self.name is None or self.name in taken else self.name

    def column(self, first: int, count: int) -> pa.ChunkedArray:
        numbers = self.numbers[first : first + count]
        return pa.chunked_array([np.arange(numbers.start, numbers.stop, numbers.step)])

    def stored_in(self, schema: pa.Schema) -> pa.Schema:
        """The schema with a last column for this index."""
        field, record = pa.field(self.heading(schema.names), pa.int64()), _record(schema, _PANDAS)
        record["index_columns"] = [field.name]
        record["columns"].append(_pandas_column(field) | {"name": self.name})
        return _with_record(schema.append(field), _PANDAS, record)


def without_range_index(schema: pa.Schema) -> pa.Schema:
    if record := _record(schema, _PANDAS):
        record["index_columns"] = [x for x in record["index_columns"] if isinstance(x, str)]
        return _with_record(schema, _PANDAS, record)
    return schema


def with_fields(schema: pa.Schema, fields: Sequence[pa.Field]) -> pa.Schema:
    """The schema with more columns of numbers or text, which pandas and Spark will see."""
    schema = pa.schema([*schema, *fields], schema.metadata)
    if record := _record(schema, _PANDAS):
        names, levels = {field.name for field in fields}, record.get("column_indexes", [])
        record["columns"] = [c for c in record["columns"] if c.get("field_name") not in names]
        record["columns"] += [_pandas_column(field, len(levels)) for field in fields]
        for level in levels:  # pandas would turn the new headings into numbers, as it does the rest
            if level["pandas_type"] != "unicode":
                level.update(pandas_type="unicode", numpy_type="object", metadata=None)
        schema = _with_record(schema, _PANDAS, record)
    if record := _record(schema, SPARK):  # Spark reads only the columns that are listed here
        record["fields"] += [
            {"name": f.name, "type": _SPARK_TYPES[str(f.type)], "nullable": True, "metadata": {}}
            for f in fields
        ]
        schema = _with_record(schema, SPARK, record)
    return schema


def _pandas_column(field: pa.Field, heading_levels: int = 1) -> dict[str, Any]:
    is_text = field.type == pa.string()
    dtype = "object" if is_text else np.dtype(str(field.type)).name
    padded = (field.name, *[""] * (heading_levels - 1))
    return {
        "name": str(padded) if heading_levels > 1 else field.name,
        "field_name": field.name,
        "pandas_type": "unicode" if is_text else dtype,
        "numpy_type": dtype,
        "metadata": None,
    }


def _record(schema: pa.Schema, key: bytes) -> dict[str, Any]:
    """Parses pandas' or Spark's JSON; empty if it is absent or damaged, as it is optional."""
    try:
        record = json.loads((schema.metadata or {}).get(key, b"{}"))
    except ValueError:
        return {}
    needed = {"index_columns", "columns"} if key == _PANDAS else {"fields"}
    return record if isinstance(record, dict) and needed <= record.keys() else {}


def _with_record(schema: pa.Schema, key: bytes, record: dict[str, Any]) -> pa.Schema:
    return schema.with_metadata({**schema.metadata, key: json.dumps(record)})
