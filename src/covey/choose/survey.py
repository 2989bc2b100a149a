"""What is known of the rows before any groups are proposed."""

import numpy as np

from covey._cached import cached_property
from covey._types import NOISE, Array, Floats
from covey.choose.far import find_far_groups
from covey.choose.graph import LEAKY, Graph, cut_share
from covey.choose.heaps import spread_ties
from covey.choose.islands import LEAST_ROWS
from covey.choose.one_cloud import ROWS_TO_UNMIX, has_wide_gaps, is_one_cloud
from covey.choose.pieces import MOST_PIECES
from covey.choose.sample import FEWEST_ROWS, sample_of, without_repeats
from covey.choose.shapes import Shapes, find_shapes
from covey.choose.valleys import find_links
from covey.choose.view import FEW_COLUMNS, MOST_DIMENSIONS, SHAPE_COLUMNS, View, components, leading
from covey.model.projection import Projection
from covey.neighbours.search import nearest_known
from covey.rows.local import LocalRows

# Thin shapes in a few columns need more rows than anything else does.
_VIEW_ROWS, _SAMPLE_ROWS, _SHAPE_ROWS = 1200, 2500, 10_000
_ROUNDING = 1e-26  # a share of the variance. Groups may be far tighter than they are apart.


class Survey:
    """`sampled` are rows' numbers, less those of `far_groups`. The first few are in the `view`."""

    def __init__(self, rows: LocalRows, seed: int, imputed: Array) -> None:
        self._imputed = imputed
        self.rows, self._rng = rows, np.random.default_rng(seed)
        size = _SHAPE_ROWS if rows.columns <= FEW_COLUMNS else _SAMPLE_ROWS
        self.size, self.sampled = min(size, rows.count), sample_of(rows, size, self._rng)
        self.far_groups: list[Array] = []
        self.can_be_judged = self._varies(self.sampled)
        if not self.can_be_judged:
            return
        points = leading(self.take(self.sampled), MOST_DIMENSIONS)
        firsts, self.are_repeats = without_repeats(points), False
        if firsts is not None and self._varies(self.sampled[firsts]):
            # Large clumps that form no groups are the groups themselves.
            are_small = len(points) < LEAST_ROWS * len(firsts)
            if are_small or not is_one_cloud(self._view_of(self.sampled[firsts])):
                self.sampled, self.are_repeats = self.sampled[firsts], True

        groups = find_far_groups(rows, self.take(self.sampled[:_VIEW_ROWS]), self._rng)
        repeats = len(points) / len(self.sampled)
        groups = [group for group in groups if len(group) >= FEWEST_ROWS * repeats]
        if groups and self._varies(rest := self.sampled[~np.isin(self.sampled, np.hstack(groups))]):
            self.sampled = rest
            self.far_groups = [self._some_of(group) for group in groups]
        self.view = self._view_of(self.sampled)

    def take(self, numbers: Array) -> Floats:
        """Those rows, in working units."""
        return self.rows.take(numbers).astype(np.float64)

    def _varies(self, numbers: Array) -> bool:
        return len(numbers) >= FEWEST_ROWS and bool(
            np.ptp(self.take(numbers[:_VIEW_ROWS]), 0).any()
        )

    def _some_of(self, group: Array) -> Array:
        return group[LocalRows(self.rows.values[group]).even_sample(5 * FEWEST_ROWS, self._rng)]

    def _view_of(self, numbers: Array) -> View:
        sample, needed = self.take(numbers[:_VIEW_ROWS]), np.zeros(self.rows.columns, bool)
        for group in self.far_groups:
            offset = np.abs(self.take(group).mean(axis=0) - sample.mean(axis=0))
            needed |= offset > offset.max() / 2
        return View(sample, self._rng, needed)

    @property
    def viewed(self) -> Array:
        return self.sampled[: self.view.count]

    @cached_property
    def is_one_cloud(self) -> bool:
        """Whether the rows are, leaving aside any far groups."""
        # Imputed values are copies of other rows', which would pass for clumps.
        whole = self.sampled[~np.isin(self.sampled, self._imputed)]
        is_swayed = 10 * FEWEST_ROWS <= len(whole) < 0.9 * len(self.sampled) and self._varies(whole)
        if self.view.has_valley or not is_one_cloud(
            self._view_of(whole) if is_swayed else self.view
        ):
            return False
        return self.view.count >= ROWS_TO_UNMIX or not has_wide_gaps(self.view)

    @cached_property
    def shapes(self) -> list[Shapes]:
        """In a few columns, the groups that valleys part, coarsest first. Heaps are left out."""
        smooth = np.eye(len(self.view.is_heaped))[~self.view.is_heaped]
        if not len(smooth) or smooth.shape[1] > SHAPE_COLUMNS:
            return []
        # Some columns may follow from others.
        free = components(self.view.numbers @ smooth.T, len(smooth), _ROUNDING).axes
        projection = self.view.projection(Projection(np.zeros(smooth.shape[1]), smooth))
        exact = projection.transform(self.take(np.hstack([self.sampled, *self.far_groups])))
        spread = spread_ties(exact, self._rng)[0]
        if len(free) < len(smooth):
            exact, spread = exact @ free.T, spread @ free.T
            projection = Projection(projection.mean, free @ projection.axes, projection.scale)
        return find_shapes(spread, exact, self.restored(projection), self._rng)

    def restored(self, projection: Projection) -> Projection:
        """From working units to the rows' own."""
        restore = self.rows.units.from_working
        return Projection(restore(projection.mean), projection.axes, restore(projection.scale))

    def without_noise(self, labels: Array) -> Array:
        """Labels of the view's rows, with each row of noise in the cluster of its nearest."""
        points, known, labels = self.view.plain, labels != NOISE, labels.copy()
        if known.any() and not known.all():
            nearest = nearest_known(points[known], points[~known], "euclidean", np.inf)[0]
            labels[~known] = labels[known][nearest]
        return labels

    def are_separated(self, labels: Array) -> bool:
        """Whether there is a valley between every two clusters of the view's rows that touch."""
        labels = self.without_noise(labels)  # leaving noise out would itself dig valleys
        if not 1 < len(np.unique(labels)) <= MOST_PIECES:
            return False
        if self.view.is_heaped.all():
            heaps = len(np.unique(self.view.values, axis=0))
            if heaps == len(np.unique(labels)) and not self.is_one_cloud:
                return True  # each cluster is one row, many times over
        if cut_share(self.graph.neighbours, labels) > LEAKY:
            return False  # in many columns, some axis shows a valley between any two halves
        return all(link.depth > 1 for link in find_links(self.graph, labels))

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.view.untied)
