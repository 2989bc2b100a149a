"""Rows in this process's memory, passed over by the native kernels."""

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._cached import cached_property
from covey._types import Array, Floats, Labels, Mask
from covey.rows.blocks import CentredBlocks
from covey.rows.checks import checked_weights, finite_ranges, matrix_of, no_direction, readable
from covey.rows.duplicates import merge_duplicates
from covey.rows.homes import is_mapped
from covey.rows.parallel import gathered
from covey.rows.protocols import Gaussians, Moments, Sample, Seeder, Totals
from covey.rows.sampling import canonical_order, coreset, distinct_rows, inverted, weighted_sample
from covey.rows.sketch import Sketch, best_sketch, leading_axes
from covey.rows.units import Extent, Units, exponent

# Extra memory stays within the input's size or this, whichever is more; for a map, within this.
MEMORY_FLOOR = 256 * 10**6
# Bytes per row of labels with bounds, and of putting the rows in an order of their own.
_CACHE_BYTES, _SORTING_BYTES = 12, 17
_SCREEN_EXPONENT = 30
_FEW_ROWS, _FEW_TERMS = 8, 100_000
PRODUCT_COLUMNS = 32  # from here on, dot products give distances sooner than differences do
_BLOCK_ROWS = 1 << 20
# A stretch of a line is about this many centres across, and putting a row in order costs as much
# as comparing it with the second number.
_CENTRES_ACROSS, _WORTH_LINING_UP, _FEWEST_LINED_UP = 4, 100, 2000


