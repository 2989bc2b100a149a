"""Silhouettes: how much nearer each row is to its own cluster than to the next."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._types import Array, Floats
from covey.metrics.labels import numbered
from covey.neighbours.metrics import canonical_metric, embedded, widened
from covey.rows.anywhere import rows_of
from covey.rows.checks import as_rows
from covey.rows.homes import home_of
from covey.rows.local import PRODUCT_COLUMNS

_KERNEL_METRICS = ("euclidean", "manhattan", "cosine")
_BLOCK_MEGABYTES = 32


def silhouette_samples(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    **parameters: Any,
) -> Floats:
    """Each row's silhouette, exactly: near 1 deep in its cluster, and below 0 if nearer another.

    Noise is left out, and gets NaN. A row alone in its cluster gets 0. X may be sparse. `metric` is
    "precomputed", or any that scikit-learn's `pairwise_distances` takes, with its `parameters`.
    """
    return _silhouettes(X, numbered(labels), metric, parameters)


def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: str | Callable[..., float] = "euclidean",
    sample_size: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    **parameters: Any,
) -> float:
    """The mean silhouette of the rows that are not noise.

    `sample_size` uses only so many rows: those that scikit-learn draws for `random_state`.

    >>> round(silhouette_score([[0], [1], [4], [5], [100]], [0, 0, 1, 1, -1]), 3)
    0.746
    """
    numbers = numbered(labels)
    if sample_size is not None:
        from sklearn.utils import check_random_state

        if not isinstance(sample_size, Integral) or sample_size < 1:
            raise ValueError(f"sample_size must be an int of at least 1, not {sample_size!r}")
        is_generator = isinstance(random_state, np.random.Generator)
        rng: Any = random_state if is_generator else check_random_state(random_state)
        numbers[rng.permutation(len(numbers))[sample_size:]] = -1
    return float(np.nanmean(_silhouettes(X, numbers, metric, parameters)))


def _silhouettes(X: Any, numbers: Array, metric: Any, parameters: dict[str, Any]) -> Floats:
    is_sparse = home_of(X) == "sparse"
    values = X.tocsr() if is_sparse else as_rows(X)
    if len(numbers) != values.shape[0]:
        raise ValueError(f"there are {len(numbers)} labels for {values.shape[0]} rows")
    order = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :]
    sizes = np.unique(numbers[order], return_counts=True)[1]
    if len(sizes) < 2:
        raise ValueError(f"a silhouette needs at least 2 clusters, but there are {len(sizes)}")
    metric, parameters = canonical_metric(metric, parameters)
    has_kernel = metric in _KERNEL_METRICS and not is_sparse and parameters.keys() <= {"n_jobs"}
    # A row of zeros has no direction, and scikit-learn puts it at a cosine distance of 1 from all.
    if has_kernel and (metric != "cosine" or values.any(axis=1).all()):
        points, starts = embedded(values, metric).take(order), np.append(0, sizes.cumsum())
        is_wide = points.shape[1] >= PRODUCT_COLUMNS
        own, other = _core.mean_distances(
            points, starts, metric == "manhattan", metric == "cosine", is_wide
        )
    elif metric == "precomputed":
        own, other = _mean_distances(_given_distances(values, order), sizes)
    else:
        own, other = _mean_distances(_computed_distances(values, order, metric, parameters), sizes)
    larger = np.maximum(own, other)
    defined = (larger > 0) & (sizes.repeat(sizes) > 1)
    found = np.full(len(numbers), np.nan)
    found[order] = np.divide(other - own, larger, out=np.zeros(len(order)), where=defined)
    return found


def _given_distances(matrix: Any, order: Array) -> Iterator[Array]:
    """Blocks of the distances among the listed rows. What a sparse matrix leaves out is zero."""
    from covey.neighbours.precomputed import check_distances, rounding_of

    check_distances(matrix)
    diagonal = matrix.diagonal()
    if diagonal.any() and diagonal[row := diagonal.argmax()] > rounding_of(matrix, of_roots=True):
        raise ValueError(
            f"a precomputed distance matrix needs zeros on its diagonal, but row {row} has "
            f"{diagonal[row]}; if it holds similarities, convert them to distances"
        )
    step = max(int(_BLOCK_MEGABYTES * 2**20 / (8 * matrix.shape[1])), 1)
    for first in range(0, len(order), step):
        block = matrix[order[first : first + step]][:, order]
        block = block.toarray() if home_of(block) == "sparse" else block
        if np.isinf(block).any():
            raise ValueError("a silhouette needs finite distances, but the matrix has infinity")
        yield block


def _computed_distances(
    values: Any, order: Array, metric: Any, parameters: dict[str, Any]
) -> Iterator[Array]:
    """Blocks of the distances among the listed rows, where there is no kernel for them."""
    from sklearn.metrics import pairwise_distances_chunked

    rows_of(values)  # says where a value is not finite
    options = {"working_memory": _BLOCK_MEGABYTES, **parameters}
    return pairwise_distances_chunked(widened(values[order]), metric=metric, **options)


def _mean_distances(blocks: Iterator[Array], sizes: Array) -> tuple[Floats, Floats]:
    """Each row's mean distance to the rest of its cluster, and to the nearest other cluster.

    The blocks are rows of the distance matrix, which is in order of cluster.
    """
    clusters, starts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
    own, other = np.empty((2, len(clusters)))
    first = 0
    for block in blocks:
        block, places = np.maximum(block, 0, dtype=np.float64), np.arange(len(block))
        rows, first = first + places, first + len(block)
        block[places, rows] = 0
        sums = np.add.reduceat(block, starts, axis=1)
        own[rows] = sums[places, clusters[rows]] / np.maximum(sizes[clusters[rows]] - 1, 1)
        sums[places, clusters[rows]] = np.inf
        other[rows] = (sums / sizes).min(axis=1)
    return own, other
