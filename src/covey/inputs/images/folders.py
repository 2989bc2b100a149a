"""Finds the picture files that paths and folders name."""

import os
from collections import deque
from collections.abc import Iterator
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from covey.inputs.order import natural_order


def input_files(source: Any) -> list[Path]:
    """The files that a source names, with folders opened; none if it is an array."""
    paths = paths_named(source)
    found = _pictures_in([path for path in paths if path.is_dir()])
    return [file for path in paths for file in found.get(path, [path])]


def paths_named(source: Any) -> list[Path]:
    """The paths of a source that is a path or a list of them; or else none."""
    items = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(item, str | PathLike) for item in items):
        return []
    return [Path(item).expanduser() for item in items]


def has_picture_suffix(path: Path) -> bool:
    return path.suffix.lower() in _picture_suffixes()


@cache
def _picture_suffixes() -> set[str]:
    readable = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    readable -= {".h5", ".hdf", ".mpg", ".mpeg", ".eps", ".ps"}  # which Pillow only recognises
    # Being named as unreadable beats being passed over.
    return readable | {".heic", ".heif", ".hif", ".mpo", ".avif", ".jxl", ".svg"}


def _pictures_in(roots: list[Path]) -> dict[Path, list[Path]]:
    """Each root's pictures in natural order, with those of its subfolders.

    Links are followed last, so that a folder with two names counts once, by its own.
    """
    found: dict[Path, list[Path]] = {root: [] for root in roots}
    above = {parent for root in roots for parent in root.resolve().parents}
    seen: set[Path] = set()
    waiting = deque((root, root) for root in found)
    while waiting:
        root, folder = waiting.popleft()
        real = folder.resolve()
        if folder != root and (real in seen or real in above):
            continue
        seen.add(real)
        for path in _visible_in(folder):
            if path == folder or not os.path.isdir(path):
                found[root].append(path)
            elif path.is_symlink():
                waiting.append((root, path))
            else:
                waiting.appendleft((root, path))
    for root, files in found.items():
        if not files:
            raise ValueError(f"there are no pictures in {root}; name IDX and .npy files one by one")
        files.sort(key=natural_order)
    return found


def _visible_in(folder: Path) -> Iterator[Path]:
    """Subfolders and pictures, broken links too. A folder that cannot be listed gives itself."""
    try:
        paths = sorted(folder.iterdir(), key=natural_order)
    except OSError:
        yield folder
        return
    for path in paths:
        if path.name.startswith("."):
            continue
        is_device = os.path.exists(path) and not os.path.isfile(path)
        if os.path.isdir(path) or (has_picture_suffix(path) and not is_device):
            yield path
