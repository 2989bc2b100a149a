"""Charts as coordinates for the SVG templates, which are far quicker to draw than matplotlib."""

import math
from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats, Labels
from covey.drawing.flat import FlatView, rows_to_draw
from covey.inputs.dataset import Dataset
from covey.model.fit import Fit
from covey.pipeline.profiles import written

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 16, 14, 46
_TAGGED_CLUSTERS, _MOST_POINTS = 24, 5000

Mark = tuple[float, float, str]


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    start: float  # the ends on the page
    end: float
    is_log: bool = False

    @classmethod
    def over(cls, name: str, values: Array, start: float, end: float, log: bool = False) -> "Axis":
        values = np.log10(values) if log else values
        low, high = float(values.min()), float(values.max())
        margin = (high - low) / 25 or abs(high) / 10 or 1
        return cls(name, low - margin, high + margin, start, end, log)

    def place(self, values: Array | float) -> Floats:
        along = ((np.log10(values) if self.is_log else values) - self.low) / (self.high - self.low)
        return np.round(self.start + along * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.is_log and self.high - self.low > 1:
            factors = (1, 2, 5) if self.high - self.low < 2.5 else (1,)
            powers = range(
                math.floor(self.low), math.ceil(self.high), 1 + int(self.high - self.low) // 7
            )
            values = [f * 10.0**p for p in powers for f in factors]
            values = [value for value in values if self.low <= math.log10(value) <= self.high]
        else:
            low, high = (10**end if self.is_log else end for end in (self.low, self.high))
            power = 10.0 ** math.floor(math.log10((high - low) / 7))
            step = next(f * power for f in (1, 2, 5, 10) if 7 * f * power >= high - low)
            values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        texts = list(map(written, values))
        texts = texts if len(set(texts)) == len(texts) else [f"{value:.9g}" for value in values]
        return [(float(self.place(v)), text) for v, text in zip(values, texts, strict=True)]


@dataclass(frozen=True)
class Chart:
    title: str
    width: int
    height: int
    x: Axis
    y: Axis
    line: list[list[float]]
    dots: dict[int, list[list[float]]]  # by cluster
    marks: list[Mark]
    radius: float = 3


def _axes(
    names: tuple[str, str], xy: Floats, size: tuple[int, int], logs: tuple[bool, bool]
) -> tuple[Axis, Axis]:
    return (
        Axis.over(names[0], xy[:, 0], _LEFT, size[0] - _RIGHT, logs[0]),
        Axis.over(names[1], xy[:, 1], size[1] - _BOTTOM, _TOP, logs[1]),
    )


def curve(
    title: str,
    names: tuple[str, str],
    xs: Array,
    ys: Array,
    chosen: float | None,
    log: bool = False,
) -> Chart:
    """A line, with a mark where x is `chosen`."""
    xy, size = np.column_stack([xs, ys])[np.isfinite(ys)], (440, 250)
    x, y = _axes(names, xy, size, (log, False))
    line = np.column_stack([x.place(xy[:, 0]), y.place(xy[:, 1])])
    marks = []
    if chosen is not None and xy[0, 0] <= chosen <= xy[-1, 0]:
        at = float(x.place(chosen))
        marks.append((at, float(np.interp(at, *line.T)), "used"))
    return Chart(title, *size, x, y, line.tolist(), {}, marks)


def map_of(dataset: Dataset, fit: Fit) -> Chart:
    drawn = rows_to_draw(fit.labels, _MOST_POINTS)
    view = FlatView.of(*dataset.preprocessor.for_map(fit.values[drawn]))
    logged = {column.name for column in dataset.columns if column.use == "log"}
    x_log, y_log = (
        name in logged and bool(values.min() > 0)
        for name, values in zip((view.x_name, view.y_name), view.points.T, strict=True)
    )
    return point_map(view, fit.labels[drawn], (x_log, y_log))


def point_map(view: FlatView, labels: Labels, logs: tuple[bool, bool]) -> Chart:
    size = (900, 540)
    x, y = _axes((view.x_name, view.y_name), view.points, size, logs)
    places = np.column_stack([x.place(view.points[:, 0]), y.place(view.points[:, 1])])
    groups = {cluster: places[labels == cluster] for cluster in np.unique(labels).tolist()}
    marks: list[Mark] = []
    for cluster, own in groups.items():
        middle = own[np.square(own - np.median(own, axis=0)).sum(axis=1).argmin()].tolist()
        is_free = all(math.dist(middle, mark[:2]) > 22 for mark in marks)
        if 0 <= cluster < _TAGGED_CLUSTERS and is_free:
            marks.append((middle[0], middle[1], str(cluster)))
    dots = {cluster: own.tolist() for cluster, own in groups.items()}
    radius = round(float(np.clip(130 / math.sqrt(len(labels)), 1.8, 4)), 1)
    return Chart("A map of the rows, coloured by cluster", *size, x, y, [], dots, marks, radius)
