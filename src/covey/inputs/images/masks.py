"""Reads a truth mask. Its values name regions, so they count as stored, not as shown."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from covey._types import Array
from covey.inputs.images.decode import quiet_pillow, stored_in
from covey.inputs.images.deep import DeepPicture, colours_and_alpha
from covey.inputs.images.page import Stored
from covey.inputs.images.read import alpha_of, page_among, pages_of
from covey.rows.homes import on_host


def read_mask(source: Any, page: int | None = None) -> Array:
    """Each pixel's region, from a path, a Pillow image or an array.

    `page` counts only in a file that has several.
    """
    if isinstance(source, str | PathLike):
        with pages_of(Path(source).expanduser()) as pages:
            return _regions_in(page_among(pages, page if len(pages) > 1 else None).decode())
    if isinstance(source, Image.Image):
        with quiet_pillow():
            return _regions_in(stored_in(source))
    values = np.asarray(on_host(source))
    if values.ndim != 3:
        return values
    return _regions(*colours_and_alpha(values, values.shape[2] in (2, 4)))


def _regions_in(stored: Stored) -> Array:
    if isinstance(stored, DeepPicture):
        return _regions(stored.levels, stored.alpha)
    values = np.asarray(stored)
    return _regions(values[..., :-1] if stored.mode.endswith("A") else values, alpha_of(stored))


def _regions(colours: Array, alpha: Array | None) -> Array:
    """Number the colours. Unless there is only one, alpha just parts shown from hidden."""
    channels = list(np.moveaxis(np.atleast_3d(colours), 2, 0))
    if alpha is not None:
        channels.append(alpha if (colours == colours[0, 0]).all() else alpha > 0)
    regions = np.zeros(colours.shape[:2], np.int64)
    for channel in channels:
        values = np.unique(channel)
        regions = regions * len(values) + np.searchsorted(values, channel)
    return regions
