"""A line on how each alternative differs from the answer, worked out on a sample."""

import numpy as np
from scipy import sparse

from covey._types import NOISE, Array, Floats, Labels
from covey.inputs.dataset import Dataset
from covey.inputs.tables.column import Column
from covey.model.fit import Fit, sample_of_clusters
from covey.model.model import Model
from covey.pipeline.messages import counted

_SAMPLE_ROWS = 2000
_WHOLE = 0.85  # the share of a cluster's rows that must stay together for it to count as kept
_WORTH_SAYING = 0.01  # the share of rows that leave clusters which are otherwise kept
_MOST_NAMED = 3


def describe_alternatives(dataset: Dataset, fit: Fit) -> dict[int, str]:
    """Each other answer's line, under its number. The first answer is number 0."""
    numbers = [n for n in range(len(fit.alternatives) + 1) if n != fit.params.alternative]
    others = zip(numbers, fit.alternatives, strict=False)
    return {number: _described(dataset, fit, model) for number, model in others}


def _described(dataset: Dataset, fit: Fit, model: Model) -> str:
    rows = sample_of_clusters(fit.labels, _SAMPLE_ROWS)
    old, new = fit.labels[rows], model.predict_complete(fit.values[rows])[0]
    size = counted(len(set(model.label_map.tolist()) - {NOISE}), "cluster")
    both = (old != NOISE) & (new != NOISE)
    rows, old, new = dataset.usable_rows[rows[both]], old[both], new[both]
    shared = np.zeros((fit.k, len(model.label_map)))
    np.add.at(shared, (old, new), 1)

    is_kept, homes = shared.max(axis=1) >= _WHOLE * shared.sum(axis=1), shared.argmax(axis=1)
    together = (is_kept & (homes == home) & shared.any(axis=1) for home in np.unique(homes))
    joined = sorted(np.flatnonzero(members).tolist() for members in together if members.sum() > 1)
    changes = [f"joins {', and '.join(map(_listed, joined[:_MOST_NAMED]))}"] if joined else []
    if is_kept.all():
        moved_share = 1 - shared.max(axis=1).sum() / (shared.sum() or 1)
        if moved_share >= _WORTH_SAYING:
            changes.append(f"moves about {moved_share:.0%} of the rows")
        return f"{size}: {'; '.join(changes) or 'moves a few rows'}"
    # A part of a cluster is split off if few rows from elsewhere come to lie with it.
    is_split_off = shared >= _WHOLE * shared.sum(axis=0)
    is_split_off[:, homes[is_kept]] = False  # that part joins a whole cluster, however small
    is_split = ~is_kept & ((shared * is_split_off).sum(axis=1) >= _WHOLE * shared.sum(axis=1))
    if (is_kept | is_split).all():
        noun = "cluster" if is_split.sum() == 1 else "clusters"
        changes.append(f"splits {noun} {_listed(np.flatnonzero(is_split))}")
    elif is_kept.any():
        changes.append(f"regroups the rows of {_listed(np.flatnonzero(~is_kept))}")
    else:
        changes.append("cuts across them")
    line = f"{size}: {'; '.join(changes)}"
    moved = ~is_kept[old]
    if not (
        columns := [column for column in dataset.columns if column.use not in (None, "embedded")]
    ):
        return line
    before, after = _members(old[moved]), _members(old[moved] * shared.shape[1] + new[moved])
    main = max(columns, key=lambda column: _gain(_scores(column, rows[moved]), before, after))
    return f"{line}, mainly by {main.name}"


def _listed(clusters: Array | list[int]) -> str:
    *first, last = map(str, clusters)
    if len(first) > _MOST_NAMED:
        first, last = first[:_MOST_NAMED], f"{len(clusters) - _MOST_NAMED} more"
    return f"{', '.join(first)} and {last}" if first else last


def _members(labels: Labels) -> sparse.csr_array:
    """A row of unit length for each group, over its members."""
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return sparse.csr_array((sizes[groups] ** -0.5, (groups, np.arange(len(groups)))))


def _scores(column: Column, rows: Array) -> Floats:
    """A category's flags, or a number's ranks, less their mean. A missing value is 0."""
    if column.codes is not None:
        scores = (column.codes[rows, None] == np.arange(len(column.levels))).astype(float)
        known = column.codes[rows] >= 0
    else:
        values = np.asarray(column.values)[rows]
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        scores, known = (counts.cumsum() - counts / 2)[places, None], ~np.isnan(values)
    return np.where(known[:, None], scores - scores[known].sum(axis=0) / max(known.sum(), 1), 0)


def _gain(scores: Floats, before: sparse.csr_array, after: sparse.csr_array) -> float:
    """The share of the variance that the finer groups explain, and the coarser ones do not."""
    gained = np.square(after @ scores).sum() - np.square(before @ scores).sum()
    return float(gained / (np.square(scores).sum() or 1))
