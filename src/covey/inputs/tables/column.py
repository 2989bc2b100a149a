"""One column of a table, as covey understands it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey._types import Array, Labels, Mask
from covey.inputs.tables.table import listed

Kind = Literal[
    "number",
    "category",
    "id",
    "code",
    "text",
    "date",
    "constant",
    "empty",
    "ignored",
    "truth",
    "weights",
]
Use = Literal[
    "plain",
    "standard",
    "log",
    "one_unit",
    "share",
    "steps",
    "cycle",
    "one_hot",
    "embedded",
    "latitude",
    "longitude",
]

_MOST_NAMED = 200
_USES = {
    "plain": "as it is",
    "standard": "standardised",
    "log": "log scale, standardised",
    "one_unit": "on one scale with the columns in its unit",
    "share": "share of the row's total, on a log scale",
    "steps": "its levels in order, as steps from 1",
    "cycle": "wraps round",
    "one_hot": "one flag for each level",
    "embedded": "turned into vectors",
    "latitude": "the latitude on the globe",
    "longitude": "the longitude on the globe",
}
_UNUSED = {
    "number": "describes the clusters",
    "category": "describes the clusters",
    "code": "left out: codes, not amounts",
    "text": "left out: names or free text",
    "truth": "left out, and scored against",
    "weights": "weighs the rows",
}
_WHY_UNUSED = {
    "number": "not among `columns`",
    "category": "not among `columns`",
    "id": "ids",
    "code": "codes, not amounts",
    "text": "names or free text",
    "date": "dates",
}


@dataclass(frozen=True)
class Column:
    """A parsed column: `values` in its own units with NaN if missing, or `codes` into `levels`."""

    name: str
    kind: Kind
    values: Array | None = None
    codes: Labels | None = None
    levels: tuple[str, ...] = ()
    unit: str = ""  # the currency or per cent sign
    sentinels: tuple[float, ...] = ()  # the likes of -999, which mean a missing value
    has_decimal_comma: bool = False
    use: Use | None = None  # how it enters the fit, if it does
    is_ordered: bool = False  # its levels are steps on a scale
    is_worded: bool = False  # its `values` are the numbers of those steps
    is_tick_box: bool = False  # its last level stands for a blank cell
    period: float = 0  # after which an hour or an angle wraps round
    reason: str = ""  # why a number or a category only describes the clusters
    remark: str = ""
    note: str = ""  # what was assumed in reading it, for the summary

    @property
    def known(self) -> Mask:
        """The rows that have a value."""
        return ~np.isnan(self.values) if self.values is not None else np.asarray(self.codes) >= 0

    @property
    def start(self) -> float:
        """Where the turn of an hour or an angle begins: at 0, or half a turn before."""
        return -self.period / 2 if np.nanmin(np.asarray(self.values)) < 0 else 0.0

    @property
    def treatment(self) -> str:
        done = _USES[self.use] if self.use else _UNUSED.get(self.kind, "left out")
        return "; ".join(filter(None, (done, self.reason, self.remark)))

    @property
    def why_unused(self) -> str:
        return self.reason or _WHY_UNUSED.get(self.kind, self.kind)


def left_out_notes(columns: Iterable[Column]) -> list[str]:
    """A line for each reason why columns do not shape the clusters, but for the user's own."""
    names = defaultdict(list)
    for column in columns:
        if not column.use and column.kind not in ("ignored", "truth", "weights"):
            names[column.why_unused].append(repr(column.name))
    return [f"Left out ({why}): {listed(some, _MOST_NAMED)}." for why, some in names.items()]