class LocalRows:
    """An array's rows, read in place.

    `points` are any centres that come from elsewhere, so that the working units can cover them.
    Rows that are only to be compared with those are not worth copying into a quicker order.
    Rows that are part of more are given the `extent` of all, and a `budget` of bytes for caches.
    """

    seeds_at_once = 128

    def __init__(
        self,
        values: Array,
        weights: ArrayLike | None = None,
        *,
        on_sphere: bool = False,
        points: Floats | None = None,
        extent: Extent | None = None,
        budget: float | None = None,
    ) -> None:
        self.values = readable(values)
        self.count, self.columns = self.values.shape
        self.on_sphere = on_sphere
        self.result_type = np.float32 if values.dtype == np.float32 else np.float64
        self.weights = checked_weights(weights, self.count)
        if extent is None:
            heaviest = 0 if self.weights is None else self.weights.max()
            extent = Extent(*finite_ranges(self.values), heaviest).covering(points, on_sphere)
        self._extent, self.units = extent, Units.suiting(extent)
        self._row_scales = _inverse_lengths(self.values) if on_sphere else None
        self.low, self.high = self.units.to_working(extent.low), self.units.to_working(extent.high)
        spread = exponent(_core.box_sizes(self.low, self.high)[0])
        self._screen_scale = 2.0 ** min(_SCREEN_EXPONENT - spread, 400)
        if self.units.length or not -90 < spread < 120:
            self.values = self.units.to_working(self.values.astype(np.float64, copy=False))
        if self.weights is not None and self.units.weight:
            self.weights = np.ldexp(self.weights, self.units.weight)

        self.is_remote = values.nbytes > MEMORY_FLOOR and is_mapped(values)
        if budget is None:
            budget = MEMORY_FLOOR if self.is_remote else max(values.nbytes, MEMORY_FLOOR)
        # A tenth of the budget is left for centres, sums and scratch.
        self._spare_bytes = 0.9 * budget - (8 * self.count if on_sphere else 0)
        if self.values is not values:
            self._spare_bytes = max(
                self._spare_bytes - self.values.nbytes, min(budget, MEMORY_FLOOR) / 2
            )
        elif (
            points is None
            and not values.flags.c_contiguous
            and values.nbytes < self._spare_bytes / 2
        ):
            self.values = np.ascontiguousarray(values)
            self._spare_bytes -= values.nbytes
        self.total_weight = float(self.count if self.weights is None else self.weights.sum())
        self.matrix = matrix_of(self.values, self.weights, self._row_scales)
        self._screens: dict[int, _core.Screen] = {}
        self._kinds: Array | None = None
        self._batch_sketches: dict[int, Sketch] = {}

    def alike(self, values: Array, weights: Floats | None) -> "LocalRows":
        return _Batch(self, values, weights)

    def centred(self, mean: Floats | None = None) -> CentredBlocks:
        return CentredBlocks(self, mean)

    def mean(self) -> Floats:
        """Each column's plain mean."""
        return self.origin + self.matrix.column_sums(self.origin) / self.count

    def take(self, which: slice | Array) -> Floats:
        """Some rows, as the kernels read them."""
        points = self.values[which].astype(np.float64, copy=isinstance(which, slice))
        return points if self._row_scales is None else points * self._row_scales[which, None]

    def even_sample(self, size: int, rng: np.random.Generator) -> Array:
        """The numbers of at most `size` rows, drawn evenly whatever order the rows are in."""
        order = canonical_order(self)
        if self.count <= size:
            return order
        return order[((np.arange(size) + rng.random(size)) * (self.count / size)).astype(int)]

    def spaced_sample(self, count: int) -> Floats:
        return self.take(slice(None, None, -(-self.count // count)))

    @cached_property
    def origin(self) -> Floats:
        """A point amid the rows, unmoved by outliers."""
        # Where rows are few and long, sorting a larger sample would cost as much as a pass.
        is_wide = self.columns > max(self.count // 8, 100)
        sample = self.spaced_sample(3 if self.columns >= 2**14 else 7 if is_wide else 31)
        middle: Floats = np.sort(sample, axis=0)[len(sample) // 2]
        return middle.astype(np.float32).astype(np.float64) if self.on_sphere else middle

    def partition(self, clusters: int) -> "LocalPartition":
        screen = self._fitting_screen(clusters)
        return LocalPartition(
            screen, self.count, clusters, self._spare_bytes, self._line_column(clusters)
        )

    def _line_column(self, clusters: int) -> int | None:
        """The column to line the centres up along, if a row then passes over enough of them."""
        passed_over = clusters * (1 - _CENTRES_ACROSS / clusters ** (1 / self.columns))
        if self.columns > 4 or passed_over < _WORTH_LINING_UP or self.count < _FEWEST_LINED_UP:
            return None
        return int(self._unit_sample(256).std(axis=0).argmax())

    def seeder(self, clusters: int) -> Seeder:
        roomy = _SORTING_BYTES * self.count <= self._spare_bytes
        order = canonical_order(self) if roomy else None
        return _core.Seeder(self._fitting_screen(clusters), order)

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        about = gaussians.means if about is None else about
        return Moments(*_core.sum_moments(self.matrix, *gaussians, weights, about, self._memory))

    def log_densities(self, gaussians: Gaussians) -> Floats:
        out = np.empty(self.count)
        _core.score_rows(self.matrix, *gaussians, log_densities=out)
        return out

    def likeliest(self, gaussians: Gaussians) -> tuple[Labels, Floats]:
        """Each row's likeliest component, and its probability."""
        labels, best = np.empty(self.count, np.int32), np.empty(self.count)
        _core.score_rows(self.matrix, *gaussians, labels=labels, best_shares=best)
        return labels, best

    def probabilities(self, gaussians: Gaussians) -> Floats:
        out = np.empty((self.count, len(gaussians.means)))
        _core.score_rows(self.matrix, *gaussians, shares=out)
        return out

    def compacted(self, shrink: float = 2) -> "LocalRows":
        roomy = not self.is_remote and _CACHE_BYTES * self.count <= self._spare_bytes
        if not roomy or (merged := merge_duplicates(self.values, self.weights, shrink)) is None:
            return self
        working = Extent(self.low, self.high, 0)
        rows = LocalRows(merged.values, merged.weights, on_sphere=self.on_sphere, extent=working)
        rows._kinds = merged.kinds
        return rows

    def expanded(self, labels: Labels) -> Labels:
        return labels if self._kinds is None else gathered(labels, self._kinds)

    def holding(self, points: Floats, weights: Floats) -> "LocalRows":
        return LocalRows(points, weights)

    def distinct(self) -> tuple[Floats, Floats]:
        return distinct_rows(self)

    def summary(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if not self.is_remote or self.count <= _BLOCK_ROWS:
            return coreset(self, size, rng)
        # A coreset takes 40 bytes a row, so a map's is put together from those of its blocks.
        found = []
        for first in range(0, self.count, _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            weights = None if self.weights is None else self.weights[block]
            if weights is None or weights.any():
                rows = LocalRows(self.values[block], weights)
                found.append(coreset(rows, -(-size * rows.count // self.count), rng))
        return LocalRows(*map(np.concatenate, zip(*found, strict=True))).distinct()

    def weighted_sample(self, seeds: Floats | None, count: int, rng: np.random.Generator) -> Sample:
        return weighted_sample(self, seeds, count, rng)

    def evidence(self, gaussians: Gaussians, with_labels: bool) -> Floats:
        def total(logs: Floats) -> float:
            return float((logs if self.weights is None else logs * self.weights).sum())

        of_labels = total(np.log(self.likeliest(gaussians)[1])) if with_labels else 0.0
        return np.array([total(self.log_densities(gaussians)), of_labels])

    @cached_property
    def _memory(self) -> _core.PassMemory:
        return _core.PassMemory(self.count, self._spare_bytes / 2)

    @cached_property
    def inverse_ranges(self) -> Floats:
        ranges = self.high - self.low
        if self.weights is not None and not self.weights.all() and not self.on_sphere:
            low, high = matrix_of(self.values[self.weights > 0]).column_ranges()
            ranges = high - low
        return inverted(ranges)

    def is_few_for(self, centres: Floats) -> bool:
        """Whether measuring every distance is quicker than preparing a screen."""
        return self.count <= _FEW_ROWS or self.count * centres.size <= _FEW_TERMS

    def nearest(self, centres: Floats) -> Labels:
        if self.is_few_for(centres):
            return self.matrix.two_nearest(centres)[0]
        labels = np.empty(self.count, np.int32)
        screen = self.screen(len(centres), passes=1)
        _core.Assigner(
            screen, len(centres), labels, False, False, False, self._line_column(len(centres))
        ).assign(centres)
        return labels

    def distances(self, points: Floats) -> Array:
        """Every row's distance to every point: to six digits in float32, and twelve in float64."""
        out = np.empty((self.count, len(points)), self.result_type)
        self.matrix.distances(points, out, by_products=self.columns >= PRODUCT_COLUMNS)
        return out

    def _fitting_screen(self, clusters: int) -> _core.Screen:
        if clusters not in self._screens:
            self._screens = {clusters: self.screen(clusters, passes=20)}
        return self._screens[clusters]

    def leading_axes(self, count: int) -> Floats:
        """Orthonormal axes along which a sample of the rows spreads most."""
        return leading_axes(self._unit_sample, self.columns, count)

    def _unit_sample(self, count: int) -> Floats:
        scale = self._screen_scale / 2.0**_SCREEN_EXPONENT
        return (self.spaced_sample(count) - self.origin) * scale

    def screen(self, clusters: int, passes: int) -> _core.Screen:
        """A screen suited to comparing each row with so many points, so many times."""
        return self.screen_on(self.sketch(clusters, passes))

    def sketch(self, clusters: int, passes: int, may_round: bool = True) -> Sketch:
        room = 0.6 * self._spare_bytes / self.count - _CACHE_BYTES
        return best_sketch(self._unit_sample, self.values.shape, clusters, passes, room, may_round)

    def screen_on(self, sketch: Sketch) -> _core.Screen:
        return _core.Screen(self.matrix, self.origin, self._screen_scale, *sketch)


class _Batch(LocalRows):
    """Some of the rows of a whole. They need no checks, and are screened on the whole's sketch."""

    def __init__(self, whole: LocalRows, values: Array, weights: Floats | None) -> None:
        super().__init__(values, weights, on_sphere=whole.on_sphere, extent=whole._extent)
        self._whole = whole

    def _fitting_screen(self, clusters: int) -> _core.Screen:
        whole, known = self._whole, self._whole._batch_sketches
        if clusters not in known:
            shape = whole.count, whole.columns
            known[clusters] = best_sketch(whole._unit_sample, shape, clusters, 1, np.inf)
        return _core.Screen(self.matrix, whole.origin, self._screen_scale, *known[clusters])


class LocalPartition:
    """The `Partition` of local rows."""

    def __init__(
        self,
        screen: _core.Screen,
        rows: int,
        clusters: int,
        spare_bytes: float,
        line_column: int | None = None,
    ) -> None:
        self.clusters, self.labels = clusters, np.empty(rows, np.int32)
        keep_bounds = _CACHE_BYTES * rows <= spare_bytes
        keep_lower_bounds = (_CACHE_BYTES + 4 * (clusters + 3)) * rows <= spare_bytes / 2
        self._assigner = _core.Assigner(
            screen, clusters, self.labels, keep_bounds, True, keep_lower_bounds, line_column
        )

    def move_to(self, centres: Floats) -> None:
        self._assigner.assign(centres)

    def assign(self, centres: Floats) -> Totals:
        self._assigner.assign(centres)
        return self.totals()

    def totals(self) -> Totals:
        return Totals._make(self._assigner.totals())

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        return self._assigner.farthest_rows(chosen.view(np.uint8))

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        return self._assigner.profile(chosen.view(np.uint8), means, axes, spans)


def _inverse_lengths(values: Array) -> Floats:
    lengths = matrix_of(values).row_lengths()
    with np.errstate(divide="ignore", over="ignore"):
        scales = np.reciprocal(lengths, out=lengths)
    usable = np.isfinite(scales) & (scales > 0)
    if not usable.all():
        row = int(usable.argmin())
        fault = "too long or short for float64" if values[row].any() else "all zeros"
        raise no_direction(row, fault)
    return scales
