"""Scores that set the spread of the clusters against the distances between their means."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.metrics.labels import numbered
from covey.rows.anywhere import rows_of
from covey.rows.blocks import map_blocks
from covey.rows.checks import as_rows
from covey.rows.homes import home_of
from covey.rows.local import LocalRows

_BLOCK_VALUES = 1 << 16
_HARMLESS_ERROR = 1e-13  # in a mean, as a share of its cluster's radius


class _Clusters(NamedTuple):
    """The rows that are not noise, in units and from an origin that suit them."""

    labels: Array
    sizes: Array
    means: Floats
    squares: Floats  # each row's squared distance to its cluster's mean


def calinski_harabasz_score(X: ArrayLike, labels: ArrayLike) -> float:
    """The variance between the clusters over that within them. Higher is better.

    Noise is left out, and X may be sparse. With no spread in any cluster it is 1, as in
    scikit-learn.

    >>> round(calinski_harabasz_score([[0], [1], [4], [5], [100]], [0, 0, 1, 1, -1]), 9)
    32.0
    """
    _, sizes, means, squares = _clusters(X, labels)
    count, k = len(squares), len(sizes)
    offsets = means - np.average(means, axis=0, weights=sizes)
    between, within = float(np.sum(sizes * np.square(offsets).sum(axis=1))), float(squares.sum())
    return between / within * (count - k) / (k - 1) if within else 1.0


def davies_bouldin_score(X: ArrayLike, labels: ArrayLike) -> float:
    """The mean over the clusters of the worst ratio of two radii to the gap between their means.

    Lower is better. Noise is left out, and X may be sparse. Two clusters with the same mean are
    not compared, as in scikit-learn.

    >>> davies_bouldin_score([[0], [1], [4], [5], [100]], [0, 0, 1, 1, -1])
    0.25
    """
    numbers, sizes, means, squares = _clusters(X, labels)
    radii, k = np.bincount(numbers, np.sqrt(squares)) / sizes, len(sizes)
    rows, worst = LocalRows(means), np.empty(k)
    step = max(16 * _BLOCK_VALUES // k, 1)
    for block in (slice(first, first + step) for first in range(0, k, step)):
        gaps = rows.units.from_working(rows.distances(rows.take(block)))
        ratios = (radii[:, None] + radii[block]) / np.where(gaps > 0, gaps, np.inf)
        worst[block] = ratios.max(axis=0)
    return float(worst.mean())


def _clusters(X: Any, labels: ArrayLike) -> _Clusters:
    is_sparse, numbers = home_of(X) == "sparse", numbered(labels)
    values = X.tocsr() if is_sparse else as_rows(X)
    if len(numbers) != values.shape[0]:
        raise ValueError(f"there are {len(numbers)} labels for {values.shape[0]} rows")
    kept = numbers[is_kept := numbers >= 0]
    sizes = np.bincount(kept)
    if not 2 <= len(sizes) < len(kept):
        raise ValueError(
            "this score needs at least 2 clusters, and more rows than clusters, but there are "
            f"{len(sizes)} clusters of {len(kept)} rows"
        )
    rows = rows_of(values)  # says where a value is not finite, as the caller numbers the rows
    rows = rows if len(kept) == len(numbers) else rows_of(values[is_kept])
    means, squares = (_of_sparse if is_sparse else _of_dense)(rows, kept, sizes)
    return _Clusters(kept, sizes, means, squares)


def _of_dense(rows: LocalRows, labels: Array, sizes: Array) -> tuple[Floats, Floats]:
    """Rows are measured from a member of their own cluster, so nothing large is ever summed."""
    from scipy import sparse

    members = np.empty(len(sizes), np.intp)
    members[labels] = np.arange(rows.count)
    origins, step = rows.take(members), max(_BLOCK_VALUES // rows.columns, len(sizes))

    def shifted(block: slice) -> Floats:
        points = origins.take(labels[block], axis=0)
        return np.subtract(rows.values[block], points, out=points)

    def sums(block: slice) -> Floats:
        count = len(labels[block])
        entries = np.ones(count), labels[block], np.arange(count + 1)
        return sparse.csc_array(entries, shape=(len(sizes), count)) @ shifted(block)

    def exact_squares(block: slice) -> Floats:
        points = shifted(block)
        points -= offsets.take(labels[block], axis=0)
        return np.einsum("ij,ij->i", points, points)

    offsets = sum(map_blocks(rows.count, step, sums)) / sizes[:, None]
    means = origins + offsets
    squares = rows.matrix.squares_to(0, means, labels.astype(np.int32))
    # Far from the origin, float64 cannot place a mean finely enough to measure from it.
    errors = np.square(means - origins - offsets).sum(axis=1)
    if (errors * sizes > _HARMLESS_ERROR**2 * np.bincount(labels, squares)).any():
        squares = np.concatenate([*map_blocks(rows.count, step, exact_squares)])
    return origins - origins[0] + offsets, squares


def _of_sparse(rows: Any, labels: Array, sizes: Array) -> tuple[Floats, Floats]:
    sums = rows.matrix.sums(labels.astype(np.int32), np.ones(rows.count), len(sizes))
    means, every = sums / sizes[:, None], np.arange(rows.count, dtype=np.uint32)
    return means, rows.matrix.squares(every, labels.astype(np.uint32), means).clip(0)
