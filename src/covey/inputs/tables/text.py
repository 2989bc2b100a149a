"""Reads a table from delimited text."""

import csv
import re
from dataclasses import replace

import charset_normalizer

from covey.inputs.tables.layout import table_of
from covey.inputs.tables.split import find_separator, first_rows, split
from covey.inputs.tables.table import Table
from covey.options import ReadOptions

MOST_COLUMNS = 100_000
HEAD_BYTES = 2**24

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[ ,;]*(?=[\r\n])')  # which tells Excel the separator


def read_text(data: bytes, source: str, options: ReadOptions) -> Table:
    text, encoding = _decoded(data, source, options.encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() :]
    separator = options.separator or (declared[1] if declared else find_separator(text))
    _check_width(text, separator, source)
    is_unchanged = encoding == "utf_8" and len(text) == len(data)
    try:
        grid = split(text, separator, data if is_unchanged else None)
    except csv.Error as error:
        raise ValueError(f"{source} is not a table: {error}") from None
    table = table_of(grid, source, options, separator)
    notes = list(table.notes)
    if encoding == "cp1252" and not options.encoding:
        notes.append("Read the text as Windows-1252; if accents look wrong, give `encoding`.")
    is_plain = text.isascii() or (encoding == "utf_8" and not data.startswith(b"\xef\xbb\xbf"))
    return replace(table, notes=notes, is_plain_utf8=is_plain)


def check_head(head: bytes, source: str, options: ReadOptions) -> None:
    """Refuses a large file by its first `HEAD_BYTES` if its rows are too long."""
    if max(head.rfind(b"\n"), head.rfind(b"\r")) < HEAD_BYTES // 2:
        raise ValueError(
            f"{source} has a row over the limit of {MOST_COLUMNS:,} columns "
            f"or {HEAD_BYTES // 2 >> 20} MiB"
        )
    text = head.replace(b"\0", b"").decode("latin-1")  # right for ASCII, which is all that counts
    _check_width(text, options.separator or find_separator(text), source)


def _check_width(text: str, separator: str, source: str) -> None:
    if any(len(cells) > MOST_COLUMNS for cells in first_rows(text, separator)):
        raise ValueError(f"{source} is over the limit of {MOST_COLUMNS:,} columns")


def _decoded(data: bytes, source: str, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"cannot read {source} as {encoding}: {error}") from None
    # Scores are often wrong for text that is mostly digits. With next to nothing to score,
    # the first encoding that decodes it all is taken.
    best = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_16", "utf_16_le"] if b"\0" in data else ["utf_8", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    text = str(best)
    if best is None or "\0" in text or (b"\0" in data and not re.search("[\r\n]", text)):
        raise ValueError(
            f"{source} is not a table: covey reads CSV, workbooks, Parquet and .npy; "
            "if it is text, name its code page with `encoding`"
        )
    if best.encoding == "cp1252" and re.search(r"[^\x00-\x7f]{4}", text):
        raise ValueError(
            f"{source} is neither Unicode nor Western European text; "
            "name its code page with `encoding`, such as cp1251 or cp932"
        )
    return text, best.encoding
