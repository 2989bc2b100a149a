"""The textbook's last step: from a few eigenvectors straight to labels, in one of three ways."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg

from covey._types import Array, Floats, Labels
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.lloyd import to_sphere
from covey.algorithms.trials import suits_trials, try_kmeans
from covey.rows.local import LocalRows

Assignment = Literal["kmeans", "discretize", "cluster_qr"]

_MOST_ROTATIONS = 30
_SUMMARY_ROWS = 100  # for each cluster


@dataclass(frozen=True)
class Textbook:
    """How to label an embedding. Only k-means takes `runs`, and other than k `vectors`."""

    assignment: Assignment
    vectors: int | None
    runs: int

    def width(self, k: int) -> int:
        """The eigenvectors to use."""
        return self.vectors if self.vectors and self.assignment == "kmeans" else k

    def labels(self, embedding: Floats, k: int, rng: np.random.Generator) -> Labels:
        """At most k clusters, numbered with none left out."""
        if self.assignment == "kmeans":
            found = _by_kmeans(embedding, k, self.runs, rng)
        elif self.assignment == "cluster_qr":
            found = np.abs(embedding @ _pivoted_rotation(embedding)).argmax(axis=1)
        else:
            found = _discretized(embedding)
        return np.unique(found, return_inverse=True)[1].astype(np.int32)


def _by_kmeans(points: Floats, k: int, runs: int, rng: np.random.Generator) -> Labels:
    """The best of several runs. Those on many rows are run on a summary, and the best goes on."""
    if suits_trials(points, k):
        return try_kmeans([(points, k, runs)], rng)[0]
    rows, size = LocalRows(points), _SUMMARY_ROWS * max(k, 10)
    if rows.count <= 2 * size:
        return fit_kmeans(rows, k, rng, runs=runs, refine=False).labels
    best = fit_kmeans(LocalRows(*rows.summary(size, rng)), k, rng, runs=runs, refine=False)
    return fit_kmeans(rows, k, rng, start=lambda: best.centres, refine=False).labels


def _pivoted_rotation(embedding: Floats) -> Floats:
    """The rotation that puts k rows, far apart, nearest the axes (Damle, Minden and Ying, 2019)."""
    pivots = linalg.qr(embedding.T, mode="r", pivoting=True)[1][: embedding.shape[1]]
    return linalg.polar(embedding[pivots].T)[0]


def _discretized(embedding: Floats) -> Array:
    """Each row's nearest axis, with the axes turned to fit those rows (Yu and Shi, 2003)."""
    directions = to_sphere(embedding / np.linalg.norm(embedding, axis=0))
    labels = (directions @ _pivoted_rotation(directions)).argmax(axis=1)
    for _ in range(_MOST_ROTATIONS):
        sums = directions.T @ np.eye(directions.shape[1])[labels]
        last, labels = labels, (directions @ linalg.polar(sums)[0]).argmax(axis=1)
        if np.array_equal(last, labels):
            break
    return labels
