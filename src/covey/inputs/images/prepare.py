"""The two ways from images to rows: their pixels, or a description that suits a neighbour graph."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey._types import Array, Floats
from covey.dataset import Batch, Dataset
from covey.groups import Reduction
from covey.inputs.images.features import describe, has_plain_background
from covey.inputs.images.resize import Shape
from covey.inputs.images.sets import ImageSet, read_images, read_truth, reshaped
from covey.inputs.images.thumbnails import LONGEST_SIDE
from covey.models import Projection

COMPONENTS = 80
_OTHER_RANGE = 10
_MOST_NAMED = 20


@dataclass(frozen=True)
class _Images:
    shape: Shape
    white: float | None = field(default=None, kw_only=True)  # of fitted images over 8 bits deep

    @property
    def names(self) -> list[str]:
        return []

    def original(self, points: Floats) -> Floats:
        return points

    def prepared(self, data: Any, hints: object) -> Batch:
        return self.batch(data if isinstance(data, ImageSet) else self.read(data))

    def read(self, source: Any) -> ImageSet:
        """New images, in the shape and on the scale of the fitted ones."""
        return read_images(source, self.shape, self.white)

    def batch(self, images: ImageSet) -> Batch:
        raise NotImplementedError


@dataclass(frozen=True)
class Pixels(_Images):
    span: float  # from the darkest fitted pixel to the brightest

    @property
    def width(self) -> int:
        return int(np.prod(self.shape))

    def batch(self, images: ImageSet) -> Batch:
        pixels, span, doubt = images.pixels, _span(images.pixels), None
        if span and not self.span / _OTHER_RANGE <= span <= self.span * _OTHER_RANGE:
            doubt = f"the pixels span {span:g}, but those that were fitted spanned {self.span:g}"
        rows = pixels.reshape(len(pixels), -1)
        return Batch(rows, doubt=doubt, images=pixels, origins=images.origins)


@dataclass(frozen=True)
class Described(_Images):
    are_figures: bool
    projection: Projection

    @property
    def width(self) -> int:
        return len(self.projection.axes)

    def batch(self, images: ImageSet) -> Batch:
        return self.embedded(describe(images.pixels, self.are_figures), images)

    def embedded(self, features: Array, images: ImageSet) -> Batch:
        scores = self.projection.apply(features)
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
        return Batch(scores.astype(np.float32), images=images.pixels, origins=images.origins)


def read_image_dataset(source: Any, by_pixels: bool, components: int | None, truth: Any) -> Dataset:
    images = read_images(source)
    if len(images.pixels) < 2:
        failures = [origin.failure for origin in images.origins if origin.error]
        problems = ["there is only one image; clustering takes at least two", *failures[:1]]
        raise ValueError("; ".join(problems))
    classes, names = (None, ()) if truth is None else read_truth(truth, images)
    preparation: Pixels | Described
    if by_pixels:
        preparation = Pixels(images.pixels.shape[1:], _span(images.pixels), white=images.white)
        batch = preparation.batch(images)
    else:
        preparation, batch = _described(images, components or COMPONENTS)
    return Dataset(
        batch.values,
        preparation,
        batch,
        usable=batch.readable,
        truth=classes,
        truth_names=names,
        notes=skipped_notes(batch),
    )


def skipped_notes(batch: Batch) -> list[str]:
    """Names the unreadable pictures. File names are private: not for a report or a model."""
    notes = [f"Skipped: {origin.failure}." for origin in batch.origins if origin.error]
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"Skipped {len(notes) - _MOST_NAMED:,} more."]
    return notes


def _described(images: ImageSet, components: int) -> tuple[Described, Batch]:
    _, height, width, *channels = images.pixels.shape
    scale = min(LONGEST_SIDE / max(height, width), 1)
    shape = (max(round(height * scale), 2), max(round(width * scale), 2), *channels)
    images = replace(images, pixels=reshaped(images.pixels, shape))
    are_figures = has_plain_background(images.pixels)
    features = describe(images.pixels, are_figures)
    plain, variances, _ = Reduction.axes_of(features, min(components, *features.shape))
    # Half whitened: finer components count for more, but the noise in the last does not take over.
    weights = (variances + 1e-4 * variances[0] + 1e-30) ** -0.25
    projection = Projection(plain.mean, plain.axes * weights[:, None])
    preparation = Described(shape, are_figures, projection, white=images.white)
    return preparation, preparation.embedded(features, images)


def _span(pixels: Array) -> float:
    return float(pixels.max()) - float(pixels.min())
