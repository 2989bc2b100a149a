"""Gaps are filled from similar rows. One value for all gaps would pile them up into a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covey._blas import one_blas_thread
from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import NOISE
from covey.grouping import find_groups
from covey.groups import Recipe
from covey.models import Model

_DONORS = 1500
_CIRCLE = 30  # the nearest rows, among which a donor looks for what it lacks itself
_MOST_CELLS, _CELL_ROWS, _LEAST_CELL = 200, 6, 3
_VOTERS = 5
_BLOCK_ROWS = 256


@one_blas_thread()
def filled(values: Floats, gapped: Array) -> Floats:
    """A copy in which each of these rows has taken what it lacks from the most similar donor."""
    rng = np.random.default_rng(0)
    donors = _completed(values[_sampled(len(values), _DONORS, rng)], rng)
    values = values.copy()
    for block, distances in _distances(rows := values[gapped], donors):
        values[gapped[block]] = np.where(
            np.isnan(rows[block]), donors[distances.argmin(axis=1)], rows[block]
        )
    return values


@dataclass(frozen=True)
class Gapped:
    """Labels a row with gaps by the vote of the cells that it may be in, each filling it its way.

    A cell is the mean of several similar rows, and `blur` their variance about it in each column.
    """

    model: Model
    cells: Floats
    sizes: Floats
    blur: float
    on_sphere: bool = False  # only the direction of what a row has counts

    @classmethod
    def of(cls, model: Model, complete: Floats, on_sphere: bool) -> "Gapped":
        rows = complete[_sampled(len(complete), 20 * _MOST_CELLS, np.random.default_rng(0))]
        count = int(np.clip(len(rows) // _CELL_ROWS, min(len(rows), 4), _MOST_CELLS))
        cells = find_groups(rows, Recipe("kmeans", count))
        kept = cells.sizes >= min(_LEAST_CELL, cells.sizes[:4].min())
        blur = 2 * cells.facts["inertia"] / rows.size
        return cls(model, cells.centres[kept], cells.sizes[kept].astype(float), blur, on_sphere)

    def label(self, values: Array) -> tuple[Labels, Floats]:
        """A row of nothing but gaps gets -1, and a confidence of NaN."""
        gaps = np.isnan(values)
        if not gaps.any():
            return self.model.label(values)
        labels, confidence = np.full(len(values), NOISE, np.int32), np.full(len(values), np.nan)
        whole = ~gaps.any(axis=1)
        for rows, label in ((whole, self.model.label), (~whole & ~gaps.all(axis=1), self._vote)):
            if rows.any():
                labels[rows], confidence[rows] = label(values[rows])
        return labels, confidence

    @one_blas_thread()
    def _vote(self, rows: Floats) -> tuple[Labels, Floats]:
        count = min(_VOTERS, len(self.cells))
        voters, shares = np.empty((len(rows), count), int), np.empty((len(rows), count))
        for block, costs in (_chords if self.on_sphere else _distances)(rows, self.cells):
            costs -= 2 * self.blur * np.log(self.sizes)
            for turn in range(count):
                voters[block, turn] = best = costs.argmin(axis=1)
                shares[block, turn] = costs[own := (np.arange(len(costs)), best)]
                costs[own] = np.inf
        shares = np.exp(np.maximum(shares[:, :1] - shares, -100 * self.blur) / (2 * self.blur or 1))
        shares /= shares.sum(axis=1, keepdims=True)
        found = [self.model.label(self._joined(rows, self.cells[cells])) for cells in voters.T]
        labels, sure = (np.column_stack(part) for part in zip(*found, strict=True))
        backing = np.column_stack([(shares * (labels == own[:, None])).sum(1) for own in labels.T])
        chosen = labels[np.arange(len(rows)), backing.argmax(axis=1)]
        return chosen, np.minimum((shares * sure * (labels == chosen[:, None])).sum(axis=1), 1)

    def _joined(self, rows: Floats, cells: Floats) -> Floats:
        gaps = np.isnan(rows)
        if not self.on_sphere:
            return np.where(gaps, cells, rows)
        shared = np.linalg.norm(cells * ~gaps, axis=1, keepdims=True)
        return _unit(np.where(gaps, cells, _unit(np.nan_to_num(rows)) * shared))


def _unit(rows: Floats) -> Floats:
    return rows / np.hypot.reduce(rows, axis=1, keepdims=True, initial=1e-300)


def _chords(rows: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """As `_distances`, between directions in the columns that each row has."""
    for begin in range(0, len(rows), _BLOCK_ROWS):
        part = rows[block := slice(begin, begin + _BLOCK_ROWS)]
        lengths = np.sqrt(~np.isnan(part) @ np.square(points).T).clip(1e-300)
        yield block, -2 * _unit(np.nan_to_num(part)) @ points.T / lengths


def _sampled(count: int, most: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(count, min(count, most), replace=False))


def _distances(rows: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """Squared distances over the columns that each row has, less a constant for the row."""
    middle = np.median(points, axis=0)
    terms = np.vstack([np.square(points - middle).T, -2 * (points - middle).T])
    for begin in range(0, len(rows), _BLOCK_ROWS):
        part = rows[block := slice(begin, begin + _BLOCK_ROWS)] - middle
        yield block, np.hstack([~np.isnan(part), np.nan_to_num(part)]) @ terms


def _completed(donors: Floats, rng: np.random.Generator) -> Floats:
    known = ~np.isnan(donors)
    wanting = np.flatnonzero(~known.all(axis=1))
    seen = np.ma.masked_array(donors, ~known)
    middle, spread = seen.mean(axis=0).filled(0), seen.std(axis=0).filled(0)
    centred, has = np.where(known, donors - middle, 0), known.astype(float)
    squares = np.square(centred)
    # A column that the other row lacks counts as the mean squared difference in it.
    distances = (
        squares[wanting] @ has.T + has[wanting] @ squares.T - 2 * centred[wanting] @ centred.T
    )
    distances += (has[wanting] * 2 * spread**2) @ (1 - has).T
    circles = np.zeros((len(donors), min(len(donors), _CIRCLE + 1)), int)
    circles[wanting] = np.argsort(distances, axis=1, kind="stable")[:, : _CIRCLE + 1]
    completed = donors.copy()
    for column in np.flatnonzero(~known.all(axis=0)):
        lacking = np.flatnonzero(~known[:, column])
        offers = known[circles[lacking], column]
        nearest = circles[lacking, offers.argmax(axis=1)]
        # Where a whole group lacks the column, one shapeless cloud keeps it in one piece.
        guesses = middle[column] + spread[column] / 4 * rng.standard_normal(len(lacking))
        completed[lacking, column] = np.where(offers.any(axis=1), donors[nearest, column], guesses)
    return completed
