"""Reads a set of images, from arrays, IDX and .npy files, pictures and folders, and their truth."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from covey import _core
from covey._types import Array, Labels
from covey.images.arrays import as_bytes
from covey.images.idx import is_idx, read_idx
from covey.images.read import Picture, as_picture, read_picture
from covey.images.resize import Shape, fitted, flattened, shrunk
from covey.npy import NPY_MAGIC, magic_of, mapped

LONGEST_SIDE = 64


@dataclass(frozen=True)
class ImageSet:
    """`pixels` is count x height x width, and x 3 in colour. Pictures have their `files`."""

    pixels: Array
    files: tuple[Path, ...] = ()
    counts: tuple[int, ...] = ()  # in each IDX or .npy file


def input_files(source: Any) -> list[Path]:
    """The files that a source names, with folders opened; none if it is an array."""
    items = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(item, str | PathLike) for item in items):
        return []
    paths = [Path(item).expanduser() for item in items]
    return [file for path in paths for file in (_pictures_in(path) if path.is_dir() else [path])]


def read_images(source: Any, shape: Shape | None = None) -> ImageSet:
    """Images of one size keep it, unless they are pictures over 64 pixels or `shape` is given."""
    source = list(source) if hasattr(source, "__next__") else source
    if files := input_files(source):
        stacked = [magic_of(file) == NPY_MAGIC or is_idx(file) for file in files]
        if all(stacked):
            stacks = [_stack_in(file) for file in files]
            return ImageSet(_joined(stacks, files, shape), (), tuple(map(len, stacks)))
        if any(stacked):
            raise ValueError("give either IDX and .npy files, or pictures, but not both")
        with ThreadPoolExecutor(_core.thread_count()) as pool:
            small = list(pool.map(lambda file: _small(read_picture(file, LONGEST_SIDE)), files))
        return ImageSet(_alike(small, shape), tuple(files))
    if isinstance(source, list | tuple) and (
        not all(isinstance(item, np.ndarray | list) for item in source)
        or len(set(map(np.shape, source))) > 1
    ):
        return ImageSet(_alike([_small(as_picture(item)) for item in source], shape))
    return ImageSet(reshaped(_checked(np.asarray(source), "the array"), shape))


def reshaped(pixels: Array, shape: Shape | None) -> Array:
    if shape is None or pixels.shape[1:] == shape:
        return pixels
    pixels = as_bytes(pixels) if len(shape) == 3 else pixels
    return np.stack([fitted(image, shape) for image in pixels])


def read_truth(truth: Any, images: ImageSet) -> tuple[Labels, tuple[str, ...]]:
    """Each image's class and the classes' names: from "folders", label files or a list."""
    named = list(truth) if isinstance(truth, list | tuple) else [truth]
    if len(named) == 1 and isinstance(named[0], str) and named[0].lower() == "folders":
        if not images.files:
            raise ValueError("the truth can come from folders only for pictures that lie in them")
        classes: Any = [file.absolute().parent.name for file in images.files]
    elif all(isinstance(name, str | PathLike) for name in named) and (
        len(named) < len(images.pixels)
    ):
        parts = [_array_in(Path(name).expanduser()) for name in named]
        if any(part.ndim != 1 for part in parts):
            raise ValueError("a truth file must hold one label for each image, and not images")
        if len(parts) > 1 and images.counts not in ((), counts := tuple(map(len, parts))):
            raise ValueError(
                f"the image files hold {images.counts} images, but the label files {counts}; "
                "give one for each, in the same order"
            )
        classes = np.concatenate(parts)
    else:
        classes = truth
    if np.shape(classes) != (len(images.pixels),):
        raise ValueError(
            f"there are {len(images.pixels):,} images, but {np.size(classes):,} true labels"
        )
    names, numbers = np.unique(classes, return_inverse=True)
    return numbers.astype(np.int32), tuple(map(str, names))


def _pictures_in(folder: Path) -> list[Path]:
    """In natural order, with those of subfolders, but not the hidden ones."""
    readable = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    readable -= {".h5", ".hdf", ".mpg", ".mpeg", ".eps", ".ps"}  # which Pillow only recognises
    readable |= {".heic", ".heif", ".avif", ".jxl", ".svg"}  # an error beats passing them over
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in readable
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise ValueError(f"there are no pictures in {folder}; name IDX and .npy files one by one")
    return sorted(found, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))


def _array_in(path: Path) -> Array:
    return mapped(path) if magic_of(path) == NPY_MAGIC else read_idx(path)


def _stack_in(path: Path) -> Array:
    return _checked(_array_in(path), str(path))


def _checked(pixels: Array, name: str) -> Array:
    pixels = pixels[..., 0] if pixels.shape[3:] == (1,) else pixels
    if pixels.ndim == 1 and pixels.size:
        raise ValueError(f"{name} holds {len(pixels):,} labels or single values, not images")
    is_one_photo = pixels.ndim == 3 and pixels.shape[2] <= 4 and pixels.shape[1] > 16
    if (
        pixels.ndim < 3
        or pixels.shape[3:] not in ((), (3,), (4,))
        or is_one_photo
        or not pixels.size
    ):
        raise ValueError(
            f"{name} has shape {pixels.shape}, but images are count x height x width, with any "
            "channels last; rows such as embeddings go to cluster, and one photo to segment"
        )
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not {pixels.dtype}")
    if (
        pixels.dtype.kind == "f"
        and not (finite := np.isfinite(pixels.sum(axis=(1, 2), dtype=float))).all()
    ):
        raise ValueError(f"image {np.argwhere(~finite)[0, 0]} of {name} has NaN or infinity")
    if pixels.ndim == 4 or pixels.dtype == bool:
        pixels = as_bytes(pixels)
    if pixels.shape[3:] == (4,):
        return np.stack([flattened(image[..., :3], image[..., 3]) for image in pixels])
    return pixels


def _joined(stacks: Sequence[Array], files: Sequence[Path], shape: Shape | None) -> Array:
    for stack, file in zip(stacks, files, strict=True):
        if (stack.shape[1:], stack.dtype.kind) != (stacks[0].shape[1:], stacks[0].dtype.kind):
            raise ValueError(
                f"{file} holds {stack.dtype} images of shape {stack.shape[1:]}, "
                f"but those of {files[0]} are {stacks[0].dtype} and {stacks[0].shape[1:]}"
            )
    return reshaped(np.concatenate(stacks), shape)


def _small(picture: Picture) -> Array:
    image = shrunk(flattened(picture.rgb, picture.alpha), LONGEST_SIDE)
    return image[..., 0].copy() if (image == image[..., :1]).all() else image


def _alike(images: list[Array], shape: Shape | None) -> Array:
    if shape is None:
        sizes = {image.shape[:2] for image in images}
        side = max(int(np.median([max(image.shape[:2]) for image in images])), 16)
        shape = sizes.pop() if len(sizes) == 1 else (side, side)
        shape += (3,) * any(image.ndim == 3 for image in images)
    return np.stack([fitted(image, shape) for image in images])
