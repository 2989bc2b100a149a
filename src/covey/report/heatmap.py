"""The table of clusters by columns, tinted by how each cluster differs from the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from covey.algorithms.hierarchy.ward import ward_linkage
from covey.drawing.tree import Branches
from covey.inputs.tables.column import Column
from covey.model.fit import Fit
from covey.pipeline.profiles import Profile, written
from covey.rows.local import LocalRows


@dataclass(frozen=True)
class Cell:
    text: str = ""
    detail: str = ""
    order: float | str = ""  # what it is sorted by
    contrast: float = 0
    is_level: bool = False  # so its contrast is neither high nor low


@dataclass(frozen=True)
class ClusterTree:
    """The clusters from the top line down, and the tree that is drawn beside them."""

    order: list[int]
    path: str  # in SVG: the root is at x=0 and the tips at x=1, and each line is 1 high


def cluster_tree(fit: Fit, shown: int) -> ClusterTree:
    """Ward's merges of the first clusters, by their centres and sizes.

    Ward's method merges by nothing else, so for it these are the top of its own tree.
    """
    if shown < 3:
        return ClusterTree(list(range(shown)), "")
    sizes = np.bincount(fit.labels + 1, fit.weights, fit.k + 1)[1 : shown + 1]
    linkage = ward_linkage(LocalRows(fit.centres[:shown], sizes))
    largest = list(range(shown))  # the largest cluster of each node, whose branch goes on top
    for merge in linkage:
        merge[:2] = sorted(merge[:2], key=lambda child: largest[int(child)])
        largest.append(largest[int(merge[0])])
    linkage[:, 2] /= linkage[:, 2].max() or 1
    branches = Branches.of(linkage, shown)
    path = "".join(
        "M" + " ".join(f"{1 - height:.3f},{place + 0.5:.3f}" for place, height in elbow)
        for elbow in branches.elbows()
    )
    return ClusterTree(branches.tips.tolist(), path)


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
