"""Makes chunks, and moves those that are too large for memory to temporary files."""

import shutil
import weakref
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

import numpy as np

from covey._types import Array
from covey.rows.chunk import Chunk


class Spill:
    """The files last as long as this object. Its copies in other processes may add to them."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes = most_bytes
        self._folder = Path(gettempdir(), f"covey-{uuid4().hex}")
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @staticmethod
    def room() -> int:
        """The bytes that may be spilled, which leaves as many to other programs."""
        return shutil.disk_usage(gettempdir()).free // 2

    @property
    def is_used(self) -> bool:
        return self._folder.exists()

    def chunk(self, index: int, values: Array) -> Chunk:
        # A file of numbers would hide masked values, and cannot hold objects.
        if values.nbytes <= self._most_bytes or np.ma.is_masked(values) or values.dtype.hasobject:
            return Chunk(index, values)
        path = self._folder / f"{index}.npy"
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            np.save(path, np.ascontiguousarray(values))
        except OSError as error:
            error.add_note(f"The rows are kept in {self._folder}; set TMPDIR to a disk with room.")
            raise
        return Chunk(index, partial(np.load, path, "r"))

    def values_of(self, chunk: Chunk) -> Array:
        """A method, so that a graph which calls it keeps the files."""
        return chunk.values()
