"""Photos by what they show: each is a vector from a pretrained model."""

from pathlib import Path
from typing import Any, ClassVar

from covey._types import Progress, StrPath, no_progress
from covey.inputs.dataset import Dataset
from covey.inputs.hub import lasting_name
from covey.inputs.image_sets import ImageInput
from covey.inputs.images.photos import THUMBNAIL_SHAPE, PhotoSet, read_photos
from covey.model.projection import unit_length
from covey.options import Options, ReadOptions

DEFAULT_MODEL = "facebook/dinov2-small"


class Subjects(ImageInput, tag="subjects", kw_only=True):
    noun: ClassVar[str] = "photo"

    model: str
    length: int

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return isinstance(source, PhotoSet)

    @classmethod
    def fit_transform(cls, source: PhotoSet, options: Options) -> Dataset:
        fitted = cls(shape=THUMBNAIL_SHAPE, model=source.model, length=source.vectors.shape[1])
        return fitted.transform(source, options.read)

    def open(self, data: Any, options: ReadOptions) -> tuple[PhotoSet, list[Path]]:
        return read_photos(data, self.model, no_progress)

    def transform(self, source: PhotoSet, options: ReadOptions) -> Dataset:
        if (length := source.vectors.shape[1]) != self.length:
            raise ValueError(
                f"the model {self.model} has changed: it gives {length:,} values for each photo, "
                f"but gave {self.length:,} in the fit"
            )
        return self._dataset(unit_length(source.vectors), source)

    @property
    def width(self) -> int:
        return self.length


def open_photos(
    data: Any, model: StrPath | None, progress: Progress
) -> tuple[PhotoSet, list[Path]]:
    """Embed the photos of a fit. A model's folder is kept in full, for `predict` to find."""
    return read_photos(data, lasting_name(str(model or DEFAULT_MODEL)), progress)
