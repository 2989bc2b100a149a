"""Scores for a clustering. Everywhere, the label -1 is noise and not a cluster."""

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._fork import import_in_turn
from covey._types import Array, Floats
from covey.neighbours.metrics import embedded
from covey.rows.checks import as_rows

__all__ = ["matched_accuracy", "purity", "silhouette_samples", "silhouette_score"]

_SILHOUETTE_METRICS = ("euclidean", "manhattan", "cosine")


def purity(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are of their cluster's commonest class.

    A row called noise is right only if its class is -1 too. Splitting never lowers purity.

    >>> purity(["a", "a", "b", "b"], [0, 0, 0, 1])
    0.75
    """
    clusters, _, counts, noise_hits, total = _overlaps(labels_true, labels_pred)
    best = np.zeros(clusters.max(initial=0) + 1, int)
    np.maximum.at(best, clusters, counts)
    return (int(best.sum()) + noise_hits) / total


def matched_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are right under the best one-to-one matching of clusters to classes.

    The two may differ in number. Noise is matched with the class -1, and with nothing else.

    >>> matched_accuracy([0, 0, 0, 1], [5, 5, 6, 7])
    0.75
    """
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    clusters, classes, counts, noise_hits, total = _overlaps(labels_true, labels_pred)
    clusters, counts, classes = (part[classes >= 0] for part in (clusters, counts, classes))
    if not len(counts):
        return noise_hits / total
    # Each cluster also gets a class of its own, worth nothing, so that all can be matched.
    every = np.arange(clusters.max() + 1)
    pairs = np.append(clusters, every), np.append(classes, classes.max() + 1 + every)
    graph = sparse.csr_array((np.append(counts, 0 * every) + 1.0, np.array(pairs, np.int32)))
    matched = min_weight_full_bipartite_matching(graph, maximize=True)
    return (int(graph[matched].sum()) - len(every) + noise_hits) / total


def scores_against(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    scores = import_in_turn("sklearn.metrics")
    return {
        "purity": purity(truth, labels),
        "accuracy": matched_accuracy(truth, labels),
        "ari": float(scores.adjusted_rand_score(truth, labels)),
        "nmi": float(scores.normalized_mutual_info_score(truth, labels)),
    }


def silhouette_samples(X: ArrayLike, labels: ArrayLike, *, metric: str = "euclidean") -> Floats:
    """Each row's silhouette, exactly: near 1 deep in its cluster, and below 0 if nearer another.

    Noise is left out, and gets NaN. A row alone in its cluster gets 0.
    """
    if metric not in _SILHOUETTE_METRICS:
        raise ValueError(f"metric must be one of {', '.join(_SILHOUETTE_METRICS)}, not {metric!r}")
    rows, numbers = embedded(as_rows(X), metric), _numbered(labels)
    if len(numbers) != rows.count:
        raise ValueError(f"there are {len(numbers)} labels for {rows.count} rows")
    order = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :]
    sizes = np.bincount(numbers[order])
    if len(sizes) < 2:
        raise ValueError(f"a silhouette needs at least 2 clusters, but there are {len(sizes)}")
    starts = np.append(0, sizes.cumsum())
    own, other = _core.mean_distances(
        rows.take(order), starts, metric == "manhattan", metric == "cosine"
    )
    larger = np.maximum(own, other)
    defined = (larger > 0) & (sizes.repeat(sizes) > 1)
    values = np.full(rows.count, np.nan)
    values[order] = np.divide(other - own, larger, out=np.zeros(len(order)), where=defined)
    return values


def silhouette_score(X: ArrayLike, labels: ArrayLike, *, metric: str = "euclidean") -> float:
    """The mean silhouette of the rows that are not noise.

    >>> round(silhouette_score([[0], [1], [4], [5], [100]], [0, 0, 1, 1, -1]), 3)
    0.746
    """
    return float(np.nanmean(silhouette_samples(X, labels, metric=metric)))


def _numbered(labels: ArrayLike) -> Array:
    """Labels of any kind as 0, 1, 2 ... and -1 for noise."""
    labels = np.asarray(labels)
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"labels must be a list with one per row, but have shape {labels.shape}")
    missing = np.flatnonzero(
        [x is None or x != x for x in labels] if labels.dtype == object else labels != labels
    )
    if len(missing):
        raise ValueError(f"the label of row {missing[0]} is missing")
    is_noise = labels.astype(str) == "-1" if labels.dtype.kind in "OUS" else labels == -1
    numbers = np.full(len(labels), -1)
    numbers[~is_noise] = np.unique(labels[~is_noise], return_inverse=True)[1]
    return numbers


def _overlaps(truth: ArrayLike, found: ArrayLike) -> tuple[Array, Array, Array, int, int]:
    """Each cluster, class and count that occurs; the rows that both call noise; and all rows."""
    classes, clusters = _numbered(truth), _numbered(found)
    if len(classes) != len(clusters):
        raise ValueError(f"there are {len(classes)} true labels, but {len(clusters)} predicted")
    width = classes.max() + 2
    keys, counts = np.unique((clusters * width + classes + 1)[clusters >= 0], return_counts=True)
    noise_hits = int(np.count_nonzero((clusters < 0) & (classes < 0)))
    return keys // width, keys % width - 1, counts, noise_hits, len(classes)
