"""Recognises the parts in a folder of Parquet files, as Spark, Dask, Hive and pandas write it."""

import os
from pathlib import Path

from covey.inputs.formats import PARQUET_MAGIC, magic_of
from covey.inputs.order import natural_order


def part_files(folder: Path) -> list[Path]:
    """The parts in the folder and under it, with part-2 before part-10."""

    def fail(error: OSError) -> None:
        raise error

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        found += [Path(parent, name) for name in names if not _is_hidden(name)]
    return sorted(filter(_is_parquet, found), key=natural_order)


def would_be_part(path: Path, folder: Path) -> bool:
    """Whether a file written at `path` would be read as a part of the folder."""
    path, folder = Path(os.path.realpath(path)), folder.resolve()
    if not path.is_relative_to(folder):
        return False
    return _is_parquet(path) and not any(map(_is_hidden, path.relative_to(folder).parts))


def _is_hidden(name: str) -> bool:
    """Whether a name is like _SUCCESS or .part-0.crc, and no partition like _year=2020."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_parquet(path: Path) -> bool:
    """Whether a file is Parquet by its name or, as Hive's parts have no suffix, its bytes."""
    return path.suffix.lower() == ".parquet" or (path.is_file() and magic_of(path) == PARQUET_MAGIC)
