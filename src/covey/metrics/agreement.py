"""Scores of how well clusters agree with known classes."""

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array
from covey.metrics.labels import numbered


def purity(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are of their cluster's commonest class.

    A row called noise is right only if its class is -1 too. Splitting never lowers purity.

    >>> purity(["a", "a", "b", "b"], [0, 0, 0, 1])
    0.75
    """
    return _purity(*_contingency(labels_true, labels_pred))


def _purity(classes: Array, clusters: Array, counts: Array) -> float:
    best = np.zeros(clusters.max(initial=0) + 1, int)
    np.maximum.at(best, clusters[clusters >= 0], counts[clusters >= 0])
    return float((best.sum() + counts[(clusters < 0) & (classes < 0)].sum()) / counts.sum())


def matched_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of rows that are right under the best one-to-one matching of clusters to classes.

    The two may differ in number. Noise is matched with the class -1, and with nothing else.

    >>> matched_accuracy([0, 0, 0, 1], [5, 5, 6, 7])
    0.75
    """
    return _matched_accuracy(*_contingency(labels_true, labels_pred))


def _matched_accuracy(classes: Array, clusters: Array, counts: Array) -> float:
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    noise_hits, total = int(counts[(clusters < 0) & (classes < 0)].sum()), int(counts.sum())
    paired = (classes >= 0) & (clusters >= 0)
    classes, clusters, counts = classes[paired], clusters[paired], counts[paired]
    if not len(counts):
        return noise_hits / total
    # Each cluster also gets a class of its own, worth nothing, so that all can be matched.
    every = np.arange(clusters.max() + 1)
    pairs = np.append(clusters, every), np.append(classes, classes.max() + 1 + every)
    graph = sparse.csr_array((np.append(counts, 0 * every) + 1.0, np.array(pairs, np.int32)))
    matched = min_weight_full_bipartite_matching(graph, maximize=True)
    return (int(graph[matched].sum()) - len(every) + noise_hits) / total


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
    """Each class and cluster that occur together, and in how many rows."""
    classes, clusters = numbered(truth), numbered(found)
    if len(classes) != len(clusters):
        raise ValueError(f"there are {len(classes)} true labels, but {len(clusters)} predicted")
    width = classes.max() + 2
    keys, pairs = np.unique((clusters + 1) * width + classes + 1, return_inverse=True)
    return keys % width - 1, keys // width - 1, np.bincount(pairs, rows).astype(np.int64)
