"""Pictures, and rows that are images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covey._types import Array
from covey.pipeline.messages import counted
from covey.plot.style import LITERAL, drawable, panels, styled

_MOST_SIDE = 1600
_MOST_IMAGES, _MOST_CAPTIONS = 400, 60


def segments(
    image: ArrayLike,
    colours: Sequence[str] = (),
    shares: Sequence[float] = (),
    ax: Axes | None = None,
) -> Axes:
    """A recoloured picture, above a bar of its colours in proportion."""
    pixels, ax = np.asarray(image), styled(ax, "", "")
    step = max(pixels.shape[:2]) // _MOST_SIDE + 1
    height, width = pixels.shape[:2]
    ax.imshow(pixels[::step, ::step], extent=(0, width, height, 0))
    widths, thickness = width * np.array(shares), width / 14
    lefts, middle = widths.cumsum() - widths, height + 0.75 * thickness
    ax.barh(middle, widths, thickness, lefts, color=colours, edgecolor="#8c8c8c", linewidth=0.3)
    ax.set(xlim=(0, width), ylim=(height + 1.3 * thickness, 0))
    ax.set_title(counted(len(colours), "colour"))
    ax.set_axis_off()
    return ax


def images(
    stack: ArrayLike,
    captions: Sequence[object] | None = None,
    ax: Axes | None = None,
    *,
    shape: tuple[int, ...] | None = None,
    across: int | None = None,
    levels: tuple[float, float] | None = None,
) -> Axes:
    """Small images in reading order, such as cluster centres; the first 400 of more.

    Flat rows are folded to `shape`, or into squares. `levels` are black and white.
    """
    tiles = _folded(np.asarray(stack)[:_MOST_IMAGES], shape)
    count, height, width = tiles.shape[:3]
    across = across or min(count, max(10, math.ceil(math.sqrt(count))))
    down = math.ceil(count / across)
    captions = list(captions if captions is not None and count <= _MOST_CAPTIONS else [])
    low, high = levels or (float(tiles.min()), float(tiles.max()))
    tiles = ((tiles - low) / (high - low or 1)).clip(0, 1)
    tiles = np.stack([tiles] * 3, axis=3) if tiles.ndim == 3 else tiles
    under, beside = math.ceil(height * (0.35 if captions else 0.06)), math.ceil(width * 0.06)
    margins = [(0, down * across - count), (0, under), (0, beside), (0, 0)]
    padded = np.pad(tiles, margins, constant_values=1)
    sheet = np.vstack([np.hstack(list(row)) for row in np.split(padded, down)])
    inches = min(0.85, 10 / across)
    size = max(inches * across, 4), inches * across * len(sheet) / sheet.shape[1] + 0.5
    ax = ax or panels(1, size=size)[0]
    ax.imshow(sheet, extent=(0, across, down, 0), aspect=(height + under) / (width + beside))
    room = 72 * ax.bbox.width / ax.figure.dpi / across
    points = min(8, 1.6 * room / max((len(str(caption)) for caption in captions), default=1))
    for place, caption in enumerate(captions[:count]):
        x, y = place % across + width / (width + beside) / 2, place // across + 1
        y -= under / (height + under) / 2
        ax.text(x, y, drawable(caption), size=points, ha="center", va="center", **LITERAL)
    ax.set_axis_off()
    return ax


def reconstructions(
    pca: Any,
    stack: ArrayLike,
    counts: Sequence[int] | None = None,
    ax: Axes | None = None,
    *,
    shape: tuple[int, ...] | None = None,
) -> Axes:
    """The first ten images, above the same rebuilt from a fitted PCA's leading components."""
    tiles, most = _folded(np.asarray(stack)[:10], shape), len(pca.components_)
    counts = counts or sorted({max(most // share, 1) for share in (1, 3, 10)}, reverse=True)
    if not 0 <= min(counts) <= max(counts) <= most:
        raise ValueError(f"the PCA has {most} components, so counts must be from 0 to {most}")
    scores = (tiles.reshape(len(tiles), -1) - pca.mean_) @ pca.components_.T
    rebuilt = [
        (pca.mean_ + scores[:, :n] @ pca.components_[:n]).reshape(tiles.shape) for n in counts
    ]
    levels = float(tiles.min()), float(tiles.max())
    ax = images(np.concatenate([tiles, *rebuilt]), None, ax, across=len(tiles), levels=levels)
    for row, name in enumerate(["original", *(f"from {count}" for count in counts)]):
        ax.text(-0.1, row + 0.5, name, ha="right", va="center")
    ax.set_title("Rebuilt from principal components")
    return ax


def _folded(stack: Array, shape: tuple[int, ...] | None) -> Array:
    if stack.ndim == 2 and not shape:
        if (side := math.isqrt(stack.shape[1])) ** 2 != stack.shape[1]:
            raise ValueError(f"rows of {stack.shape[1]} values are not squares; give their shape")
        shape = side, side
    return stack.reshape(len(stack), *shape) if shape else stack
