"""Rows laid flat for the eye: two coordinates with names."""

from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.model.projection import Projection, principal_components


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
