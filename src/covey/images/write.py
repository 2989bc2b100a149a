"""Writes pictures, and lays small ones out on a sheet."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from covey._types import Array, Floats
from covey.files import replacing

_FORMATS = {
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
_SETTINGS: dict[str, dict[str, int]] = {"WEBP": {"lossless": True}, "JPEG": {"quality": 92}}
_SHEET_TILE_PIXELS = 112
_SHEET_PIXELS = 2400


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def write_picture(path: Path, pixels: Array) -> None:
    """Write 8-bit grey, RGB or RGBA pixels in the format that the name asks for."""
    image, kind = Image.fromarray(pixels), picture_format(path)
    if kind == "JPEG" and image.mode == "RGBA":
        raise ValueError(f"cannot write {path}: JPEG would lose the transparency; use .png")
    with replacing(path) as file:
        image.save(file, kind, **_SETTINGS.get(kind, {}))


def contact_sheet(images: Floats, low: float, high: float) -> Array:
    """Grey or RGB images side by side in reading order, enlarged, with `low` as black."""
    count, height, width = images.shape[:3]
    across = count if count <= 10 else max(10, math.ceil(math.sqrt(count)))
    down = math.ceil(count / across)
    zoom = max(1, min(_SHEET_TILE_PIXELS // max(height, width), _SHEET_PIXELS // (across * width)))
    levels = np.rint(255 * ((images - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8)
    levels = levels.repeat(zoom, axis=1).repeat(zoom, axis=2)
    margins = [(0, across * down - count), (1, 1), (1, 1)] + [(0, 0)] * (images.ndim - 3)
    tiles = np.pad(levels, margins, constant_values=128)
    grid = tiles.reshape(down, across, *tiles.shape[1:]).swapaxes(1, 2)
    return grid.reshape(down * tiles.shape[1], across * tiles.shape[2], *tiles.shape[3:])
