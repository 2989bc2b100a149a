"""Reads one picture as a viewer shows it: upright, in sRGB, with its transparency."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from covey._types import Array
from covey.inputs.images.arrays import as_bytes
from covey.inputs.images.decode import open_pages, quiet_pillow, reason_for, stored_in
from covey.inputs.images.deep import WHITE_16, DeepPicture
from covey.inputs.images.icc import srgb_bytes, srgb_levels
from covey.inputs.images.page import Page, Stored, check_size
from covey.rows.homes import on_host


class Picture(NamedTuple):
    rgb: Array  # height x width x 3, uint8
    alpha: Array | None = None  # height x width, uint8
    deep: Array | None = None  # the same in uint16, grey or RGB, if the file has over 8 bits
    inferred_bits: int | None = None  # if a 16-bit file seems to use fewer
    page: int = 1
    page_count: int = 1

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed."""
        notes = []
        if self.page_count > 1:
            notes.append(f"Read only page {self.page:,} of {self.page_count:,}.")
        if bits := self.inferred_bits:
            notes.append(f"Read as {bits} bits a channel, since no value is over {2**bits - 1:,}.")
        return notes


def as_picture(source: Any, page: int | None = None) -> Picture:
    """A picture from a path, a Pillow image, or an array of grey, RGB or RGBA pixels."""
    if isinstance(source, str | PathLike):
        return read_picture(Path(source).expanduser(), page)
    if page is not None:
        raise ValueError("page picks a page of a file, so it needs a path")
    if isinstance(source, Image.Image):
        with quiet_pillow():
            return as_shown(stored_in(source))
    pixels = np.asarray(on_host(source))
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise ValueError(
            f"a picture is height x width, with 1, 3 or 4 channels last; not {np.shape(source)}"
        )
    check_size(*pixels.shape[:2])
    pixels = as_bytes(pixels)
    alpha = np.ascontiguousarray(pixels[..., 3]) if pixels.shape[2] == 4 else None
    return Picture(_three_channels(pixels), alpha)


def read_picture(path: Path, page: int | None = None) -> Picture:
    """Read one page of a file. Pages count from 1."""
    with pages_of(path) as pages:
        picture = as_shown(page_among(pages, page).decode())
    return picture._replace(page=page or 1, page_count=len(pages))


@contextmanager
def pages_of(path: Path) -> Iterator[list[Page]]:
    """Open a file. Any failure to read it, within the block too, names the file."""
    try:
        with quiet_pillow(), open_pages(path) as pages:
            yield pages
    except Exception as error:  # damage can surface as nearly any error
        if getattr(error, "filename", None):
            raise
        raise ValueError(f"cannot read {path}: {reason_for(error)}") from None


def page_among(pages: list[Page], number: int | None) -> Page:
    if number is None:
        return pages[0]
    if not isinstance(number, Integral) or not 1 <= number <= len(pages):
        raise ValueError(f"its pages run from 1 to {len(pages):,}, so there is no page {number!r}")
    return pages[number - 1]


def as_shown(stored: Stored) -> Picture:
    if isinstance(stored, DeepPicture):
        return _deep_as_shown(stored)
    return Picture(srgb_bytes(stored), _unless_opaque(alpha_of(stored)))


def alpha_of(image: Image.Image) -> Array | None:
    if not image.has_transparency_data:
        return None
    return np.asarray(image.convert("RGBA").getchannel("A"))


def _deep_as_shown(picture: DeepPicture) -> Picture:
    if picture.stored_as != np.uint16:
        raise ValueError("its values have no fixed range; save it with 8 or 16 bits per channel")
    levels = srgb_levels(picture.levels, picture.profile, picture.white)
    levels *= WHITE_16 / picture.white
    deep = np.rint(levels, out=levels).clip(0, WHITE_16, out=levels).astype(np.uint16)
    levels *= 255 / WHITE_16
    rgb = _three_channels(np.atleast_3d(np.rint(levels, out=levels).astype(np.uint8)))
    is_inferred = picture.white < WHITE_16 and not picture.is_white_declared
    bits = int(picture.white).bit_length() if is_inferred else None
    return Picture(rgb, _unless_opaque(picture.alpha), deep, bits)


def _three_channels(pixels: Array) -> Array:
    return np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))


def _unless_opaque(alpha: Array | None) -> Array | None:
    return None if alpha is None or alpha.min() == 255 else alpha
