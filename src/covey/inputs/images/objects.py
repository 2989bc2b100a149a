"""Tells small photos of objects from glyphs and icons, in which left and right mean something."""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from covey._types import Array
from covey.inputs.images.features import describe, greys_of, ink_of, mirrored, over_peak, sample_of

_LEAST_INK = 0.1  # of an image's strongest
# A pixel is inside if ink fills most of a square around it, with this share of the image's side.
_WINDOW, _FILLED = 1 / 4, 0.8
_LEAST_INSIDE, _LEAST_SHADING = 0.35, 0.08
_MOST_MIRROR_DISTANCE = 1.25  # it is about 1 for photos, and 1.4 or more for digits


def shows_objects(images: Array, are_figures: bool) -> bool:
    """Whether the images are solid and shaded, and would pass for each other in a mirror."""
    some = sample_of(images)
    return _are_solid_and_shaded(some) and _face_both_ways(greys_of(some), are_figures)


def _are_solid_and_shaded(images: Array) -> bool:
    ink = over_peak(ink_of(images))
    is_ink, side = ink > _LEAST_INK, max(round(min(images.shape[1:3]) * _WINDOW), 5)
    inside = is_ink & (ndimage.uniform_filter(is_ink, (1, side, side), np.float32) > _FILLED)
    if inside.sum() <= _LEAST_INSIDE * is_ink.sum():
        return False
    spreads = [image[mask].std() for image, mask in zip(ink, inside, strict=True) if mask.any()]
    return bool(np.median(spreads) >= _LEAST_SHADING)


def _face_both_ways(greys: Array, are_figures: bool) -> bool:
    """Whether most images have as near a neighbour among the others when they are mirrored."""
    edges = describe(greys, are_figures, are_objects=False)
    itself = np.diag(np.full(len(edges), np.inf))
    plain, turned = ((cdist(rows, edges) + itself).min(axis=1) for rows in (edges, mirrored(edges)))
    return bool(np.mean(turned <= _MOST_MIRROR_DISTANCE * plain) > 0.5)
