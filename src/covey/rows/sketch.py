"""Decides whether a sketch of each row would rule out most centres cheaply, and which kind.

The choice rests on a sample, but it only feeds exact lower bounds: a poor one costs time and never
changes a result.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey import _core
from covey._blas import one_blas_thread
from covey._types import Array, Floats

# Two less than multiples of four: a sketch stores two more numbers per row.
_AXIS_COUNTS = (2, 6, 10, 14, 22, 30, 46, 62, 94, 126)
_SAMPLE_ROWS = 1536
_PROBES = 96
_STAND_IN_CENTRES = 512
_MOST_BYTE_COLUMNS = 2**16


class Sketch(NamedTuple):
    """Whether a row is taken on orthonormal axes, and whether its values are rounded to bytes."""

    axes: Floats | None = None
    in_bytes: bool = False


def best_sketch(
    sample: Callable[[int], Floats],
    shape: tuple[int, ...],
    clusters: int,
    passes: int,
    bytes_per_row: float,
    may_round: bool = True,
) -> Sketch:
    """The sketch that makes these passes cheapest. `sample(n)` gives n centred rows."""
    rows, columns = shape
    # Costs are rough cycles per row and pass.
    best, least = Sketch(), 0.8 * (clusters * (columns + 4) / 16 + columns / 2)
    full_passes = min(passes, 1 + rows / clusters)  # clusters of few rows soon settle
    if columns < 12 or clusters < 32 or full_passes * rows * least < 1e7 + 1e5 * columns:
        return best
    points = _sampled(sample, columns)
    if len(points) < 2 * _PROBES:
        return best
    may_round = may_round and _core.BYTE_SPEED > 0 and columns <= _MOST_BYTE_COLUMNS
    measuring = 20 + columns / 8

    def screening(count: int, in_bytes: bool) -> float:
        """The cost without the survivors'. A count of 0 stands for all columns."""
        if not in_bytes:
            width, steps = count + 2, count + 5.0
        else:
            floats, rounded = (
                (_core.FLOAT_AXES + 1, count - _core.FLOAT_AXES) if count else (0, columns)
            )
            width, steps = rounded // 4 + floats + 4, rounded / _core.BYTE_SPEED + floats + 8
        making = columns * (count / 14 + 0.6) + clusters * steps / 16
        cost = clusters * steps / 16 + 0.6 * width + making / passes + measuring
        return cost if 4 * width <= bytes_per_row else np.inf

    with one_blas_thread():
        trial = _Trial(points, clusters)
        counts = [p for p in _AXIS_COUNTS if 3 * p <= 2 * columns]
        if may_round and (cost := screening(0, True) + trial.survivors(True) * measuring) < least:
            best, least = Sketch(in_bytes=True), cost
            # To beat bytes, axes must be few and yet hold most of the spread.
            fewest = 1.5 * trial.dimensions()
            counts = [p for p in counts if p >= fewest]
        options = [
            (p, in_bytes)
            for p in counts
            for in_bytes in (False, True)
            if (not in_bytes or (may_round and p > _core.FLOAT_AXES))
            and screening(p, in_bytes) < least
        ]
        most = max(options)[0] if options else 0
        if not most or passes * rows * least < 12 * _SAMPLE_ROWS * (columns * most + 500):
            return best
        axes = _leading_axes(points, most)
        along = trial.coordinates(axes)
        for p, in_bytes in options:
            if (cost := screening(p, in_bytes)) < least:
                cost += trial.survivors(in_bytes, along[:, :p]) * measuring
                if cost < least:
                    best, least = Sketch(axes[:p], in_bytes), cost
    return best


def leading_axes(sample: Callable[[int], Floats], columns: int, count: int) -> Floats:
    """Up to `count` principal axes of a sample."""
    with one_blas_thread():
        return _leading_axes(_sampled(sample, columns), count)


def _sampled(sample: Callable[[int], Floats], columns: int) -> Array:
    return sample(min(_SAMPLE_ROWS, 2**24 // columns)).astype(np.float32)


def _leading_axes(points: Array, count: int) -> Floats:
    """Two rounds of subspace iteration, started from the rows themselves."""
    from scipy.linalg import lu, qr

    basis = points[:: max(1, len(points) // (count + 8))][: count + 8].T
    # Elimination keeps the columns apart for a fraction of the cost of making them orthonormal.
    basis = lu(points.T @ (points @ basis), permute_l=True, check_finite=False)[0]
    exact = qr((points.T @ (points @ basis)).astype(float), mode="economic", check_finite=False)[0]
    reduced = (points @ exact.astype(np.float32)).astype(np.float64)
    turn = np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1]
    return np.ascontiguousarray((exact @ turn).T[:count])


class _Trial:
    """Counts the centres that a row would still be measured against, with rows as centres."""

    def __init__(self, points: Array, clusters: int) -> None:
        order = np.random.default_rng(0).permutation(len(points))
        self._points = points[order[: _PROBES + min(clusters, _STAND_IN_CENTRES)]]
        self._norms = np.einsum("ij,ij->i", self._points, self._points)
        self._products = _products(self._points)
        self._nearest = (self._norms[_PROBES:] - 2 * self._products).min(axis=1, keepdims=True)
        self._scale = np.sqrt(clusters / (len(self._points) - _PROBES)) / _PROBES

    def dimensions(self) -> float:
        """The number of equally wide axes on which rows would be as nearly at right angles."""
        mean_square = np.square(self._products, dtype=float).mean()
        return float(self._norms.mean(dtype=float) ** 2 / mean_square) if mean_square else 0

    def coordinates(self, axes: Floats) -> Array:
        return self._points @ axes.T.astype(np.float32)

    def survivors(self, in_bytes: bool, along: Array | None = None) -> float:
        """For a sketch with these coordinates, or else with all columns."""
        products, rounded = self._products, self._points
        if along is not None:
            left_out = np.sqrt(np.maximum(self._norms - np.square(along).sum(axis=1), 0))
            products = _products(np.column_stack([along, left_out]))
            rounded = along[:, _core.FLOAT_AXES :]
        if in_bytes:
            slacks = _slacks(rounded) / 2
            products = products + slacks[:_PROBES, None] + slacks[_PROBES:]
        bounds = self._norms[_PROBES:] - 2 * products
        return float(np.count_nonzero(bounds <= self._nearest) * self._scale)


def _slacks(values: Array) -> Array:
    """About what a screen allows for rounding each row to bytes."""
    share = 0.8 / _core.BYTE_LEVELS
    lost = np.square(np.abs(values).max(axis=1) / _core.BYTE_LEVELS) / 12
    return share * np.einsum("ij,ij->i", values, values) + lost * values.shape[1] / share


def _products(coordinates: Array) -> Array:
    return coordinates[:_PROBES] @ coordinates[_PROBES:].T
