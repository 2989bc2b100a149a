"""Mini-batch k-means on a stream, whose batches may come in any order.

Moving averages suit a batch that looks like the stream so far. Any other, as in a sorted stream,
would drag the centres away from what they stand for. So the stream is also kept as a summary, of a
few small clusters for each centre. An unusual batch joins that, and the centres are fitted to it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey._types import Floats
from covey.algorithms.kmeans import fit_kmeans
from covey.algorithms.minibatch import Averages
from covey.rows.local import LocalRows
from covey.rows.protocols import KMeansRows, Totals
from covey.rows.units import Units

# The summary has so many pieces for each centre, and at least so many in all. Where rows are so
# long that this would be too many values, it has down to the fewest for each centre.
_PIECES_PER_CENTRE, _LEAST_PIECES = 8, 512
_MOST_VALUES, _FEWEST_PER_CENTRE = 1 << 23, 3
_CONDENSING_STEPS = 3
# Rows are unusual if a chi-square is so many standard deviations above its mean, and so much more
# for each row: in a large batch, even a departure that does not matter is significant.
_SIGNIFICANT, _SIZEABLE = 6.0, 0.01
_WINDOW_ROWS = 20  # for each cluster; small batches are judged together, up to this many


class Pieces(NamedTuple):
    """Clusters that stand for their rows, in the user's units."""

    weights: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def of(cls, totals: Totals, units: Units) -> "Pieces":
        weights = np.ldexp(totals.weights, -units.weight)
        return cls(weights, units.from_working(totals.means), units.inertia(totals.scatters))


class Stream:
    def __init__(self, averages: Averages, weights: Floats, rng: np.random.Generator) -> None:
        """`weights` are those of the rows that each centre stands for already."""
        self.averages, self._rng = averages, rng
        k, columns = averages.centres.shape
        wanted = max(_PIECES_PER_CENTRE * k, _LEAST_PIECES)
        self._capacity = max(min(wanted, _MOST_VALUES // columns), _FEWEST_PER_CENTRE * k)
        self._summary = Pieces(np.zeros(0), np.zeros((0, columns)), np.zeros(0))
        self._recorded: Floats = np.zeros(k)  # each centre's weight in the summary
        self._unrecorded = weights.copy()  # and what it has taken since
        self._window = np.zeros(k)  # the latest rows in each cluster

    def restarted_at(self, centres: Floats) -> "Stream":
        """This stream with its centres moved by hand. Each keeps its weight."""
        averages = replace(self.averages, centres=centres)
        return Stream(averages, self._recorded + self._unrecorded, self._rng)

    def learn(self, batch: KMeansRows, starving: float) -> float:
        """As `Averages.learn`. Where no centre may starve, none is moved by a refit either."""
        averages, units = self.averages, batch.units
        partition = batch.partition(len(averages.centres))
        totals = partition.assign(units.to_working(averages.centres))
        if self._window.sum() >= _WINDOW_ROWS * len(self._window):
            self._window[:] = 0
        self._window += batch.count * (totals.weights / batch.total_weight)
        may_refit = starving > 0 and averages.seen > 0
        if may_refit and self._is_off_centre(batch, totals):
            self._refit(batch, with_swaps=True)
        elif may_refit and self._has_other_proportions():
            # More rows of a known cluster are no reason to give up another.
            self._refit(batch, with_swaps=False)
        else:
            self._unrecorded += np.ldexp(totals.weights, -units.weight)
            averages.update(batch, partition, totals, starving, self._recorded + self._unrecorded)
        return float(units.inertia(totals.inertia))

    def _is_off_centre(self, batch: KMeansRows, totals: Totals) -> bool:
        """Whether the batch's rows lie to one side of their centres."""
        averages, used = self.averages, totals.weights > 0
        pooled = float(averages.errors.sum()) / float(averages.weights.sum())
        variance = float(np.maximum(averages.variances[used], pooled).mean())
        offsets = (totals.inertia - totals.scatters.sum()) / batch.total_weight * batch.count
        bound = _bound(int(used.sum()), batch.count)
        return float(batch.units.from_working(offsets, 2)) > variance * bound

    def _has_other_proportions(self) -> bool:
        """Whether the latest rows fall into the clusters in other proportions than before."""
        weights, rows = self.averages.weights, self._window.sum()
        expected = rows * (weights / weights.sum())
        # The half keeps one row of a rare cluster from counting for much.
        chi_square = np.sum(np.square(self._window - expected) / (expected + 0.5))
        return bool(chi_square > _bound(len(weights), rows))

    def _refit(self, batch: KMeansRows, *, with_swaps: bool) -> None:
        averages, k = self.averages, len(self._window)
        self._record(batch)
        # A given centre whose rows have yet to come holds its place with the weight of one.
        waiting = (averages.weights == 0) & (averages.idle < averages.patience)
        row_weight = math.ldexp(batch.total_weight, -batch.units.weight) / batch.count
        places = Pieces(np.where(waiting, row_weight, 0), averages.centres, np.zeros(k))
        points = _joined(self._summary, places)
        rows = LocalRows(points.means, points.weights, points=averages.centres)
        start = rows.units.to_working(averages.centres)
        fit = fit_kmeans(rows, k, self._rng, start=lambda: start, refine=with_swaps)
        centres = rows.units.from_working(fit.centres)
        clusters = _grouped(self._summary, centres)
        averages.reset(centres, clusters.weights, clusters.scatters, batch.count)
        self._recorded, self._unrecorded, self._window = clusters.weights, np.zeros(k), np.zeros(k)

    def _record(self, batch: KMeansRows) -> None:
        """Adds the batch to the summary, with what the averages took since the last one."""
        averages, weights = self.averages, self._unrecorded
        scatters = weights * np.where(weights > 0, averages.variances, 0)
        count = max(self._capacity // _PIECES_PER_CENTRE, len(weights))
        centres = self._spread_over(batch, count)
        new = Pieces.of(batch.partition(len(centres)).assign(centres), batch.units)
        summary = _joined(self._summary, Pieces(weights, averages.centres, scatters), new)
        if len(summary.weights) > self._capacity:
            rows = LocalRows(summary.means, summary.weights)
            centres = rows.units.from_working(self._spread_over(rows, self._capacity // 2))
            summary = _joined(_grouped(summary, centres))
        self._summary = summary

    def _spread_over(self, rows: KMeansRows, count: int) -> Floats:
        count = min(count, rows.count)
        return fit_kmeans(rows, count, self._rng, max_iter=_CONDENSING_STEPS, refine=False).centres


def _grouped(pieces: Pieces, centres: Floats) -> Pieces:
    """One piece for each centre, of all those that are nearest to it."""
    rows = LocalRows(pieces.means, pieces.weights, points=centres)
    partition = rows.partition(len(centres))
    grouped = Pieces.of(partition.assign(rows.units.to_working(centres)), rows.units)
    within = np.bincount(partition.labels, pieces.scatters, len(centres))
    return grouped._replace(scatters=grouped.scatters + within)


def _joined(*parts: Pieces) -> Pieces:
    """All the pieces that have weight."""
    whole = Pieces(*map(np.concatenate, zip(*parts, strict=True)))
    return Pieces(*(field[whole.weights > 0] for field in whole))


def _bound(freedoms: int, rows: float) -> float:
    return freedoms + _SIGNIFICANT * math.sqrt(2 * freedoms) + _SIZEABLE * rows
