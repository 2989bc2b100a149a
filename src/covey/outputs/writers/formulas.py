"""Keeps a spreadsheet from running the text of a CSV file."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array
from covey.inputs.tables.cells import SPELLINGS, is_missing, is_number
from covey.inputs.tables.flags import FLAGGED

# With their full-width and small forms, which East Asian spreadsheets accept.
_SIGN = "[-=+@\uff0d\uff1d\uff0b\uff20\ufe63\ufe66\ufe62\ufe6b]"
_BLANK = r"[\pZ\p{Cc}\p{Cf}]*"
_FORMULA = rf"^([\t\r]|{_BLANK}{_SIGN})"
_USUAL_NUMBER = "|".join(spelling.pattern for spelling in SPELLINGS.values())
_HARMLESS = rf"^( *{_SIGN} *|{_USUAL_NUMBER}|(?i:[+-](inf|infinity|nan)))$|{FLAGGED.pattern}"
_MAY_START_FORMULA = np.array([byte in b"-=+@" or not 32 < byte < 127 for byte in range(256)])


def escape_formulas(text: pa.StringArray) -> pa.StringArray:
    """Puts an apostrophe before each cell that would be run, but not numbers or lone signs."""
    offsets, letters = text_bytes(text)
    if not len(letters):
        return text
    first_bytes = letters.take(offsets[:-1], mode="clip")
    if not (is_suspect := _MAY_START_FORMULA[first_bytes] & (offsets[1:] > offsets[:-1])).any():
        return text
    suspects = text.filter(is_suspect)
    with suppress(pa.ArrowInvalid):  # most often they are all negative numbers
        suspects[0].cast(pa.float64())  # failing on every cell would be slow
        suspects.cast(pa.float64())
        return text
    suspects = pc.unique(suspects)
    suspects = suspects.filter(pc.match_substring_regex(suspects, _FORMULA))
    suspects = suspects.filter(pc.invert(pc.match_substring_regex(suspects, _HARMLESS)))
    if not (live := list(filter(_is_live, suspects.to_pylist()))):
        return text
    is_live = pc.is_in(text, pa.array(live))
    return pc.if_else(is_live, pc.binary_join_element_wise("'", text, ""), text)


def text_bytes(text: pa.StringArray) -> tuple[Array, Array]:
    """Where each cell starts and the last one ends, in the bytes of all of them."""
    _, starts, letters = text.buffers()
    offsets = np.frombuffer(starts, np.int32, len(text) + 1, 4 * text.offset)
    return offsets - offsets[0], np.frombuffer(letters or b"", np.uint8)[offsets[0] : offsets[-1]]


def _is_live(cell: str) -> bool:
    """Whether to escape a suspect. A missing value such as -- must still read as one."""
    return not is_number(cell) and not (cell.startswith("-") and is_missing(cell))
