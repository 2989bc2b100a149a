"""Scores of how well clusters agree with known classes."""

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array
from covey.metrics.labels import coded

_SMALL_TABLE = 100_000  # cells


def purity(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are of their cluster's commonest class.

    A row called noise is right only if its class is -1 too. Splitting never lowers purity.

    >>> purity(["a", "a", "b", "b"], [0, 0, 0, 1])
    0.75
    """
    return _purity(*_contingency(labels_true, labels_pred))


def _purity(classes: Array, clusters: Array, counts: Array) -> float:
    best = np.zeros(clusters[-1] + 2, np.int64)
    np.maximum.at(best, clusters, np.where((clusters >= 0) | (classes < 0), counts, 0))
    return float(best.sum() / counts.sum())


def matched_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are right under the best one-to-one matching of clusters to classes.

    The two may differ in number. Noise is matched with the class -1, and with nothing else.

    >>> matched_accuracy([0, 0, 0, 1], [5, 5, 6, 7])
    0.75
    """
    return _matched_accuracy(*_contingency(labels_true, labels_pred))


def _matched_accuracy(classes: Array, clusters: Array, counts: Array) -> float:
    allowed = np.where((clusters < 0) == (classes < 0), counts, 0)
    return _best_matching(clusters + 1, classes + 1, allowed) / int(counts.sum())


def _best_matching(rows: Array, columns: Array, counts: Array) -> int:
    """The greatest total of a table's entries, of which no two share a row or a column."""
    height, width = rows[-1] + 1, columns.max() + 1
    if height * width <= _SMALL_TABLE:
        from scipy.optimize import linear_sum_assignment

        table = np.zeros((height, width))
        table[rows, columns] = counts
        return int(table[linear_sum_assignment(table, maximize=True)].sum())
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each row also gets a column of its own, worth nothing, so that all can be matched.
    every = np.arange(height)
    places = np.array([np.append(rows, every), np.append(columns, width + every)], np.int32)
    graph = sparse.csr_array((np.append(counts, 0 * every) + 1.0, places))
    return int(graph[min_weight_full_bipartite_matching(graph, maximize=True)].sum() - height)


def scores_against(
    truth: ArrayLike, labels: ArrayLike, rows: Array | None = None
) -> dict[str, float]:
    """Purity, accuracy, ARI and NMI. Each pair of labels may stand for a count of `rows`.

    The last two are scikit-learn's, which would need every row's labels in memory.
    """
    classes, clusters, counts = table = _contingency(truth, labels, rows)
    total = float(counts.sum())
    margins = np.bincount(classes + 1, counts), np.bincount(clusters + 1, counts)
    parts = [counts.astype(float), *margins]
    both, first, second = (float(part @ (part - 1)) for part in parts)
    chance = first * second / max(total * (total - 1), 1)
    joint, *entropies = (-float(p @ np.log(p)) for p in (part[part > 0] / total for part in parts))
    accuracy = _matched_accuracy(*table)
    ari = 1.0 if both == first == second else (both - chance) / ((first + second) / 2 - chance)
    nmi = max(2 - 2 * joint / sum(entropies), 0.0) if joint else 1.0
    return {"purity": _purity(*table), "accuracy": accuracy, "ari": ari, "nmi": nmi}


def _contingency(
    truth: ArrayLike, found: ArrayLike, rows: Array | None = None
) -> tuple[Array, Array, Array]:
    """Each class and cluster that occur together, in order of cluster, and in how many rows."""
    (classes, last_class), (clusters, last_cluster) = coded(truth), coded(found)
    if len(classes) != len(clusters):
        raise ValueError(f"there are {len(classes)} true labels, but {len(clusters)} predicted")
    width = last_class + 2
    cells = clusters * width
    cells += classes
    cells += width + 1
    if (last_cluster + 2) * width <= len(cells) + _SMALL_TABLE:
        counts = np.bincount(cells, rows)
        counts = counts[keys := counts.nonzero()[0]]
    else:
        keys, pairs = np.unique(cells, return_inverse=True)
        counts = np.bincount(pairs, rows)
    return keys % width - 1, keys // width - 1, counts.astype(np.int64, copy=False)
