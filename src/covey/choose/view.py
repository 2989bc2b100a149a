"""The sample as the automatic choice sees it: the columns that count, in a few dimensions."""

from itertools import chain, compress

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats
from covey.algorithms.dependence import binned, dependence
from covey.choose.heaps import lone_heap, normal_scores, second_range, spread_ties
from covey.choose.valleys import have_valleys
from covey.model.imputer import impute
from covey.model.projection import Projection, principal_components

MOST_DIMENSIONS = 20
_MANY_COLUMNS = 200  # more are reduced to principal components before any is looked at
FEW_COLUMNS = 3  # so few may make a shape together that no two of them show
SHAPE_COLUMNS = 6  # in more, no sample is dense enough to show valleys of any shape
_ROWS_TO_DROP = 150  # with fewer, a column may count though no test shows it
_BLUR = 0.6  # of the least step between a column's values
_FAR = 4.0  # standard deviations, past which a value is no more extreme


def components(values: Floats, most: int, least: float = 1e-12) -> Projection:
    """Onto the leading components, but for those with under `least` of the first's variance."""
    pca = principal_components(values, min(most, *values.shape))
    rank = max(np.count_nonzero(pca.variances > least * pca.variances[0]), 1)
    return Projection(pca.projection.mean, pca.projection.axes[:rank])


def leading(values: Floats, most: int) -> Floats:
    return components(values, most).transform(values)


