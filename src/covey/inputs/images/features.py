"""Fixed descriptions of small images: which way their edges run where, and their colours.

Nothing here is learnt. The constants were chosen on MNIST's 60,000 training digits, and those for
objects on COIL-20 and on small grey copies of CIFAR-10 and of flowers.
"""

import numpy as np

from covey import _core
from covey._types import Array, Floats
from covey.inputs.images.colour import lab_from_rgb

_CANVAS = 32
_DIRECTIONS, _CELLS = 12, 7
_CELL_SPREAD, _CELL_MARGIN = 2.1, 2.0  # in pixels of the canvas
_FIGURE_SPREAD = 7.2  # the ink's standard deviation down the canvas
_MOST_SLANT = 1.0
_BLOCK_PIXELS = 1 << 20
# The background is plain if this share of the border is within this share of the range of it.
_PLAIN_BORDER, _PLAIN_TOLERANCE = 0.6, 0.1
_HUE_STEPS = (3, 5, 5)  # anchors along L*, a* and b*
_COLOUR_WEIGHT = 0.5
_DARK = 0.02  # of the brightest level; below it, noise is not amplified
_MIRROR_WEIGHT = 0.7  # under 1, so that objects which differ only in their heading stay apart
_LINE_CELLS, _LINE_SPREAD, _LINE_WEIGHT = 4, 0.8, 1.5  # the spread is in cells of the edges


def has_plain_background(images: Array) -> bool:
    """Whether these are figures on a ground, such as glyphs, as opposed to scenes or textures."""
    some = greys_of(sample_of(images))
    border = border_of(some)
    strays = np.abs(border - np.median(border, axis=1, keepdims=True))
    near = strays <= _PLAIN_TOLERANCE * np.ptp(some, axis=(1, 2))[:, None]
    return bool(near.mean() >= _PLAIN_BORDER)


def describe(images: Array, are_figures: bool, are_objects: bool) -> Array:
    """One float32 row for each image. Colour runs from 0 to 255, and grey is any numbers."""
    edges = _DIRECTIONS * _CELLS**2
    shapes = edges + _DIRECTIONS // 2 * _LINE_CELLS**2 if are_objects else edges
    colours = np.prod(_HUE_STEPS) if images.ndim == 4 else 0
    out = np.empty((len(images), shapes + colours), np.float32)
    step = _BLOCK_PIXELS // max(images[0].size, _CANVAS**2) + 1
    for begin in range(0, len(images), step):
        block, rows = images[begin : begin + step], out[begin : begin + step]
        greys = ink_of(block) if are_figures else greys_of(block)
        if are_objects:  # a dark object has the outline of a light one
            greys = np.sqrt(over_peak(greys) + _DARK) - _DARK**0.5
        warps = _upright(greys) if are_figures else _whole(greys)
        amounts = _core.pool_gradients(greys, warps, _sides(), _pooling())
        if are_objects:
            amounts += _MIRROR_WEIGHT * mirrored(amounts)
            _hellinger(_lines(amounts), rows[:, edges:shapes])
            rows[:, edges:shapes] *= _LINE_WEIGHT
        _hellinger(amounts, rows[:, :edges])
        if images.ndim == 4:
            _hellinger(_colour_counts(block, greys if are_figures else None), rows[:, shapes:])
            rows[:, shapes:] *= _COLOUR_WEIGHT
    return out


