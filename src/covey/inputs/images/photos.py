"""Reads photos a few at a time, and keeps only a vector and a thumbnail of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from covey._progress import Progress
from covey._types import Array
from covey.inputs.images.arrays import as_bytes
from covey.inputs.images.folders import input_files
from covey.inputs.images.network import Network, Preprocessed
from covey.inputs.images.page import Stored
from covey.inputs.images.read import Picture, as_picture, as_shown
from covey.inputs.images.resize import flattened
from covey.inputs.images.sets import ImageSet, are_pictures, location_of, read_images
from covey.inputs.images.thumbnails import LONGEST_SIDE, Origin, check_readable, read_pages

THUMBNAIL_SHAPE = (LONGEST_SIDE, LONGEST_SIDE, 3)

_BATCH = 32
_SHORTER_SIDE = 512  # enough for a model's own resizing
_MOST_ASPECT = 4  # a model that enlarges the shorter side would make a thin strip huge


@dataclass(frozen=True, kw_only=True)
class PhotoSet(ImageSet):
    """Photos as a model sees them. `pixels` are their thumbnails."""

    model: str
    vectors: Array


class _Photo(NamedTuple):
    thumbnail: Array
    network_input: Preprocessed


def read_photos(source: Any, model: str, progress: Progress) -> tuple[PhotoSet, list[Path]]:
    """Embed whatever `read_images` takes. Also gives the files that it names."""
    source = list(source) if hasattr(source, "__next__") else source
    files = input_files(source)
    is_on_disk = are_pictures(files)
    items = files if is_on_disk else _in_memory(files or source)
    progress("Loading the model", 0, None)
    network = Network(model)
    origins: list[Origin] = []
    thumbnails, vectors = [], []
    for done, batch in _batches(items):
        progress("Embedding photos", done, len(items))
        if is_on_disk:
            found, photos = read_pages(batch, _SHORTER_SIDE, partial(_decoded, network))
            origins += found
        else:
            photos = [_prepared(network, as_picture(item)) for item in batch]
        for _, some in _batches(photos):  # a file may have many pages
            thumbnails += [photo.thumbnail for photo in some]
            vectors.append(network.embed([photo.network_input for photo in some]))
    progress("Embedding photos", len(items), len(items))
    if is_on_disk:
        check_readable(origins)
    embedded = PhotoSet(
        np.stack(thumbnails),
        origins=tuple(origins),
        location=location_of(source) if is_on_disk else None,
        model=model,
        vectors=np.concatenate(vectors),
    )
    return embedded, files


def _in_memory(source: Any) -> Any:
    """Pictures that `as_picture` takes, each at its own size."""
    if isinstance(source, list | tuple) and source and not input_files(source):
        return source
    return as_bytes(read_images(source).pixels)


def _batches(items: Sequence[Any]) -> Iterator[tuple[int, Sequence[Any]]]:
    return ((first, items[first : first + _BATCH]) for first in range(0, len(items), _BATCH))


def _decoded(network: Network, stored: Stored) -> _Photo:
    return _prepared(network, as_shown(stored))


def _prepared(network: Network, picture: Picture) -> _Photo:
    photo = Image.fromarray(flattened(picture.rgb, picture.alpha))
    shorter = min(photo.size)
    scale = min(_SHORTER_SIDE / shorter, 1)
    width, height = (round(min(side, _MOST_ASPECT * shorter) * scale) for side in photo.size)
    photo = ImageOps.fit(photo, (width, height))
    return _Photo(np.asarray(ImageOps.fit(photo, THUMBNAIL_SHAPE[:2])), network.preprocess(photo))
