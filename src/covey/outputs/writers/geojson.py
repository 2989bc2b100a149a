"""Writes GeoJSON, by RFC 7946."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import pyarrow as pa

from covey.inputs.tables.as_text import json_values
from covey.outputs.writers.piece import Piece, blocks


def write_geojson(file: BinaryIO, pieces: Iterable[Piece]) -> None:
    file.write(b'{"type": "FeatureCollection", "features": [')
    features = (feature for piece in pieces for feature in _features(piece))
    for row, feature in enumerate(features):
        file.write(b",\n" if row else b"\n")
        file.write(json.dumps(feature, ensure_ascii=False).encode())
    file.write(b"\n]}\n")


def _features(piece: Piece) -> Iterator[dict[str, Any]]:
    assert piece.places is not None
    names, degrees = piece.names, [pa.chunked_array([column]) for column in piece.places.T]
    typed = piece.typed_columns(may_mix=True)
    for latitudes, longitudes, *columns in blocks([*degrees, *typed, *piece.results]):
        points = map(_point, latitudes.to_pylist(), longitudes.to_pylist())
        values = (json_values(column.combine_chunks()) for column in columns)
        for point, *cells in zip(points, *values, strict=True):
            properties = dict(zip(names, cells, strict=True))
            yield {"type": "Feature", "geometry": point, "properties": properties}


def _point(latitude: float, longitude: float) -> dict[str, Any] | None:
    if math.isnan(latitude + longitude):
        return None
    east = longitude - 360 if longitude > 180 else longitude
    return {"type": "Point", "coordinates": [east, latitude]}
