"""Rows as points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covey._types import Array, Floats
from covey.drawing.flat import FlatView
from covey.drawing.palette import COLOURS, NOISE_COLOUR
from covey.model.fit import sample_of_clusters
from covey.pipeline.messages import counted
from covey.plot.style import LEGEND_CLUSTERS, LITERAL, colours_of, drawable, side_legend, styled
from covey.rows.checks import as_rows

_MOST_POINTS = 20_000
_MARKERS = "os^Dv"


@dataclass(frozen=True)
class Scene:
    """The rows that are drawn, and where."""

    count: int
    drawn: Array
    values: Array
    view: FlatView

    @classmethod
    def of(
        cls, X: Any, names: list[str] | None, labels: Array | None = None, most: int = _MOST_POINTS
    ) -> "Scene":
        values = as_rows(X)
        if labels is not None and labels.shape != (len(values),):
            raise ValueError(f"there are {labels.size:,} labels for {len(values):,} rows")
        drawn = sample_of_clusters(
            np.zeros(len(values), np.int8) if labels is None else labels, most
        )
        names = names or list(map(str, getattr(X, "columns", [])))
        return cls(len(values), drawn, values[drawn], FlatView.of(values[drawn], names))

    @property
    def point_size(self) -> float:
        return float(np.clip(8000 / len(self.drawn), 2, 18))

    def axes(self, ax: Axes | None, title: str) -> Axes:
        ax = styled(ax, self.view.x_name, self.view.y_name)
        if self.count > len(self.drawn):
            note = f"({len(self.drawn):,} of {self.count:,} rows drawn)"
            ax.set_xlabel(f"{ax.get_xlabel()}\n{note}", **LITERAL)
        ax.set_title(title)
        if self.values.shape[1] == 1:
            ax.set_yticks([])
        elif 1 / 3 < np.ptp(self.view.points[:, 0]) / (np.ptp(self.view.points[:, 1]) or 1) < 3:
            ax.set_aspect("equal", "datalim")
        return ax

    def scatter(self, ax: Axes, which: Any = slice(None), **options: Any) -> None:
        x, y = self.view.points[which].T
        options = {"s": self.point_size, "linewidths": 0, **options}
        ax.scatter(x, y, **options)

    def scatter_clusters(self, ax: Axes, labels: Array) -> None:
        # Colours and markers come round again, so clusters that look alike are drawn together.
        looks = np.where(labels < 0, -1, labels % (len(COLOURS) * len(_MARKERS)))
        for look in np.unique(looks[looks >= 0]).tolist():
            shape, hue = divmod(look, len(COLOURS))
            self.scatter(ax, looks == look, color=COLOURS[hue], marker=_MARKERS[shape], label=look)
        self.scatter_noise(ax, labels < 0)

    def scatter_noise(self, ax: Axes, noise: Array) -> None:
        if noise.any():
            self.scatter(ax, noise, color=NOISE_COLOUR, marker="x", linewidths=0.8, label="noise")

    def scatter_blended(self, ax: Axes, responsibilities: Floats) -> None:
        colours = colours_of(range(responsibilities.shape[1]))
        self.scatter(ax, c=(responsibilities @ colours).clip(0, 1))


def clusters(
    X: ArrayLike, labels: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Rows coloured by cluster, with noise as grey crosses.

    Over two columns, the view is along the first two principal components.
    """
    labels, classes = np.asarray(labels), None
    if labels.dtype.kind not in "iu":
        classes, labels = np.unique(labels.astype(str), return_inverse=True)
    labels = labels.astype(np.int64, copy=False)
    scene, k = Scene.of(X, names, labels), int(np.count_nonzero(np.bincount(labels + 1)[1:]))
    ax = scene.axes(ax, counted(k, "cluster"))
    scene.scatter_clusters(ax, labels[scene.drawn])
    if labels.max() < LEGEND_CLUSTERS:
        side_legend(ax, title="cluster")
        legend = ax.get_legend()
        for text in legend.get_texts() if legend and classes is not None else ():
            text.set(text=drawable(np.asarray(classes)[int(text.get_text())][:30]), **LITERAL)
    return ax


def core_points(
    model: Any, X: ArrayLike, names: list[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The rows that a DBSCAN was fitted on: core rows filled, border rows hollow, noise crossed."""
    scene, is_core = Scene.of(X, names, model.labels_), np.zeros(len(model.labels_), bool)
    is_core[model.core_sample_indices_] = True
    labels, is_core = model.labels_[scene.drawn], is_core[scene.drawn]
    k, noise = int(model.labels_.max()) + 1, np.count_nonzero(model.labels_ < 0)
    ax = scene.axes(ax, f"eps {model.eps:.3g}: {counted(k, 'cluster')}, {noise:,} noise")
    if is_core.any():
        scene.scatter(ax, is_core, c=colours_of(labels[is_core]), label="core")
    if (border := ~is_core & (labels >= 0)).any():
        edges, size = colours_of(labels[border]), 1.5 * scene.point_size
        scene.scatter(ax, border, c="white", edgecolors=edges, linewidths=1, s=size, label="border")
    scene.scatter_noise(ax, labels < 0)
    side_legend(ax)
    return ax
