"""Places. They are clustered as points in space, where near means near on the ground."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.dataset import Batch
from covey.groups import Recipe
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.preparations import matched
from covey.inputs.tables.table import Hints, Table

EARTH_KM = 6371.0088  # the mean radius
_KM_PER_UNIT = {"m": 0.001, "km": 1.0, "mi": 1.609344, "ft": 0.0003048}
_DISTANCE = re.compile(r"(.*?[0-9.]) ?(m|km|mi|ft)(?:(?<=mi)les?)?")
_NEARLY_FLAT = math.cos(math.radians(30))


@dataclass(frozen=True)
class Globe:
    latitude: str
    longitude: str
    headings: tuple[str, ...]
    missing: tuple[str, ...] = ()  # as the user said of the fitted file
    decimal: str | None = None

    @property
    def width(self) -> int:
        return 3

    @property
    def names(self) -> list[str]:
        return [self.latitude, self.longitude]

    def prepared(self, data: Any, hints: Hints) -> Batch:
        hints = hints.adding(self.missing, self.decimal)
        return on_globe(*matched(data, hints, self.names, self.headings))

    def original(self, points: Floats) -> Floats:
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


def on_globe(table: Table, places: list[int]) -> Batch:
    numbers = read_numbers(table, places)
    limits = (("latitude", -90, 90), ("longitude", -180, 360))
    for place, (name, low, high) in zip(places, limits, strict=True):
        values = numbers[place].values
        if (wrong := (values < low) | (values > high)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"{table.where(row, place)}: {values[row]:g} is no {name}, which lies from "
                f"{low} to {high} degrees{'; are the columns swapped?' * (name == 'latitude')}"
            )
    degrees = np.column_stack([numbers[place].values for place in places])
    degrees[np.isnan(degrees).any(axis=1)] = np.nan
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    points = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    commas = any(column.has_decimal_comma for column in numbers.values())
    return Batch(EARTH_KM * points, table, degrees, commas)


def kilometres(distance: object) -> float | None:
    """The length that the likes of "200m" stands for, or None if it has no such unit."""
    found = _DISTANCE.fullmatch(str(distance).strip().lower())
    try:
        return found and float(found[1]) * _KM_PER_UNIT[found[2]]
    except ValueError:
        return None


def recipe_for_places(recipe: Recipe, points: Array) -> Recipe:
    """Takes eps from the ground to a straight line, and keeps Gaussians from fitting the curve."""
    if recipe.eps:
        return replace(recipe, eps=2 * EARTH_KM * math.sin(min(recipe.eps / EARTH_KM, math.pi) / 2))
    if recipe.method not in ("auto", "gmm") or recipe.pca or len(points) < 3:
        return recipe
    middle = points.mean(axis=0)
    if (points @ middle).min() > _NEARLY_FLAT * EARTH_KM * np.linalg.norm(middle):
        return replace(recipe, pca=2)
    if recipe.method == "gmm":
        return recipe
    return replace(recipe, method="kmeans" if recipe.k else "hdbscan")


def along_ground(chord: float) -> float:
    return 2 * EARTH_KM * math.asin(min(chord / (2 * EARTH_KM), 1))
