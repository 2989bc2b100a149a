"""The status flags that statistical offices put after values, as in `12.3 b` or `: c`."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from covey.inputs.tables.cells import any_match, is_number

# Eurostat's letters. The k and m of 5 k and 3 m are not among them; a colon may have any.
FLAGGED = re.compile(r"^\s*(?:([-+]?[0-9][0-9., ]*?) +[bcdefinprsuz]{1,4}|: *[@|a-zA-Z]{1,4})\s*$")
_PERIOD = re.compile(r"\s*(19|20)\d\d(\W*[A-Z]?[\d-]+D?\d*)?\s*")


def find_flagged(
    headings: Sequence[str], columns: Sequence[pa.ChunkedArray], sample: list[list[str]]
) -> list[int]:
    """The positions of the columns with flags.

    The same letters may be units, as in `30 s` or `2 b`. They are flags only under the heading of
    a period, or among bare numbers in a table that writes a colon for a missing value.
    """
    positions = {at for at, heading in enumerate(headings) if _PERIOD.fullmatch(heading)}
    if any(cell.strip()[:2] in (":", ": ") for cells in sample for cell in cells):
        cells_by_position = enumerate(zip(*sample, strict=False))
        positions |= {at for at, cells in cells_by_position if any(map(is_number, cells))}
    return [
        at
        for at in sorted(positions)
        if pc.any(pc.match_substring(columns[at], " ")).as_py()  # far quicker to rule out
        and any_match(columns[at], FLAGGED.pattern)
    ]


def without_flags(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(column, FLAGGED.pattern, r"\1")
