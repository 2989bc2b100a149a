"""Where rows are in the user's files, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey._types import Array


@dataclass(frozen=True)
class RowPlaces:
    """For each row, the number of its file among the `sources`, and its row there from 0."""

    sources: tuple[str, ...]
    files: Array
    rows: Array

    @classmethod
    def run(cls, source: str, first: int, count: int) -> "RowPlaces":
        return cls((source,), np.broadcast_to(0, count), np.arange(first, first + count))

    @classmethod
    def joined(cls, parts: Sequence["RowPlaces"]) -> "RowPlaces":
        starts = np.cumsum([0, *(len(part.sources) for part in parts)])
        return cls(
            tuple(source for part in parts for source in part.sources),
            np.concatenate([part.files + at for part, at in zip(parts, starts, strict=False)]),
            np.concatenate([part.rows for part in parts]),
        )

    def take(self, chosen: Array) -> "RowPlaces":
        return RowPlaces(self.sources, self.files[chosen], self.rows[chosen])


def locate(source: str, places: RowPlaces | None, row: int) -> tuple[str, int]:
    """A row's file, and its number there."""
    return (places.sources[places.files[row]], int(places.rows[row])) if places else (source, row)
