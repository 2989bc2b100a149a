"""A picture's distinct colours in CIELAB, with their counts."""

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.images.colour import lab_from_grey, lab_from_rgb
from covey.images.read import Picture


class Census:
    def __init__(self, picture: Picture) -> None:
        self._shape, deep = picture.rgb.shape[:2], picture.deep_grey
        self._alpha = None if picture.alpha is None else picture.alpha.ravel()
        self._pixels = picture.rgb.reshape(-1, 3)
        if deep is not None:  # spread over three bytes, so that a cell is a short run of levels
            parts = deep >> 8 & 0xF8, deep >> 3 & 0xFF, deep & 7
            self._pixels = np.stack(parts, axis=2).astype(np.uint8).reshape(-1, 3)
        self._colours, self.counts, self._cells = _core.count_colours(self._pixels, self._alpha)
        if not len(self.counts):
            raise ValueError("the picture is wholly transparent")
        if deep is None:
            self.lab = lab_from_rgb(self._colours)
        else:
            self.lab = lab_from_grey(self._colours @ [256, 8, 1] / 65535)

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
        """Each pixel's value, from one per colour. With no colour, a label is -1 and a share 0."""
        is_label = values.dtype.kind == "i"
        values = values.astype(np.int32 if is_label else np.float32, copy=False)
        bits = _core.paint(self._pixels, self._alpha, self._colours, values.view("i4"), -is_label)
        return bits.view(values.dtype).reshape(self._shape)
