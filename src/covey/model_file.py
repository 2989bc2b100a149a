"""Model files: a zip archive of one JSON document and plain arrays. Nothing in one is ever run.

docs/model-format.md describes them. A change to a class in `_TYPES` changes the format: raise
`VERSION`, and migrate the older documents in `load_outcome`.
"""

import io
import json
import math
import zipfile
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from covey import __version__, models
from covey._types import Array
from covey.gaps import Gapped
from covey.inputs.images.prepare import Described, Pixels
from covey.inputs.tables.globe import Globe
from covey.inputs.tables.preparations import Directions, Scaled, Unchanged
from covey.inputs.tables.scales import LevelScale, NumberScale, Usual
from covey.outcome import Outcome
from covey.outputs.files import replacing
from covey.pipeline.profiles import Profile
from covey.rows.protocols import Gaussians

VERSION = 1
_DOCUMENT = "model.json"
_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Outcome, Profile, Unchanged, Scaled, Globe, NumberScale, LevelScale, Usual),
        *(models.NearestCentre, models.LikeliestGroup, models.NearestAnchor, models.Fenced),
        *(models.Projected, models.Projection, models.Renumbered, Gapped, Gaussians),
        *(Pixels, Described, Directions),
    )
}


def save_outcome(outcome: Outcome, path: Path) -> None:
    arrays: list[Array] = []
    smallest = np.min_scalar_type(-len(outcome.centres) - 1)
    compact = replace(
        outcome,
        labels=outcome.labels.astype(smallest),
        confidence=outcome.confidence.astype(np.float32),
    )
    document = {
        "format": "covey-model",
        "version": VERSION,
        "written_by": f"covey {__version__}",
        "outcome": _encoded(compact, arrays),
    }
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"{number}.npy")
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as stream:
                np.lib.format.write_array(stream, array, (1, 0), allow_pickle=False)


def load_outcome(path: Path) -> Outcome:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            reader = _Reader(archive, path.stat().st_size)
            document = json.loads(reader.entry(_DOCUMENT))
            if document["format"] != "covey-model" or int(document["version"]) < 1:
                raise ValueError("it names another format")
            if (version := int(document["version"])) <= VERSION:
                return _checked(reader.decoded(document["outcome"]))
        except Exception as error:  # damage can surface as nearly any error
            raise ValueError(
                f"{path} is damaged, or is not a covey model ({str(error)[:100]})"
            ) from None
    raise ValueError(
        f"{path} is in model format {version}, which is newer than this covey reads ({VERSION}); "
        "upgrade covey"
    )


def _encoded(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value))
        return {"array": f"{len(arrays) - 1}.npy"}
    if _TYPES.get(name := type(value).__name__) is type(value):
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {"type": name, "fields": {n: _encoded(getattr(value, n), arrays) for n in names}}
    if isinstance(value, dict):
        return {"map": {key: _encoded(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encoded(item, arrays) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


class _Reader:
    """Reads no more bytes in all than the file has, whatever its headers promise."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._allowance = archive, size

    def entry(self, name: str) -> bytes:
        found = self._archive.getinfo(name)
        # A file that was unpacked and packed again may be compressed.
        packing = 1 if found.compress_type == zipfile.ZIP_STORED else 100
        self._allowance -= max(found.file_size // packing, found.compress_size)
        if self._allowance < 0:
            raise ValueError(f"{name} claims more than the file holds")
        with self._archive.open(found) as stream:
            return stream.read(found.file_size + 1)

    def decoded(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self.decoded, node))
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return self._array(node["array"])
        if "float" in node:
            return float(node["float"])
        items = {
            key: self.decoded(item)
            for key, item in node["map" if "map" in node else "fields"].items()
        }
        return items if "map" in node else _TYPES[node["type"]](**items)

    def _array(self, name: str) -> Array:
        stream = io.BytesIO(data := self.entry(name))
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf" or is_fortran:
            raise ValueError(f"{name} does not hold plain numbers")
        values = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
        return values.astype(dtype.newbyteorder("="))


def _checked(outcome: Outcome) -> Outcome:
    """Tries the model on a row, so that parts which do not fit together show now."""
    labels, k = outcome.labels.astype(np.int32, casting="same_kind"), len(outcome.centres)
    if labels.shape != outcome.confidence.shape or not -1 <= labels.min() <= labels.max() < k:
        raise ValueError("its labels do not match its clusters")
    row = np.ones((1, outcome.preparation.width))
    if outcome.model.label(row)[0][0] >= k or len(outcome.profiles) != k:
        raise ValueError("its model does not match its clusters")
    return replace(outcome, labels=labels, confidence=outcome.confidence.astype(np.float64))
