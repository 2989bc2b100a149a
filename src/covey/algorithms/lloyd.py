"""Lloyd's algorithm: give each row to its nearest centre, move each centre to its rows' mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey._types import Floats
from covey.rows.protocols import Partition, Totals


class State(NamedTuple):
    """Centres, and the clusters that they make."""

    centres: Floats
    totals: Totals

    @property
    def inertia(self) -> float:
        return self.totals.inertia


class Lloyd:
    """Steps on one partition of the rows."""

    def __init__(self, partition: Partition, on_sphere: bool) -> None:
        self.partition = partition
        self._on_sphere = on_sphere

    def start(self, centres: Floats) -> State:
        """Assign the rows. A centre that gets none moves to a row far from its own centre."""
        if self._on_sphere:
            centres = to_sphere(centres)
        totals = self.partition.assign(centres)
        while _has_empty(totals.weights):
            empty = np.flatnonzero(totals.weights == 0)
            # A cluster of identical rows has none to spare; on the sphere, rounding blurs them.
            blur = 1e-28 * totals.weights if self._on_sphere else 0
            points, squares = self.partition.farthest_rows(totals.scatters > blur)
            count = min(len(empty), np.count_nonzero(squares))
            donors = np.argsort(-squares, kind="stable")[:count]
            if not len(donors):
                break
            centres = centres.copy()
            centres[empty[: len(donors)]] = points[donors]
            totals = self.partition.assign(centres)
        return State(centres, totals)

    def steps(self, state: State) -> Iterator[State]:
        """Each next state. The last moves no centre."""
        while True:
            weights, means, _, inertia = state.totals
            if _has_empty(weights):  # spares sit on a used centre, where they take nothing
                means = np.where(weights[:, None] > 0, means, means[np.flatnonzero(weights)[0]])
            last, state = state, self.start(means)
            yield state
            if state.totals.inertia >= inertia * (1 - 1e-9) and shift(last, state) == 0:
                return


def shift(before: State, after: State) -> float:
    """The summed squared moves of the centres."""
    moves = (after.centres - before.centres).ravel()
    return float(np.einsum("i,i->", moves, moves))


def _has_empty(weights: Floats) -> bool:
    """Whether a cluster is empty. This is quicker than `all`, which counts in a small fit."""
    return weights.item(weights.argmin()) == 0


def to_sphere(points: Floats) -> Floats:
    """Points scaled to unit length. For the origin, every direction is as near as any other."""
    largest = np.abs(points).max(axis=1, keepdims=True)
    points = np.where(largest > 0, points / np.where(largest > 0, largest, 1), 1.0)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def mean_variance(totals: Totals) -> float:
    """The columns' weighted variance, averaged: the spread within clusters plus that between."""
    fractions = totals.weights / totals.weights.sum()
    offsets = totals.means - totals.means[fractions.argmax()]
    offsets -= np.einsum("k,kd->d", fractions, offsets)
    between = np.einsum("k,kd,kd->", fractions, offsets, offsets)
    return float(totals.scatters.sum() / totals.weights.sum() + between) / offsets.shape[1]
