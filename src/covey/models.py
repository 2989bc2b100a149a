"""Fitted models as plain arrays in the user's units. Each labels rows, with a confidence."""

from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import NOISE
from covey.neighbours.search import nearest_known
from covey.rows.blocks import CentredBlocks
from covey.rows.local import LocalRows
from covey.rows.protocols import Gaussians
from covey.rows.units import Units

_BLOCK_VALUES = 1 << 21


class Model(Protocol):
    def label(self, values: Array) -> tuple[Labels, Floats]:
        """Each row's cluster or -1, and a confidence from 0 to 1 that is 0 for noise."""


def _blocks(count: int, width: int) -> list[slice]:
    step = max(1, _BLOCK_VALUES // width)
    return [slice(begin, begin + step) for begin in range(0, count, step)]


@dataclass(frozen=True)
class Projection:
    mean: Floats
    axes: Floats
    scale: float = 1.0

    def apply(self, values: Array) -> Floats:
        rows = LocalRows(values, points=self.mean[None])
        blocks = CentredBlocks(rows, rows.units.to_working(self.mean))
        return blocks.projected(
            self.axes / rows.units.to_working(self.scale), np.float64, np.float64
        )


@dataclass(frozen=True)
class Projected:
    projection: Projection
    model: Model

    def label(self, values: Array) -> tuple[Labels, Floats]:
        return self.model.label(self.projection.apply(values))


@dataclass(frozen=True)
class Renumbered:
    """`numbers` has the new number of each of the model's clusters."""

    model: Model
    numbers: Labels

    def label(self, values: Array) -> tuple[Labels, Floats]:
        labels, confidence = self.model.label(values)
        labels = np.append(self.numbers, np.int32(NOISE))[labels]
        return labels, np.where(labels == NOISE, 0, confidence)


@dataclass(frozen=True)
class NearestCentre:
    """The confidence is 1 at a centre, and 1/2 where the next centre is as near."""

    centres: Floats

    def label(self, values: Array) -> tuple[Labels, Floats]:
        rows = LocalRows(values, points=self.centres)
        centres = rows.units.to_working(self.centres)
        labels, confidence = rows.nearest(centres), np.ones(rows.count)
        for block in _blocks(rows.count, len(centres)) if len(centres) > 1 else ():
            distances = LocalRows(rows.take(block), points=centres).distances(centres)
            own = np.arange(len(distances)), labels[block]
            nearest, distances[own] = distances[own], np.inf
            # NumPy is slow along short rows.
            second = reduce(np.minimum, distances.T) if len(centres) < 12 else distances.min(axis=1)
            confidence[block] = 1 - nearest / np.maximum(nearest + second, 1e-300)
        return labels, confidence


@dataclass(frozen=True)
class LikeliestGroup:
    """A mixture whose components make up groups. The confidence is the group's probability."""

    means: Floats
    whiteners: Floats
    log_peaks: Floats
    groups: Labels

    @classmethod
    def of(cls, working: Gaussians, units: Units) -> "LikeliestGroup":
        """Each component is a group of its own."""
        means, whiteners, log_peaks = working
        groups = np.arange(len(means), dtype=np.int32)
        return cls(units.from_working(means), units.to_working(whiteners), log_peaks, groups)

    def _working(self, values: Array) -> tuple[LocalRows, Gaussians]:
        rows = LocalRows(values, points=self.means)
        units = rows.units
        return rows, Gaussians(
            units.to_working(self.means), units.from_working(self.whiteners), self.log_peaks
        )

    def probabilities(self, values: Array) -> Floats:
        """Each row's, for each component."""
        rows, gaussians = self._working(values)
        return rows.probabilities(gaussians)

    def probability(self, values: Array, groups: Array) -> Floats:
        blocks = (values[block] for block in _blocks(len(values), len(self.groups)))
        own = np.isin(self.groups, groups)
        return np.concatenate([self.probabilities(rows)[:, own].sum(axis=1) for rows in blocks])

    def label(self, values: Array) -> tuple[Labels, Floats]:
        rows, gaussians = self._working(values)
        if len(set(self.groups.tolist())) == len(self.groups):
            components, confidence = rows.likeliest(gaussians)
            return self.groups[components], confidence
        labels, confidence = np.empty(rows.count, np.int32), np.empty(rows.count)
        order = np.argsort(self.groups, kind="stable")
        numbers, starts = np.unique(self.groups[order], return_index=True)
        for block in _blocks(rows.count, len(self.groups)):
            shares = LocalRows(rows.values[block]).probabilities(gaussians)
            shares = np.add.reduceat(shares[:, order], starts, axis=1)
            labels[block], confidence[block] = numbers[shares.argmax(axis=1)], shares.max(axis=1)
        return labels, np.minimum(confidence, 1)


@dataclass(frozen=True)
class NearestAnchor:
    """A row takes its nearest anchor's label, if it is within that cluster's reach.

    The anchor's confidence falls to half as the row moves out to the edge of the reach, and by
    the inverse square past the `usual` distance.
    """

    anchors: Array
    labels: Labels
    confidence: Floats
    reaches: Floats
    metric: str = "euclidean"
    usual: float = np.inf

    def label(self, values: Array) -> tuple[Labels, Floats]:
        labels, confidence = np.full(len(values), NOISE, np.int32), np.zeros(len(values))
        if not len(self.reaches):
            LocalRows(values)  # its checks apply all the same
            return labels, confidence
        nearest, distances = nearest_known(self.anchors, values, self.metric, self.reaches.max())
        found = np.where(nearest >= 0, self.labels[nearest], NOISE)
        reaches = self.reaches[found]
        near = (found != NOISE) & (distances <= reaches)
        labels[near] = found[near]
        fading = distances[near] / np.maximum(reaches[near], 1e-300)
        confidence[near] = self.confidence[nearest[near]] * (1 - fading / 2)
        remote = distances > self.usual
        confidence[remote & near] *= np.square(self.usual / distances[remote & near])
        return labels, confidence


@dataclass(frozen=True)
class Fenced:
    """A mixture speaks for the rows where its dense parts are; anchors decide about the rest."""

    mixture: LikeliestGroup
    dense: Gaussians  # each component's density relative to that at its fence
    anchors: NearestAnchor

    def label(self, values: Array) -> tuple[Labels, Floats]:
        labels, confidence = self.mixture.label(values)
        outside = np.flatnonzero(LocalRows(values).log_densities(self.dense) < 0)
        if len(outside):
            labels[outside], confidence[outside] = self.anchors.label(values[outside])
        return labels, confidence
