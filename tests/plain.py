"""Plain float64 versions of the fast paths."""

from bisect import bisect_left

import numpy as np
from scipy.sparse.csgraph import connected_components


def squared_distances(X, points):
    X = np.asarray(X, dtype=np.float64)
    total = np.zeros((len(X), len(points)))
    for column in range(X.shape[1]):
        total += np.square(X[:, column, None] - points[:, column])
    return total


def assign(X, centres, weights=None):
    """Labels, cluster weights, means (the centre, if empty) and inertia."""
    weights = np.ones(len(X)) if weights is None else weights
    squares = squared_distances(X, centres)
    labels = squares.argmin(axis=1)
    totals = np.bincount(labels, weights, minlength=len(centres))
    means = centres.copy()
    for j in np.flatnonzero(totals):
        means[j] = np.average(X[labels == j].astype(float), axis=0, weights=weights[labels == j])
    return labels, totals, means, weights @ squares.min(axis=1)


def lloyd(X, centres, iterations, weights=None):
    """Centres, labels and each iteration's inertia; None if a cluster falls empty on the way."""
    history = []
    means = np.asarray(centres, dtype=np.float64)
    for _ in range(iterations + 1):
        centres = means
        labels, totals, means, inertia = assign(X, centres, weights)
        if not totals.all():
            return None
        history.append(inertia)
    return centres, labels, history[1:]


def log_joint(X, weights, means, covariances):
    """The log of weight times density, for each row and component. Covariances are matrices."""
    columns = []
    for weight, mean, covariance in zip(weights, means, covariances, strict=True):
        offsets = np.asarray(X, dtype=float) - mean
        squares = (offsets * np.linalg.solve(covariance, offsets.T).T).sum(axis=1)
        columns.append(
            np.log(weight) - (np.linalg.slogdet(2 * np.pi * covariance)[1] + squares) / 2
        )
    return np.column_stack(columns)


def distance_matrix(X, metric):
    X = np.asarray(X, dtype=np.float64)
    if metric == "manhattan":
        return sum(np.abs(column[:, None] - column) for column in X.T)
    if metric == "cosine":
        unit = X / np.linalg.norm(X, axis=1, keepdims=True)
        return (squared_distances(unit, unit) / 2).round(24)
    if metric == "haversine":
        halves = [np.square(np.sin((column[:, None] - column) / 2)) for column in X.T]
        return 2 * np.arcsin(
            np.sqrt(halves[0] + np.outer(*[np.cos(X[:, 0])] * 2) * halves[1]).clip(0, 1)
        )
    return np.sqrt(squared_distances(X, X))


def dbscan_cores(distances, eps, min_samples, weights):
    """Which rows are core, and a group number for each of those."""
    near = distances <= eps
    core = near @ weights >= min_samples
    return core, connected_components(near[core][:, core])[1]


def hdbscan(distances, min_samples, size, leaf=False):
    """Labels, by cutting all the longest edges of the full graph at once, again and again."""
    cores = np.sort(distances, axis=1)[:, min_samples - 1]
    reach = np.maximum(distances, np.maximum.outer(cores, cores))

    def best(members, born):
        """The best total stability within a cluster, and the clusters that give it."""
        alive, own = members, 0.0
        while True:
            graph = reach[np.ix_(alive, alive)]
            levels = np.unique(graph)
            at = bisect_left(levels, True, key=lambda x: connected_components(graph <= x)[0] == 1)
            density = 1 / levels[at] if levels[at] else np.inf
            pieces = connected_components(graph < levels[at])[1]
            large = [alive[pieces == p] for p in np.flatnonzero(np.bincount(pieces) >= size)]
            staying = len(large[0]) if len(large) == 1 else 0
            own += (len(alive) - staying) * (density - born) if len(alive) > staying else 0
            if len(large) != 1:
                break
            alive = large[0]
        children = [best(child, density) for child in large]
        below = sum(stability for stability, _ in children)
        if born > 0 and (not children or (not leaf and own >= below * (1 - 1e-10))):
            return own, [members]
        return below, [cluster for _, clusters in children for cluster in clusters]

    labels = np.full(len(reach), -1)
    for number, members in enumerate(best(np.arange(len(reach)), 0)[1]):
        labels[members] = number
    return labels
