"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that could not or must not be written."""
    sources = [path for path in inputs if path.exists()]
    taken: set[Path] = set()
    for path in filter(None, outputs):
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"{path} is an input, and is never overwritten; choose another name")
        if path.exists() and not path.is_file():
            raise ValueError(f"cannot write {path}: it is a folder or a device")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        if path.resolve() in taken:
            raise ValueError(f"{path} is named for two outputs")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete."""
    path = path.resolve()
    partial = path.with_name(f".covey-{secrets.token_hex(6)}.part")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
