"""Charts as coordinates for the SVG templates, which are far quicker to draw than matplotlib."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from covey._types import NOISE, Array, Floats
from covey.drawing.flat import FlatView
from covey.inputs.dataset import Dataset
from covey.inputs.tables.column import Column
from covey.model.fit import Fit, sample_of_clusters
from covey.pipeline.profiles import Profile, written

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 16, 14, 46
_TAGGED_CLUSTERS, _MOST_POINTS = 24, 5000
_MOST_CURVES, _NAMED_TIMES = 7, 5

Mark = tuple[float, float, str]
Names = tuple[str, str]  # of the x and y axes


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    start: float  # the ends on the page
    end: float
    is_log: bool
    steps: Sequence[str] = ()  # the names of the places from 0 up, if it has no numbers

    @classmethod
    def over(cls, name: str, values: Array, start: float, end: float, log: bool) -> "Axis":
        values = np.log10(values) if log else values
        low, high = float(values.min()), float(values.max())
        margin = (high - low) / 25 or abs(high) / 10 or 1
        return cls(name, low - margin, high + margin, start, end, log)

    def position(self, values: Array | float) -> Floats:
        along = ((np.log10(values) if self.is_log else values) - self.low) / (self.high - self.low)
        return np.round(self.start + along * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.steps:
            named = range(0, len(self.steps), math.ceil(len(self.steps) / _NAMED_TIMES))
            return [(float(self.position(at)), self.steps[at][-12:]) for at in named]
        if self.is_log and self.high - self.low > 1:
            factors = (1, 2, 5) if self.high - self.low < 2.5 else (1,)
            stride = 1 + int(self.high - self.low) // 7
            powers = range(math.floor(self.low), math.ceil(self.high), stride)
            values = [f * 10.0**p for p in powers for f in factors]
            values = [value for value in values if self.low <= math.log10(value) <= self.high]
        else:
            low, high = (10**end if self.is_log else end for end in (self.low, self.high))
            power = 10.0 ** math.floor(math.log10((high - low) / 7))
            step = next(f * power for f in (1, 2, 5, 10) if 7 * f * power >= high - low)
            values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        texts = list(map(written, values))
        texts = texts if len(set(texts)) == len(texts) else [f"{value:.9g}" for value in values]
        return [(float(self.position(v)), text) for v, text in zip(values, texts, strict=True)]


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
    curves: dict[int, list[list[float]]] = field(default_factory=dict)  # by cluster; -1 is all rows


def _axes(names: Names, xy: Floats, size: tuple[int, int], logs: Sequence[bool]) -> list[Axis]:
    ends = (_LEFT, size[0] - _RIGHT), (size[1] - _BOTTOM, _TOP)
    return [Axis.over(names[at], xy[:, at], *ends[at], logs[at]) for at in (0, 1)]


def curve(
    title: str, names: Names, xs: Array, ys: Array, chosen: float | None, log: bool = False
) -> Chart:
    """A line, with a mark where x is `chosen`."""
    xy, size = np.column_stack([xs, ys])[np.isfinite(ys)], (440, 250)
    x, y = _axes(names, xy, size, (log, False))
    line = np.column_stack([x.position(xy[:, 0]), y.position(xy[:, 1])])
    marks = []
    if chosen is not None and xy[0, 0] <= chosen <= xy[-1, 0]:
        at = float(x.position(chosen))
        marks.append((at, float(np.interp(at, *line.T)), "used"))
    return Chart(title, *size, x, y, line.tolist(), {}, marks)


def curves_of(series: Sequence[Column], profiles: Sequence[Profile], everyone: Profile) -> Chart:
    """The medians of a series, for all rows and for each of the largest clusters."""
    names, size = [column.name for column in series], (520, 300)
    drawn = {NOISE: everyone} | {profile.cluster: profile for profile in profiles[:_MOST_CURVES]}
    lines = {}
    for cluster, profile in drawn.items():
        xy = np.array(list(enumerate(profile.medians[name] for name in names)))
        lines[cluster] = xy[np.isfinite(xy[:, 1])]
    x, y = _axes(("", "median"), np.vstack(list(lines.values())), size, (False, False))
    curves = {
        cluster: np.column_stack([x.position(xy[:, 0]), y.position(xy[:, 1])]).tolist()
        for cluster, xy in lines.items()
    }
    title = f"Curves from {names[0]} to {names[-1]}"
    return Chart(title, *size, replace(x, steps=names), y, [], {}, [], curves=curves)


def map_of(dataset: Dataset, fit: Fit) -> Chart:
    """A scatter plot of the rows, with each large cluster's number on it."""
    drawn = sample_of_clusters(fit.labels, _MOST_POINTS)
    view = FlatView.of(*dataset.preprocessor.for_map(fit.values[drawn]))
    logged = {column.name for column in dataset.columns if column.use == "log"}
    names, labels, size = (view.x_name, view.y_name), fit.labels[drawn], (900, 540)
    logs = [names[at] in logged and bool(view.points[:, at].min() > 0) for at in (0, 1)]
    x, y = _axes(names, view.points, size, logs)
    points = np.column_stack([x.position(view.points[:, 0]), y.position(view.points[:, 1])])
    groups = {cluster: points[labels == cluster] for cluster in np.unique(labels).tolist()}
    marks: list[Mark] = []
    for cluster, own in groups.items():
        middle = own[np.square(own - np.median(own, axis=0)).sum(axis=1).argmin()].tolist()
        is_free = all(math.dist(middle, mark[:2]) > 22 for mark in marks)
        if 0 <= cluster < _TAGGED_CLUSTERS and is_free:
            marks.append((middle[0], middle[1], str(cluster)))
    dots = {cluster: own.tolist() for cluster, own in groups.items()}
    radius = round(float(np.clip(130 / math.sqrt(len(labels)), 1.8, 4)), 1)
    return Chart("A map of the rows, coloured by cluster", *size, x, y, [], dots, marks, radius)
