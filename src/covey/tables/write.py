"""Writes every row with its cells unchanged, and its results beside them."""

import codecs
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey import _core
from covey._types import Floats, Labels
from covey.dataset import Batch
from covey.files import replacing
from covey.tables.as_text import as_text

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".geojson", ".npy")
_BATCH_CELLS = 1 << 19
# What a number can hold with nothing lost: no leading zero, and at most 15 digits if whole.
_PLAIN_NUMBER = r"^(-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?)?$"


def check_table_name(path: Path | None, has_places: bool = False) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_SUFFIXES)}")
    if path and path.suffix.lower() == ".geojson" and not has_places:
        raise ValueError(f"cannot write {path}: GeoJSON needs places, from --lat and --lon")


def write_labelled(path: Path, batch: Batch, labels: Labels, confidence: Floats) -> None:
    """A row whose confidence is NaN could not be labelled, and gets empty cells."""
    suffix, table = path.suffix.lower(), batch.table
    with replacing(path) as file:
        if suffix == ".npy":
            return np.save(file, labels)
        columns = list(table.columns) if table else []
        names = list(table.names) if table else []
        stored = table.stored if table else ()
        if batch.images is not None:
            keys = list(map(_as_cell, batch.files)) or np.arange(len(labels))
            columns, names = [pa.chunked_array([keys])], ["file" if batch.files else "image"]
        for name in ("cluster", "confidence"):
            names.append(_unused(name, names))
        headings = (table.headings if table and any(table.headings) else names[:-2]) + names[-2:]
        added = [
            pa.chunked_array([pa.array(part, mask=np.isnan(confidence))])
            for part in (labels, confidence.round(6))
        ]
        if suffix in (".csv", ".tsv", ".txt"):
            separator = table.separator if table and table.separator != " " else ","
            if batch.has_decimal_comma:
                added[1] = pc.replace_substring(as_text(added[1]), ".", ",")
            # Excel takes UTF-8 for a code page unless it has this mark.
            is_plain = table.is_plain_utf8 if table else str(batch.files).isascii()
            file.write(b"" if is_plain else codecs.BOM_UTF8)
            separator = "\t" if suffix == ".tsv" else separator
            columns = [column.as_text() for column in stored] or columns
            return _write_text(file, headings, columns + added, separator)

        if stored and suffix != ".xlsx":
            columns = [column.as_typed(may_mix=suffix == ".geojson") for column in stored]
        elif not stored and table and table.lines is not None:
            columns = list(map(_typed, columns))
        if suffix == ".parquet":
            from pyarrow import parquet

            is_unique = all(headings) and len(set(headings)) == len(headings)
            parquet.write_table(pa.table(columns + added, headings if is_unique else names), file)
        elif suffix == ".geojson":
            assert batch.places is not None
            _write_geojson(file, names, _rows(columns + added), batch.places)
        else:
            from covey.tables.workbook.write import write_workbook

            more = [[*row, "", ""] for row in table.subheadings] if table else []
            write_workbook(file, [headings, *more], columns + added, stored)


def _as_cell(file: Path) -> str:
    """A name that a spreadsheet would take for a formula is led by its folder."""
    name = str(file).encode(errors="backslashreplace").decode()
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _unused(name: str, taken: list[str]) -> str:
    folded = {other.casefold() for other in taken}
    options = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(option for option in options if option not in folded)


def _batches(columns: list[pa.ChunkedArray]) -> Iterator[list[pa.ChunkedArray]]:
    step = max(_BATCH_CELLS // len(columns), 1)
    for start in range(0, len(columns[0]), step):
        yield [column[start : start + step] for column in columns]


def _rows(columns: list[pa.ChunkedArray]) -> Iterator[tuple[Any, ...]]:
    for batch in _batches(columns):
        yield from zip(*(column.to_pylist() for column in batch), strict=True)


def _typed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of plain numbers as numbers; any other stays text."""
    if not pc.all(pc.match_substring_regex(text, _PLAIN_NUMBER)).as_py():
        return text
    is_whole = not pc.any(pc.match_substring(text, ".")).as_py()
    return pc.if_else(pc.equal(text, ""), None, text).cast(pa.int64() if is_whole else pa.float64())


def _write_text(
    file: BinaryIO, headings: list[str], columns: list[pa.ChunkedArray], separator: str
) -> None:
    # Arrow's own writer would put every cell of text in quotation marks.
    special = re.compile(rf'["\r\n{re.escape(separator)}]')

    def quoted(column: pa.ChunkedArray) -> pa.Array:
        text = as_text(column).combine_chunks().fill_null("")
        letters = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if not any(mark.encode() in letters for mark in f'"\r\n{separator}'):
            return text
        inside = pc.replace_substring(text, '"', '""') if b'"' in letters else text
        wrapped = pc.binary_join_element_wise('"', inside, '"', "")
        return pc.if_else(pc.match_substring_regex(text, special.pattern), wrapped, text)

    def lines(batch: list[pa.ChunkedArray]) -> pa.Buffer:
        rows = pc.binary_join_element_wise(*map(quoted, batch), separator)
        return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer()

    batches = [[pa.chunked_array([[heading]]) for heading in headings], *_batches(columns)]
    with ThreadPoolExecutor(_core.thread_count()) as pool:
        for text in pool.map(lines, batches):
            file.writelines([text, b"\n"])


def _write_geojson(
    file: BinaryIO, names: list[str], rows: Iterator[tuple[Any, ...]], places: Floats
) -> None:
    """RFC 7946: longitude comes first, and a row with no place has a null geometry."""
    file.write(b'{"type": "FeatureCollection", "features": [')
    for row, (cells, (latitude, longitude)) in enumerate(zip(rows, places.tolist(), strict=True)):
        point = [longitude - 360 if longitude > 180 else longitude, latitude]
        is_known = not np.isnan(latitude + longitude)
        feature = {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point} if is_known else None,
            "properties": {
                name: None if isinstance(cell, float) and not np.isfinite(cell) else cell
                for name, cell in zip(names, cells, strict=True)
            },
        }
        text = json.dumps(feature, ensure_ascii=False, default=str)
        file.write(f"{',' * (row > 0)}\n{text}".encode())
    file.write(b"\n]}\n")
