"""Reads a set of images, from arrays, IDX and .npy files, pictures and folders, and their truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey._types import Array
from covey.inputs.formats import NPY_MAGIC, magic_of, mapped
from covey.inputs.images.arrays import as_bytes
from covey.inputs.images.deep import inferred_white
from covey.inputs.images.folders import has_picture_suffix, input_files, paths_named
from covey.inputs.images.idx import check_bytes, is_idx, read_idx
from covey.inputs.images.resize import Shape, fitted, flattened
from covey.inputs.images.thumbnails import (
    Origin,
    Thumbnail,
    check_readable,
    common_shape,
    common_white,
    read_thumbnails,
    stacked,
    thumbnail_of,
)
from covey.rows.homes import on_host


class Location(NamedTuple):
    """Where pictures were found: the folder that their paths start from, and those searched."""

    working_folder: Path
    folders: tuple[Path, ...]


@dataclass(frozen=True)
class ImageSet:
    """Images of one shape. `pixels` is count x height x width, and x 3 in colour."""

    pixels: Array
    white: float | None = None  # if the images have more than 8 bits
    origins: tuple[Origin, ...] = ()  # of pictures from files, with the unreadable ones
    counts: tuple[int, ...] = ()  # in each IDX or .npy file
    location: Location | None = None  # of pictures from files

    @property
    def count(self) -> int:
        """The number of images, with the unreadable pictures, which have no pixels."""
        return len(self.origins or self.pixels)


def read_images(source: Any, shape: Shape | None = None, white: float | None = None) -> ImageSet:
    """Read a set of images. Those of one size keep it, unless they are pictures over 64 pixels.

    `shape` and `white`, from a fitted set, make these images like those.
    """
    if files := input_files(source):
        if not are_pictures(files):
            stacks = [_checked(_array_in(file), str(file)) for file in files]
            return _of_array(_joined(stacks, files), shape, tuple(map(len, stacks)))
        origins, thumbnails = read_thumbnails(files)
        check_readable(origins)
        return _of_thumbnails(thumbnails, shape, white, origins)
    if isinstance(source, list | tuple) and (
        not all(isinstance(item, np.ndarray | list) for item in source)
        or len(set(map(np.shape, source))) > 1
    ):
        return _of_thumbnails(list(map(thumbnail_of, source)), shape, white)
    return _of_array(_checked(np.asarray(on_host(source)), "the array"), shape)


def are_pictures(files: Sequence[Path]) -> bool:
    """Whether there are files, and they are pictures and not IDX or .npy files."""
    are_arrays = set(map(_is_array_file, files))
    if len(are_arrays) > 1:
        raise ValueError("give either IDX and .npy files, or pictures, but not both")
    return are_arrays == {False}


def location_of(source: Any) -> Location:
    """The location of a path, or of a list of them."""
    return Location(Path.cwd(), tuple(p.absolute() for p in paths_named(source) if p.is_dir()))


def reshaped(pixels: Array, shape: Shape | None) -> Array:
    if shape is None or pixels.shape[1:] == shape:
        return pixels
    pixels = as_bytes(pixels) if len(shape) == 3 else pixels
    return np.stack([fitted(image, shape) for image in pixels])


def read_truth(truth: Any, images: ImageSet) -> Array:
    """Each image's class: from "folders", label files or a list."""
    named = list(truth) if isinstance(truth, list | tuple) else [truth]
    if len(named) == 1 and isinstance(named[0], str) and named[0].lower() == "folders":
        if not images.origins:
            raise ValueError("the truth can come from folders only for pictures that lie in them")
        classes: Any = [origin.file.absolute().parent.name for origin in images.origins]
    elif all(isinstance(name, str | PathLike) for name in named) and (len(named) < images.count):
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
    if np.shape(classes) != (images.count,):
        raise ValueError(f"there are {images.count:,} images, but {np.size(classes):,} true labels")
    return np.asarray(classes)


def _of_array(pixels: Array, shape: Shape | None, counts: tuple[int, ...] = ()) -> ImageSet:
    white = None if pixels.dtype == np.uint8 else inferred_white(pixels)
    if white == 255 and pixels.dtype != np.uint16:  # bytes, held in a wider type
        white = None
    return ImageSet(reshaped(pixels, shape), white, counts=counts)


def _of_thumbnails(
    thumbnails: list[Thumbnail],
    shape: Shape | None,
    white: float | None,
    origins: tuple[Origin, ...] = (),
) -> ImageSet:
    if shape is None:
        shape, white = common_shape(thumbnails), common_white(thumbnails)
    return ImageSet(stacked(thumbnails, shape, white), white, origins)


def _is_array_file(path: Path) -> bool:
    """Whether this is an IDX or .npy file. A picture is not, whatever its first bytes."""
    path.lstat()  # a mistyped name is an error, not an unreadable picture
    if has_picture_suffix(path) or path.is_dir():
        return False
    return magic_of(path) == NPY_MAGIC or is_idx(path)


def _array_in(path: Path) -> Array:
    array = mapped(path) if magic_of(path) == NPY_MAGIC else read_idx(path)
    check_bytes(path, array.nbytes)
    return array


def _checked(pixels: Array, name: str) -> Array:
    pixels = pixels[..., 0] if pixels.shape[3:] == (1,) else pixels
    if pixels.ndim == 1 and pixels.size:
        raise ValueError(f"{name} holds {len(pixels):,} labels or single values, not images")
    is_one_photo = pixels.ndim == 3 and pixels.shape[2] <= 4 and pixels.shape[1] > 16
    has_shape = pixels.ndim >= 3 and pixels.shape[3:] in ((), (3,), (4,)) and pixels.size
    if is_one_photo or not has_shape:
        raise ValueError(
            f"{name} has shape {pixels.shape}, but images are count x height x width, with any "
            "channels last; rows such as embeddings go to cluster, and one photo to segment"
        )
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not {pixels.dtype}")
    if pixels.dtype.kind == "f":
        finite = np.isfinite(pixels.sum(axis=(1, 2), dtype=float))
        if not finite.all():
            raise ValueError(f"image {np.argwhere(~finite)[0, 0]} of {name} has NaN or infinity")
    if pixels.ndim == 4 or pixels.dtype == bool:
        pixels = as_bytes(pixels)
    if pixels.shape[3:] == (4,):
        return np.stack([flattened(image[..., :3], image[..., 3]) for image in pixels])
    return pixels


def _joined(stacks: Sequence[Array], files: Sequence[Path]) -> Array:
    for stack, file in zip(stacks, files, strict=True):
        if (stack.shape[1:], stack.dtype.kind) != (stacks[0].shape[1:], stacks[0].dtype.kind):
            raise ValueError(
                f"{file} holds {stack.dtype} images of shape {stack.shape[1:]}, "
                f"but those of {files[0]} are {stacks[0].dtype} and {stacks[0].shape[1:]}"
            )
    return np.concatenate(stacks)
