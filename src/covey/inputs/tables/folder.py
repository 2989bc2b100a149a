"""Makes one table of several Parquet files, such as the parts in a folder."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from covey.inputs.parquet_folder import part_files
from covey.inputs.tables.arrow import opened_parquet, schema_of
from covey.inputs.tables.metadata import (
    RangeIndex,
    index_positions,
    with_fields,
    without_range_index,
)
from covey.inputs.tables.text_numbers import as_numbers

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Beside these logs lie parts that were since deleted or rewritten.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class PartFile:
    """One file, and what its rows lack to be rows of the whole table."""

    path: Path
    source: str  # as messages name it
    schema: pa.Schema  # of the whole table
    keys: dict[str, pa.Scalar]  # from the names of its folders, such as year=2020
    index: RangeIndex | None

    def completed(self, rows: pa.Table, first: int = 0) -> pa.Table:
        """Rows of this file, from row `first` on, with the columns of the whole table."""
        if not self.index and rows.schema.equals(self.schema):
            return rows.replace_schema_metadata(self.schema.metadata)
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        if self.index:
            columns[self.index.heading(rows.column_names)] = self.index.column(first, len(rows))
        for field in self.schema:
            if field.name not in columns:
                key = self.keys.get(field.name)
                columns[field.name] = (
                    pa.nulls(len(rows), field.type) if key is None else pa.repeat(key, len(rows))
                )
        return pa.table(columns, schema=self.schema)


def parquet_files(names: list[Path]) -> list[PartFile]:
    """The named files and the parts in the named folders, with every column that any has."""
    found = [
        (name, path) for name in names for path in (_parts_in(name) if name.is_dir() else [name])
    ]
    paths = [path for _, path in found]
    schemas, counts = [], []
    for path in paths:
        with opened_parquet(path, str(path)) as file:
            schemas.append(schema_of(file))
            counts.append(file.metadata.num_rows)
    if names == paths[:1]:
        return [PartFile(paths[0].absolute(), str(paths[0]), schemas[0], {}, None)]
    indexes = _range_indexes(schemas, counts)
    schemas = [
        index.stored_in(schema) if index else without_range_index(schema)
        for schema, index in zip(schemas, indexes, strict=True)
    ]
    schema = _unified(schemas, paths)
    keys = _partition_keys([path.relative_to(name) for name, path in found])
    keys = {name: values for name, values in keys.items() if name not in schema.names}
    schema = with_fields(schema, [pa.field(name, values.type) for name, values in keys.items()])
    own_keys = [{name: keys[name][at] for name in keys} for at in range(len(paths))]
    parts = zip(paths, own_keys, indexes, strict=True)
    return [PartFile(path.absolute(), str(path), schema, own, index) for path, own, index in parts]


def _parts_in(folder: Path) -> list[Path]:
    for log, kind in _TABLE_LOGS.items():
        if any(folder.glob(log)):
            raise ValueError(f"{folder} is a table in {kind}'s format; export it as plain Parquet")
    if not (paths := part_files(folder)):
        raise ValueError(f"{folder} is a folder with no Parquet files in it")
    return paths


def _range_indexes(schemas: list[pa.Schema], counts: list[int]) -> list[RangeIndex | None]:
    """Each part's index that must become a column: none, if all of them only count the rows."""
    indexes = list(map(RangeIndex.of, schemas, counts))
    starts = zip(indexes, accumulate(counts, initial=0), strict=False)
    only_count = all(index is None or index.counts_rows(first) for index, first in starts)
    is_stored = any(map(index_positions, schemas))
    return [None] * len(indexes) if only_count and not is_stored else indexes


def _unified(schemas: list[pa.Schema], paths: list[Path]) -> pa.Schema:
    whole = schemas[0]
    for schema, path in zip(schemas, paths, strict=True):
        try:
            whole = pa.unify_schemas([whole, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"{path} does not agree with the parts before it: {error}") from None
    shared = set(whole.names).intersection(*(schema.names for schema in schemas))
    if not shared:
        raise ValueError(f"{paths[0]} and the Parquet files beside it have no column in common")
    fields = [field if field.name in shared else field.with_nullable(True) for field in whole]
    # The part with the most columns has the metadata that describes the most.
    return pa.schema(fields, max(schemas, key=len).metadata)


def _partition_keys(paths: list[Path]) -> dict[str, pa.ChunkedArray]:
    """For each key of folders named key=value, its value for each path."""
    pairs = []
    for path in paths:
        names = (name.partition("=") for name in path.parent.parts if "=" in name)
        pairs.append({unquote(key): unquote(value) for key, _, value in names})
    keys = {}
    for name in dict.fromkeys(name for found in pairs for name in found):
        values = [None if found.get(name) == _NO_VALUE else found.get(name) for found in pairs]
        keys[name] = as_numbers(pa.chunked_array([values], pa.string()), name)
    return keys
