"""Opens the one file that a compressed file or a zip archive holds."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from covey.inputs.tables.table import listed

ZIP_MAGIC = b"PK\x03\x04"
# zipfile raises RuntimeError for a password, or a method that it lacks.
UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


def is_compressed(head: bytes) -> bool:
    return any(re.match(magic, head) for magic in _OPENERS)


def open_compressed(data: bytes, source: str) -> IO[bytes] | None:
    """Opens the file inside. None if the data is not compressed, or is a workbook."""
    for magic, opener in _OPENERS.items():
        if re.match(magic, data):
            return opener(io.BytesIO(data))
    if not data.startswith(ZIP_MAGIC):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return None
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in files if not PurePosixPath(name).name.startswith(".")]  # macOS's
    if len(names) != 1:
        held = listed(map(repr, names)) or "no file"
        raise ValueError(f"{source} holds {held}; covey reads an archive of one table")
    return archive.open(names[0])
