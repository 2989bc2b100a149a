"""Decides whether a few principal axes would rule out most centres cheaply, and finds them.

The axes come from a sample, but they only feed exact lower bounds: a poor choice costs time and
never changes a result.
"""

from collections.abc import Callable

import numpy as np

from covey._blas import one_blas_thread
from covey._types import Array, Floats

# Two less than multiples of four: a sketch stores two more numbers per row.
_AXIS_COUNTS = (2, 6, 10, 14, 22, 30, 46, 62, 94, 126)
_SAMPLE_ROWS = 1536
_PROBES = 96
_STAND_IN_CENTRES = 512


def sketch_axes(
    sample: Callable[[int], Floats],
    shape: tuple[int, ...],
    clusters: int,
    passes: int,
    bytes_per_row: float,
) -> Floats | None:
    """Orthonormal axes worth sketching on, or None. `sample(n)` gives n centred rows."""
    rows, columns = shape
    counts = [p for p in _AXIS_COUNTS if 3 * p <= 2 * columns and 4 * (p + 2) <= bytes_per_row]
    # Costs are rough cycles per row and pass.
    plain_cost = clusters * (columns + 4) / 16 + columns / 2
    if columns < 12 or clusters < 32 or not counts:
        return None
    if passes * rows * plain_cost < 15 * _SAMPLE_ROWS * (columns * counts[-1] + 500):
        return None
    points = _sampled(sample, columns)
    if len(points) < 2 * _PROBES:
        return None

    with one_blas_thread():
        axes = _leading_axes(points, counts[-1])
        survivors = _survivors(points, axes, counts, clusters)
    p = np.array(counts)
    costs = (
        (1 + 1 / passes) * clusters * (p + 5) / 16
        + p * (0.6 + columns / 14 / passes)
        + (survivors + 1) * (25 + columns / 5)
    )
    return axes[: p[costs.argmin()]] if costs.min() < 0.8 * plain_cost else None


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


def _survivors(points: Array, axes: Floats, counts: list[int], clusters: int) -> Floats:
    """How many centres a row would still be measured against, with rows standing in for centres."""
    mixed = points[np.random.default_rng(0).permutation(len(points))]
    mixed = mixed[: _PROBES + min(clusters, _STAND_IN_CENTRES)]
    norms = np.einsum("ij,ij->i", mixed, mixed)
    along = mixed @ axes.T.astype(np.float32)

    def squared_distances(coordinates: Array) -> Array:
        return norms[_PROBES:] - 2 * (coordinates[:_PROBES] @ coordinates[_PROBES:].T)

    nearest = squared_distances(mixed).min(axis=1, keepdims=True)
    found = []
    for count in counts:
        left_out = np.sqrt(np.maximum(norms - np.square(along[:, :count]).sum(axis=1), 0))
        bounds = squared_distances(np.column_stack([along[:, :count], left_out]))
        found.append(np.count_nonzero(bounds <= nearest) / _PROBES)
    return np.array(found) * np.sqrt(clusters / (len(mixed) - _PROBES))
