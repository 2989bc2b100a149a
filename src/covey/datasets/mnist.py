"""MNIST's 70,000 handwritten digits, by LeCun, Cortes and Burges."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from covey._extras import import_extra
from covey._types import Array
from covey.inputs.images.idx import read_idx

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
    "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
}


def load_mnist(
    folder: str | PathLike[str] | None = None,
    *,
    url: str = MIRROR,
    cache: str | PathLike[str] | None = None,
) -> tuple[Array, Array]:
    """The images, as uint8 of 70,000 x 28 x 28, and their digits; the training set comes first.

    `folder` holds the four IDX files, gzipped or not. Without one they are downloaded once from
    `url`, into `cache` or the user's cache folder; that needs `covey[download]`.
    """
    parts = [
        _downloaded(name, url, cache) if folder is None else read_idx(_in(Path(folder), name))
        for name in _CHECKSUMS
    ]
    if [part.ndim for part in parts] != [3, 3, 1, 1] or len(set(map(len, parts[::2]))) > 1:
        raise ValueError("the files do not hold images and one label for each")
    images, labels = np.concatenate(parts[:2]), np.concatenate(parts[2:])
    if len(images) != len(labels):
        raise ValueError(f"there are {len(images):,} images, but {len(labels):,} labels")
    return images, labels


def _in(folder: Path, name: str) -> Path:
    """Unpacking tools spell the names in several ways."""

    def plain(text: str) -> str:
        return re.sub(r"\.gz$|[-._]", "", text.lower())

    files = (path for path in sorted(folder.expanduser().iterdir()) if path.is_file())
    if found := next((path for path in files if plain(path.name) == plain(name)), None):
        return found
    raise FileNotFoundError(f"{folder} has no {name}")


def _downloaded(name: str, url: str, cache: str | PathLike[str] | None) -> Array:
    pooch = import_extra("pooch")
    address, checksum = f"{url.rstrip('/')}/{name}", _CHECKSUMS[name] if url == MIRROR else None
    try:
        path = Path(pooch.retrieve(address, checksum, path=cache or pooch.os_cache("covey")))
        try:
            return read_idx(path)
        except ValueError:
            path.unlink()
            raise
    except (OSError, ValueError) as error:
        raise OSError(
            f"cannot download {address} ({type(error).__name__}: {str(error)[:120]}); "
            "fetch the four files some other way, and pass their folder to load_mnist"
        ) from None
