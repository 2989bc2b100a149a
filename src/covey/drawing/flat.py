"""Rows laid flat for the eye: a sample of them, in two coordinates with names."""

from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.model.projection import Projection, principal_components

_LEAST_DRAWN = 20  # of each cluster, so that a sample leaves none out
_MOST_CLUSTERS = 200


@dataclass(frozen=True)
class FlatView:
    """Rows in two named coordinates: the first two principal components, if there are more."""

    points: Floats
    x_name: str
    y_name: str
    projection: Projection | None = None

    @classmethod
    def of(cls, values: Array, names: list[str] | None = None) -> "FlatView":
        names = names or ["column 1", "column 2"]
        if values.shape[1] == 1:
            heights = np.random.default_rng(0).random(len(values))
            return cls(np.column_stack([values, heights]), names[0], "spread at random")
        if values.shape[1] == 2 or len(values) < 2:
            return cls(values[:, :2].astype(np.float64), names[0], names[1])
        projection, _, (first, second) = principal_components(values, 2)
        names = [f"component 1: {first:.0%} of the variance", f"component 2: {second:.0%}"]
        return cls(projection.transform(values), names[0], names[1], projection)

    def transform(self, points: Array) -> Floats:
        """Other points in the same view."""
        if self.projection:
            return self.projection.transform(np.asarray(points, np.float64))
        return np.column_stack([points, np.full(len(points), 0.5)])[:, :2]


def rows_to_draw(labels: Array, most: int) -> Array:
    """All rows, or about `most` at random with a few more of any small cluster."""
    if len(labels) <= most:
        return np.arange(len(labels))
    drawn = np.random.default_rng(0).choice(len(labels), most, replace=False)
    sizes = np.bincount(labels + 1)
    rare = np.flatnonzero((sizes > 0) & (sizes * most < _LEAST_DRAWN * len(labels))) - 1
    extra = [np.flatnonzero(labels == c)[:_LEAST_DRAWN] for c in rare[:_MOST_CLUSTERS]]
    return np.unique(np.concatenate([drawn, *extra]))
