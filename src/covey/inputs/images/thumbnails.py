"""Makes pictures of any size and depth into small images of one shape, on one scale."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from covey import _core
from covey._types import Array
from covey.inputs.images.decode import open_pages, quiet_pillow, reason_for, stored_in
from covey.inputs.images.deep import WHITE_16, DeepPicture
from covey.inputs.images.icc import srgb_levels
from covey.inputs.images.page import Page, Stored
from covey.inputs.images.read import Picture, as_picture, as_shown
from covey.inputs.images.resize import Shape, fitted, flattened, shrunk


class Origin(NamedTuple):
    """The file and page, from 1, that an image came from. `error` says why it is unreadable."""

    file: Path
    page: int
    error: str | None = None

    @property
    def failure(self) -> str:
        page = f"page {self.page:,} of " if self.page > 1 else ""
        return f"cannot read {page}{self.file}: {self.error}"


LONGEST_SIDE = 64

# With 8 bits, grey or RGB pixels. A deep picture waits until the white of its whole set is known.
Thumbnail = Array | DeepPicture
Kept = TypeVar("Kept")


def read_thumbnails(files: Sequence[Path]) -> tuple[tuple[Origin, ...], list[Thumbnail]]:
    """The origin of every page of every file, and the thumbnails of those that could be read."""
    return read_pages(files, LONGEST_SIDE, _thumbnail)


def read_pages(
    files: Sequence[Path], least_side: int, keep: Callable[[Stored], Kept]
) -> tuple[tuple[Origin, ...], list[Kept]]:
    """Decode files in parallel: every page's origin, and what `keep` makes of the readable ones."""
    stopped = Event()
    read = partial(_entries_in, least_side=least_side, keep=keep, stopped=stopped)
    with quiet_pillow(), ThreadPoolExecutor(_core.thread_count()) as pool:
        try:
            entries = list(chain.from_iterable(pool.map(read, files)))
        finally:
            stopped.set()  # so that Ctrl-C need not wait for the rest of a long stack
    return tuple(origin for origin, _ in entries), [kept for _, kept in entries if kept is not None]


def check_readable(origins: Sequence[Origin]) -> None:
    """Refuse a set in which no picture could be read."""
    if all(origin.error for origin in origins):
        first = origins[0].failure
        raise ValueError(
            first if len(origins) == 1 else f"all {len(origins):,} pictures are unreadable; {first}"
        )


def thumbnail_of(source: Any) -> Thumbnail:
    """The thumbnail of a path, a Pillow image or an array."""
    if isinstance(source, Image.Image):
        with quiet_pillow():
            return _thumbnail(stored_in(source))
    if isinstance(source, np.ndarray) and source.dtype == np.uint16 and source.ndim == 2:
        return _thumbnail(DeepPicture.of(source))
    return _flat_thumbnail(as_picture(source))


def common_white(thumbnails: Sequence[Thumbnail]) -> float | None:
    """The level of white among the deep pictures, if there are any."""
    deep = [picture for picture in thumbnails if isinstance(picture, DeepPicture)]
    undeclared = [picture for picture in deep if not picture.is_white_declared]
    floats = [picture.white for picture in undeclared if picture.stored_as.kind == "f"]
    if 0 < len(floats) < len(undeclared) and max(floats) == 1:
        raise ValueError(
            "some pictures hold floats from 0 to 1, and others whole numbers of over 8 bits, "
            "so their common scale is unclear; save them all one way"
        )
    return max((picture.white for picture in undeclared or deep), default=None)


def common_shape(thumbnails: Sequence[Thumbnail]) -> Shape:
    shapes = [(t.levels if isinstance(t, DeepPicture) else t).shape for t in thumbnails]
    sizes = {shape[:2] for shape in shapes}
    side = max(int(np.median([max(shape[:2]) for shape in shapes])), 16)
    size = sizes.pop() if len(sizes) == 1 else (side, side)
    return (*size, 3) if any(len(shape) == 3 for shape in shapes) else size


def stacked(thumbnails: Sequence[Thumbnail], shape: Shape, white: float | None) -> Array:
    """The thumbnails as one array: from 0 to `white` if grey and deep, or else to 255."""
    top = white if white and len(shape) == 2 else 255
    return np.stack([fitted(_scaled(thumbnail, white, top), shape) for thumbnail in thumbnails])


def _entries_in(
    file: Path, least_side: int, keep: Callable[[Stored], Kept], stopped: Event
) -> list[tuple[Origin, Kept | None]]:
    try:
        with open_pages(file, least_side) as pages:
            wanted = enumerate(takewhile(lambda _: not stopped.is_set(), pages), 1)
            return [_entry(Origin(file, number), page, keep) for number, page in wanted]
    except Exception as error:  # damage can surface as nearly any error
        return [(Origin(file, 1, reason_for(error)), None)]


def _entry(
    origin: Origin, page: Page, keep: Callable[[Stored], Kept]
) -> tuple[Origin, Kept | None]:
    try:
        return origin, keep(page.decode())
    except Exception as error:
        return origin._replace(error=reason_for(error)), None


def _thumbnail(stored: Stored) -> Thumbnail:
    if not isinstance(stored, DeepPicture):
        return _flat_thumbnail(as_shown(stored))
    if stored.alpha is None:
        levels, alpha = shrunk(stored.levels, LONGEST_SIDE), None
    else:  # weighted by opacity, so that hidden colours do not bleed in
        opacity = np.atleast_3d(stored.alpha.astype(np.float32))
        alpha = shrunk(opacity[..., 0], LONGEST_SIDE)
        levels = shrunk(np.atleast_3d(stored.levels) * opacity, LONGEST_SIDE)
        levels /= np.maximum(alpha[..., None], 1e-6)
    levels = _grey_if_colourless(levels).astype(np.float32)
    srgb_levels(levels[:1, :1], stored.profile, stored.white)  # a damaged profile shows now
    return replace(stored, levels=levels, alpha=alpha)


def _flat_thumbnail(picture: Picture) -> Array:
    return _grey_if_colourless(shrunk(flattened(picture.rgb, picture.alpha), LONGEST_SIDE))


def _grey_if_colourless(image: Array) -> Array:
    return image[..., 0].copy() if image.ndim == 3 and (image == image[..., :1]).all() else image


def _scaled(thumbnail: Thumbnail, white: float | None, top: float) -> Array:
    """Pixels from 0 to `top`. `white` is that of the deep pictures that declare none."""
    if not isinstance(thumbnail, DeepPicture):
        return thumbnail if top == 255 else thumbnail * np.float32(top / 255)
    if thumbnail.is_white_declared:
        white = thumbnail.white
    elif white is None:  # a model of 8-bit images: one label must not depend on the other files
        white = WHITE_16 if thumbnail.stored_as == np.uint16 else thumbnail.white
    levels = srgb_levels(thumbnail.levels, thumbnail.profile, white)
    return flattened(levels, thumbnail.alpha, white) * np.float32(top / white)