def sample_of(images: Array) -> Array:
    return images[:: len(images) // 500 + 1]


def over_peak(greys: Array) -> Array:
    """Each image with 1 as its highest level."""
    return greys / np.maximum(greys.max(axis=(1, 2), keepdims=True), 1e-30)


def mirrored(amounts: Array) -> Array:
    """The edges that each image has in a mirror: an object is the same, whichever way it faces."""
    directions = (_DIRECTIONS // 2 - np.arange(_DIRECTIONS)) % _DIRECTIONS
    grids = amounts.reshape(-1, _DIRECTIONS, _CELLS, _CELLS)
    return grids[:, directions, :, ::-1].reshape(amounts.shape)


def _lines(amounts: Array) -> Array:
    """The edges on a coarser grid, whichever of their sides is the lighter."""
    grids = amounts.reshape(-1, 2, _DIRECTIONS // 2, _CELLS, _CELLS).sum(axis=1)
    pooling = _bells(_CELLS, _LINE_CELLS, 0.5, _LINE_SPREAD)
    return (pooling @ grids @ pooling.T).reshape(len(amounts), -1)


def _hellinger(amounts: Array, out: Array) -> None:
    """Write the roots of each row's proportions, so that a few strong edges drown no others."""
    amounts /= np.maximum(amounts.sum(axis=1, keepdims=True), 1e-30)
    np.sqrt(amounts, out=out)


def greys_of(images: Array) -> Array:
    if images.ndim == 4:
        return np.einsum("nyxc,c->nyx", images, np.array([0.299, 0.587, 0.114], np.float32))
    if images.dtype == np.uint8:
        return images.astype(np.float32)
    levels = images - images.min(axis=(1, 2), keepdims=True).astype(np.float64)
    return (levels / np.maximum(levels.max(axis=(1, 2), keepdims=True), 1e-300)).astype(np.float32)


def border_of(images: Array) -> Array:
    return np.hstack([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]])


def ink_of(images: Array) -> Array:
    """How far each pixel is from its image's background, inside a blank frame."""
    levels = images.astype(np.float32) if images.ndim == 4 else greys_of(images)
    border = np.sort(border_of(levels), axis=1)
    levels -= border[:, None, None, border.shape[1] // 2]
    ink = np.zeros((len(images), images.shape[1] + 2, images.shape[2] + 2), np.float32)
    np.abs(np.linalg.norm(levels, axis=3) if images.ndim == 4 else levels, out=ink[:, 1:-1, 1:-1])
    return ink


def _whole(greys: Array) -> Floats:
    down, across = (side / _CANVAS for side in greys.shape[1:])
    warp = [[down, 0, (down - 1) / 2], [0, across, (across - 1) / 2]]
    return np.tile(warp, (len(greys), 1, 1))


def _upright(ink: Array) -> Floats:
    """Warps that centre each figure, remove its slant, and even out its size, by its moments."""
    ys, xs = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in ink.shape[1:])
    powers = np.arange(3, dtype=np.float32)[:, None]
    by_row = np.einsum("nyx,qx->nqy", ink, xs**powers)
    sums = np.einsum("nqy,py->pqn", by_row, ys**powers).astype(np.float64)
    moments = sums / np.maximum(sums[0, 0], 1e-30)
    y, x, pixel = moments[1, 0], moments[0, 1], 1 / 6
    yy, xx = moments[2, 0] - y * y + pixel, moments[0, 2] - x * x + pixel
    xy = moments[1, 1] - x * y
    slant = np.clip(xy / yy, -_MOST_SLANT, _MOST_SLANT)
    height, width = np.sqrt(yy), np.sqrt(np.maximum(xx - 2 * slant * xy + slant**2 * yy, pixel))
    # The longer side fills the canvas, and the shorter goes half way: a bar stays a bar.
    down, across = np.sqrt([height, width] * np.maximum(height, width)) / _FIGURE_SPREAD
    warps = np.zeros((len(ink), 2, 3))
    warps[:, 0, 0], warps[:, 1, 0], warps[:, 1, 1] = down, slant * down, across
    middles = np.column_stack([y - ys[0], x - xs[0]])
    warps[:, :, 2] = middles - warps.sum(axis=2) * (_CANVAS - 1) / 2
    return warps


def _sides() -> Array:
    """A gradient is split between the two directions beside it, by the parallelogram rule."""
    angles, step = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, retstep=True)
    normals = np.column_stack([angles + np.pi / 2 - step, angles - np.pi / 2 + step])
    return np.stack([np.sin(normals), np.cos(normals)], axis=2).astype(np.float32)


def _pooling() -> Array:
    return _bells(_CANVAS, _CELLS, _CELL_MARGIN, _CELL_SPREAD)


def _bells(length: int, count: int, margin: float, spread: float) -> Array:
    """Gaussian weights over so many places, one row for each evenly spaced cell."""
    middles = np.linspace(margin, length - 1 - margin, count)
    offsets = (np.arange(length) - middles[:, None]) / spread
    return np.exp(-np.square(offsets) / 2).astype(np.float32)


def _colour_counts(images: Array, ink: Array | None) -> Array:
    """Each image's pixels, shared among a coarse grid of CIELAB colours. Ink counts for half."""
    rgb = images if images.dtype == np.uint8 else np.rint(images).clip(0, 255).astype(np.uint8)
    lab = lab_from_rgb(rgb).reshape(len(images), -1, 3).astype(np.float32)
    lows, spans = np.array([[15, -50, -50], [70, 100, 100]], np.float32)
    places = ((lab - lows) / spans).clip(0, 1)
    light, red, yellow = (
        np.maximum(1 - np.abs(places[..., [axis]] * (steps - 1) - np.arange(steps, dtype="f")), 0)
        for axis, steps in enumerate(_HUE_STEPS)
    )
    if ink is not None:
        ink = ink[:, 1:-1, 1:-1].reshape(len(images), -1, 1)
        light *= 1 + ink / np.maximum(ink.mean(axis=1, keepdims=True), 1e-6)
    pairs = (light[..., None] * red[..., None, :]).reshape(*lab.shape[:2], -1)
    return (pairs.swapaxes(1, 2) @ yellow).reshape(len(images), -1)
