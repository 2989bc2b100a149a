"""One column of a table, as covey understands it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey._types import Array, Labels, Mask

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
Use = Literal["plain", "standard", "log", "one_unit", "one_hot", "latitude", "longitude"]

_USES = {
    "plain": "as it is",
    "standard": "standardised",
    "log": "log scale, standardised",
    "one_unit": "on one scale with the columns in its unit",
    "one_hot": "one flag for each level",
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
    reason: str = ""  # why a number or a category only describes the clusters
    remark: str = ""
    note: str = ""  # what was assumed in reading it, for the summary

    @property
    def known(self) -> Mask:
        """The rows that have a value."""
        return ~np.isnan(self.values) if self.values is not None else np.asarray(self.codes) >= 0

    @property
    def treatment(self) -> str:
        done = _USES[self.use] if self.use else _UNUSED.get(self.kind, "left out")
        return "; ".join(filter(None, (done, self.reason, self.remark)))
