"""Writes CSV and TSV."""

import codecs
import re
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from covey import _core
from covey.inputs.tables.as_text import as_text
from covey.outputs.writers.formulas import escape_formulas, text_bytes
from covey.outputs.writers.piece import Piece, blocks, peeked


def write_delimited(
    file: BinaryIO, pieces: Iterable[Piece], separator: str | None, verbatim: bool
) -> None:
    """Writes the rows as UTF-8, by default with the table's own separator."""
    first, pieces = peeked(pieces)
    table = first.table
    has_none = table.separator == " " or (len(table.columns) == 1 and not first.has_decimal_comma)
    separator = separator or ("," if has_none else table.separator)
    lines = partial(_lines, separator=separator, verbatim=verbatim)
    if not table.is_plain_utf8:  # without this mark, Excel takes UTF-8 for a code page
        file.write(codecs.BOM_UTF8)
    file.write(
        lines([pa.chunked_array([cells]) for cells in zip(*first.heading_rows, strict=True)])
    )
    with ThreadPoolExecutor(threads := _core.thread_count()) as pool:
        running: deque[Future[pa.Buffer]] = deque()
        for piece in pieces:
            for *cells, confidence in blocks([*piece.text_columns(), *piece.results]):
                if piece.has_decimal_comma:
                    confidence = _with_comma(confidence)
                    if table.separator != ",":  # a file of text, whose only floats are covey's
                        cells = list(map(_with_comma, cells))
                running.append(pool.submit(lines, [*cells, confidence]))
                if len(running) > threads:
                    file.write(running.popleft().result())
        file.writelines(block.result() for block in running)


def _with_comma(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_float = pa.types.is_floating(column.type)
    return pc.replace_substring(as_text(column), ".", ",") if is_float else column


def _lines(columns: list[pa.ChunkedArray], separator: str, verbatim: bool) -> pa.Buffer:
    # Arrow's own writer would put every cell of text in quotation marks.
    cells = []
    for column in columns:
        text = as_text(column).combine_chunks().fill_null("")
        is_safe = verbatim or pa.types.is_primitive(column.type)
        cells.append(_quoted(text if is_safe else escape_formulas(text), separator))
    rows = pa.concat_arrays([pc.binary_join_element_wise(*cells, separator), pa.array([""])])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer()


def _quoted(text: pa.StringArray, separator: str) -> pa.StringArray:
    letters = text_bytes(text)[1].tobytes()
    if not any(mark.encode() in letters for mark in f'"\r\n{separator}'):
        return text
    inside = pc.replace_substring(text, '"', '""') if b'"' in letters else text
    is_special = pc.match_substring_regex(text, rf'["\r\n{re.escape(separator)}]')
    return pc.if_else(is_special, pc.binary_join_element_wise('"', inside, '"', ""), text)
