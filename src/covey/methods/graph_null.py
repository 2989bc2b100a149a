"""Whether a neighbour graph has more community than that of a cloud with no groups in it.

Any graph can be cut into communities, and neatly so if the rows spread along only a few axes.
"""

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.communities import Graph, leiden, neighbour_count
from covey.model.projection import Projection
from covey.neighbours.graph import find_neighbours

_RESOLUTIONS = (0.125, 0.25, 0.5, 1.0)
# Groups lessen a cloud's shortfall by this share, and by more than chance does among few rows.
_LEAST_GAIN, _CHANCE = 0.1, 2.0
_NEAR_COPY = 0.25  # times the distance to a row's last neighbour
_SHAPE_STEPS = 8


def beats_clouds(
    values: Array, projection: Projection, by_direction: bool, rng: np.random.Generator
) -> bool:
    """Whether the rows' principal components fall into communities more neatly than a cloud's.

    One cloud is Gaussian. Skew in many columns makes spikes, so wide rows are also compared with
    their own columns shuffled.
    """
    values = values[~_are_near_copies(projection.transform(values))]
    points = projection.transform(values)
    if by_direction:
        shuffled = projection.transform(rng.permuted(values, axis=0))
        clouds = [rng.normal(0, _angular_spreads(points), points.shape), shuffled]
    else:
        clouds = [rng.normal(0, points.std(axis=0), points.shape)]
    own = _shortfalls(points, by_direction, rng)
    limit = 1 - max(_LEAST_GAIN, _CHANCE / np.sqrt(len(points)))
    return all((own < limit * _shortfalls(cloud, by_direction, rng)).any() for cloud in clouds)


def _are_near_copies(points: Floats) -> Array:
    """The rows that all but repeat an earlier one."""
    nearest = find_neighbours(points, neighbour_count(len(points)), 0).nearest
    distances = np.column_stack([np.linalg.norm(points[n] - points, axis=1) for n in nearest.T])
    is_earlier = nearest < np.arange(len(points))[:, None]
    return (is_earlier & (distances < _NEAR_COPY * distances[:, -1:])).any(axis=1)


def _angular_spreads(points: Floats) -> Floats:
    """The standard deviations of a Gaussian with these directions, at any lengths (Tyler 1987)."""
    squares = np.square(points - points.mean(axis=0)) + 1e-12
    variances = squares.mean(axis=0)
    for _ in range(_SHAPE_STEPS):
        variances = (1 / (squares @ (1 / variances))) @ squares
        variances /= variances.max()
    return np.sqrt(variances)


def _shortfalls(points: Floats, by_direction: bool, rng: np.random.Generator) -> Floats:
    """At each resolution, how far the modularity of the communities is from 1."""
    origin = points.mean(axis=0) if by_direction else None
    nearest = find_neighbours(points, neighbour_count(len(points)), 0, origin).nearest
    graph = Graph.of_neighbours(nearest)
    layers = (leiden(graph, resolution, rng) for resolution in _RESOLUTIONS)
    cuts, crowding = np.transpose([graph.cut_and_crowding(layer) for layer in layers])
    return (cuts + np.outer(_RESOLUTIONS, crowding)).min(axis=1)
