"""covey.segment, and its result."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from covey._cached import cached_property
from covey._progress import Progress, no_progress
from covey._types import Array, Labels, Mask, StrPath
from covey.inputs.images.arrays import as_bytes
from covey.inputs.images.colour import rgb_from_lab
from covey.inputs.images.masks import read_mask
from covey.inputs.images.read import Picture, as_picture
from covey.model.model import Model
from covey.model.predictors import Mixture
from covey.options import FitParams
from covey.outputs.files import checked_output, input_path, replacing
from covey.outputs.pictures import write_labels, write_picture
from covey.pipeline.fitting import with_implied_method
from covey.segmentation.histogram import ColourHistogram
from covey.segmentation.pixels import PixelFit, fit_pixels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Swatch:
    """One colour of a palette. `share` is of the pixels that are not transparent."""

    hex: str
    rgb: tuple[int, ...]
    lab: tuple[float, ...]
    share: float

    @classmethod
    def of(cls, lab: Array, share: float) -> "Swatch":
        rgb = rgb_from_lab(lab)
        return cls(f"#{rgb.tobytes().hex()}", tuple(rgb.tolist()), tuple(lab.tolist()), share)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Segmentation:
    """The groups of a picture's pixels.

    Attributes
    ----------
    labels : int32 array of height x width
        Each pixel's place in `palette`; -1 where it is transparent, or is noise to DBSCAN.
    palette : list of Swatch
        Largest first, each with `hex`, `rgb`, `lab` and `share`.
    k : int
    sizes : array of int
        The pixels in each cluster.
    visible : int
        The pixels that are not transparent.
    facts : dict
        The method's own figures, such as `inertia` or `eps`.
    notes : list of str
        What was skipped or assumed in reading the picture.
    """

    def __init__(
        self,
        picture: Picture,
        params: FitParams,
        spatial: float = 0,
        min_area: int = 0,
        progress: Progress = no_progress,
        inputs: Sequence[Path] = (),
    ) -> None:
        self._inputs = inputs
        if not isinstance(min_area, Integral) or min_area < 0:
            raise ValueError(f"min_area must be a whole number of pixels, not {min_area!r}")
        params, histogram = with_implied_method(params), ColourHistogram(picture)
        self._picture: Picture = picture
        self._found: PixelFit = fit_pixels(histogram, params, spatial, progress)
        fit = self._found.fit
        self.labels: Labels = self._found.painted(fit.labels)
        if min_area > 1 and len(fit.centres) > 1:
            from covey.segmentation.fragments import without_fragments

            progress("Folding fragments", 0, None)
            whole = without_fragments(self.labels, fit.centres[:, :3], min_area)
            fit = replace(fit, labels=whole.ravel(), weights=None).by_size()
            self.labels = fit.labels.reshape(whole.shape)
        self._model: Model = fit.model
        self.method: str = params.method
        self.facts: dict[str, float] = fit.facts
        self.notes: list[str] = picture.notes
        self.k: int = len(fit.centres)
        self.sizes: Array = fit.sizes
        self.visible: int = int(histogram.counts.sum())
        self.palette: list[Swatch] = [
            Swatch.of(lab, size / self.visible)
            for lab, size in zip(fit.centres[:, :3], self.sizes.tolist(), strict=True)
        ]

    @cached_property
    def image(self) -> Array:
        """The picture in the palette's colours, as uint8 RGB or RGBA. Noise keeps its own."""
        rgb, alpha = self._picture.rgb, self._picture.alpha
        colours = np.zeros((self.k + 1, 3 if alpha is None else 4), np.uint8)
        colours[:-1, :3] = np.reshape([swatch.rgb for swatch in self.palette], (-1, 3))
        pixels = np.empty((*self.labels.shape, colours.shape[1]), np.uint8)
        for top in range(0, len(pixels), _BLOCK_ROWS):
            rows = slice(top, top + _BLOCK_ROWS)
            colours.take(self.labels[rows], axis=0, out=pixels[rows], mode="wrap")
        if self.sizes.sum() < self.visible:
            noise = (self.labels < 0) & (True if alpha is None else alpha > 0)
            pixels[noise, :3] = rgb[noise]
        if alpha is not None:
            pixels[..., 3] = alpha
        return pixels

    def mask(self, cluster: int) -> Mask:
        return np.equal(self.labels, range(self.k)[cluster])

    @property
    def masks(self) -> Mask:
        """Every cluster's mask: k x height x width."""
        return self.labels == np.arange(self.k, dtype=np.int32)[:, None, None]

    def soft_mask(self, cluster: int) -> Array:
        """Each pixel's probability of being in the cluster, as float32. It needs a mixture."""
        if not isinstance(mixture := self._model.predictor, Mixture):
            raise ValueError("soft masks need `method='gmm'`")
        components = np.array([self._model.label_map.tolist().index(c) for c in range(self.k)])

        def probability(chosen: Array) -> Array:
            return self._found.painted(mixture.probability(self._found.rows, chosen).astype("f"))

        # The probability of a component that was left with no pixels goes where the pixel went.
        own = probability(components[[cluster]])
        gone = np.setdiff1d(mixture.clusters, components)
        return own + probability(gone) * self.mask(cluster) if len(gone) else own

    @property
    def soft_masks(self) -> Array:
        return np.stack([self.soft_mask(cluster) for cluster in range(self.k)])

    def scores(self, truth: Any) -> dict[str, float]:
        """Purity, accuracy, ARI and NMI against each pixel's class, or a colour that names it.

        `truth` is an array, a Pillow image or the path of a picture.
        """
        from covey.metrics.agreement import scores_against

        if (classes := read_mask(truth, self._picture.page)).shape != self.labels.shape:
            raise ValueError(
                f"the truth is {classes.shape[::-1]} pixels, "
                f"but the picture is {self.labels.shape[::-1]}"
            )
        alpha = self._picture.alpha
        shown = np.s_[:] if alpha is None else alpha > 0
        return scores_against(classes[shown].ravel(), self.labels[shown].ravel())

    def write(self, path: StrPath) -> None:
        """Write the recoloured picture: PNG, WebP, TIFF or JPEG."""
        write_picture(checked_output(path, self._inputs, "picture"), self.image)

    def write_labels(self, path: StrPath) -> None:
        """Write each pixel's cluster, as .png or .npy."""
        colours = [swatch.rgb for swatch in self.palette]
        write_labels(checked_output(path, self._inputs, "labels"), self.labels, colours)

    def write_mask(self, cluster: int, path: StrPath) -> None:
        """Write a cluster's mask as a picture. A mixture's is soft."""
        mask = self.soft_mask if isinstance(self._model.predictor, Mixture) else self.mask
        write_picture(checked_output(path, self._inputs, "picture"), as_bytes(mask(cluster)))

    def write_palette(self, path: StrPath) -> None:
        with replacing(checked_output(path, self._inputs)) as file:
            file.write(json.dumps(list(map(asdict, self.palette)), indent=2).encode())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the recoloured picture above its palette."""
        from covey import plot

        colours, shares = ([swatch[name] for swatch in self.palette] for name in ("hex", "share"))
        return plot.segments(self.image, colours, shares, ax)

    def __repr__(self) -> str:
        height, width = self.labels.shape
        return f"<Segmentation: {width} x {height}, k={self.k}, method={self.method!r}>"


def segment(
    image: Any,
    k: int | Literal["auto"] = "auto",
    method: Literal["kmeans", "gmm", "dbscan"] = "kmeans",
    *,
    spatial: float = 0,
    min_area: int = 0,
    eps: float | None = None,
    min_samples: int | None = None,
    seed: int = 0,
    page: int | None = None,
    progress: Progress = no_progress,
) -> Segmentation:
    """Cluster every pixel of a picture by its colour in CIELAB.

    `image` is a path, a Pillow image, or an array of grey, RGB or RGBA pixels. For regions instead
    of speckle, `spatial` adds position (try 0.5), and `min_area` folds smaller fragments into their
    neighbours. `eps`, in Delta E, and `min_samples`, in pixels, are for DBSCAN. `page` picks one
    of a file's pages, from 1.

    >>> import numpy as np, covey
    >>> flag = np.zeros((20, 30, 3), np.uint8)
    >>> flag[:, :10] = 200, 120, 40
    >>> [(colour.hex, round(colour.share, 2)) for colour in covey.segment(flag).palette]
    [('#000000', 0.67), ('#c87828', 0.33)]
    """
    params = FitParams.among(locals())
    picture = as_picture(image, page)
    inputs = [input_path(image)] if isinstance(image, str | PathLike) else []
    if picture.page_count > 1 and page is None:
        message = f"only the first of {picture.page_count:,} pages is segmented; choose with `page`"
        warnings.warn(message, stacklevel=2)
    return Segmentation(picture, params, spatial, min_area, progress, inputs)
