"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import io
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from covey._types import StrPath
from covey.inputs.parquet_folder import part_files, would_be_part
from covey.outputs.signals import unwinding_on_signals

STANDARD_INPUT = Path("-")
_SUFFIXES = {
    "table": (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".geojson", ".npy"),
    "profiles": (".csv", ".tsv", ".xlsx"),
    "figure": (".png", ".svg", ".pdf"),
    "animation": (".gif",),
    "picture": (".png", ".webp", ".tif", ".tiff", ".jpg", ".jpeg"),
    "labels": (".png", ".npy"),
    "page": (".html", ".htm"),
}


def input_path(name: StrPath) -> Path:
    """An input as `check_outputs` takes it, whatever the working folder is by then."""
    path = Path(name).expanduser()
    return path if path == STANDARD_INPUT else path.absolute()


def checked_output(name: StrPath, inputs: Iterable[Path] = (), kind: str | None = None) -> Path:
    path = Path(name).expanduser()
    if kind:
        check_outputs(inputs, **{kind: path})
    else:
        check_outputs(inputs, path)
    return path


def check_outputs(inputs: Iterable[StrPath], *outputs: Path | None, **by_kind: Path | None) -> None:
    """Refuse, before any work is done, outputs that could not or must not be written.

    The name of a `table`, `profiles`, `figure`, `animation`, `picture`, `labels` or `page` must
    suit its kind.
    """
    for kind, named in by_kind.items():
        if named and named.suffix.lower() not in _SUFFIXES[kind]:
            raise ValueError(
                f"cannot write {named}: its name must end in {', '.join(_SUFFIXES[kind])}"
            )
    sources = [Path(name) for name in inputs]
    folders = [path for path in sources if path.is_dir()]
    taken: set[Path] = set()
    for path in filter(None, [*outputs, *by_kind.values()]):
        if path.exists() and any(os.path.samestat(path.stat(), s) for s in _input_stats(sources)):
            raise ValueError(f"{path} is an input, and is never overwritten; choose another name")
        if path.exists() and not path.is_file():
            raise ValueError(f"cannot write {path}: it is a folder or a device")
        if not (target := Path(os.path.realpath(path))).parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        if any(would_be_part(path, folder) for folder in folders):
            raise ValueError(
                f"cannot write {path}: it would become a part of the input; choose another folder"
            )
        if target in taken:
            raise ValueError(f"{path} is named for two outputs")
        _refuse_read_only(path)
        taken.add(target)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete.

    An OSError names `path`. Neither it nor a signal leaves anything behind.
    """
    _refuse_read_only(path)
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".covey-{secrets.token_hex(6)}.part")
    with unwinding_on_signals():
        try:
            with io.FileIO(partial, "x") as raw, _CheckedWriter(raw) as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(raw.fileno())
            partial.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        finally:
            if partial.exists():  # on a read-only disk, even removing nothing fails
                partial.unlink()


class _CheckedWriter(io.BufferedWriter):
    """A file that hides its descriptor, with which NumPy and Pillow would miss a short write."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def _input_stats(inputs: list[Path]) -> Iterator[os.stat_result]:
    for path in inputs:
        if path == STANDARD_INPUT:
            yield os.fstat(sys.stdin.fileno())
        else:
            files = part_files(path) if path.is_dir() else [path]
            yield from (file.stat() for file in files if file.exists())


def _refuse_read_only(path: Path) -> None:
    """Refuses a read-only file, which a rename would replace. For root, only its mode tells."""
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise ValueError(f"cannot write {path}: it is read-only")
