"""The data as it was given: a table's cells or an array's rows, and where they came from."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from covey._cached import cached_property
from covey._types import Array
from covey.inputs.tables.cells import is_blank
from covey.inputs.tables.flags import without_flags
from covey.inputs.tables.stored import Formula, StoredColumn
from covey.options import ReadOptions


@dataclass(frozen=True)
class RowOrigins:
    """Where each row came from: its file's number among the `sources`, and its row there."""

    sources: tuple[str, ...]
    files: Array
    rows: Array

    @classmethod
    def run(cls, source: str, first: int, count: int) -> "RowOrigins":
        return cls((source,), np.broadcast_to(0, count), np.arange(first, first + count))

    @classmethod
    def joined(cls, parts: Sequence["RowOrigins"]) -> "RowOrigins":
        starts = np.cumsum([0, *(len(part.sources) for part in parts)])
        return cls(
            tuple(source for part in parts for source in part.sources),
            np.concatenate([part.files + at for part, at in zip(parts, starts, strict=False)]),
            np.concatenate([part.rows for part in parts]),
        )

    def take(self, chosen: Array) -> "RowOrigins":
        return RowOrigins(self.sources, self.files[chosen], self.rows[chosen])


def locate(source: str, origins: RowOrigins | None, row: int) -> tuple[str, int]:
    """Finds a row's file, and its number there."""
    if origins is None:
        return source, row
    return origins.sources[origins.files[row]], int(origins.rows[row])


@dataclass(frozen=True)
class Table:
    """Headings and columns, with no cell parsed or changed yet."""

    source: str  # how messages name it
    headings: list[str]  # "" where there is none
    columns: list[pa.ChunkedArray]
    options: ReadOptions = field(default_factory=ReadOptions)
    lines: Array | None = None  # where each row is in the file, if that has lines
    has_header: bool = True
    separator: str = ","
    skipped: Sequence[int] = ()  # the lines of titles and footers
    subheadings: Sequence[Sequence[str]] = ()  # further heading rows, each as wide as the table
    flagged: Sequence[int] = ()  # the columns whose numbers may have a status flag
    notes: Sequence[str] = ()  # what else was assumed of the file
    is_plain_utf8: bool = True
    # A workbook's typed cells. `columns` then has their text, and none for an error or a formula.
    stored: Sequence[StoredColumn] = ()
    arrow: pa.Table | None = None  # typed columns as they were given, with their metadata
    index_positions: Sequence[int] = ()  # the columns that hold pandas' index
    origins: RowOrigins | None = None  # if the rows are some of a file's, or of several files
    names_files: bool = False  # its first column holds paths

    def __len__(self) -> int:
        return len(self.columns[0])

    def unflagged(self, position: int) -> pa.ChunkedArray:
        column = self.columns[position]
        return without_flags(column) if position in self.flagged else column

    @cached_property
    def titles(self) -> list[str]:
        """Each heading, with its subheading if it spans several columns; "" where there is none."""
        return _joined(self.headings, self.subheadings)

    @cached_property
    def names(self) -> list[str]:
        """A name for each column that no other has, in any letter case."""
        names: dict[str, str] = {}
        for position, heading in enumerate(self.titles, 1):
            name = " ".join(heading.split()) or f"column {position}"
            while name.casefold() in names:
                name = f"{name} ({position})"
            names[name.casefold()] = name
        return list(names.values())

    def find(self, name: str) -> int | None:
        """A column's position. Letter case and punctuation count only to tell two apart."""
        headings = self.headings if self.headings.count(name) == 1 else []
        for names, wanted in (
            (self.names, name),
            (headings, name),
            ([*map(str.casefold, self.names)], " ".join(name.split()).casefold()),
            ([*map(_letters, self.names)], _letters(name)),
        ):
            if wanted and names.count(wanted) == 1:
                return names.index(wanted)
        return None

    def positions(self, names: Sequence[str]) -> list[int]:
        """The positions of these columns. One name may list several, between commas."""
        parts = [p for n in names for p in ([n] if self.find(n) is not None else n.split(","))]
        found = {name: self.find(name) for name in parts}
        if absent := [name for name, position in found.items() if position is None]:
            raise ValueError(
                f"{self.source} has no column {listed(map(repr, absent))}; "
                f"it has {listed(self.names)}"
            )
        return [position for position in found.values() if position is not None]

    def quoted(self, positions: Iterable[int]) -> str:
        """The names of these columns, for a message."""
        return listed(repr(self.names[position]) for position in positions)

    def hidden_positions(self, asked: Collection[int]) -> list[int]:
        """The columns that a workbook hides, and that the user has not asked for."""
        return [at for at, c in enumerate(self.stored) if c.is_hidden and at not in asked]

    def refuse_uncalculated(self, positions: Iterable[int]) -> None:
        """Raises if one of these columns has formulas with no stored result, and no value."""
        for position in positions if self.stored else ():
            if (
                is_blank(self.columns[position])
                and (formulas := self.stored[position].holds(Formula)).any()
            ):
                raise ValueError(
                    f"{self.where(int(formulas.argmax()), position)}: the formula has no stored "
                    "result; open the workbook in a spreadsheet program, and save it"
                )

    def where(self, row: int, position: int) -> str:
        """A cell's file, line and column, for a message."""
        source, number = locate(self.source, self.origins, row)
        line = f"row {number + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{source}, {line}, column {self.names[position]!r}"


@dataclass(frozen=True)
class Block:
    """Bare rows of numbers, from an array or a .npy file."""

    values: Array
    source: str = "the array"
    is_file: bool = False
    origins: RowOrigins | None = None  # if the rows are some of the source's

    def __len__(self) -> int:
        return len(self.values)

    def as_table(self, options: ReadOptions) -> Table:
        columns = [pa.chunked_array([np.ascontiguousarray(column)]) for column in self.values.T]
        return Table(self.source, [""] * len(columns), columns, options, origins=self.origins)


Source = Table | Block


def check_width(values: Array, width: int) -> None:
    if values.shape[1] != width:
        raise ValueError(
            f"the new rows have {values.shape[1]} columns, but the clusters were found in "
            f"{width}; one row has the shape (1, {width})"
        )


def listed(items: Iterable[object], most: int = 30) -> str:
    """The first few items, between commas."""
    words = list(map(str, items))
    shown = ", ".join(words[:most])
    return f"{shown} and {len(words) - most:,} more" if len(words) > most else shown


def _joined(headings: list[str], subheadings: Sequence[Sequence[str]]) -> list[str]:
    """Each heading, with its subheading if it spans several columns or is repeated."""
    if not subheadings:
        return headings
    parts, spanning = subheadings[0], [heading.strip() for heading in headings]
    for position in range(1, len(spanning)):
        if not spanning[position] and parts[position].strip():
            spanning[position] = spanning[position - 1]
    counts = Counter(spanning)
    return [
        heading if heading and counts[heading] == 1 else " - ".join(filter(None, (heading, part)))
        for heading, part in zip(spanning, parts, strict=True)
    ]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
