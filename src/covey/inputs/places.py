"""Places. They are clustered as points in space, where near means near on the ground."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from covey._types import EARTH_KM, Array, Floats
from covey.inputs.dataset import Dataset, usable_rows
from covey.inputs.named_columns import NamedColumns, read_columns, table_notes
from covey.inputs.tables.numbers import read_numbers
from covey.inputs.tables.table import Block, Source, Table
from covey.options import FitParams, Options, ReadOptions

_USUAL_NAMES = (("latitude", "lat"), ("longitude", "lon", "lng", "long"))
_LIMITS = (("latitude", -90, 90), ("longitude", -180, 360))
_NEARLY_FLAT = math.cos(math.radians(30))


class Places(NamedColumns, tag="places", kw_only=True):
    """Latitude and longitude, as x, y and z in kilometres."""

    latitude: str
    longitude: str

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return options.fit.on_globe or options.columns.lat is not None

    @classmethod
    def fit_transform(cls, source: Source, options: Options) -> Dataset:
        asked, eps = options.columns, options.fit.eps
        if asked.columns or asked.scale not in (None, "none"):
            raise ValueError("places are clustered by distance alone, with no `columns` or `scale`")
        if eps and not options.fit.on_globe:
            raise ValueError(f"with places, `eps` needs a unit: {eps:g}m, {eps:g}km or {eps:g}mi")
        table = source.as_table(options.read) if isinstance(source, Block) else source
        if asked.lat is None or asked.lon is None:
            if not (positions := named_as_places(table)):
                raise ValueError("an eps with a unit is for places: name them with `lat` and `lon`")
        elif len(positions := list(dict.fromkeys(table.positions([asked.lat, asked.lon])))) != 2:
            raise ValueError("`lat` and `lon` must each name one column, and not the same")
        columns, notes = read_columns(table, positions, asked)
        north, east = positions
        columns[north] = replace(columns[north], use="latitude")
        columns[east] = replace(columns[east], use="longitude")
        fitted = cls(
            latitude=table.names[north], longitude=table.names[east], **cls.fields_of(table)
        )
        return replace(fitted.transform(source, options.read), columns=columns, notes=notes)

    def transform(self, source: Source, options: ReadOptions) -> Dataset:
        table, positions = self.match_columns(source, options, self.names)
        numbers = read_numbers(table, positions)
        degrees = np.column_stack([np.asarray(numbers[position].values) for position in positions])
        for position, values, (name, low, high) in zip(positions, degrees.T, _LIMITS, strict=True):
            if (wrong := (values < low) | (values > high)).any():
                row, hint = int(wrong.argmax()), "; are the columns swapped?" if high == 90 else ""
                raise ValueError(
                    f"{table.where(row, position)}: {values[row]:g} is no {name}, which lies from "
                    f"{low} to {high} degrees{hint}"
                )
        degrees[np.isnan(degrees).any(axis=1)] = np.nan
        north, east = np.radians(degrees).T
        ring = np.cos(north)
        points = EARTH_KM * np.column_stack(
            [ring * np.cos(east), ring * np.sin(east), np.sin(north)]
        )
        return Dataset(
            points,
            self,
            source,
            table,
            usable_rows(points),
            notes=table_notes(table),
            has_decimal_comma=any(column.has_decimal_comma for column in numbers.values()),
            places=degrees,
        )

    @property
    def names(self) -> list[str]:
        return [self.latitude, self.longitude]

    @property
    def width(self) -> int:
        return 3

    def inverse_transform(self, points: Floats) -> Floats:
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))

    def adapt(self, params: FitParams, values: Array) -> FitParams:
        """Keeps Gaussians from fitting the Earth's curve."""
        params = replace(params, on_globe=True)
        if params.method not in ("auto", "gmm") or params.pca or len(values) < 3:
            return params
        middle = values.mean(axis=0)
        if (values @ middle).min() > _NEARLY_FLAT * EARTH_KM * np.linalg.norm(middle):
            return replace(params, pca=2)
        if params.method == "gmm":
            return params
        return replace(params, method="kmeans" if params.k else "hdbscan")

    def for_map(self, values: Array) -> tuple[Array, list[str]]:
        latitude, longitude = self.inverse_transform(values).T
        if np.ptp(longitude % 360) < np.ptp(longitude) - 90:  # across the date line
            longitude = longitude % 360
        return np.column_stack([longitude, latitude]), self.names[::-1]


def named_as_places(table: Table) -> list[int]:
    """The columns of latitude and longitude, if their names leave no doubt."""
    found = [{at for at in map(table.find, names) if at is not None} for names in _USUAL_NAMES]
    return [min(one) for one in found] if all(len(one) == 1 for one in found) else []
