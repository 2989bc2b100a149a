"""Predictors give each row a cluster or -1, and a confidence from 0 to 1 that is 0 for noise."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey._cached import cached_property
from covey._types import NOISE, Array, Floats, Labels
from covey.model.record import Record, require
from covey.neighbours.known import KnownRows
from covey.rows.anywhere import per_row, rows_of
from covey.rows.local import LocalRows
from covey.rows.parallel import gathered
from covey.rows.protocols import Gaussians
from covey.rows.units import Units

_BLOCK_VALUES = 1 << 21


def _blocks(count: int, width: int) -> list[slice]:
    step = max(1, _BLOCK_VALUES // width)
    return [slice(begin, begin + step) for begin in range(0, count, step)]


class Centres(Record, tag="centres"):
    """The nearest centre. The confidence is 1 at a centre, and 1/2 where the next is as near."""

    centres: Floats

    def __post_init__(self) -> None:
        require(self.centres, "centres", None, None)

    @property
    def k(self) -> int:
        return len(self.centres)

    @property
    def points(self) -> Floats:
        return self.centres

    @property
    def point_clusters(self) -> Array:
        return np.arange(self.k)

    def predict(self, values: Array, device: str | None = None) -> tuple[Labels, Floats]:
        if device and self.k > 1:
            return per_row(values, self._predict_sent, np.float64, 4, device=device)
        rows = LocalRows(values, points=self.centres)
        centres = rows.units.to_working(self.centres)
        labels, nearest, second = rows.matrix.two_nearest(centres)
        return labels, _confidence(nearest, second)

    def nearest(self, values: Array) -> Labels:
        rows = LocalRows(values, points=self.centres)
        return rows.nearest(rows.units.to_working(self.centres))

    def _predict_sent(self, tensor: Any) -> tuple[Any, Any]:
        rows = rows_of(tensor, points=self.centres)
        centres = rows.units.to_working(self.centres)
        labels = rows.nearest(centres)
        return labels, _confidence(*rows.own_and_next(centres, labels))


def _confidence(nearest: Floats, second: Floats) -> Floats:
    return 1 - nearest / (nearest + second).clip(min=1e-300)


class Anchors(Record, tag="anchors", dict=True):
    """The label of the nearest anchor, if the row is within that anchor's reach.

    The anchor's confidence falls to half as the row moves out to the edge of the reach, and by
    the inverse square past the `usual` distance.
    """

    points: Array
    labels: Labels
    confidence: Floats
    reaches: Floats
    usual: float | None = None

    def __post_init__(self) -> None:
        require(self.points, "points", None, None)
        require(self.labels, "labels", len(self.points), least=NOISE)
        require(self.confidence, "confidence", len(self.points))
        require(self.reaches, "reaches", len(self.points), finite=False)
        if (
            not (self.usual or 0) >= 0
            or ((self.confidence < 0) | (self.confidence > 1 + 1e-9)).any()
        ):
            raise ValueError("the anchors' confidence is out of range")

    @classmethod
    def by_cluster(
        cls,
        points: Array,
        labels: Array,
        confidence: Floats,
        reaches: Floats,
        usual: float | None = None,
    ) -> "Anchors":
        """Rows as anchors, with one reach for each cluster."""
        return cls(
            points, labels.astype(np.int32), confidence, np.append(reaches, 0)[labels], usual
        )

    @cached_property
    def k(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    @cached_property
    def _search(self) -> Callable[[Array], tuple[Array, Floats]]:
        return partial(KnownRows(self.points, "euclidean").nearest, radius=self.reaches.max())

    @property
    def point_clusters(self) -> Array:
        return self.labels

    def predict(self, values: Array, device: str | None = None) -> tuple[Labels, Floats]:
        labels, confidence = np.full(len(values), NOISE, np.int32), np.zeros(len(values))
        if not self.k:
            LocalRows(values)  # its checks apply all the same
            return labels, confidence
        nearest, distances = self._search(values)
        near = (
            (nearest >= 0) & (self.labels[nearest] != NOISE) & (distances <= self.reaches[nearest])
        )
        nearest, distances = nearest[near], distances[near]
        fading = 1 - distances / np.maximum(self.reaches[nearest], 1e-300) / 2
        if self.usual is not None:
            remote = distances > self.usual
            fading[remote] *= np.square(self.usual / distances[remote])
        labels[near], confidence[near] = self.labels[nearest], self.confidence[nearest] * fading
        return labels, confidence


class Mixture(Record, tag="mixture"):
    """Gaussian components that make up clusters. The confidence is the cluster's probability.

    With `outside`, the mixture speaks only for rows at which its `dense` components, each with a
    log density of `fence` at its mean, have a density of 1 or more. The anchors label the rest.
    """

    means: Floats
    whiteners: Floats
    log_peaks: Floats
    clusters: Labels
    dense: tuple[int, ...] = ()
    fence: float = 0.0
    outside: Anchors | None = None

    def __post_init__(self) -> None:
        require(self.means, "means", None, None)
        count, width = self.means.shape
        shape = (None, width, width) if self.whiteners.ndim == 3 else (count, width)
        require(self.whiteners, "whiteners", *shape)
        require(self.log_peaks, "log_peaks", count, finite=False)
        require(self.clusters, "clusters", count, least=0)
        if len(self.whiteners) not in (1, count) or not set(self.dense) <= set(range(count)):
            raise ValueError("the mixture's parts do not match")

    @classmethod
    def from_working(cls, working: Gaussians, units: Units) -> "Mixture":
        """Each component is a cluster of its own."""
        means, whiteners, log_peaks = working
        clusters = np.arange(len(means), dtype=np.int32)
        return cls(units.from_working(means), units.to_working(whiteners), log_peaks, clusters)

    @property
    def k(self) -> int:
        return max(int(self.clusters.max()) + 1, self.outside.k if self.outside else 0)

    @property
    def points(self) -> Floats:
        return self.means

    @property
    def point_clusters(self) -> Array:
        return self.clusters

    def _working(self, values: Array) -> tuple[LocalRows, Gaussians]:
        rows = rows_of(values, points=self.means)
        means, whiteners = (
            rows.units.to_working(self.means),
            rows.units.from_working(self.whiteners),
        )
        return rows, Gaussians(means, whiteners, self.log_peaks)

    def likeliest(self, values: Array) -> tuple[Labels, Floats]:
        """Each row's likeliest component, and its probability."""
        rows, gaussians = self._working(values)
        return rows.likeliest(gaussians)

    def responsibilities(self, values: Array) -> Floats:
        """Each row's probability of each component."""
        rows, gaussians = self._working(values)
        return rows.probabilities(gaussians)

    def probability(self, values: Array, clusters: Array) -> Floats:
        """Each row's probability of being in any of these clusters."""
        blocks = (values[block] for block in _blocks(len(values), len(self.clusters)))
        own = np.isin(self.clusters, clusters)
        return np.concatenate([self.responsibilities(rows)[:, own].sum(axis=1) for rows in blocks])

    def is_outside(self, values: Array) -> Array:
        if not self.dense:
            return np.ones(len(values), bool)
        rows, gaussians = self._working(values)
        fenced = gaussians.subset(np.array(self.dense))
        return (
            rows.log_densities(fenced._replace(log_peaks=np.full(len(self.dense), self.fence))) < 0
        )

    def predict(self, values: Array, device: str | None = None) -> tuple[Labels, Floats]:
        labels, confidence = self._likeliest_cluster(values, device)
        if self.outside and len(rows := np.flatnonzero(self.is_outside(values))):
            labels[rows], confidence[rows] = self.outside.predict(values[rows])
        return labels, confidence

    def _likeliest_cluster(self, values: Array, device: str | None) -> tuple[Labels, Floats]:
        if len(set(self.clusters.tolist())) == len(self.clusters):
            components, confidence = per_row(values, self.likeliest, np.float64, 2, device=device)
            return gathered(self.clusters.astype(np.int32), components.astype(np.int32)), confidence
        order = np.argsort(self.clusters, kind="stable")
        numbers, starts = np.unique(self.clusters[order], return_index=True)
        rows, gaussians = self._working(values)
        labels, confidence = np.empty(rows.count, np.int32), np.empty(rows.count)
        for block in _blocks(rows.count, len(order)):
            by_component = LocalRows(rows.values[block]).probabilities(gaussians)
            summed = np.add.reduceat(by_component[:, order], starts, axis=1)
            labels[block], confidence[block] = numbers[summed.argmax(axis=1)], summed.max(axis=1)
        return labels, np.minimum(confidence, 1)


Predictor = Centres | Mixture | Anchors
