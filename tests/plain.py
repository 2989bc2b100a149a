"""Plain float64 versions of the fast paths."""

import numpy as np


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
