"""Missing values are filled from similar rows. One value for all would pile up into a cluster."""

from collections.abc import Callable, Iterator

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.algorithms.kmeans import fit_kmeans
from covey.model.projection import unit_length
from covey.model.record import LEAST_ROWS, Record, require
from covey.rows.local import LocalRows

Predict = Callable[[Array], tuple[Labels, Floats]]

_DONORS = 1500
_NEIGHBOURS = 30  # the nearest rows, among which a donor looks for what it lacks itself
_MOST_CELLS, _CELL_ROWS = 200, 8
_DRAWS, _MOST_DRAWS, _LIKELIEST = 12, 100, 5
_BLOCK_ROWS = 256


def impute(values: Floats) -> Floats:
    """A copy in which each row has taken what it lacks from the most similar donor."""
    rng, incomplete = np.random.default_rng(0), np.flatnonzero(np.isnan(values).any(axis=1))
    donors = _completed(values[_sampled(len(values), _DONORS, rng)], rng)
    values = values.copy()
    for block, distances in _distances(rows := values[incomplete], donors):
        values[incomplete[block]] = np.where(
            np.isnan(rows[block]), donors[distances.argmin(axis=1)], rows[block]
        )
    return values


class Imputer(Record, tag="imputer"):
    """Labels an incomplete row by the vote of the cells that it may be in, each filling it its way.

    A cell is the mean of several similar rows, and `variance` is theirs about it in each column.
    The voters are `draws` cells at even steps of their probability, or with 0 the few likeliest.
    """

    cells: Floats
    sizes: Floats
    variance: float
    draws: int = 0

    def __post_init__(self) -> None:
        require(self.cells, "cells", None, None)
        require(self.sizes, "sizes", len(self.cells))
        if not (len(self.sizes) and self.sizes.min() > 0 and 0 <= self.variance < np.inf):
            raise ValueError("the imputer needs cells that have rows, and a finite variance")
        if not 0 <= self.draws <= _MOST_DRAWS:
            raise ValueError(f"the imputer cannot draw {self.draws} cells")

    @classmethod
    def fit(cls, complete: Array) -> "Imputer":
        rng = np.random.default_rng(0)
        rows = LocalRows(complete[_sampled(len(complete), 20 * _MOST_CELLS, rng)])
        cells = fit_kmeans(rows, int(np.clip(rows.count // _CELL_ROWS, 1, _MOST_CELLS)), rng)
        kept = cells.weights >= min(LEAST_ROWS, cells.weights.max())
        variance = 2 * float(rows.units.inertia(cells.inertia)) / rows.values.size
        centres = rows.units.from_working(cells.centres[kept])
        return cls(centres, cells.weights[kept], variance, _DRAWS)

    def predict(self, values: Array, predict: Predict, by_cosine: bool) -> tuple[Labels, Floats]:
        """`predict` labels complete rows. A row with no values gets -1, and a confidence of NaN."""
        if not (missing := np.isnan(values)).any():
            return predict(values)
        labels, confidence = np.full(len(values), NOISE, np.int32), np.full(len(values), np.nan)
        if (rows := ~missing.any(axis=1)).any():
            labels[rows], confidence[rows] = predict(values[rows])
        if (rows := ~rows & ~missing.all(axis=1)).any():
            labels[rows], confidence[rows] = self._vote(values[rows], predict, by_cosine)
        return labels, confidence

    def transform(self, rows: Floats, by_cosine: bool) -> Floats:
        """Each row, with its missing values filled from its likeliest cell."""
        cells = [chances.argmax(axis=1) for chances in self._chances(rows, by_cosine)]
        return _filled(rows, self.cells[np.concatenate(cells)], by_cosine)

    def _chances(self, rows: Floats, by_cosine: bool) -> Iterator[Floats]:
        """For each block of rows, how likely each cell is beside the row's likeliest."""
        for _, costs in (_chords if by_cosine else _distances)(rows, self.cells):
            costs -= 2 * self.variance * np.log(self.sizes)
            width = max(2 * self.variance, 1e-300)
            yield np.exp(np.maximum(costs.min(axis=1, keepdims=True) - costs, -50 * width) / width)

    def _voters(self, chances: Floats, order: Array) -> tuple[Array, Floats]:
        """Some cells for each row, and their weights. `order` has each cluster's cells together."""
        if not self.draws:
            voters = np.argsort(-chances, axis=1, kind="stable")[:, :_LIKELIEST]
            votes = np.take_along_axis(chances, voters, axis=1)
            return voters, votes / votes.sum(axis=1, keepdims=True)
        totals = chances[:, order].cumsum(axis=1)
        steps = (np.arange(self.draws) + 0.5) / self.draws
        drawn = np.column_stack([(totals >= step * totals[:, -1:]).argmax(1) for step in steps])
        return order[drawn], np.full(drawn.shape, 1 / self.draws)

    def _vote(self, rows: Floats, predict: Predict, by_cosine: bool) -> tuple[Labels, Floats]:
        order = np.argsort(predict(self.cells)[0], kind="stable")
        found = [self._voters(chances, order) for chances in self._chances(rows, by_cosine)]
        voters, votes = map(np.vstack, zip(*found, strict=True))
        labels, confidence = np.zeros(voters.shape, np.int32), np.zeros(voters.shape)
        for turn, cells in enumerate(voters.T):
            # A cell that is drawn again votes as it did.
            labels[:, turn], confidence[:, turn] = labels[:, turn - 1], confidence[:, turn - 1]
            if (new := (cells != voters[:, turn - 1]) | (turn == 0)).any():
                filled = _filled(rows[new], self.cells[cells[new]], by_cosine)
                labels[new, turn], confidence[new, turn] = predict(filled)
        backing = np.column_stack([(votes * (labels == own[:, None])).sum(1) for own in labels.T])
        chosen = labels[np.arange(len(rows)), backing.argmax(axis=1)]
        return chosen, np.minimum((votes * confidence * (labels == chosen[:, None])).sum(axis=1), 1)


def _filled(rows: Floats, cells: Floats, by_cosine: bool) -> Floats:
    missing = np.isnan(rows)
    if not by_cosine:
        return np.where(missing, cells, rows)
    shared = np.linalg.norm(cells * ~missing, axis=1, keepdims=True)
    return unit_length(np.where(missing, cells, rows * shared))


def _chords(rows: Floats, points: Floats) -> Iterator[tuple[slice, Floats]]:
    """As `_distances`, between directions in the columns that each unit row has."""
    for begin in range(0, len(rows), _BLOCK_ROWS):
        part = rows[block := slice(begin, begin + _BLOCK_ROWS)]
        lengths = np.sqrt(~np.isnan(part) @ np.square(points).T).clip(1e-300)
        yield block, -2 * np.nan_to_num(part) @ points.T / lengths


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
    """The donors, each with its missing values taken from the nearest donor that has them."""
    known = ~np.isnan(donors)
    incomplete = np.flatnonzero(~known.all(axis=1))
    seen = np.ma.masked_array(donors, ~known)
    middle, spread = seen.mean(axis=0).filled(0), seen.std(axis=0).filled(0)
    centred, has = np.where(known, donors - middle, 0), known.astype(float)
    squares = np.square(centred)
    # A column that the other row lacks counts as the mean squared difference in it.
    distances = (
        squares[incomplete] @ has.T
        + has[incomplete] @ squares.T
        - 2 * centred[incomplete] @ centred.T
    )
    distances += (has[incomplete] * 2 * spread**2) @ (1 - has).T
    neighbours = np.zeros((len(donors), min(len(donors), _NEIGHBOURS + 1)), int)
    neighbours[incomplete] = np.argsort(distances, axis=1, kind="stable")[:, : _NEIGHBOURS + 1]
    completed, remoteness = donors.copy(), squares.sum(axis=1)
    for column in np.flatnonzero(~known.all(axis=0)):
        lacking = np.flatnonzero(~known[:, column])
        offers = known[neighbours[lacking], column]
        nearest = neighbours[lacking, offers.argmax(axis=1)]
        # Where a whole group lacks the column, one shapeless cloud keeps it in one piece.
        guesses = middle[column] + spread[column] / 4 * rng.standard_normal(len(lacking))
        if len(np.unique(donors[known[:, column], column])) == 2:  # a flag has nothing between
            guesses[:] = donors[np.where(known[:, column], remoteness, np.inf).argmin(), column]
        completed[lacking, column] = np.where(offers.any(axis=1), donors[nearest, column], guesses)
    return completed
