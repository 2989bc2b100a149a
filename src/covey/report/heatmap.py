"""The table of clusters by columns, tinted by how each cluster differs from the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from covey.inputs.tables.column import Column
from covey.pipeline.profiles import Profile, written


@dataclass(frozen=True)
class Cell:
    text: str = ""
    detail: str = ""
    order: float | str = ""  # what it is sorted by
    contrast: float = 0
    is_level: bool = False  # so its contrast is neither high nor low


def most_telling(columns: Sequence[Column], profiles: Sequence[Profile], most: int) -> list[Column]:
    """The columns that tell the most, first. Each cluster has its turn in choosing them."""
    by_name = {column.name: column for column in columns}
    turns = chain.from_iterable(zip_longest(*(p.most_telling[:most] for p in profiles)))
    rest = (column.name for column in sorted(columns, key=lambda column: not column.use))
    chosen = [name for name in dict.fromkeys(chain(turns, rest)) if name in by_name][:most]
    chosen.sort(key=lambda name: -sum(p.contrasts.get(name, 0) ** 2 for p in profiles))
    return [by_name[name] for name in chosen]


def cell_of(profile: Profile, column: Column) -> Cell:
    name, contrast = column.name, profile.contrasts.get(column.name, 0)
    if name in profile.agreeing:
        return Cell(f"{profile.agreeing[name]:.0%}", "", profile.agreeing[name], contrast)
    if np.isfinite(median := profile.medians.get(name, np.nan)):
        middle_half = " to ".join(map(written, profile.quartiles[name]))
        return Cell(written(median, column.unit), middle_half, median, contrast, column.period > 0)
    if name in profile.commonest:
        level, share = profile.commonest[name]
        return Cell(level, f"{share:.0%}", level, max(contrast, 0), is_level=True)
    return Cell()
