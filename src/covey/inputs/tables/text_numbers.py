"""Turns a column of text into numbers for a typed format, where that loses nothing."""

import pyarrow as pa
import pyarrow.compute as pc

from covey.inputs.tables.cells import SPELLINGS, any_match
from covey.inputs.tables.identifiers import names_an_id, words_of

# No leading zero or plus sign, 15 digits at most if whole, and exponents only as programs print
# them: 1e-05 is a number, but 1e5 may be a code.
_PLAIN = r"^(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?|-?[0-9](\.[0-9]+)?[eE][+-][012]?[0-9]{1,2})?$"
_FLOAT_DIGITS = 17
_TOO_PRECISE = rf"^[^eE]*[1-9](\.?[0-9]){{{_FLOAT_DIGITS - 1},}}\.?[1-9]"
_PADDED = r"\.[0-9]+0$"  # 2.0 is how a float is printed, but 2.10 is not
_FEW_VALUES = 2
_CODE_WORDS = {"version", "release", "revision", "section", "chapter", "clause", "paragraph"}


def as_numbers(
    text: pa.ChunkedArray, heading: str, has_decimal_comma: bool = False
) -> pa.ChunkedArray:
    """A column of plain numbers as numbers, with null for an empty cell. Any other is unchanged."""
    plain = text
    if has_decimal_comma and not any_match(text, r"\."):
        plain = pc.replace_substring(text, ",", ".")
    elif has_decimal_comma and _all(text, f"^({SPELLINGS[','].pattern})?$"):
        return text  # its points mark thousands
    if not _all(plain, _PLAIN):
        return text
    plain = pc.if_else(pc.equal(plain, ""), None, plain)
    if not any_match(plain, "[.eE]"):
        return plain.cast(pa.int64())
    if any_match(plain.filter(pc.greater(pc.binary_length(plain), _FLOAT_DIGITS)), _TOO_PRECISE):
        return text
    if any_match(plain.filter(pc.ends_with(plain, "0")), _PADDED) and not _are_amounts(
        plain, heading
    ):
        return text
    return plain.cast(pa.float64())


def _are_amounts(cells: pa.ChunkedArray, heading: str) -> bool:
    """Whether zeros at the end only fill a fixed number of decimals, as in 1.10 beside 2.35.

    1.10 is a code beside 1.9 or 1.1, as one of two values that repeat, or if the heading says so.
    """
    if names_an_id(heading) or _CODE_WORDS.intersection(words_of(heading)):
        return False
    points = pc.find_substring(cells := cells.drop_null(), ".")
    decimals = pc.subtract(pc.binary_length(cells), points).filter(pc.greater_equal(points, 0))
    repeats = len(pc.unique(cells)) <= min(_FEW_VALUES, len(cells) // 4)
    return len(pc.unique(decimals)) == 1 and not repeats


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())
