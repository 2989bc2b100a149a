"""Metrics, each turned into a sum over columns that the kernels compute: the reduced distance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.rows.checks import finite_ranges, readable
from covey.rows.local import LocalRows
from covey.rows.units import Units

METRICS = ("euclidean", "cosine", "manhattan", "haversine", "precomputed")

_OTHER_NAMES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
_BY_POWER = {None: "euclidean", 2: "euclidean", 1: "manhattan"}

# Putting rows on the unit sphere rounds them by about this much.
_SPHERE_BLUR = 1e-15


@dataclass(frozen=True)
class Metric:
    """Converts to and from reduced distances. Cosine and haversine go by chords on a sphere."""

    name: str
    units: Units

    def reduced(self, distances: Floats) -> Floats:
        with np.errstate(over="ignore"):
            if self.name == "cosine":
                return 2 * distances
            if self.name == "haversine":
                return np.square(2 * np.sin(np.minimum(distances, math.pi) / 2))
            working = self.units.to_working(distances)
            return working if self.name == "manhattan" else np.square(working)

    def distances(self, reduced: Floats) -> Floats:
        if self.name in ("cosine", "haversine"):
            reduced = np.where(reduced > _SPHERE_BLUR**2, reduced, 0)
            if self.name == "cosine":
                return reduced / 2
            return 2 * np.arcsin(np.minimum(np.sqrt(reduced) / 2, 1))
        return self.units.from_working(reduced if self.name == "manhattan" else np.sqrt(reduced))

    def limit(self, radius: float) -> float:
        """The greatest reduced distance that lies in a closed ball of this radius."""
        limit = float(self.reduced(np.array(radius, dtype=np.float64)))
        if self.name in ("cosine", "haversine"):
            return (math.sqrt(limit) + _SPHERE_BLUR) ** 2
        if self.name == "euclidean" and limit < math.inf:
            # Several squares have the same root: sqrt(3)**2 is under 3, yet 3 belongs in the ball.
            working = self.units.to_working(float(radius))
            while math.sqrt(above := math.nextafter(limit, math.inf)) <= working:
                limit = above
        return limit


def canonical_metric(metric: Any, parameters: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A metric of scikit-learn's and its parameters, by its name in `METRICS` if it has one."""
    metric = _OTHER_NAMES.get(metric, metric) if isinstance(metric, str) else metric
    if metric == "mahalanobis" and parameters.keys() == {"V"}:
        return metric, {"VI": np.linalg.inv(parameters["V"])}
    if metric != "minkowski":
        return metric, parameters
    given = {name: value for name, value in parameters.items() if value is not None}
    if given.keys() <= {"p"} and given.get("p") in _BY_POWER:
        return _BY_POWER[given.get("p")], {}
    return metric, given


def widened(values: Any) -> Any:
    """Rows for scikit-learn's distances, which are coarse in float32, and want sets as booleans."""
    is_binary = values.dtype.kind in "bu" and values.shape[0] and values.max() <= 1
    return values.astype(bool if is_binary else np.float64, copy=False)


def embedded(values: Array, metric: str) -> LocalRows:
    """Rows whose plain differences give this metric."""
    if metric == "cosine":
        return LocalRows(LocalRows(values, on_sphere=True).take(slice(None)))
    if metric != "haversine":
        return LocalRows(values)
    check_radians(values)
    latitude, longitude = values.astype(np.float64).T
    ring = np.cos(latitude)
    return LocalRows(
        np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    )


def check_radians(values: Array) -> None:
    if values.shape[1] != 2:
        raise ValueError(
            f"haversine needs two columns, latitude and longitude, not {values.shape[1]}"
        )
    low, high = finite_ranges(readable(values))
    for column, (name, most) in enumerate([("latitude", math.pi / 2), ("longitude", 2 * math.pi)]):
        # The allowance is for a pole or a full turn that was stored in float32.
        if max(-low[column], high[column]) > most * (1 + 1e-6):
            row = int(np.abs(values[:, column].astype(np.float64)).argmax())
            raise ValueError(
                f"haversine takes latitude and longitude in radians, but row {row} has {name} "
                f"{values[row, column]:g}; convert degrees with numpy.radians"
            )
