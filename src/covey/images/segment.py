"""Colour segmentation: cluster a picture's distinct colours in CIELAB, weighted by their counts."""

from dataclasses import dataclass, replace

import numpy as np

from covey._types import Array, Labels
from covey.grouping import Groups, Progress, Recipe, find_groups, no_progress
from covey.images.colour import lab_from_rgb, rgb_from_lab
from covey.images.read import Picture

_COLOURS = 1 << 24


@dataclass(frozen=True)
class Segmentation:
    """`labels` is height x width, and -1 where the picture is wholly transparent."""

    labels: Labels
    colours: Groups  # of the distinct colours; its sizes count pixels and its centres are CIELAB
    alpha: Array | None

    @property
    def palette(self) -> Array:
        return rgb_from_lab(self.colours.centres)

    def recoloured(self) -> Array:
        """Each pixel in its cluster's colour: RGB, or RGBA if the picture had transparency."""
        rgb = self.palette.take(self.labels, axis=0)
        return rgb if self.alpha is None else np.dstack([rgb, self.alpha])


def segment_picture(
    picture: Picture, recipe: Recipe, progress: Progress = no_progress
) -> Segmentation:
    red, green, blue = np.moveaxis(picture.rgb, -1, 0)
    codes = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if picture.alpha is not None:
        codes[picture.alpha == 0] = _COLOURS
    present, counts = np.unique(codes, return_counts=True)
    present, counts = present[present < _COLOURS], counts[present < _COLOURS]
    if not len(present):
        raise ValueError("the picture is wholly transparent")

    lab = lab_from_rgb((present[:, None] >> [16, 8, 0]).astype(np.uint8))
    colours = find_groups(lab, replace(recipe, k=min(recipe.k or 1, len(lab))), counts, progress)
    label_of_code = np.empty(_COLOURS + 1, np.int32)
    label_of_code[present] = colours.labels
    label_of_code[_COLOURS] = -1
    return Segmentation(label_of_code[codes], colours, picture.alpha)
