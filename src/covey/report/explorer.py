"""The rows and the scripts behind the map that a reader can explore."""

import base64
import hashlib
import math
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array
from covey.drawing.palette import COLOURS, NOISE_COLOUR
from covey.inputs.dataset import Dataset
from covey.inputs.tables.column import Column
from covey.model.fit import Fit, cluster_means, cluster_sizes, numbers_by_size, sample_of_clusters
from covey.outputs.pictures import contact_sheet, pixel_range
from covey.pipeline.profiles import written
from covey.report.images import address_of
from covey.report.layout import lay_out

# With plotly's 5 MB, these keep a page under 15 MB.
_MOST_ROWS, _MOST_COLUMNS, _MOST_DETAIL_BYTES = 100_000, 300, 6_500_000
_MOST_CHARACTERS, _MOST_PIXELS = 240, 5_000_000
_THUMBNAIL_SIDE, _THUMBNAILS_ACROSS = 64, 50


@dataclass(frozen=True)
class Explorer:
    """What the template needs. `data` is JSON that is safe inside a script element."""

    data: str
    scripts: list[str]
    rows: int
    is_by_neighbours: bool
    more_columns: int
    has_topics: bool

    @property
    def script_sources(self) -> str:
        """For the content security policy: these scripts alone. Plotly's WebGL code needs eval."""
        digests = (hashlib.sha256(script.encode()).digest() for script in self.scripts)
        return " ".join([*(f"'sha256-{_base64(digest)}'" for digest in digests), "'unsafe-eval'"])


def explorer_of(
    dataset: Dataset, fit: Fit, columns: list[Column], differences: dict[int, str]
) -> Explorer:
    """The map's rows, with their values in `columns`, which must hold nothing private."""
    images = dataset.images
    if images is not None:
        step = math.ceil(max(images.shape[1:3]) / _THUMBNAIL_SIDE)
        images = images[:, ::step, ::step]
    most = _MOST_ROWS if images is None else _MOST_PIXELS // math.prod(images.shape[1:3])
    drawn = sample_of_clusters(fit.labels, min(most, _MOST_ROWS))
    values = fit.values if len(drawn) == len(fit.values) else fit.values[drawn]
    labels, rows = fit.labels[drawn], dataset.usable_rows[drawn]
    view = lay_out(*dataset.preprocessor.for_map(values), labels)
    answers = [{"name": "This answer", "labels": _packed(labels)}]
    for (number, difference), model in zip(differences.items(), fit.alternatives, strict=True):
        other = _by_size(model.predict_complete(values)[0], values)
        answers.append({"name": f"Alternative {number}: {difference}", "labels": _packed(other)})
    shown = _columns(columns, rows)
    data = {
        "x": {"name": view.x_name, "values": _packed(view.points[:, 0])},
        "y": {"name": view.y_name, "values": _packed(view.points[:, 1])},
        "answers": answers,
        "columns": shown,
        "texts": None if dataset.texts is None else _beginnings(dataset.texts.take(rows)),
        "thumbnails": None if images is None else _thumbnails(images[drawn]),
        "colours": COLOURS,
        "noiseColour": NOISE_COLOUR,
        **_numbering(dataset, rows),
    }
    return Explorer(
        _script_json(data),
        _scripts(),
        rows=len(drawn),
        is_by_neighbours=not view.x_name,
        more_columns=len(columns) - len(shown),
        has_topics=dataset.texts is not None and fit.k > 1,
    )


def _by_size(labels: Array, values: Array) -> Array:
    """Numbered largest first, as they would be if that answer were taken."""
    centres = cluster_means(values[:, :1], labels)  # only to settle ties
    return numbers_by_size(centres, cluster_sizes(labels, len(centres)))[labels]


def _scripts() -> list[str]:
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    own = (files("covey.report") / "scripts" / name for name in ("map.js", "sort.js"))
    return [path.read_text("utf-8") for path in (Path(str(plotly)), *own)]


def _script_json(value: Any) -> str:
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _packed(values: Array) -> dict[str, str]:
    """Numbers in the narrowest type that keeps them to within a millionth of their range."""
    known = values[np.isfinite(values)].astype(np.float64)
    with np.errstate(all="ignore"):
        tolerance = min(np.ptp(known) / 1e6, 0.4) if len(known) else 0
        for kind in ("i1", "i2", "f4", "f8"):
            packed = values.astype(f"<{kind}")
            if np.allclose(packed, values, rtol=0, atol=tolerance, equal_nan=True):
                break
    return {"type": kind, "bytes": _base64(packed.tobytes())}


def _numbering(dataset: Dataset, rows: Array) -> dict[str, Any]:
    """How a reader finds the rows again: by line within one file, and otherwise counting from 1."""
    table = dataset.table
    if table is not None and not table.origins and table.lines is not None:
        return {"noun": "line", "numbers": _packed(table.lines[rows])}
    positions = rows if dataset.numbers is None else dataset.numbers[rows]
    return {"noun": dataset.preprocessor.noun, "numbers": _packed(1 + positions)}


def _columns(columns: list[Column], rows: Array) -> list[dict[str, Any]]:
    """As many columns as there is room for, those that shape the clusters first."""
    found, room = [], _MOST_DETAIL_BYTES
    for column in sorted(columns, key=lambda column: not column.use)[:_MOST_COLUMNS]:
        entry: dict[str, Any] = {"name": column.name, "one": written(1, column.unit)}
        if column.codes is not None:
            entry |= {"levels": column.levels, "values": _packed(column.codes[rows])}
        elif column.values is not None:
            entry |= {"values": _packed(column.values[rows])}
        else:
            continue
        room -= len(_script_json(entry).encode())
        if room < 0:
            break
        found.append(entry)
    return found


def _beginnings(texts: pa.Array) -> list[str]:
    """The texts, cut as short as the room requires."""
    length = _MOST_CHARACTERS
    while True:
        cut = pc.utf8_replace_slice(texts, length, 2**31 - 1, "…")
        found = pc.if_else(pc.greater(pc.utf8_length(texts), length), cut, texts).to_pylist()
        if len(_script_json(found).encode()) <= _MOST_DETAIL_BYTES:
            return found
        length = length * 2 // 3


def _thumbnails(images: Array) -> dict[str, Any]:
    """One sheet of all the images, and how to find each on it."""
    sheet = contact_sheet(images, *pixel_range(images), tile=1, across=_THUMBNAILS_ACROSS)
    height, width = images.shape[1:3]
    return {
        "address": address_of(sheet),
        "across": _THUMBNAILS_ACROSS,
        "width": width,
        "height": height,
        "gap": sheet.shape[1] // _THUMBNAILS_ACROSS - width,
    }
