"""What the algorithms ask of rows, wherever those live. Only small statistics come back."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from covey import _core
from covey._types import Array, Floats, Labels, Mask
from covey.rows.units import Units


class Totals(NamedTuple):
    """The clusters that a set of centres makes. An empty cluster's mean is its centre."""

    weights: Floats
    means: Floats
    scatters: Floats  # weighted squared distances to the mean
    inertia: float  # weighted squared distances to the centres


class Gaussians(NamedTuple):
    """A mixture as a pass needs it.

    A whitener turns row - mean into standard deviations. There is a lower triangular matrix per
    component, a single one for all, or a row of factors per component.
    """

    means: Floats
    whiteners: Floats
    log_peaks: Floats  # the log of weight times density at the mean

    def subset(self, components: Any) -> "Gaussians":
        is_shared = len(self.whiteners) < len(self.means)
        whiteners = self.whiteners if is_shared else self.whiteners[components]
        return Gaussians(self.means[components], whiteners, self.log_peaks[components])


class Moments(NamedTuple):
    """Each component's sums of the rows by responsibility, about a point near its mean."""

    log_likelihood: float
    weights: Floats
    supports: Floats  # as `weights`, but every row that has weight counts once
    firsts: Floats
    seconds: Floats  # shaped like the whiteners


class Sample(NamedTuple):
    """Rows drawn without replacement: those whose exponential keys, over weight, are least."""

    keys: Floats
    points: Floats


class Partition(Protocol):
    """The rows' nearest centres. It is a cache: any centres may follow any others."""

    @property
    def labels(self) -> Any:
        """An int32 array that lives where the rows do."""

    def move_to(self, centres: Floats) -> None:
        """Give each row to its nearest centre; of equally near ones, the first."""

    def assign(self, centres: Floats) -> Totals:
        """The same, with the clusters that result."""

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        """Each chosen cluster's row farthest from its centre, and the squared distance.

        Of equally far rows, the greatest in dictionary order.
        """

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        """Look at the chosen clusters along one unit axis each.

        Returns each one's scatter matrix times its axis, and a histogram over +-span whose bins
        hold a weight and a weighted sum of positions.
        """


class Seeder(Protocol):
    """The rows' potentials: weight times squared distance to the nearest seed, if there is one."""

    def draw(self, fractions: Floats, /) -> Floats | None:
        """The rows at these fractions of the total potential, or None if that is zero."""

    def choose(self, candidates: Floats, fractions: Floats, most: int, /) -> Array:
        """The places of up to `most` candidates, each removing most potential after those before.

        The rows at these fractions of the potential may stand for all.
        """

    def add(self, points: Floats, /) -> None:
        """Add seeds: the first, or the candidates last chosen."""


class KMeansRows(Protocol):
    """Weighted rows. Everything that passes in or out is in working units."""

    count: int
    columns: int
    total_weight: float
    units: Units
    on_sphere: bool  # rows are read at unit length, and centres belong there too
    is_remote: bool  # a pass per round of seeds would be too slow: they are `Sampling`

    def partition(self, clusters: int) -> Partition: ...

    def distinct(self) -> tuple[Floats, Floats]:
        """The distinct rows that have weight, in a fixed order, and their weights."""


class Seeding(KMeansRows, Protocol):
    seeds_at_once: int  # the most that its seeder chooses in a round

    def seeder(self, clusters: int) -> Seeder: ...


class Sampling(KMeansRows, Protocol):
    def weighted_sample(self, seeds: Floats | None, count: int, rng: Generator) -> Sample:
        """Draws rows by weight times squared distance to the nearest seed, without repeats."""


class Blocks(Protocol):
    """Rows less their mean, for PCA. `CentredBlocks` says what each pass returns."""

    shape: tuple[int, int]
    mean: Floats
    varying: Mask

    def suits_float32(self, all_axes: bool) -> bool: ...

    def scatter(self, precision: Any, axes: Floats | None = None) -> Floats: ...

    def scatter_times(self, vectors: Floats) -> tuple[Floats, float]: ...

    def gram(self) -> Floats: ...

    def mixed(self, mixes: Floats) -> Floats: ...


class Rows(KMeansRows, Protocol):
    """Dense rows, which also serve mixtures and PCA."""

    def centred(self, mean: Floats | None = None) -> Blocks: ...

    def evidence(self, gaussians: Gaussians, with_labels: bool) -> Floats:
        """The weighted sums of the log density and, if asked, of each label's log probability."""

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        """One E-step, with the sums for an M-step: about the means, or the given points."""

    def compacted(self) -> "Rows":
        """Rows with the same weighted means of everything: far fewer, or else these."""

    def summary(self, size: int, rng: Generator) -> tuple[Floats, Floats]:
        """Distinct weighted rows that stand for all: all of them, unless that is over `size`."""

    def holding(self, points: Floats, weights: Floats) -> Any:
        """A summary as rows, which score each row too: on the host, or on these rows' GPU."""


class RowsInMemory(Rows, Protocol):
    """What the modules that `LocalRows` is built on read of it, which says what each is."""

    values: Array
    weights: Floats | None
    matrix: _core.Matrix
    low: Floats
    high: Floats

    @property
    def origin(self) -> Floats: ...

    @property
    def inverse_ranges(self) -> Floats: ...

    def mean(self) -> Floats: ...

    def take(self, which: slice | Array) -> Floats: ...

    def nearest(self, centres: Floats) -> Labels: ...

    def log_densities(self, gaussians: Gaussians) -> Floats: ...


def farther(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """Merges what `farthest_rows` found in two parts of the rows."""
    first = np.arange(len(a[0])), (a[0] != b[0]).argmax(axis=1)
    wins = np.where(a[1] == b[1], b[0][first] > a[0][first], b[1] > a[1])
    return np.where(wins[:, None], b[0], a[0]), np.maximum(a[1], b[1])
