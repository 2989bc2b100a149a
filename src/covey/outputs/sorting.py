"""Sorts files into a folder for each cluster, and never moves or overwrites one."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from covey._types import NOISE, Labels, StrPath
from covey.inputs.images.sets import ImageSet
from covey.outputs.files import replacing

_PREFIX = "cluster-"


def check_sort_folder(folder: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, a folder that pictures must not be sorted into.

    >>> check_sort_folder("photos/sorted", ["photos"])
    Traceback (most recent call last):
    ValueError: cannot sort into photos/sorted: it would become a part of the input; choose another
    """
    target = Path(folder).expanduser().resolve()
    if any(target.is_relative_to(Path(name).expanduser().resolve()) for name in inputs):
        fault = "it would become a part of the input"
    elif not next(path for path in (target, *target.parents) if path.exists()).is_dir():
        fault = "a file is in its way"
    elif any(target.glob(f"{_PREFIX}*")):
        fault = "it holds the clusters of another run"
    else:
        return
    raise ValueError(f"cannot sort into {folder}: {fault}; choose another")


def sort_pictures(images: ImageSet, labels: Labels, folder: StrPath) -> None:
    """Put each readable file in the folder of its cluster, or of each of its pages' clusters."""
    if (location := images.location) is None:
        raise ValueError("only pictures that were read from their own files can be sorted")
    check_sort_folder(folder, location.folders)
    placed = dict.fromkeys(
        (location.working_folder / origin.file, label)
        for origin, label in zip(images.origins, labels.tolist(), strict=True)
        if origin.error is None
    )
    digits, tried = len(str(labels.max())), Counter[Path]()
    for file, label in placed:
        name = "noise" if label == NOISE else f"{label:0{digits}}"
        cluster = Path(folder).expanduser() / f"{_PREFIX}{name}"
        cluster.mkdir(parents=True, exist_ok=True)
        _place(file, cluster / file.name, tried)


def _place(file: Path, wanted: Path, tried: Counter[Path]) -> None:
    """Give the file the name that is wanted, or that name with the first number that is free."""
    while True:
        tried[wanted] += 1
        target = wanted.with_stem(f"{wanted.stem}-{tried[wanted]}") if tried[wanted] > 1 else wanted
        try:
            return _link_or_copy(file.resolve(strict=True), target)
        except FileExistsError:
            continue


def _link_or_copy(file: Path, target: Path) -> None:
    try:
        os.link(file, target)
    except OSError:  # another disk, or one without hard links; a name in use fails here again
        target.touch(exist_ok=False)
        try:
            with file.open("rb") as source, replacing(target) as copy:
                shutil.copyfileobj(source, copy)
        except BaseException:
            target.unlink()
            raise
        shutil.copystat(file, target)
