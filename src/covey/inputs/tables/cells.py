"""What the text of a cell means: a missing value, or a number in one of two spellings."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

MISSING_WORDS = frozenset(
    {"", "?", ":", "-", "--", "---", ".", "..", "...", "\u2013", "\u2014", "\\n", "<na>"}
    | {"na", "n/a", "n.a.", "n/d", "n.d.", "k.a.", "nan", "-nan", "nat", "null", "none", "nil"}
    | {"missing", "unknown", "not available", "not applicable", "no data", "tbd", "(blank)"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)

SIGNS = "$€£¥₹₩₽₺₪%"
UNIT = re.compile(
    rf"(?:US|R|A|C)?[{SIGNS}]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
)
SPACES = " '\u2019"
_LONGEST_NUMBER = 1000  # characters; a giant cell is not worth a look


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?:[{thousands}{SPACES}][0-9]{{2,3}})*[{thousands}{SPACES}][0-9]{{3}}"
    )
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return re.compile(rf"[+-]?{digits}(?:[eE][+-]?[0-9]+)?")


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", "," + SPACES),
    ",": str.maketrans(",", ".", "." + SPACES),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS


def number(cell: str, decimal: str) -> float | None:
    """The cell's value with `decimal` as the decimal mark, or None if it is then no number."""
    if not SPELLINGS[decimal].fullmatch(cell):
        cell = UNIT.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-").strip()
        if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
            cell = "-" + cell[1:-1].strip()
        cell = re.sub(r"^([+-]) +", r"\1", cell)
        if not SPELLINGS[decimal].fullmatch(cell):
            return None
    return float(cell.translate(_TO_PLAIN[decimal]))


def is_number(cell: str) -> bool:
    return len(cell) < _LONGEST_NUMBER and any(number(cell, mark) is not None for mark in ".,")


def is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*(19|20)[0-9]{2}\s*", cell))


def is_timestamp(cell: str) -> bool:
    return bool(re.match(r"\s*(\d+[-/.]\d+[-/.]\d|\d+:\d\d)", cell))


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def any_match(text: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """Whether the regular expression is found in any cell."""
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def is_blank(text: pa.ChunkedArray) -> bool:
    return not pc.any(pc.not_equal(text, "")).as_py()
