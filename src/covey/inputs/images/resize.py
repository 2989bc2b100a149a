"""Brings images to one shape. Those that are not uint8 come out as float32 if they are resized."""

import numpy as np
from PIL import Image

from covey._types import Array
from covey.inputs.images.features import border_of, greys_of, has_plain_background

Shape = tuple[int, ...]


def flattened(image: Array, alpha: Array | None, white: float = 255) -> Array:
    """The image on a white ground, or a black one if the figure is itself nearly white."""
    if alpha is None:
        return image
    opacity = (alpha[..., None] if image.ndim == 3 else alpha) / np.float32(255)
    figure = image * opacity
    ground = 0 if figure.mean() > 0.85 * white * opacity.mean() else white
    return _like(image, figure + ground * (1 - opacity))


def shrunk(image: Array, longest: int) -> Array:
    scale = longest / max(image.shape[:2])
    return _resized(image, _scaled(image.shape, scale)) if scale < 1 else image


def fitted(image: Array, shape: Shape) -> Array:
    """The image in this shape: stretched, unless it is a figure on a plain ground."""
    if image.ndim > len(shape):
        image = _like(image, greys_of(image[None])[0])
    if image.shape[:2] != shape[:2] and has_plain_background(image[None]):
        ground = np.median(border_of(image[None])[0], axis=0)
        size = _scaled(image.shape, min(np.divide(shape[:2], image.shape[:2])))
        figure, (top, left) = _resized(image, size), np.subtract(shape[:2], size) // 2
        image = np.full((*shape[:2], *image.shape[2:]), ground, figure.dtype)
        image[top : top + size[0], left : left + size[1]] = figure
    image = _resized(image, shape[:2])
    return image if image.ndim == len(shape) else np.dstack([image] * 3)


def _like(image: Array, levels: Array) -> Array:
    return np.rint(levels).astype(np.uint8) if image.dtype == np.uint8 else levels


def _scaled(shape: Shape, scale: float) -> Shape:
    return tuple(max(round(side * scale), 1) for side in shape[:2])


def _resized(image: Array, size: Shape) -> Array:
    if image.shape[:2] == size:
        return image
    if image.ndim == 3 and image.dtype != np.uint8:  # Pillow's floats have one channel
        return np.dstack([_resized(channel, size) for channel in np.moveaxis(image, 2, 0)])
    source = Image.fromarray(image if image.dtype == np.uint8 else image.astype(np.float32))
    return np.asarray(source.resize((size[1], size[0]), Image.Resampling.BILINEAR))
