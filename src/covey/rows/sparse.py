"""The rows of a SciPy sparse matrix, for k-means. The centres are dense, and the rows never are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey import _core
from covey._types import Array, Floats, Labels, Mask
from covey.rows.checks import check_shape, checked_weights, no_direction, not_finite
from covey.rows.local import LocalRows
from covey.rows.protocols import Totals
from covey.rows.sampling import oblique
from covey.rows.units import Extent, Units

_BLOCK_VALUES = 1 << 19
# A squared distance from dot products is measured again if it is under this share of their size.
_DOUBTFUL = 1e-7
# Under these shares, one is the rounding of that measure, and a scatter the rounding of its mean.
_BLUR, _MEAN_BLUR = 1e-30, 1e-24


class SparseRows:
    is_remote = False
    seeds_at_once = 1  # candidates are dense, and so are long

    def __init__(
        self, matrix: Any, weights: ArrayLike | None, on_sphere: bool, points: Floats | None
    ) -> None:
        check_shape((matrix.shape[0], 1))
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            (matrix := matrix.copy()).sum_duplicates()
        self.count, self.columns = matrix.shape
        self.on_sphere = on_sphere
        self.result_type = np.float32 if matrix.dtype == np.float32 else np.float64
        self._starts = np.ascontiguousarray(matrix.indptr, np.int64)
        self._places = np.ascontiguousarray(matrix.indices[: matrix.nnz], np.int32)
        values: Array = np.ascontiguousarray(matrix.data[: matrix.nnz], self.result_type)
        low, high = (np.array([float(end(initial=0))]) for end in (values.min, values.max))
        if not np.isfinite([low, high]).all():
            entry = np.isfinite(values).argmin()
            row = int(np.searchsorted(self._starts, entry, "right")) - 1
            raise not_finite(values[entry], row, self._places[entry])
        given = checked_weights(weights, self.count)
        ends = None if points is None else np.array([[points.min()], [points.max()]])
        extent = Extent(low, high, 0 if given is None else given.max())
        self.units = Units.suiting(extent.covering(ends, on_sphere))
        self.weights = np.ones(self.count) if given is None else np.ldexp(given, self.units.weight)
        self.total_weight = float(self.weights.sum())
        if on_sphere:
            values = self._directions(values / (max(-low[0], high[0]) or 1))
        elif self.units.length:
            values = self.units.to_working(values.astype(np.float64))
        self._values, self.origin = self._centred(values)
        self.matrix = _core.SparseMatrix(self._starts, self._places, self._values, self.columns)
        self.norms = self._norms(self._values)

    def _norms(self, values: Array) -> Floats:
        norms, filled = np.zeros(self.count), np.diff(self._starts) > 0
        norms[filled] = np.add.reduceat(np.square(values, dtype=float), self._starts[:-1][filled])
        return norms

    def _directions(self, values: Array) -> Floats:
        if not (norms := self._norms(values)).all():
            raise no_direction(int(norms.argmin()))
        return values / np.sqrt(norms).repeat(np.diff(self._starts))

    def _centred(self, values: Array) -> tuple[Array, Floats]:
        """Only a column with no zeros can lie far from the origin, and only that can be moved."""
        origin, first = np.zeros(self.columns), slice(self._starts[1])
        full = self._places[first]
        for row in range(0, self.count, self.count // 8 + 1):
            full = np.intersect1d(full, self._places[self._starts[row] : self._starts[row + 1]])
        if len(full):
            origin[self._places[first]] = values[first]
            origin[np.bincount(self._places, minlength=self.columns) < self.count] = 0
        return (values - origin[self._places] if origin.any() else values), origin

    def take(self, which: Array) -> Floats:
        points = np.tile(self.origin, (len(which), 1))
        for point, row in zip(points, which, strict=True):
            entries = slice(*self._starts[row : row + 2])
            point[self._places[entries]] += self._values[entries]
        return points

    def shifted(self, points: Floats) -> Floats:
        return points - self.origin if self.origin.any() else points

    def products(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of the shifted rows' dot products with these points."""
        columns = np.zeros((self.columns, -(-len(points) // 4) * 4))
        columns[:, : len(points)] = points.T
        step = max(_BLOCK_VALUES // len(points), 64)
        for first in range(0, self.count, step):
            count = min(step, self.count - first)
            found = self.matrix.products(first, count, columns)
            yield slice(first, first + count), found[:, : len(points)]

    def squares(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        norms = _squared_lengths(points := self.shifted(points))
        for block, products in self.products(points):
            yield block, self._settled(np.arange(block.start, block.stop), products, points, norms)

    def _settled(self, rows: Array, products: Floats, points: Floats, norms: Floats) -> Floats:
        """Some rows' squared distances to shifted points, from their dot products."""
        sizes = self.norms[rows, None] + norms
        squares = sizes - 2 * products
        at, to = close = np.nonzero(squares <= _DOUBTFUL * sizes)
        if len(at):
            exact = self.matrix.squares(rows[at].astype(np.uint32), to.astype(np.uint32), points)
            squares[close] = np.where(exact > _BLUR * sizes[close], exact, 0)
        return squares

    def nearest_with_squares(self, centres: Floats) -> tuple[Labels, Floats]:
        norms = _squared_lengths(centres := self.shifted(centres))
        labels, squares = np.empty(self.count, np.int32), np.empty(self.count)
        for block, products in self.products(centres):
            labels[block] = own = (products - norms / 2).argmax(axis=1)
            sizes = self.norms[block] + norms[own]
            squares[block] = sizes - 2 * products[np.arange(len(own)), own]
            if len(close := np.flatnonzero(squares[block] <= _DOUBTFUL * sizes)):
                found = self._settled(rows := block.start + close, products[close], centres, norms)
                labels[rows], squares[rows] = found.argmin(axis=1), found.min(axis=1)
        return labels, squares

    def in_order(self, row: int) -> list[tuple[float, float]]:
        """A key that sorts rows as their dense values would."""
        entries = slice(*self._starts[row : row + 2])
        values = self._values[entries]
        ranks = np.sign(values) * (self.columns - self._places[entries].astype(float))
        stored = values != 0
        return [*zip(ranks[stored].tolist(), values[stored].tolist(), strict=True), (0, 0)]

    def nearest(self, centres: Floats) -> Labels:
        return self.nearest_with_squares(centres)[0]

    def distances(self, points: Floats) -> Array:
        out = np.empty((self.count, len(points)), self.result_type)
        for block, squares in self.squares(points):
            out[block] = np.sqrt(squares)
        return out

    def distinct(self) -> tuple[Floats, Floats]:
        return LocalRows(self.take(np.arange(self.count)), self.weights).distinct()

    def partition(self, clusters: int) -> "SparsePartition":
        return SparsePartition(self)

    def seeder(self, clusters: int) -> "SparseSeeder":
        return SparseSeeder(self)

    def alike(self, values: Any, weights: Floats | None) -> "SparseRows":
        return SparseRows(values, weights, self.on_sphere, None)


class SparsePartition:
    def __init__(self, rows: SparseRows) -> None:
        self._rows = rows
        self._centres: Floats = np.empty(0)

    def move_to(self, centres: Floats) -> None:
        if centres is not self._centres:
            self._centres = centres
            self.labels, self._squares = self._rows.nearest_with_squares(centres)

    def assign(self, centres: Floats) -> Totals:
        self.move_to(centres)
        rows, labels, k = self._rows, self.labels, len(centres)
        weights, norms = (_sums(labels, w, k) for w in (rows.weights, rows.weights * rows.norms))
        means = rows.matrix.sums(labels, rows.weights, k)
        means /= np.where(weights > 0, weights, 1)[:, None]
        scatters = norms - weights * _squared_lengths(means)
        if rows.origin.any():
            means += rows.origin
        means[weights == 0] = centres[weights == 0]
        inertias = _sums(labels, rows.weights * self._squares, k)
        # Far from the origin, a cluster's scatter is better found from the distances to its centre.
        tight = inertias <= _DOUBTFUL * norms
        pulls = weights[tight] * _squared_lengths(means[tight] - centres[tight])
        scatters[tight] = inertias[tight] - pulls
        rounding = np.where(tight, 1e-12 * inertias + _MEAN_BLUR * norms, 1e-12 * norms)
        scatters[scatters < rounding] = 0
        return Totals(weights, means, scatters, float(inertias.sum()))

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        squares, greatest = self._squares * (self._rows.weights > 0), np.zeros(len(chosen))
        np.maximum.at(greatest, self.labels, squares)
        tied = np.flatnonzero(
            (squares == greatest[self.labels]) & (squares * chosen[self.labels] > 0)
        )
        rows = np.zeros(len(chosen), np.intp)
        for row in sorted(tied.tolist(), key=self._rows.in_order):
            rows[self.labels[row]] = row
        return self._rows.take(rows), greatest * chosen

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        rows, labels, k, bins = self._rows, self.labels, len(chosen), _core.PROFILE_BINS
        means, along = rows.shifted(means), np.empty(rows.count)
        among_chosen = np.maximum(chosen.cumsum() - 1, 0)[labels]
        for block, products in rows.products(axes[chosen]):
            along[block] = products[np.arange(len(products)), among_chosen[block]]
        along -= np.einsum("kd,kd->k", means, axes)[labels]
        weights = rows.weights * chosen[labels]
        pulls = rows.matrix.sums(labels, weights * along, k)
        pulls -= np.bincount(labels, weights * along, k)[:, None] * means
        steps = bins / 2 / np.where(spans > 0, spans, np.inf)
        cells = labels * bins + (along * steps[labels] + bins / 2).clip(0, bins - 1).astype(np.intp)
        sums = [_sums(cells, w, k * bins) for w in (weights, weights * along)]
        return pulls, np.stack(sums, axis=1).reshape(k, bins, 2)


class SparseSeeder:
    def __init__(self, rows: SparseRows) -> None:
        self._rows = rows
        self._to_chosen: Floats = np.empty(0)
        self._squares: Floats | None = None
        positions = np.vstack([found for _, found in rows.products(oblique(rows.columns)[None])])
        self._order = np.argsort(positions[:, 0])  # so that the rows' own order changes nothing

    def draw(self, fractions: Floats, /) -> Floats | None:
        potentials = self._rows.weights * (1 if self._squares is None else self._squares)
        if not (running := np.cumsum(potentials[self._order]))[-1]:
            return None
        targets = np.minimum(fractions * running[-1], np.nextafter(running[-1], 0))
        return self._rows.take(self._order[np.searchsorted(running, targets, "right")])

    def choose(self, candidates: Floats, fractions: Floats, most: int, /) -> Array:
        assert self._squares is not None
        squares = self._to(candidates)
        savings = np.maximum(self._squares[:, None] - squares, 0)
        gains = np.einsum("i,ij->j", self._rows.weights, savings)
        # Two rows that would each only gain the other tie exactly; rounding must not choose.
        best = np.flatnonzero(gains >= gains.max() * (1 - 1e-6))[:1]
        self._to_chosen = squares[:, best[0]]
        return best

    def add(self, points: Floats, /) -> None:
        if self._squares is None:
            self._squares = self._to(points)[:, 0]
        else:
            self._squares = np.minimum(self._squares, self._to_chosen)

    def _to(self, points: Floats) -> Floats:
        return np.vstack([squares for _, squares in self._rows.squares(points)])


def _sums(labels: Array, values: Floats, count: int) -> Array:
    return np.bincount(labels, values, count)


def _squared_lengths(points: Floats) -> Floats:
    return np.einsum("kd,kd->k", points, points)
