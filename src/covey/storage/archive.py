"""A model file is a zip archive of one JSON document and plain arrays. Nothing in one is run."""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from covey._types import Array
from covey.inputs import input_named
from covey.outputs.files import replacing
from covey.storage.schema import VERSION, Document
from covey.storage.v1 import migrate

_DOCUMENT = "model.json"
_MOST_PACKING = 100  # a file that was unpacked and packed again may be compressed


def write_document(path: Path, document: Document) -> None:
    arrays: list[Array] = []

    def stored(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()  # one of NumPy's scalars
        arrays.append(value)
        return f"{len(arrays) - 1}.npy"

    text = json.dumps(_without_infinities(msgspec.to_builtins(document, enc_hook=stored)))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for number, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"{number}.npy")
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as stream:
                np.save(stream, np.ascontiguousarray(array), allow_pickle=False)


def read_document(path: Path) -> Document:
    with path.open("rb") as file:
        try:
            entries = _Entries(zipfile.ZipFile(file), path.stat().st_size)
            fields = json.loads(entries.read(_DOCUMENT))
            if fields["format"] != "covey-model" or (version := fields["version"]) < 1:
                raise ValueError("it names another format")
            if version <= VERSION:
                return _decoded(migrate(fields, entries.array) if version == 1 else fields, entries)
        except Exception as error:  # damage can surface as nearly any error
            raise ValueError(
                f"{path} is damaged, or is not a covey model ({str(error)[:150]})"
            ) from None
    raise ValueError(
        f"{path} is in model format {version}, which is newer than this covey reads ({VERSION}); "
        "upgrade covey"
    )


def _without_infinities(node: Any) -> Any:
    """JSON lacks them, so "inf", "-inf" and "nan" stand for them where a number belongs."""
    if isinstance(node, dict):
        return {key: _without_infinities(item) for key, item in node.items()}
    if isinstance(node, list | tuple):
        return [_without_infinities(item) for item in node]
    return str(node) if isinstance(node, float) and not math.isfinite(node) else node


class _Entries:
    """Reads no more bytes in all than the file has, whatever its headers promise."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._allowance = archive, size

    def read(self, name: str) -> bytes:
        found = self._archive.getinfo(name)
        packing = 1 if found.compress_type == zipfile.ZIP_STORED else _MOST_PACKING
        self._allowance -= max(found.file_size // packing, found.compress_size)
        if self._allowance < 0:
            raise ValueError(f"{name} claims more than the file holds")
        with self._archive.open(found) as stream:
            return stream.read(found.file_size + 1)

    def array(self, name: str) -> Array:
        # np.load would reserve whatever the header promises.
        stream = io.BytesIO(self.read(name))
        np.lib.format.read_magic(stream)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} does not hold plain numbers")
        values = np.frombuffer(stream.read(), dtype).reshape(
            shape, order="F" if by_columns else "C"
        )
        return values.astype(dtype.newbyteorder("="), order="C")


def _decoded(fields: dict[str, Any], entries: _Entries) -> Document:
    def array(_: Any, name: Any) -> Array:
        return name if isinstance(name, np.ndarray) else entries.array(name)

    document = msgspec.convert(fields, Document, strict=False, dec_hook=array)
    kind = input_named(document.preprocessor["kind"])
    preprocessor = msgspec.convert(document.preprocessor, kind, strict=False, dec_hook=array)
    document.model.check_width(preprocessor.width)
    document.model.predict(np.ones((1, preprocessor.width)))  # the kernels have checks of their own
    return msgspec.structs.replace(document, preprocessor=preprocessor)