class View:
    """`values` has the relevant numbers, and then the flags of the relevant categories.

    A column counts if it depends on another, has a valley of its own or is `needed`; or if no
    column counts.
    """

    def __init__(self, sample: Floats, rng: np.random.Generator, needed: Array) -> None:
        self.count, self.rng = len(sample), rng
        self.dimensions = min(MOST_DIMENSIONS, max(self.count // 10, 2))
        self._origin = np.median(sample, axis=0)
        sizes = np.abs(sample - self._origin).max(axis=1)
        self._scale = float(np.median(sizes[sizes > 0]))
        sample = (sample - self._origin) / self._scale

        categories, places = _categories(sample)
        numbers, self._axes = sample[:, places], None
        if len(places) > _MANY_COLUMNS:
            self._axes = components(numbers, 2 * MOST_DIMENSIONS).axes
            numbers = numbers @ self._axes.T
        spread, is_heaped = spread_ties(numbers, rng)
        codes = np.array([_level_codes(sample[:, flags]) for flags in categories], int)
        codes, width = codes.reshape(-1, self.count).T, numbers.shape[1]

        valleys = have_valleys(spread)
        counts: Array = np.ones(width + len(categories), bool)
        strengths: Array = np.zeros(0)
        if self._axes is None and len(counts) <= _MANY_COLUMNS:
            counts = (strengths := dependence(np.hstack([binned(numbers), codes]))) > 0
            counts[:width] |= valleys
            counts |= not counts.any() or self.count < _ROWS_TO_DROP
            counts[:width] |= needed[places] | ~is_heaped & (np.sum(~is_heaped) <= FEW_COLUMNS)
        kept = counts[:width]
        self._places = places[kept] if self._axes is None else places
        self._flags = np.array([*chain(*compress(categories, counts[width:]))], int)

        self.numbers, self.spread = numbers[:, kept], spread[:, kept]
        self.codes, self.category_dependence = codes[:, counts[width:]], strengths[width:]
        self.is_heaped, self.has_valley = is_heaped[kept], bool(valleys.any())
        self.values = np.hstack([self.numbers, sample[:, self._flags]])

    def projection(self, inner: Projection) -> Projection:
        """A map of the first few columns of `values`, as a map of the rows that were sampled."""
        width = self.numbers.shape[1]
        axes, mean = np.zeros((len(inner.axes), len(self._origin))), self._origin.copy()
        for places, own, outer in (
            (self._places, slice(width), self._axes),
            (self._flags[: len(inner.mean) - width], slice(width, None), None),
        ):
            part, shift = inner.axes[:, own], inner.mean[own]
            axes[:, places] = part if outer is None else part @ outer
            mean[places] += self._scale * (shift if outer is None else shift @ outer)
        return Projection(mean, axes, self._scale * inner.scale)

    @cached_property
    def level_scores(self) -> Floats:
        """Each category as Gaussian values, its levels in order along the first component."""
        along = self.plain[:, 0]
        means = [(np.bincount(c, along) / np.bincount(c).clip(1))[c] for c in self.codes.T]
        return normal_scores(np.reshape(means, (-1, self.count)).T, self.rng)

    @cached_property
    def untied(self) -> Floats:
        """The rows with no heaps left, so that any valley among them means something."""
        height = np.ptp(self.values[:, -1]) / 2
        points = leading(np.hstack([self.spread, height * self.level_scores]), self.dimensions)
        return points + 1e-14 * (1 + np.abs(points)) * self.rng.standard_normal(points.shape)

    @cached_property
    def clipped(self) -> Floats:
        """The values without their extremes, and blurred enough that equal rows make no heap."""
        middle, reach = self.numbers.mean(axis=0), _FAR * self.numbers.std(axis=0)
        flags = self.values[:, len(middle) :]
        values = np.hstack([self.numbers.clip(middle - reach, middle + reach), flags])
        steps = np.diff(np.sort(self.values, axis=0), axis=0)
        steps = np.where(steps > 0, steps, np.inf).min(axis=0)
        steps = np.minimum(steps, second_range(np.ptp(self.values, axis=0)))
        return values + _BLUR * steps * self.rng.uniform(-0.5, 0.5, values.shape)

    @cached_property
    def components(self) -> Projection:
        return components(self.clipped, 2 * MOST_DIMENSIONS)

    @cached_property
    def plain(self) -> Floats:
        """The principal components, in the columns' own proportions."""
        return leading(self.soft, 2 * MOST_DIMENSIONS)

    @cached_property
    def lone_heaps(self) -> Array:
        """Which of the numbers are in a heap that lies apart from their column's other values."""
        found = np.zeros(self.numbers.shape, bool)
        for place in np.flatnonzero(self.is_heaped):
            found[:, place] = lone_heap(self.numbers[:, place])
        return found

    @cached_property
    def chance_heaps(self) -> Array:
        """Those of them, such as zeros, that fall by chance, and so are as good as missing."""
        if not (has_one := self.lone_heaps.sum(axis=0) > 0).any():
            return self.lone_heaps
        codes = np.where(has_one, self.lone_heaps, binned(self.numbers))
        return self.lone_heaps & (dependence(np.hstack([codes, self.codes]))[: len(has_one)] == 0)

    @cached_property
    def soft(self) -> Floats:
        """As `clipped`, with chance heaps imputed. Any other lone heap keeps only its order."""
        soft, by_chance = self.clipped.copy(), self.chance_heaps
        places = np.flatnonzero((self.lone_heaps & ~by_chance).any(axis=0))
        soft[:, places] = self.spread[:, places]
        soft[:, : by_chance.shape[1]][by_chance] = np.nan
        return impute(soft) if by_chance.any() else soft

    @cached_property
    def main(self) -> Floats:
        """As many of those as a mixture can be fitted on."""
        return np.ascontiguousarray(self.plain[:, : self.dimensions])

    @cached_property
    def balanced(self) -> Floats:
        """Half whitened, so that what many columns say alike does not drown the rest."""
        return self.main / np.sqrt(self.main.std(axis=0))

    @cached_property
    def ranged(self) -> Floats:
        """Likewise, from each column over its range, which favours those with two ends."""
        ranges = np.ptp(self.soft, axis=0)
        ranges[self.numbers.shape[1] :] *= 2  # two flags change together
        if self._axes is not None:
            ranges[: self.numbers.shape[1]] = ranges[0]
        scores = leading(self.soft / ranges, self.dimensions)
        return scores / np.sqrt(scores.std(axis=0))

    @cached_property
    def measured(self) -> Floats:
        """The principal components of the numbers alone, if there are any."""
        width = self.numbers.shape[1]
        if width in (0, self.values.shape[1]):
            return self.main
        return leading(self.soft[:, :width], self.dimensions)


def _categories(sample: Floats) -> tuple[list[list[int]], Array]:
    """The places of each category's flags, and those of the other columns that vary.

    A flag has two values. Neighbours that are never set together belong to one category.
    """
    low, high = sample.min(axis=0), sample.max(axis=0)
    is_set = sample == high
    is_flag = (is_set | (sample == low)).all(axis=0) & (low < high)
    is_flag &= high - low <= second_range(high - low)
    categories: list[list[int]] = []
    taken = np.ones(len(sample), bool)
    for place in np.flatnonzero(is_flag).tolist():
        if (taken & is_set[:, place]).any() or categories[-1][-1] != place - 1:
            categories.append([])
            taken[:] = False
        categories[-1].append(place)
        taken |= is_set[:, place]
    return categories, np.flatnonzero(~is_flag & (low < high))


def _level_codes(flags: Floats) -> Array:
    return (flags == flags.max(axis=0)) @ np.arange(1, flags.shape[1] + 1)
