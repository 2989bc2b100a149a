"""The rows as the automatic choice sees them: a sample in few columns, and its neighbours."""

from functools import cached_property

import numpy as np

from covey._types import Array, Floats, Mask
from covey.algorithms.pca import fit_pca
from covey.models import Projection
from covey.neighbours.protocol import SpanningTree
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.blocks import CentredBlocks
from covey.rows.local import LocalRows

SAMPLE_ROWS = 10_000
MOST_COLUMNS = 20
NEIGHBOURS = 10
_TREE_SAMPLES = 4
_STRAY = 2.0


class View:
    """`points` are the sampled rows, projected and jittered. `exact` are the same unjittered."""

    def __init__(self, rows: LocalRows, rng: np.random.Generator) -> None:
        self.sampled = rows.even_sample(SAMPLE_ROWS, rng)
        values = rows.take(self.sampled)
        working = _projection(values)
        self.exact = working.apply(values)
        self.projection = Projection(
            rows.units.from_working(working.mean),
            working.axes,
            rows.units.from_working(working.scale),
        )
        # Rounded values lie in heaps, and each heap would pass for a cluster.
        jitter = (rng.random(values.shape) - 0.5) * [_usual_gap(column) for column in values.T]
        self.points = working.apply(values + jitter) + 1e-9 * rng.standard_normal(self.exact.shape)

    @cached_property
    def graph(self) -> "Graph":
        return Graph(self.points)


class Graph:
    """Each point's nearest neighbours, nearest first."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self._search = CoordinateNeighbours(points, "euclidean")
        found = self._search.k_nearest(min(NEIGHBOURS + 1, len(points)))
        distances = np.linalg.norm(points[found] - points[:, None], axis=2)
        order = distances.argsort(axis=1)[:, 1:]
        self.neighbours = np.take_along_axis(found, order, axis=1)
        self.distances = np.take_along_axis(distances, order, axis=1)
        self.radii = self.distances[:, -1]

    @cached_property
    def tree(self) -> SpanningTree:
        return self._search.spanning_tree(_TREE_SAMPLES, alpha=1)

    @cached_property
    def dimension(self) -> float:
        """How many dimensions the points fill locally (Levina and Bickel 2004)."""
        return float(1 / np.log(self.radii[:, None] / self.distances[:, :-1]).mean())

    @cached_property
    def strays(self) -> Mask:
        """The points that are much sparser than their own neighbours."""
        near = self.distances[:, 2]
        return near > _STRAY * np.median(near[self.neighbours], axis=1)

    def edges(self, count: int) -> Array:
        """The pairs from each point to its `count` nearest."""
        nearest = self.neighbours[:, :count]
        return np.column_stack([np.arange(len(nearest)).repeat(nearest.shape[1]), nearest.ravel()])

    @cached_property
    def mutual_edges(self) -> Array:
        edges = self.edges(NEIGHBOURS)
        return edges[self.distances.ravel() <= self.radii[edges[:, 1]]]


def _usual_gap(column: Floats) -> float:
    gaps = np.diff(np.unique(column))
    return float(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 0.0


def _projection(values: Floats) -> Projection:
    """Keeps the columns as they are, unless they are too many or depend on each other."""
    count, columns = values.shape
    pca = fit_pca(CentredBlocks(LocalRows(values)), min(count, columns, MOST_COLUMNS))
    middle = np.median(values, axis=0)
    sizes = np.abs(values - middle).max(axis=1)
    scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    # The allowance is for values that were once stored in float32.
    rank = int(np.count_nonzero(pca.variances > (1e-6 * scale) ** 2))
    if rank == columns:
        return Projection(middle, np.eye(columns), scale)
    return Projection(middle, pca.components[: max(min(rank, count // 5), 1)], scale)
