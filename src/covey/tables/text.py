"""Reads a table from delimited text."""

import csv
import re
from dataclasses import replace

import charset_normalizer

from covey.tables.layout import table_of
from covey.tables.split import find_separator, split
from covey.tables.table import Hints, Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le"]
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[ ,;]*(?=\r?\n)')  # which tells Excel the separator


def read_text(data: bytes, source: str, hints: Hints) -> Table:
    text, encoding = _decoded(data, source, hints.encoding)
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() :]
    separator = hints.separator or (declared[1] if declared else find_separator(text))
    is_unchanged = encoding == "utf_8" and len(text) == len(data)
    try:
        grid = split(text, separator, data if is_unchanged else None)
    except csv.Error as error:
        raise ValueError(
            f"{source} is not a table: {error}; is a quotation mark unclosed?"
        ) from None
    table = table_of(grid, source, hints, separator)
    notes = ["Took the first row for data; if it is a header, add --header."] * (
        not table.has_header and hints.header is None
    )
    if encoding == "cp1252" and not hints.encoding:
        notes.append("Read the text as Windows-1252; if accents look wrong, give --encoding.")
    is_plain = text.isascii() or (encoding == "utf_8" and not data.startswith(b"\xef\xbb\xbf"))
    return replace(table, notes=notes, is_plain_utf8=is_plain)


def _decoded(data: bytes, source: str, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"cannot read {source} as {encoding}: {error}") from None
    # The first that decodes is taken: guesses are too often wrong for text that is mostly digits.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    ordered = sorted(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    best = next((match for match in ordered if "\0" not in str(match)), None)
    text = str(best)
    if best is None or (best.encoding == "utf_16_le" and "\n" not in text):
        raise ValueError(
            f"{source} is not a table: covey reads CSV, workbooks, Parquet and .npy; "
            "if it is text, name its code page with --encoding"
        )
    if best.encoding == "cp1252" and re.search(r"[^\x00-\x7f]{4}", text):
        raise ValueError(
            f"{source} is neither Unicode nor Western European text; "
            "name its code page with --encoding, such as cp1251 or cp932"
        )
    return text, best.encoding
