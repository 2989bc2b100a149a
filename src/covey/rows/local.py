"""Rows in this process's memory, passed over by the native kernels."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey import _core
from covey._types import Array, Floats, Labels, Mask
from covey.rows.checks import checked_weights, finite_ranges, readable
from covey.rows.duplicates import merge_duplicates
from covey.rows.protocols import Gaussians, Moments, Seeder, Totals
from covey.rows.sketch import leading_axes, sketch_axes
from covey.rows.units import Units, exponent

# Extra memory stays within the input's size or this, whichever is more.
MEMORY_FLOOR = 256 * 10**6
# Bytes per row of labels with bounds, and equally of seeding with all its shortcuts.
_CACHE_BYTES = 12
_SCREEN_EXPONENT = 30


class LocalRows:
    """An array's rows, read in place.

    `points` are any centres that come from elsewhere, so that the working units can cover them.
    """

    def __init__(
        self,
        values: Array,
        weights: ArrayLike | None = None,
        *,
        on_sphere: bool = False,
        points: Floats | None = None,
    ) -> None:
        self.values = readable(values)
        self.count, self.columns = self.values.shape
        self.on_sphere = on_sphere
        self.result_type = np.float32 if values.dtype == np.float32 else np.float64
        self.weights = checked_weights(weights, self.count)
        low, high = finite_ranges(self.values)
        self._row_scales = None
        if on_sphere:
            self._row_scales = _inverse_lengths(self.values)
            low, high = np.full(self.columns, -1.0), np.full(self.columns, 1.0)
        elif points is not None:
            low, high = np.minimum(low, points.min(axis=0)), np.maximum(high, points.max(axis=0))

        self.units = Units.suiting(low, high, self.weights)
        self.low, self.high = self.units.to_working(low), self.units.to_working(high)
        spread = exponent(float((self.high - self.low).max()))
        self._screen_scale = 2.0 ** min(_SCREEN_EXPONENT - spread, 400)
        if self.units.length or not -90 < spread < 120:
            self.values = self.units.to_working(self.values.astype(np.float64, copy=False))
        if self.weights is not None and self.units.weight:
            self.weights = np.ldexp(self.weights, self.units.weight)

        # A tenth of the budget is left for centres, sums and scratch.
        self._spare_bytes = 0.9 * max(values.nbytes, MEMORY_FLOOR) - 8 * on_sphere * self.count
        if self.values is not values:
            self._spare_bytes = max(self._spare_bytes - self.values.nbytes, 0.5 * MEMORY_FLOOR)
        elif not values.flags.c_contiguous and values.nbytes < self._spare_bytes / 2:
            self.values = np.ascontiguousarray(values)
            self._spare_bytes -= values.nbytes
        self.total_weight = float(self.count if self.weights is None else self.weights.sum())
        self.matrix = _core.Matrix(self.values, self.weights, self._row_scales)
        self._screens: dict[int, _core.Screen] = {}

    def weighted_sum(self, values: Floats) -> float:
        """The sum of one value per row, by the weights as they were given."""
        if self.weights is None:
            return float(values.sum())
        return float(np.ldexp(np.einsum("i,i->", values, self.weights), -self.units.weight))

    def mean(self) -> Floats:
        """Each column's plain mean."""
        return self.origin + self.matrix.column_sums(self.origin) / self.count

    def take(self, which: slice | Array) -> Floats:
        """Some rows, as the kernels read them."""
        points = self.values[which].astype(np.float64)
        return points if self._row_scales is None else points * self._row_scales[which, None]

    def even_sample(self, size: int, rng: np.random.Generator) -> Array:
        """The numbers of at most `size` rows, drawn evenly whatever order the rows are in."""
        order = self._canonical_order()
        if self.count <= size:
            return order
        return order[((np.arange(size) + rng.random(size)) * (self.count / size)).astype(int)]

    def spaced_sample(self, count: int) -> Floats:
        return self.take(slice(None, None, -(-self.count // count)))

    @cached_property
    def origin(self) -> Floats:
        """A point amid the rows, unmoved by outliers."""
        sample = self.spaced_sample(31 if self.columns < 2**14 else 3)
        middle: Floats = np.sort(sample, axis=0)[len(sample) // 2]
        return middle.astype(np.float32).astype(np.float64) if self.on_sphere else middle

    def partition(self, clusters: int) -> "LocalPartition":
        keep_bounds = _CACHE_BYTES * self.count <= self._spare_bytes
        return LocalPartition(self._fitting_screen(clusters), self.count, clusters, keep_bounds)

    def seeder(self, clusters: int) -> Seeder:
        roomy = _CACHE_BYTES * self.count <= self._spare_bytes
        order = self._canonical_order() if roomy else None
        return _core.Seeder(self._fitting_screen(clusters), order, roomy)

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        about = gaussians.means if about is None else about
        return Moments(*_core.sum_moments(self.matrix, *gaussians, weights, about, self._hints))

    def log_densities(self, gaussians: Gaussians) -> Floats:
        out = np.empty(self.count)
        _core.score_rows(self.matrix, *gaussians, log_densities=out)
        return out

    def likeliest(self, gaussians: Gaussians) -> tuple[Labels, Floats]:
        """Each row's likeliest component, and its probability."""
        labels, shares = np.empty(self.count, np.int32), np.empty(self.count)
        _core.score_rows(self.matrix, *gaussians, labels=labels, best_shares=shares)
        return labels, shares

    def probabilities(self, gaussians: Gaussians) -> Floats:
        out = np.empty((self.count, len(gaussians.means)))
        _core.score_rows(self.matrix, *gaussians, shares=out)
        return out

    def compacted(self) -> "LocalRows":
        merged = merge_duplicates(self.values, self.weights, shrink=2)
        if merged is None:
            return self
        # Shares of the whole, so that the merged rows need no units of their own.
        return LocalRows(merged.values, merged.weights / merged.weights.max())

    def distinct(self) -> tuple[Floats, Floats]:
        order = self._canonical_order()
        return self._merged(
            order, np.ones(self.count) if self.weights is None else self.weights[order]
        )

    def summary(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        order = self._canonical_order()
        weights = np.ones(self.count) if self.weights is None else self.weights[order]
        if np.count_nonzero(weights) <= size:
            return self._merged(order, weights)
        # Half the draws go by weight and half by squared distance from the middle, so that a small,
        # distant group is not missed: a lightweight coreset (Bachem, Lucic and Krause 2018).
        ones = np.ones(1)
        middle = self.moments(Gaussians(self.origin[None], self._inverse_ranges[None], ones), ones)
        mean = self.origin + middle.firsts / self.total_weight
        variances = middle.seconds / self.total_weight - np.square(mean - self.origin)
        whitener = 1 / np.sqrt(np.where(variances > 0, variances, 1))
        chances = -self.log_densities(Gaussians(mean, whitener, 0 * ones))[order]
        chances += np.einsum("i,i->", chances, weights) / self.total_weight or 1
        running = np.cumsum(chances * weights)
        draws = (np.arange(size) + rng.random(size)) * (running[-1] / size)
        drawn = np.searchsorted(running, draws, side="left")
        return self._merged(order[drawn], running[-1] / size / chances[drawn])

    def _merged(self, order: Array, weights: Floats) -> tuple[Floats, Floats]:
        """The listed rows that have weight, with each run of equal ones made one."""
        points, weights = self.take(order[weights > 0]), weights[weights > 0]
        starts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
        return points[starts], np.add.reduceat(weights, starts)

    @cached_property
    def _hints(self) -> NDArray[np.uint16]:
        """Each row's likeliest component in the last pass, by which the next orders its work."""
        return np.zeros(self.count, np.uint16)

    @cached_property
    def _inverse_ranges(self) -> Floats:
        ranges = self.high - self.low
        if self.weights is not None and not self.weights.all() and not self.on_sphere:
            low, high = _core.Matrix(self.values[self.weights > 0]).column_ranges()
            ranges = high - low
        return 1 / np.where(ranges > 1e-290, ranges, 1)

    def nearest(self, centres: Floats) -> Labels:
        labels = np.empty(self.count, np.int32)
        screen = self.screen(len(centres), passes=1)
        _core.Assigner(screen, len(centres), labels, False, False).assign(centres)
        return labels

    def distances(self, points: Floats) -> Array:
        """Every row's distance to every point."""
        out = np.empty((self.count, len(points)), self.result_type)
        self.matrix.distances(points, out)
        return out

    def _fitting_screen(self, clusters: int) -> _core.Screen:
        if clusters not in self._screens:
            self._screens = {clusters: self.screen(clusters, passes=20)}
        return self._screens[clusters]

    def leading_axes(self, count: int) -> Floats:
        """Orthonormal axes along which a sample of the rows spreads most."""
        return leading_axes(self._unit_sample, self.columns, count)

    def _unit_sample(self, count: int) -> Floats:
        return (self.spaced_sample(count) - self.origin) * (
            self._screen_scale / 2.0**_SCREEN_EXPONENT
        )

    def screen(self, clusters: int, passes: int) -> _core.Screen:
        """A screen suited to comparing each row with so many points, so many times."""
        axes = sketch_axes(
            self._unit_sample,
            (self.count, self.columns),
            clusters,
            passes,
            bytes_per_row=0.6 * self._spare_bytes / self.count - _CACHE_BYTES,
        )
        return _core.Screen(self.matrix, self.origin, self._screen_scale, axes)

    def _canonical_order(self) -> NDArray[np.uint32]:
        """The rows sorted along a fixed, oblique direction.

        Drawing in this order makes a seed's result independent of how the rows are ordered, of
        their units and origin, and of whether a row is repeated or weighted.
        """
        direction = np.sin(np.square(np.arange(1.0, self.columns + 1)) + 0.5)
        positions = self.matrix.row_positions(self.origin, direction * self._inverse_ranges)
        # Sorting plain numbers is several times faster than argsort, so each row's index replaces
        # the last bits of its position.
        index_mask = (1 << (self.count - 1).bit_length()) - 1
        bits = positions.view(np.int64)
        bits &= ~index_mask
        bits |= np.arange(self.count, dtype=np.uint32)
        positions.sort()
        bits &= index_mask
        return bits.astype(np.uint32)


class LocalPartition:
    """The `Partition` of local rows."""

    def __init__(self, screen: _core.Screen, rows: int, clusters: int, keep_bounds: bool) -> None:
        self.labels = np.empty(rows, np.int32)
        self._assigner = _core.Assigner(screen, clusters, self.labels, keep_bounds, True)

    def assign(self, centres: Floats) -> Totals:
        self._assigner.assign(centres)
        return Totals(*self._assigner.totals())

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        return self._assigner.farthest_rows(chosen.view(np.uint8))

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        return self._assigner.profile(chosen.view(np.uint8), means, axes, spans)


def _inverse_lengths(values: Array) -> Floats:
    lengths = _core.Matrix(values).row_lengths()
    with np.errstate(divide="ignore", over="ignore"):
        scales = np.reciprocal(lengths, out=lengths)
    usable = np.isfinite(scales) & (scales > 0)
    if not usable.all():
        row = int(usable.argmin())
        fault = "too long or short for float64" if values[row].any() else "all zeros"
        raise ValueError(f"row {row} is {fault}, so the cosine metric finds no direction in it")
    return scales
