"""A model: the steps from a preprocessed row to its cluster."""

from functools import partial

import numpy as np

from covey._types import NOISE, Array, Floats, Labels
from covey.model.imputer import Imputer
from covey.model.predictors import Anchors, Centres, Mixture, Predictor
from covey.model.projection import Projection, unit_length
from covey.model.record import Record, require
from covey.neighbours.search import nearest_known
from covey.rows.checks import RowError
from covey.rows.parallel import gathered


class Model(Record, tag="model", kw_only=True):
    """The steps, in their order. `label_map` has the number of each of the predictor's clusters."""

    unit_length: bool = False
    imputer: Imputer | None = None  # without one, a missing value is an error
    projections: tuple[Projection, ...] = ()
    predictor: Predictor
    label_map: Labels
    noise: bool = True  # without it, a row of noise joins the nearest cluster, with no confidence

    def __post_init__(self) -> None:
        require(self.label_map, "label_map", None, least=NOISE)
        if self.predictor.k > len(self.label_map):
            raise ValueError("the predictor has more clusters than the label map")

    def check_width(self, width: int) -> None:
        """Raise unless rows of this many columns fit the first step, and each step the next."""
        if self.imputer:
            require(self.imputer.cells, "cells", None, width)
        for projection in self.projections:
            require(projection.mean, "mean", width)
            width = len(projection.axes)
        for predictor in filter(None, (self.predictor, self.anchors)):
            require(predictor.points, "the predictor", None, width)

    @classmethod
    def of(cls, predictor: Predictor, *projections: Projection) -> "Model":
        label_map = np.arange(predictor.k, dtype=np.int32)
        return cls(projections=projections, predictor=predictor, label_map=label_map)

    @property
    def anchors(self) -> Anchors | None:
        found = self.predictor.outside if isinstance(self.predictor, Mixture) else self.predictor
        return found if isinstance(found, Anchors) and len(found.points) else None

    def predict(self, values: Array, device: str | None = None) -> tuple[Labels, Floats]:
        """Each row's cluster and confidence. A `device` serves centres, and plain mixtures."""
        values = directions(values) if self.unit_length else values
        if self.imputer is None:
            return self.predict_complete(values, device)
        predict = partial(self.predict_complete, device=device)
        return self.imputer.predict(values, predict, self.unit_length)

    def labels(self, values: Array) -> Labels:
        """The labels of `predict`, which centres give sooner without a confidence."""
        is_direct = self.noise and not (
            self.unit_length or (self.imputer and np.isnan(values).any())
        )
        if is_direct and isinstance(self.predictor, Centres):
            return self._mapped(self.predictor.nearest(self.project(values)))
        return self.predict(values)[0]

    def predict_complete(self, values: Array, device: str | None = None) -> tuple[Labels, Floats]:
        """As `predict`, for rows that miss nothing, and have unit length if they should."""
        return self.predict_projected(self.project(values), device)

    def predict_projected(self, points: Array, device: str | None = None) -> tuple[Labels, Floats]:
        labels, confidence = self.predictor.predict(points, device)
        labels = self._mapped(labels)
        if (is_noise := labels == NOISE).any():
            confidence = np.where(is_noise, 0, confidence)
            if not self.noise:
                labels[is_noise] = self.nearest_cluster(points[is_noise])
        return labels, confidence

    def nearest_cluster(self, points: Array) -> Labels:
        """The cluster of the nearest centre or anchor, however far; 0 if there is none."""
        parts = list(filter(None, dict.fromkeys((self.predictor, self.anchors))))
        labels = self._mapped(np.concatenate([part.point_clusters for part in parts]))
        if not (is_member := labels != NOISE).any():
            return np.zeros(len(points), np.int32)
        known = np.vstack([part.points for part in parts])[is_member]
        return labels[is_member][nearest_known(known, points, "euclidean", np.inf)[0]]

    def _mapped(self, labels: Array) -> Labels:
        return gathered(np.array([*self.label_map.tolist(), NOISE], np.int32), labels)

    def project(self, values: Array) -> Array:
        for projection in self.projections:
            values = projection.transform(values)
        return values


def directions(values: Array) -> Array:
    """The rows at unit length, for the cosine metric."""
    if not (is_nonzero := values.any(axis=1)).all():
        raise RowError(
            "row {} (counting from 0) is all zeros, so the cosine metric finds no direction in it",
            int(is_nonzero.argmin()),
        )
    return unit_length(values)
