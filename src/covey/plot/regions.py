"""The centres of k-means, and the regions that they own."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.drawing.palette import COLOURS
from covey.model.predictors import Centres
from covey.plot.points import Scene
from covey.plot.style import INK, LEGEND_CLUSTERS, colours_of, side_legend
from covey.rows.checks import as_rows

_MOST_NUMBERED = 35


def voronoi(
    centres: ArrayLike,
    X: ArrayLike,
    new: ArrayLike | None = None,
    names: list[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows in the regions of their nearest centres, and `new` rows as stars in theirs.

    Only two columns have regions to draw. Otherwise the centres are shown alone.
    """
    points = as_rows(getattr(centres, "cluster_centers_", centres)).astype(np.float64)
    scene, model = Scene.of(X, names), Centres(points)
    if (columns := points.shape[1]) != scene.values.shape[1]:
        raise ValueError(f"the centres have {columns} columns, and X {scene.values.shape[1]}")
    ax = scene.axes(ax, f"K-means with {len(points):,} centres")
    scene.scatter_clusters(ax, model.predict(scene.values)[0])
    if len(points) > LEGEND_CLUSTERS:
        for collection in ax.collections:
            collection.set_label("")
    draw_centres(ax, scene.view.transform(points))
    if new is not None:
        rows = as_rows(np.reshape(new, (-1, columns)))
        x, y = scene.view.transform(rows).T
        colours = colours_of(labels := model.predict(rows)[0])
        _number(ax, x, y, labels, len(points))
        ax.scatter(x, y, 220, colours, marker="*", edgecolors=INK, label="new", zorder=4)
    if columns == 2:
        draw_regions(ax, points)
    side_legend(ax)
    return ax


def draw_centres(ax: Axes, places: Floats) -> None:
    size = float(np.clip(2000 / len(places), 12, 110))
    x, y = places.T
    colours = colours_of(range(len(places)))
    ax.scatter(x, y, size, colours, marker="X", edgecolors=INK, label="centre", zorder=3)
    _number(ax, x, y, np.arange(len(places)), len(places))


def _number(ax: Axes, x: Floats, y: Floats, labels: Array, k: int) -> None:
    """Number the points, if there are more clusters than colours."""
    if k > len(COLOURS) and len(labels) <= _MOST_NUMBERED:
        for left, top, label in zip(x, y, labels, strict=True):
            ax.annotate(str(label), (left, top), (6, 5), textcoords="offset points", weight="bold")


def draw_regions(ax: Axes, centres: Floats) -> None:
    from scipy.spatial import Voronoi

    corners = np.vstack([ax.dataLim.get_points(), centres])
    middle, span = corners.mean(axis=0), np.ptp(corners, axis=0).max() or 1
    # Four remote centres close every region, far outside the picture.
    remote = 100 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    diagram = Voronoi(np.vstack([(centres - middle) / span, remote]))
    regions = []
    for place, centre in zip(diagram.point_region, (centres - middle) / span, strict=False):
        offsets = diagram.vertices[diagram.regions[place]] - centre
        regions.append((offsets[np.arctan2(*offsets.T).argsort()] + centre) * span + middle)
    fills = np.column_stack([colours_of(range(len(centres))), np.full(len(centres), 0.13)])
    shapes = PolyCollection(regions, facecolors=fills, edgecolors="#98a2ab", lw=0.8, zorder=0)
    ax.add_collection(shapes, autolim=False)
