"""Clusters a picture's pixels: by colour alone, or by colour and position."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from covey._progress import Progress
from covey._types import Array, Floats
from covey.algorithms.kmeans import fit_kmeans
from covey.choose.problem import Problem
from covey.methods.kmeans import as_fit
from covey.model.fit import Fit
from covey.options import FitParams
from covey.pipeline.fitting import run_method
from covey.rows.local import LocalRows
from covey.segmentation.histogram import ColourHistogram

METHODS = ("kmeans", "gmm", "dbscan")

_CHOICE_PIXELS = 5000
_MOST_AUTO_K = 16
_DISTINCT, _NEAR = 5.0, 10.0  # in Delta E
# The last of some clear groups cuts the error this much more than a further cluster does.
_SHARP, _LEAST_FALL = 2.5, 0.1
_CELLS_PER_CLUSTER = 12  # with fewer, the coarse cells are no guide to the centres
_STARTING_PIXELS = 200_000
_DENSE_SHARE = 0.002


@dataclass(frozen=True)
class PixelFit:
    """A fit of a picture's `rows`: its distinct colours, or its pixels with their positions."""

    histogram: ColourHistogram
    rows: Array
    fit: Fit
    visible: Array | None = None  # where the rows are, if they are pixels

    def painted(self, values: Array) -> Array:
        """Each pixel's value, from one per row."""
        if self.visible is None:
            return self.histogram.painted(values)
        pixels = np.full(self.visible.shape, -1 if values.dtype.kind == "i" else 0, values.dtype)
        pixels[self.visible] = values
        return pixels


def fit_pixels(
    histogram: ColourHistogram, params: FitParams, spatial: float, progress: Progress
) -> PixelFit:
    """Cluster every pixel. Samples and coarse cells only suggest k, eps and a start."""
    if params.method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {params.method!r}")
    if not (isinstance(spatial, Real) and 0 <= spatial < math.inf):
        raise ValueError(f"spatial must be a number from 0 up, not {spatial!r}")
    rows, weights, visible = histogram.lab, histogram.counts, None
    if spatial:
        visible = histogram.painted(np.zeros(len(rows), np.int32)) == 0
        rows = _with_positions(histogram, visible, spatial)
    rng = np.random.default_rng(params.seed)

    def sample(size: int) -> Array:
        if not spatial:
            return histogram.even_sample(size)
        return rows[rng.choice(len(rows), min(size, len(rows)), replace=False)]

    if params.method == "dbscan":
        params = _with_density(params, sample(_CHOICE_PIXELS), weights.sum())
    else:
        progress("Choosing k", 0, None)
        k = params.k or _colour_count(histogram, params.seed)
        params = replace(params, k=min(k, len(rows)))
    counts = None if spatial else weights
    if params.method == "kmeans":
        assert params.k is not None
        progress("Clustering", 0, None)
        few = LocalRows(sample(_STARTING_PIXELS)) if spatial else LocalRows(*histogram.coarse)
        if _CELLS_PER_CLUSTER * params.k <= few.count < len(rows):
            start, every = fit_kmeans(few, params.k, rng).centres, LocalRows(rows, counts)
            fit = fit_kmeans(every, params.k, rng, start=lambda: start, refine=False)
            groups = replace(as_fit(every, fit), weights=counts).by_size()
            return PixelFit(histogram, rows, groups, visible)
    problem = Problem(rows, params.seed, progress, counts)
    return PixelFit(histogram, rows, run_method(problem, params), visible)


def _with_positions(histogram: ColourHistogram, visible: Array, spatial: float) -> Array:
    """Rows of colour and position. At `spatial` 1, the longer side counts as black to white."""
    step = 100 * spatial / max(visible.shape)
    rows = np.empty((np.count_nonzero(visible), 5), np.float32)
    for column, channel in enumerate(histogram.lab.T):
        rows[:, column] = histogram.painted(channel)[visible]
    for column, places in enumerate(np.ogrid[: visible.shape[0], : visible.shape[1]], 3):
        rows[:, column] = np.broadcast_to((places * step).astype("f"), visible.shape)[visible]
    return rows


def _colour_count(histogram: ColourHistogram, seed: int) -> int:
    """Choose k: the flat colours or clear groups, or enough for a photo to resemble itself."""
    from covey.choose import kmeans_sweep

    if len(lab := histogram.lab) <= 2 * _MOST_AUTO_K:
        distances = np.linalg.norm(lab[:, None] - lab, axis=2)
        if np.count_nonzero(distances < _DISTINCT) == len(lab):
            return len(lab)
    colours = histogram.even_sample(_CHOICE_PIXELS)
    squares = kmeans_sweep(colours, _MOST_AUTO_K + 2, seed=seed).inertias / len(colours)
    falls = np.append(-np.diff(np.log(squares + 1)), [0, 0])
    sharp = falls[:-2] > _SHARP * np.maximum(falls[1:-1], falls[2:]) + _LEAST_FALL
    if sharp[: _MOST_AUTO_K - 1].any():
        return 2 + int(np.flatnonzero(sharp[: _MOST_AUTO_K - 1])[-1])
    return int(np.clip(1 + np.count_nonzero(squares > _NEAR**2), 2, _MOST_AUTO_K))


def _with_density(params: FitParams, sample: Floats, pixels: float) -> FitParams:
    """Fill in DBSCAN's parameters. eps is read off a sample, with `min_samples` in proportion."""
    from covey.choose import choose_eps

    least = params.min_samples or max(round(_DENSE_SHARE * pixels), 1)
    if params.eps or len(sample) < 3:
        return replace(params, min_samples=least, eps=params.eps or 1.0)
    needed = int(np.clip(round(least * len(sample) / pixels), 1, len(sample) - 1))
    eps = choose_eps(sample, needed, k=params.k).eps
    return replace(params, min_samples=least, eps=eps, k=None)
