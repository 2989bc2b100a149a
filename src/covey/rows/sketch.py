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
    """A row's coordinates on orthonormal axes, or its columns rounded to bytes, or neither."""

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
    counts = [p for p in _AXIS_COUNTS if 3 * p <= 2 * columns and 4 * (p + 2) <= bytes_per_row]
    measuring = 25 + columns / 5
    with one_blas_thread():
        trial = _Trial(points, clusters)
        if (
            may_round
            and _core.BYTE_SPEED
            and columns + 16 <= min(bytes_per_row, _MOST_BYTE_COLUMNS)
        ):
            cost = (
                (1 + 0.3 / passes) * clusters * (columns / _core.BYTE_SPEED + 8) / 16
                + columns * (0.15 + 0.6 / passes)
                + (trial.survivors_of_bytes() + 1) * measuring
            )
            if cost < least:
                best, least = Sketch(in_bytes=True), cost
                # To beat bytes, axes must be few and yet hold most of the spread.
                fewest = 1.5 * trial.dimensions()
                counts = [p for p in counts if p >= fewest and clusters * (p + 5) / 16 < cost]
        if not counts or passes * rows * least < 12 * _SAMPLE_ROWS * (columns * counts[-1] + 500):
            return best
        axes = _leading_axes(points, counts[-1])
        survivors = trial.survivors_of_axes(axes, counts)
    p = np.array(counts)
    costs = (
        (1 + 1 / passes) * clusters * (p + 5) / 16
        + p * (0.6 + columns / 14 / passes)
        + (survivors + 1) * measuring
    )
    return Sketch(axes[: p[costs.argmin()]]) if costs.min() < least else best


def leading_axes(sample: Callable[[int], Floats], columns: int, count: int) -> Floats:
    """Up to `count` principal axes of a sample."""
    with one_blas_thread():
        return _leading_axes(_sampled(sample, columns), count)


def _sampled(sample: Callable[[int], Floats], columns: int) -> Array:
    return sample(min(_SAMPLE_ROWS, 2**24 // columns)).astype(np.float32)


def _leading_axes(points: Array, count: int) -> Floats:
    """Two rounds of subspace iteration, started from the rows themselves."""
    basis = points[:: max(1, len(points) // (count + 8))][: count + 8].T
    for _ in range(2):
        basis = np.linalg.qr((points.T @ (points @ basis)).astype(np.float64))[0]
        exact, basis = basis, basis.astype(np.float32)
    reduced = (points @ basis).astype(np.float64)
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

    def survivors_of_bytes(self) -> float:
        share = 0.8 / _core.BYTE_LEVELS
        lost = np.square(np.abs(self._points).max(axis=1) / _core.BYTE_LEVELS) / 12
        slacks = share * self._norms + lost * self._points.shape[1] / share
        return self._survivors(self._products + (slacks[:_PROBES, None] + slacks[_PROBES:]) / 2)

    def survivors_of_axes(self, axes: Floats, counts: list[int]) -> Floats:
        along, found = self._points @ axes.T.astype(np.float32), []
        for count in counts:
            left_out = np.sqrt(np.maximum(self._norms - np.square(along[:, :count]).sum(axis=1), 0))
            found.append(self._survivors(_products(np.column_stack([along[:, :count], left_out]))))
        return np.array(found)

    def _survivors(self, products: Array) -> float:
        bounds = self._norms[_PROBES:] - 2 * products
        return float(np.count_nonzero(bounds <= self._nearest) * self._scale)


def _products(coordinates: Array) -> Array:
    return coordinates[:_PROBES] @ coordinates[_PROBES:].T
