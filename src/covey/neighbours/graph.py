"""Each row's nearest other rows."""

from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.neighbours.search import CoordinateNeighbours


@dataclass(frozen=True)
class NeighbourGraph:
    nearest: Array  # int32, rows x count: nearest first, and never the row itself
    is_exact: bool


def find_neighbours(
    values: Array, count: int, seed: int, origin: Floats | None = None
) -> NeighbourGraph:
    """Each row's `count` nearest: by direction from `origin` if given, or else Euclidean."""
    if not 0 < count < len(values):
        raise ValueError(f"{len(values)} rows cannot have {count} neighbours each")
    points = np.array(values, dtype=np.float64)
    if origin is not None:
        points -= origin
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        points /= np.where(lengths > 0, lengths, 1)
    # Equal rows would all go by the first one's number.
    points += np.random.default_rng(seed).normal(0, 1e-9 * (points.std() or 1), points.shape)
    nearest = CoordinateNeighbours(points, "euclidean").k_nearest(count + 1)[:, 1:]
    return NeighbourGraph(nearest.astype(np.int32), is_exact=True)
