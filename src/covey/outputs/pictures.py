"""Writes pictures, and lays small ones out on a sheet."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from covey._types import Array, Labels
from covey.outputs.files import replacing

_SETTINGS: dict[str, dict[str, int]] = {"WEBP": {"lossless": True}, "JPEG": {"quality": 92}}
_SHEET_TILE_PIXELS = 112
_SHEET_PIXELS = 2400


def write_picture(path: Path, pixels: Array) -> None:
    """Write 8-bit grey, RGB or RGBA pixels in the format that the name asks for."""
    image, kind = Image.fromarray(pixels), Image.registered_extensions()[path.suffix.lower()]
    if kind == "JPEG" and image.mode == "RGBA":
        raise ValueError(f"cannot write {path}: JPEG would lose the transparency; use .png")
    with replacing(path) as file:
        image.save(file, kind, **_SETTINGS.get(kind, {}))


def write_labels(path: Path, labels: Labels, colours: Sequence[tuple[int, ...]]) -> None:
    """Write labels as .npy, or as a PNG in which the greatest value stands for -1.

    Under 256 clusters it has a palette, so that a viewer shows their colours; otherwise 16 bits.
    """
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            return np.save(file, labels)
        if len(colours) >= 2**16:
            raise ValueError(f"cannot write {path}: PNG holds 65,535 labels; use .npy")
        image = Image.fromarray(labels.astype(np.uint8 if len(colours) < 256 else np.uint16))
        if len(colours) < 256:
            image.putpalette(bytes(chain(*colours)).ljust(768, b"\0"))
        unlabelled = 255 if len(colours) < 256 else 2**16 - 1
        image.save(file, "PNG", transparency=unlabelled if labels.min() < 0 else None)


def pixel_range(images: Array) -> tuple[float, float]:
    """The levels of black and white in a set of images."""
    if images.ndim == 4:
        return 0, 255 if images.dtype == np.uint8 else float(images.max())
    return float(images.min()), float(images.max())


def contact_sheet(
    images: Array, low: float, high: float, tile: int = _SHEET_TILE_PIXELS, across: int = 0
) -> Array:
    """Grey or RGB images in reading order, enlarged towards `tile` pixels, with `low` as black."""
    count, height, width = images.shape[:3]
    across = across or (count if count <= 10 else max(10, math.ceil(math.sqrt(count))))
    down = math.ceil(count / across)
    zoom = max(1, min(tile // max(height, width), _SHEET_PIXELS // (across * width)))
    levels = np.rint(255 * ((images - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8)
    levels = levels.repeat(zoom, axis=1).repeat(zoom, axis=2)
    margins = [(0, across * down - count), (1, 1), (1, 1)] + [(0, 0)] * (images.ndim - 3)
    tiles = np.pad(levels, margins, constant_values=128)
    grid = tiles.reshape(down, across, *tiles.shape[1:]).swapaxes(1, 2)
    return grid.reshape(down * tiles.shape[1], across * tiles.shape[2], *tiles.shape[3:])
