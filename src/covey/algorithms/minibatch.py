"""Mini-batch k-means, on moving averages of each cluster's weight, sum and error.

Early batches were divided by poor centres, so they fade. A centre that starves is put to use by
splitting a busy one, as in e-means (arXiv 2611.09501).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.rows.local import LocalRows
from covey.rows.protocols import KMeansRows, Partition, Totals

# A batch's part in the averages falls with this power of the weight seen since the start.
_FADING = 2.0
_LASTING = 1 / (_FADING + 1)  # the share of a steady stream's weight that is left in them
_ROWS_PER_REVIEW = 10  # for each cluster
_BUSY = 4.0  # a split saves about one part in this many of a cluster's error
_NUDGE = 0.05


@dataclass
class Averages:
    """Each cluster's moving averages, in the user's units, as batches differ in working ones."""

    centres: Floats
    weights: Floats
    errors: Floats
    idle: Array  # the rows seen since each centre last got one
    patience: int  # within so many, even the rarest group is expected to show
    seen: float = 0
    unreviewed: int = 0

    @classmethod
    def at(cls, centres: Floats, patience: int) -> "Averages":
        weights, errors, idle = np.zeros((3, len(centres)))
        return cls(centres.copy(), weights, errors, idle, patience)

    @property
    def variances(self) -> Floats:
        return self.errors / np.where(self.weights > 0, self.weights, 1)

    def learn(self, batch: KMeansRows, starving: float) -> float:
        """Take a step, and return the inertia before it. `starving` is a relative weight."""
        partition = batch.partition(len(self.centres))
        totals = partition.assign(batch.units.to_working(self.centres))
        self.update(batch, partition, totals, starving)
        return float(batch.units.inertia(totals.inertia))

    def reset(self, centres: Floats, weights: Floats, errors: Floats, new_rows: int) -> None:
        """Go on from these clusters of all the rows so far, as if batches had led to them."""
        self.centres, self.seen = centres, float(weights.sum())
        self.weights, self.errors = _LASTING * weights, _LASTING * errors
        self.idle = np.where(weights > 0, 0, self.idle + new_rows)

    def update(
        self,
        batch: KMeansRows,
        partition: Partition,
        totals: Totals,
        starving: float,
        unfaded: Floats | None = None,
    ) -> None:
        """One step, for a batch that is assigned to the centres.

        `unfaded` is all the weight that each centre has had, where its rows may only have paused.
        """
        units, k = batch.units, len(self.centres)
        weights, used = np.ldexp(totals.weights, -units.weight), np.flatnonzero(totals.weights)
        moves = units.from_working(totals.means[used])
        moves -= self.centres[used]
        self.seen += (added := float(weights.sum()))
        fading = (1 - added / self.seen) ** _FADING
        self.weights = fading * self.weights + weights
        self.errors = fading * self.errors + units.inertia(totals.scatters)
        rates = weights[used] / self.weights[used]
        self.errors[used] += weights[used] * (1 - rates) * np.einsum("kd,kd->k", moves, moves)
        moves *= rates[:, None]
        self.centres[used] += moves

        self.idle = np.where(weights > 0, 0, self.idle + batch.count)
        self.unreviewed += batch.count
        if starving and self.unreviewed >= _ROWS_PER_REVIEW * k:
            self.unreviewed = 0
            lasting = np.zeros(k) if unfaded is None else _LASTING * unfaded
            weights = np.maximum(self.weights, lasting)
            starved = np.flatnonzero(weights < starving * self.weights.max())
            if len(starved):
                points, squares = partition.farthest_rows(totals.weights > 0)
                # A small group far from all others is not starving, but rare.
                rare = np.maximum(self.weights, added / batch.count)
                claims = np.maximum(np.where(self.idle < self.patience, rare, 0), lasting)
                self._split(starved, units.from_working(points), squares > 0, claims)

    def _split(self, starved: Array, towards: Floats, splittable: Array, claims: Floats) -> None:
        """Split busy clusters with starved centres, which hold their places by their `claims`."""
        splittable[starved] = False
        busy = np.argsort(-self.errors, kind="stable")
        hosts = busy[splittable[busy]].tolist()[::-1]
        distances = LocalRows(self.centres).distances(self.centres[starved])
        spacings = np.partition(distances, 1, axis=0)[1]
        for free, square in zip(starved, np.square(spacings), strict=True):
            if not hosts:
                return
            if claims[free] * square >= self.errors[hosts[-1]] / _BUSY:
                continue
            host, self.idle[free] = hosts.pop(), 0
            step = _NUDGE * (towards[host] - self.centres[host])
            self.centres[[host, free]] = self.centres[host] + [-step, step]
            self.weights[[host, free]] = self.weights[host] / 8
            self.errors[[host, free]] = self.errors[host] / 8


def shuffled_batches(
    count: int, size: int, passes: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Every row once a pass, in a new order each time, so that sorted rows do no harm."""
    order, batches = np.arange(count, dtype=np.uint32), -(-count // size)
    for _ in range(passes):
        if batches > 1:
            rng.shuffle(order)
        for batch in range(batches):
            yield np.sort(order[count * batch // batches : count * (batch + 1) // batches])


class Plateau:
    """Says when the smoothed inertia per row has not been at its lowest for `patience` batches."""

    def __init__(self, patience: int | None, memory: float) -> None:
        self._patience, self._rate = patience, min(1 / memory, 1)
        self._best, self._waited, self._steps = np.inf, 0, 0
        self._smoothed = 0.0

    def is_reached(self, inertia: float) -> bool:
        self._steps += 1
        self._smoothed += (inertia - self._smoothed) * max(self._rate, 1 / self._steps)
        self._waited = 0 if self._smoothed < self._best else self._waited + 1
        self._best = min(self._best, self._smoothed)
        return self._patience is not None and self._waited >= max(self._patience, 1)
