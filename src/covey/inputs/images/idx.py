"""Reads IDX files, the format of MNIST and its relatives, gzipped or not."""

import gzip
import math
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from covey._types import Array

MOST_BYTES = 2**35
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_DEFLATE_RATIO = 1032
_CHUNK_BYTES = 1 << 24


def read_idx(path: Path) -> Array:
    with path.open("rb") as file:
        size = path.stat().st_size
        if file.peek(2)[:2] != b"\x1f\x8b":
            return _parse(file, path, size)
        try:
            return _parse(gzip.GzipFile(fileobj=file), path, size * _MOST_DEFLATE_RATIO)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None


def is_idx(path: Path) -> bool:
    """Whether a file starts as IDX or gzip does. Icon and Targa files differ after two zeros."""
    with path.open("rb") as file:
        start = file.read(4)
    is_plain = len(start) == 4 and start[:2] == b"\0\0" and start[2] in _TYPES and start[3] > 0
    return is_plain or start[:2] == b"\x1f\x8b"


def check_bytes(path: Path, count: int) -> None:
    if count > MOST_BYTES:
        raise ValueError(f"{path} holds {count:,} bytes; the limit is {MOST_BYTES:,}")


def _parse(file: BufferedIOBase, path: Path, most_held: int) -> Array:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not 1 <= magic[3] <= 8:
        raise ValueError(f"{path} is not an IDX file")
    header = file.read(4 * magic[3])
    if len(header) < 4 * magic[3]:
        raise ValueError(f"{path} is cut short in its header")
    shape = np.frombuffer(header, ">u4").tolist()
    dtype = np.dtype(_TYPES[magic[2]])
    promised = math.prod(shape) * dtype.itemsize
    cut_short = f"{path} is cut short: its header promises {promised:,} bytes of data"
    if promised == 0:
        raise ValueError(f"{path} is empty: its shape is {tuple(shape)}")
    if promised > most_held:
        raise ValueError(cut_short)
    check_bytes(path, promised)
    # Grown as the data arrives, so that a false header reserves no memory.
    data = bytearray()
    while len(data) <= promised and (chunk := file.read(_CHUNK_BYTES)):
        data += chunk
    if len(data) != promised:
        raise ValueError(
            cut_short if len(data) < promised else f"{path} holds more data than its header says"
        )
    return np.frombuffer(data, dtype).reshape(shape)
