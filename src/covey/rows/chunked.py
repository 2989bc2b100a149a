"""Rows in chunks, on Dask's workers, in files or bound for a GPU.

A pass runs on each, and the results are merged.
The functions that go to the chunks are at module level, so that they travel by name.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from covey._types import Array, Floats, Mask
from covey.rows.blocks import Precision
from covey.rows.checks import RowError, check_shape
from covey.rows.chunk import Chunk, Setting
from covey.rows.homes import on_host
from covey.rows.local import LocalRows
from covey.rows.protocols import Gaussians, Moments, Sample, Totals, farther
from covey.rows.units import Extent, Units

T = TypeVar("T")

_GRAM_VALUES = 1 << 23


class Chunks(Protocol):
    def gather(self, function: Callable[[Chunk], T | None], merge: Callable[[T, T], T]) -> T:
        """Every chunk's result but None, merged in the chunks' order."""

    def per_row(self, function: Callable[[Array], Array], dtype: DTypeLike) -> Any:
        """One value for each row, from a function of a chunk's values."""

    def cache_bytes(self, count: int, columns: int) -> float:
        """What the caches of all chunks may take."""


class ChunkedRows:
    is_remote = True

    def __init__(self, chunks: Chunks, on_sphere: bool = False, points: Floats | None = None):
        self.chunks, self.on_sphere = chunks, on_sphere
        surveys = chunks.gather(partial(_survey, on_sphere), list.__add__)
        self.starts = np.cumsum([0, *(survey.rows for survey in surveys)])
        for start, survey in zip(self.starts, surveys, strict=False):
            if fault := survey.fault:
                raise fault.after(start) if isinstance(fault, RowError) else fault
        extents = [survey.extent for survey in surveys if survey.extent]
        if not extents:
            raise ValueError("the data has no rows")
        lows, highs, heaviest = zip(*extents, strict=True)
        extent = Extent(np.min(lows, axis=0), np.max(highs, axis=0), max(heaviest))
        extent = extent.covering(points, on_sphere)
        self.count, self.columns = int(self.starts[-1]), len(extent.low)
        check_shape((1, self.columns))
        self.units = Units.suiting(extent)
        self.low, self.high = map(self.units.to_working, (extent.low, extent.high))
        self.total_weight = math.ldexp(sum(survey.weight for survey in surveys), self.units.weight)
        if not self.total_weight:
            raise ValueError("sample_weight is zero for every row; at least one must be above")
        budget = chunks.cache_bytes(self.count, self.columns) / self.count
        self._setting = Setting(extent, on_sphere, budget)

    def gather(self, work: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return self.chunks.gather(partial(_run, self._setting, work, arguments), merge)

    def partition(self, clusters: int) -> "ChunkedPartition":
        return ChunkedPartition(self)

    def nearest(self, centres: Floats) -> Any:
        return self.chunks.per_row(partial(_nearest, self._setting, centres), np.int32)

    def weighted_sample(self, seeds: Floats | None, count: int, rng: np.random.Generator) -> Sample:
        seed = int(rng.integers(2**63))
        return self.gather(_weighted_sample, partial(_merged_samples, count), seeds, count, seed)

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        return Moments(*self.gather(_of_rows, _added, "moments", gaussians, weights, about))

    def evidence(self, gaussians: Gaussians, with_labels: bool) -> Floats:
        return self.gather(_of_rows, _added, "evidence", gaussians, with_labels)

    def compacted(self) -> "ChunkedRows":
        return self

    def holding(self, points: Floats, weights: Floats) -> LocalRows:
        return LocalRows(points, weights)

    def distinct(self) -> tuple[Floats, Floats]:
        return LocalRows(*self.gather(_of_rows, _stacked, "distinct")).distinct()

    def summary(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if self.count <= size:
            return self.distinct()
        parts = self.gather(_summary, _stacked, size / self.count, int(rng.integers(2**63)))
        return LocalRows(*parts).distinct()

    def centred(self, mean: Floats | None = None) -> "ChunkedBlocks":
        return ChunkedBlocks(self, self.gather(_mean, _pooled).means[0] if mean is None else mean)


class ChunkedPartition:
    """Every request names the centres, so a chunk that lost its caches just assigns again."""

    def __init__(self, rows: ChunkedRows) -> None:
        self._rows = rows
        self._centres: Floats = np.empty(0)

    @property
    def labels(self) -> Any:
        return self._rows.nearest(self._centres)

    def move_to(self, centres: Floats) -> None:
        self._centres = centres

    def assign(self, centres: Floats) -> Totals:
        self._centres = centres
        return self._rows.gather(_of_partition, _pooled, centres, "totals")

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        return self._rows.gather(_of_partition, farther, self._centres, "farthest_rows", chosen)

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        arguments = self._centres, "profile", chosen, means, axes, spans
        return self._rows.gather(_of_partition, _added, *arguments)


class ChunkedBlocks:
    """The `Blocks` of chunked rows."""

    def __init__(self, rows: ChunkedRows, mean: Floats) -> None:
        self._rows, self.mean = rows, mean
        self.shape, self.varying = (rows.count, rows.columns), rows.high > rows.low

    def suits_float32(self, all_axes: bool) -> bool:
        return False

    def scatter(self, precision: Precision, axes: Floats | None = None) -> Floats:
        return self._rows.gather(_of_blocks, _added, self.mean, "scatter", precision, axes)

    def scatter_times(self, vectors: Floats) -> tuple[Floats, float]:
        return self._rows.gather(_of_blocks, _added, self.mean, "scatter_times", vectors)

    def mixed(self, mixes: Floats) -> Floats:
        return self._rows.gather(_mixed, _added, self.mean, mixes, self._rows.starts)

    def gram(self) -> Floats:
        """A few rows at a time are fetched, and sent to meet all the others."""
        count, step = self.shape[0], _GRAM_VALUES // self.shape[1] + 1
        picks = (np.eye(min(step, count - first), count, first) for first in range(0, count, step))
        products = partial(self._rows.gather, _of_blocks, _stacked, self.mean, "projected")
        return np.hstack([products(self.mixed(pick), np.float64) for pick in picks])


def _survey(on_sphere: bool, chunk: Chunk) -> list[Any]:
    return [chunk.survey(on_sphere)]


def _run(setting: Setting, work: Callable[..., T], arguments: Any, chunk: Chunk) -> T | None:
    return chunk.run(setting, work, *arguments)


def _nearest(setting: Setting, centres: Floats, values: Array) -> Array:
    return LocalRows(values, on_sphere=setting.on_sphere, extent=setting.extent).nearest(centres)


def _of_rows(chunk: Chunk, rows: LocalRows, method: str, *arguments: Any) -> Any:
    return getattr(rows, method)(*arguments)


def _of_partition(chunk: Chunk, rows: LocalRows, centres: Floats, method: str, *rest: Any) -> Any:
    return getattr(chunk.partition(rows, centres), method)(*rest)


def _of_blocks(chunk: Chunk, rows: LocalRows, mean: Floats, method: str, *rest: Any) -> Any:
    return on_host(getattr(rows.centred(mean), method)(*rest))


def _mixed(chunk: Chunk, rows: LocalRows, mean: Floats, mixes: Floats, starts: Array) -> Floats:
    return rows.centred(mean).mixed(mixes[:, starts[chunk.index] : starts[chunk.index + 1]])


def _weighted_sample(
    chunk: Chunk, rows: LocalRows, seeds: Floats | None, count: int, seed: int
) -> Sample:
    return rows.weighted_sample(seeds, count, np.random.default_rng([seed, chunk.index]))


def _summary(chunk: Chunk, rows: LocalRows, share: float, seed: int) -> tuple[Floats, Floats]:
    return rows.summary(math.ceil(share * rows.count), np.random.default_rng([seed, chunk.index]))


def _mean(chunk: Chunk, rows: LocalRows) -> Totals:
    return Totals(np.full(1, float(rows.count)), rows.centred().mean[None], np.zeros(1), 0)


def _added(a: Any, b: Any) -> Any:
    return tuple(map(np.add, a, b)) if isinstance(a, tuple) else a + b


def _stacked(a: Any, b: Any) -> Any:
    return tuple(map(_stacked, a, b)) if isinstance(a, tuple) else np.concatenate([a, b])


def _merged_samples(count: int, a: Sample, b: Sample) -> Sample:
    keys, points = _stacked(a, b)
    kept = np.argsort(keys, kind="stable")[:count]
    return Sample(keys[kept], points[kept])


def _pooled(a: Totals, b: Totals) -> Totals:
    """By the differences of the means, which loses nothing far from the origin (Chan et al.)."""
    weights, shifts = a.weights + b.weights, b.means - a.means
    shares = b.weights / np.where(weights > 0, weights, 1)
    means = np.where((shares == 1)[:, None], b.means, a.means + shares[:, None] * shifts)
    between = a.weights * shares * np.einsum("kd,kd->k", shifts, shifts)
    return Totals(weights, means, a.scatters + b.scatters + between, a.inertia + b.inertia)
