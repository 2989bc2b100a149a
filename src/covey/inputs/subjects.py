"""Photos by what they show: each is a vector from a pretrained model."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from covey._progress import Progress, no_progress
from covey._types import Floats, StrPath
from covey.inputs.dataset import Dataset
from covey.inputs.hub import lasting_name
from covey.inputs.image_sets import ImageInput
from covey.inputs.images.photos import THUMBNAIL_SHAPE, PhotoSet, read_photos
from covey.model.projection import unit_length
from covey.model.record import require
from covey.options import Options, ReadOptions

DEFAULT_MODEL = "facebook/dinov2-small"

_LEAST_SPREAD = 0.5  # of the mean spread


class Subjects(ImageInput, tag="subjects", kw_only=True):
    noun: ClassVar[str] = "photo"

    model: str
    scales: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scales, "scales", None)
        if not (self.scales > 0).all():
            raise ValueError("scales must be above 0")

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return isinstance(source, PhotoSet)

    @classmethod
    def fit_transform(cls, source: PhotoSet, options: Options) -> Dataset:
        # Half standardised: a few of a network's outputs vary far more than the rest.
        spreads = source.vectors.std(axis=0, dtype=np.float64)
        scales = np.sqrt(np.maximum(spreads, _LEAST_SPREAD * spreads.mean() or 1))
        fitted = cls(shape=THUMBNAIL_SHAPE, model=source.model, scales=scales)
        return fitted.transform(source, options.read)

    def open(self, data: Any, options: ReadOptions) -> tuple[PhotoSet, list[Path]]:
        return read_photos(data, self.model, no_progress)

    def transform(self, source: PhotoSet, options: ReadOptions) -> Dataset:
        if (length := source.vectors.shape[1]) != self.width:
            raise ValueError(
                f"the model {self.model} has changed: it gives {length:,} values for each photo, "
                f"but gave {self.width:,} in the fit"
            )
        return self._dataset(unit_length(source.vectors / self.scales.astype(np.float32)), source)

    @property
    def width(self) -> int:
        return len(self.scales)


def open_photos(
    data: Any, model: StrPath | None, progress: Progress
) -> tuple[PhotoSet, list[Path]]:
    """Embed the photos of a fit. A model's folder is kept in full, for `predict` to find."""
    return read_photos(data, lasting_name(str(model or DEFAULT_MODEL)), progress)
