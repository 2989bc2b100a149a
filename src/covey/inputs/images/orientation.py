"""Turns pictures upright, by the orientation tag that EXIF and TIFF share."""

from typing import Any

import numpy as np
from PIL import ExifTags, Image

from covey._types import Array

# Pillow's turn; and for an array, whether to swap the axes, and then the steps down and across.
_TURNS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, 1, -1),
    3: (Image.Transpose.ROTATE_180, False, -1, -1),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, -1, 1),
    5: (Image.Transpose.TRANSPOSE, True, 1, 1),
    6: (Image.Transpose.ROTATE_270, True, 1, -1),
    7: (Image.Transpose.TRANSVERSE, True, -1, -1),
    8: (Image.Transpose.ROTATE_90, True, -1, 1),
}


def orientation_of(image: Image.Image) -> int:
    try:
        return orientation_in(image.getexif().get(ExifTags.Base.Orientation))
    except Exception:  # damage to EXIF can surface as nearly any error
        return 1


def orientation_in(tag: Any) -> int:
    """The orientation, 1 to 8, whatever type the tag has. Nonsense counts as upright."""
    try:
        orientation = int(tag)
    except (TypeError, ValueError, OverflowError):
        return 1
    return orientation if orientation in _TURNS else 1


def upright_image(image: Image.Image, orientation: int) -> Image.Image:
    # Not `exif_transpose`, which writes every tag anew and so fails on any mistyped one.
    return image if orientation == 1 else image.transpose(_TURNS[orientation][0])


def upright_array(pixels: Array, orientation: int) -> Array:
    if orientation == 1:
        return pixels
    _, swapped, down, across = _TURNS[orientation]
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across])
