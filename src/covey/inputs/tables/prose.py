"""Tells free text from other cells, and splits it into words."""

import os
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.inputs.tables.cells import is_number

_JUDGED_CELLS, _JUDGED_ITEMS = 100, 20
_PROSE_WORDS = 3  # names and labels have fewer
_READ_CHARACTERS = 4000
_ADDRESS = r"\S+@\S+|\w+://\S+|www\.\S+"
_BETWEEN_WORDS = r"[^\pL\pM\pN']+"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space between words.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
_FILE_NAME = re.compile(
    r"-|\S*/\S*|.*\.(csv|tsv|txt|npy|parquet|xls\w?|ods|gz|bz2|xz|zst|zip)", re.IGNORECASE
)


def words_in(texts: pa.Array | pa.ChunkedArray) -> list[list[str]]:
    """The words at the start of each text, in lower case, but for addresses and those with digits.

    In a script without spaces, each pair of neighbouring characters counts as a word.
    """
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, _READ_CHARACTERS))
    texts = pc.replace_substring_regex(pc.replace_substring(texts, "\u2019", "'"), _ADDRESS, " ")
    return [
        [word for run in runs for word in _split(run.strip("'")) if _is_word(word)]
        for runs in pc.split_pattern_regex(texts, _BETWEEN_WORDS).to_pylist()
    ]


def _split(run: str) -> list[str]:
    if run.isascii():
        return [run]
    parts = _UNSPACED.split(run)
    pairs = [part[at : at + 2] for part in parts[1::2] for at in range(len(part) - 1)]
    return parts[::2] + pairs


def _is_word(run: str) -> bool:
    return len(run) > 1 and (run.isalpha() or not any(map(str.isdigit, run)))


def prose_length(column: pa.ChunkedArray) -> float:
    """The mean number of words in the column's filled cells, or 0 if they are not sentences."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return 0
    step = len(column) // _JUDGED_CELLS + 1
    cells = [cell for at in range(0, len(column), step) if (cell := column[at].as_py())]
    text = " ".join(cells)
    if text.isascii() and len(re.findall("[A-Za-z]+", text)) < _PROSE_WORDS * max(len(cells), 1):
        return 0  # which spares `words_in` a millisecond for each column of a category
    mean = float(np.mean([len(words) for words in words_in(pa.array(cells))]))
    return mean if mean >= _PROSE_WORDS else 0


def are_texts(data: Any) -> bool:
    """Whether this is a list or array of strings that are neither numbers nor names of files."""
    is_array = getattr(data, "ndim", 0) == 1 and getattr(data.dtype, "kind", "") in ("O", "U", "T")
    if not (is_array or isinstance(data, list | tuple)) or hasattr(data, "to_frame"):
        return False
    strings = (item for item in data if isinstance(item, str) and item.strip())
    first = [item for _, item in zip(range(_JUDGED_ITEMS), strings, strict=False)]
    others = sum(is_number(item) or (not is_array and _names_a_file(item)) for item in first)
    return 2 * others < len(first) and not any(isinstance(item, os.PathLike) for item in data)


def _names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text[:_READ_CHARACTERS])) or os.path.exists(text)
