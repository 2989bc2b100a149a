"""Rows made ready for clustering, with what is needed to prepare more of them the same way."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from covey._types import Array, Floats, Labels, Mask
from covey.metrics import scores_against

if TYPE_CHECKING:
    from covey.inputs.tables.table import Hints, Table

Kind = Literal[
    "number", "category", "id", "code", "text", "date", "constant", "empty", "ignored", "truth"
]

_UNUSED = {
    "number": "describes the clusters",
    "category": "describes the clusters",
    "code": "left out: codes, not amounts",
    "text": "left out: names or free text",
    "truth": "left out, and scored against",
}


@dataclass(frozen=True)
class Column:
    """One column in its own units: `values` with NaN for a gap, or `codes` into `levels`."""

    name: str
    kind: Kind
    values: Array | None = None
    codes: Labels | None = None
    levels: tuple[str, ...] = ()
    unit: str = ""
    stand_ins: tuple[float, ...] = ()  # the likes of -999
    has_decimal_comma: bool = False
    use: str = ""  # how it enters the fit, if it does
    remark: str = ""
    note: str = ""  # what was assumed in reading it, for the summary

    @property
    def treatment(self) -> str:
        done = self.use or _UNUSED.get(self.kind, "left out")
        return f"{done}; {self.remark}" if self.remark else done


class Origin(NamedTuple):
    """The file and page, from 1, that an image came from. `error` says why it is unreadable."""

    file: Path
    page: int
    error: str | None = None

    @property
    def failure(self) -> str:
        page = f"page {self.page:,} of " if self.page > 1 else ""
        return f"cannot read {page}{self.file}: {self.error}"


@dataclass(frozen=True)
class Batch:
    """Prepared rows, with NaN for a gap. `doubt` says why they seem to be on another scale."""

    values: Array
    table: "Table | None" = None
    places: Floats | None = None
    has_decimal_comma: bool = False
    doubt: str | None = None
    images: Array | None = None  # if that is what the rows stand for
    origins: tuple[Origin, ...] = ()  # an unreadable picture has one, but no row or image

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(origin.file for origin in self.origins)

    @property
    def pages(self) -> list[int]:
        """Empty unless some file has several."""
        pages = [origin.page for origin in self.origins]
        return pages if max(pages, default=1) > 1 else []

    @property
    def readable(self) -> Mask | None:
        """Which origins have a row; None if all do."""
        readable = np.array([origin.error is None for origin in self.origins], bool)
        return None if readable.all() else readable

    @property
    def pixel_range(self) -> tuple[float, float]:
        """Black and white."""
        assert self.images is not None
        if self.images.ndim == 4:
            return 0, 255 if self.images.dtype == np.uint8 else float(self.images.max())
        return float(self.images.min()), float(self.images.max())


def for_every_row(found: Array, usable: Mask | None, otherwise: float) -> Array:
    """Spreads the usable rows' results over all rows."""
    if usable is None:
        return found
    every = np.full(len(usable), otherwise, found.dtype)
    every[usable] = found
    return every


class Preparation(Protocol):
    @property
    def width(self) -> int:
        """The columns of a prepared row."""

    @property
    def names(self) -> list[str]:
        """What the columns of `original` are."""

    def prepared(self, data: Any, hints: "Hints") -> Batch: ...

    def original(self, points: Floats) -> Floats:
        """Prepared points in the user's units."""


@dataclass(frozen=True)
class Dataset:
    """`values` has the usable rows alone, with their gaps filled."""

    values: Array
    preparation: Preparation
    batch: Batch
    columns: list[Column] = field(default_factory=list)
    usable: Mask | None = None  # None if all are
    gapped: Array | None = None  # the numbers, in `values`, of rows that had gaps
    truth: Labels | None = None  # -2 where it is unknown
    truth_names: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def scores(self, labels: Labels) -> dict[str, float]:
        """How the usable rows' labels agree with the truth, where that is known."""
        if self.truth is None:
            return {}
        truth = self.truth if self.usable is None else self.truth[self.usable]
        return scores_against(truth[truth > -2], labels[truth > -2])

    def confusion(self, labels: Labels) -> Array:
        """Counts by cluster and class, where every usable row has both."""
        truth = np.asarray(self.truth)[slice(None) if self.usable is None else self.usable]
        table = np.zeros((labels.max() + 1, len(self.truth_names)), np.int64)
        np.add.at(table, (labels, truth), 1)
        return table
