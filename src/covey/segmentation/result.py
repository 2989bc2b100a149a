"""covey.segment, and its result."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Labels, Mask
from covey.choose.decide import checked
from covey.groups import Progress, Recipe, no_progress
from covey.inputs.images.colour import rgb_from_lab
from covey.inputs.images.masks import read_mask
from covey.inputs.images.read import Picture, as_picture
from covey.models import LikeliestGroup, Model, Renumbered
from covey.segmentation.histogram import Census
from covey.segmentation.pixels import PixelGroups, group_pixels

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
        recipe: Recipe,
        spatial: float = 0,
        min_area: int = 0,
        progress: Progress = no_progress,
    ) -> None:
        if not isinstance(min_area, Integral) or min_area < 0:
            raise ValueError(f"min_area must be a whole number of pixels, not {min_area!r}")
        recipe, census = checked(recipe), Census(picture)
        self._picture: Picture = picture
        self._found: PixelGroups = group_pixels(census, recipe, spatial, progress)
        groups = self._found.groups
        self.labels: Labels = self._found.labels
        if min_area > 1 and len(groups.centres) > 1:
            from covey.segmentation.fragments import without_fragments

            progress("Folding fragments", 0, None)
            whole = without_fragments(self.labels, groups.centres[:, :3], min_area)
            groups = replace(groups, labels=whole.ravel(), weights=None).by_size()
            self.labels = groups.labels.reshape(whole.shape)
        self._model: Model = groups.model
        self.method: str = recipe.method
        self.facts: dict[str, float] = groups.facts
        self.notes: list[str] = picture.notes
        self.k: int = len(groups.centres)
        self.sizes: Array = groups.sizes
        self.visible: int = int(census.counts.sum())
        self.palette: list[Swatch] = [
            Swatch.of(lab, size / self.visible)
            for lab, size in zip(groups.centres[:, :3], self.sizes.tolist(), strict=True)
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
        model, components = self._model, np.arange(self.k)
        while isinstance(model, Renumbered):
            components = np.array([model.numbers.tolist().index(c) for c in components])
            model = model.model
        if not isinstance(model, LikeliestGroup):
            raise ValueError('soft masks need method="gmm"')

        def shares(chosen: Array) -> Array:
            return self._found.painted(model.probability(self._found.rows, chosen).astype("f"))

        # The share of a component that was left with no pixels goes where the pixel went.
        own, gone = shares(components[[cluster]]), np.setdiff1d(model.groups, components)
        return own + shares(gone) * self.mask(cluster) if len(gone) else own

    @property
    def soft_masks(self) -> Array:
        return np.stack([self.soft_mask(cluster) for cluster in range(self.k)])

    def scores(self, truth: Any) -> dict[str, float]:
        """Purity, accuracy, ARI and NMI against each pixel's class, or a colour that names it.

        `truth` is an array, a Pillow image or the path of a picture.
        """
        from covey.metrics import scores_against

        if (classes := read_mask(truth, self._picture.page)).shape != self.labels.shape:
            raise ValueError(
                f"the truth is {classes.shape[::-1]} pixels, "
                f"but the picture is {self.labels.shape[::-1]}"
            )
        alpha = self._picture.alpha
        shown = np.s_[:] if alpha is None else alpha > 0
        return scores_against(classes[shown].ravel(), self.labels[shown].ravel())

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
    recipe = Recipe(method, None if k == "auto" else k, seed, None, eps, min_samples)
    picture = as_picture(image, page)
    if picture.page_count > 1 and page is None:
        message = f"only the first of {picture.page_count:,} pages is segmented; choose with page="
        warnings.warn(message, stacklevel=2)
    return Segmentation(picture, recipe, spatial, min_area)
