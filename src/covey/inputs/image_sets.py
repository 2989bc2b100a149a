"""The two ways from images to rows: their pixels, or features that suit a neighbour graph."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from covey._types import Array, Floats, Labels
from covey.inputs.dataset import Dataset, Preprocessor
from covey.inputs.images.features import describe, has_plain_background
from covey.inputs.images.folders import input_files
from covey.inputs.images.objects import shows_objects
from covey.inputs.images.sets import ImageSet, location_of, read_images, read_truth, reshaped
from covey.inputs.images.thumbnails import LONGEST_SIDE
from covey.inputs.tables.table import Table
from covey.model.projection import Projection, principal_components, unit_length
from covey.options import FitParams, Options, ReadOptions

_COMPONENTS = 80
_OTHER_RANGE = 10
_MOST_NAMED = 20


class ImageInput(Preprocessor, kw_only=True):
    """What every way from images to rows shares."""

    noun: ClassVar[str] = "image"

    shape: tuple[int, ...]
    white: float | None = None  # of fitted images over 8 bits deep

    def __post_init__(self) -> None:
        if len(self.shape) not in (2, 3) or min(self.shape) < 1:
            raise ValueError(f"images cannot have the shape {self.shape}")

    def open(self, data: Any, options: ReadOptions) -> tuple[ImageSet, list[Path]]:
        return open_images(data, self.shape, self.white)

    def resolve_truth(self, truth: Any, source: ImageSet) -> Any:
        return None if truth is None else read_truth(truth, source)

    def centres(self, points: Floats, dataset: Dataset, labels: Labels) -> Floats:
        images = np.asarray(dataset.images)
        return np.stack([images[labels == c].mean(axis=0, dtype=float) for c in range(len(points))])

    def _dataset(self, values: Array, images: ImageSet) -> Dataset:
        """The images as a data set. An unreadable picture has a row too, which is not usable."""
        readable = np.array([origin.error is None for origin in images.origins], bool)
        if not readable.all():
            values, found = np.zeros((len(readable), values.shape[1]), values.dtype), values
            values[readable] = found
        failed = [origin for origin in images.origins if origin.error]
        notes = [f"Skipped: {origin.failure}." for origin in failed[:_MOST_NAMED]]
        if len(failed) > _MOST_NAMED:
            notes.append(f"Skipped {len(failed) - _MOST_NAMED:,} more.")
        return Dataset(
            values,
            self,
            images,
            _table_of(images),
            readable if failed else None,
            notes=notes,
            images=images.pixels,
            skipped=[origin._asdict() | {"file": str(origin.file)} for origin in failed],
        )


class Pixels(ImageInput, tag="pixels", kw_only=True):
    span: float  # from the darkest fitted pixel to the brightest

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return isinstance(source, ImageSet) and options.fit.method != "spectral"

    @classmethod
    def fit_transform(cls, source: ImageSet, options: Options) -> Dataset:
        fitted = cls(shape=source.pixels.shape[1:], white=source.white, span=_span(source.pixels))
        return fitted.transform(source, options.read)

    def transform(self, source: ImageSet, options: ReadOptions) -> Dataset:
        span, doubt = _span(source.pixels), None
        if span and not self.span / _OTHER_RANGE <= span <= self.span * _OTHER_RANGE:
            doubt = f"the pixels span {span:g}, but those that were fitted spanned {self.span:g}"
        rows = source.pixels.reshape(len(source.pixels), -1)
        return replace(self._dataset(rows, source), doubt=doubt)

    @property
    def width(self) -> int:
        return int(np.prod(self.shape))


class ImageFeatures(ImageInput, tag="image_features", kw_only=True):
    are_figures: bool
    are_objects: bool = False
    projection: Projection

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.shape) > LONGEST_SIDE:
            raise ValueError(f"features are not taken from images of the shape {self.shape}")

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        return isinstance(source, ImageSet)

    @classmethod
    def fit_transform(cls, source: ImageSet, options: Options) -> Dataset:
        _, height, width, *channels = source.pixels.shape
        scale = min(LONGEST_SIDE / max(height, width), 1)
        shape = (max(round(height * scale), 2), max(round(width * scale), 2), *channels)
        images = replace(source, pixels=reshaped(source.pixels, shape))
        are_figures = has_plain_background(images.pixels)
        are_objects = shows_objects(images.pixels, are_figures)
        features = describe(images.pixels, are_figures, are_objects)
        count = min(options.fit.pca or _COMPONENTS, *features.shape)
        plain, _, ratios = principal_components(features, count)
        # Half whitened: finer components count for more, but their noise does not take over.
        weights = (ratios + 1e-4 * ratios[0] + 1e-30) ** -0.25
        projection = Projection(plain.mean, plain.axes * weights[:, None])
        fitted = cls(
            shape=shape,
            white=images.white,
            are_figures=are_figures,
            are_objects=are_objects,
            projection=projection,
        )
        return fitted._projected(features, images)

    def transform(self, source: ImageSet, options: ReadOptions) -> Dataset:
        return self._projected(describe(source.pixels, self.are_figures, self.are_objects), source)

    def _projected(self, features: Array, images: ImageSet) -> Dataset:
        rows = unit_length(self.projection.transform(features))
        return self._dataset(rows.astype(np.float32), images)

    @property
    def width(self) -> int:
        return len(self.projection.axes)

    def adapt(self, params: FitParams, values: Array) -> FitParams:
        # A spectral cut needs k. Communities in the same features find their own scale.
        method = params.method if params.k else "graph"
        return replace(params, method=method, pca=None)  # the components have been taken


def open_images(
    data: Any, shape: tuple[int, ...] | None = None, white: float | None = None
) -> tuple[ImageSet, list[Path]]:
    data = list(data) if hasattr(data, "__next__") else data
    files = input_files(data)
    images = read_images(files or data, shape, white)
    return replace(images, location=location_of(data)) if images.origins else images, files


def _span(pixels: Array) -> float:
    return float(pixels.max()) - float(pixels.min())


def _table_of(images: ImageSet) -> Table:
    """What names each image in an output."""
    cells: dict[str, Any] = {"image": np.arange(images.count)}
    if images.origins:
        names = (str(origin.file).encode(errors="backslashreplace") for origin in images.origins)
        cells = {"file": [name.decode() for name in names]}
        if max(pages := [origin.page for origin in images.origins]) > 1:
            cells["page"] = pages
    columns = [pa.chunked_array([column]) for column in cells.values()]
    is_plain = all(map(str.isascii, cells.get("file", ())))
    return Table(
        "the images", list(cells), columns, is_plain_utf8=is_plain, names_files="file" in cells
    )
