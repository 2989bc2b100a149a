"""A picture's distinct colours in CIELAB, with their counts."""

from collections.abc import Callable

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.inputs.images.colour import lab_from_codes, lab_from_grey, lab_from_rgb
from covey.inputs.images.deep import WHITE_16
from covey.inputs.images.read import Picture


class ColourHistogram:
    def __init__(self, picture: Picture) -> None:
        self._shape = picture.rgb.shape[:2]
        self._alpha = None if picture.alpha is None else picture.alpha.ravel()
        codes, lab_of = _three_bytes(picture)
        self._pixels = codes.reshape(-1, 3)
        self._colours, self.counts, self._cells = _core.count_colours(self._pixels, self._alpha)
        if not len(self.counts):
            raise ValueError("the picture is wholly transparent")
        self.lab = lab_of(self._colours)

    @cached_property
    def coarse(self) -> tuple[Floats, Floats]:
        """The mean and count of each cell of like colours."""
        counts = np.add.reduceat(self.counts, self._cells)
        sums = [np.add.reduceat(channel * self.counts, self._cells) for channel in self.lab.T]
        return np.column_stack(sums) / counts[:, None], counts

    def even_sample(self, size: int) -> Floats:
        """The colours of at most `size` pixels, in proportion."""
        running = self.counts.cumsum()
        size = min(size, int(running[-1]))
        draws = (np.arange(size) + 0.5) * (running[-1] / size)
        return self.lab[np.searchsorted(running, draws)]

    def painted(self, values: Array) -> Array:
        """Each pixel's value, from one per colour. With no colour, a label is -1 and a float 0."""
        dtype, blank = (np.int32, -1) if values.dtype.kind == "i" else (np.float32, 0)
        values = values.astype(dtype, copy=False)
        bits = _core.paint(self._pixels, self._alpha, self._colours, values.view("i4"), blank)
        return bits.view(values.dtype).reshape(self._shape)


def _three_bytes(picture: Picture) -> tuple[Array, Callable[[Array], Floats]]:
    """Each pixel as three bytes, which are what the kernel counts, and the way on to CIELAB."""
    if (deep := picture.deep) is None:
        return picture.rgb, lab_from_rgb
    if deep.ndim == 2:  # spread out so that a cell is a short run of levels
        codes = np.stack([deep >> 8 & 0xF8, deep >> 3 & 0xFF, deep & 7], axis=2).astype(np.uint8)
        return codes, lambda colours: lab_from_grey(colours @ [256, 8, 1] / WHITE_16)
    code_of_level, levels = _finest_256_levels(deep)
    return code_of_level[deep], lambda colours: lab_from_codes(colours, levels / WHITE_16)


def _finest_256_levels(deep: Array) -> tuple[Array, Floats]:
    """Bins 16-bit levels as narrowly as fills no more than 256 bins, so that dim colour is kept.

    Gives each level's bin, and each bin's mean level.
    """
    counts = sum(np.bincount(deep[..., c].ravel(), minlength=WHITE_16 + 1) for c in range(3))
    used = np.flatnonzero(counts)
    shift = next(bits for bits in range(9) if len(np.unique(used >> bits)) <= 256)
    bins, weights = np.unique(used >> shift, return_inverse=True)[1], np.take(counts, used)
    code_of_level = np.zeros(WHITE_16 + 1, np.uint8)
    code_of_level[used] = bins
    sizes = np.maximum(np.bincount(bins, weights, 256), 1)
    return code_of_level, np.bincount(bins, weights * used, 256) / sizes
