"""What a fitted PCA does with rows: their scores, their restoration and their likelihood."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey._blas import one_blas_thread
from covey._cached import cached_property
from covey._types import Array, Floats
from covey.rows.anywhere import rows_of
from covey.rows.checks import finite_ranges, matrix_of, readable

# Standard deviations under this share of the first are rounding, and whiten to zero.
_NO_SPREAD = 1e-14
# float32 arithmetic serves while the last deviation is at least this share of the first.
_FLOAT32_SPREAD = 1e-2
# Components whose dot products are off by more than this were set by hand.
_ORTHONORMAL = 1e-9
# A difference of two squared lengths keeps twelve digits while it is this share of them.
_SIZEABLE_REST = 1e-3
_BLOCK_ROWS = 1 << 14


@dataclass
class PrincipalAxes:
    """The `deviations` along the axes are zeros if they are unknown."""

    mean: Floats
    axes: Floats
    deviations: Floats
    whiten: bool

    def scores(self, values: Any) -> Any:
        if (found := self._forward.of(values)) is not None:
            return found
        rows = rows_of(values, points=self.mean[None])
        axes = self._whitened(rows.units.to_working(self.deviations))
        blocks = rows.centred(rows.units.to_working(self.mean))
        scores = blocks.projected(axes, rows.result_type)
        return scores if self.whiten else rows.units.from_working(scores)

    def restored(self, scores: Any) -> Any:
        if not len(self.axes) and isinstance(scores, np.ndarray):
            return np.tile(self.mean, (len(scores), 1)).astype(scores.dtype)
        if (found := self._backward.of(scores)) is not None:
            return found
        rows, (origin, turn, *_) = rows_of(scores), self._backward
        turn = rows.units.from_working(turn)
        return rows.centred(origin).projected(turn, rows.result_type, self.mean)

    def _whitened(self, deviations: Floats) -> Floats:
        if not self.whiten:
            return self.axes
        is_real = deviations > _NO_SPREAD * deviations.max(initial=0)
        with np.errstate(over="ignore"):
            return self.axes / np.where(is_real, deviations, np.inf)[:, None]

    @cached_property
    def _forward(self) -> "_Map":
        return self._map(self.mean, self._whitened(self.deviations), None)

    @cached_property
    def _backward(self) -> "_Map":
        axes = self.axes * self.deviations[:, None] if self.whiten else self.axes
        return self._map(np.zeros(len(axes)), np.ascontiguousarray(axes.T), self.mean)

    def _map(self, origin: Floats, axes: Floats, offset: Floats | None) -> "_Map":
        first = self.deviations.max(initial=0)
        is_even = 1e-12 < first < 1e12 and (self.deviations > _FLOAT32_SPREAD * first).all()
        return _Map(origin, axes, axes.astype(np.float32) if is_even else axes, offset)


class _Map(NamedTuple):
    """(row - origin) @ axes.T + offset, in the user's units."""

    origin: Floats
    axes: Floats
    for_float32: Array
    offset: Floats | None

    def of(self, values: Any) -> Array | None:
        """None for rows that are elsewhere, or that need checks or working units."""
        if not isinstance(values, np.ndarray):
            return None
        is_narrow = values.dtype == np.float32
        out = np.empty((len(values), len(self.axes)), np.float32 if is_narrow else np.float64)
        axes = self.for_float32 if is_narrow else self.axes
        is_finite = matrix_of(readable(values)).project(self.origin, axes, self.offset, out)
        return out if is_finite and out.size else None


@dataclass
class Spectrum:
    """Orthonormal axes, the variance along each, and the variance in all other directions."""

    axes: Floats
    variances: Floats
    noise: float

    @classmethod
    def of(cls, axes: Floats, variances: Floats, noise: float) -> "Spectrum":
        """From any axes."""
        if np.abs(axes @ axes.T - np.eye(len(axes))).max(initial=0) > _ORTHONORMAL:
            loadings = axes * np.sqrt(np.maximum(variances - noise, 0))[:, None]
            _, lengths, axes = np.linalg.svd(loadings, full_matrices=False)
            variances = np.square(lengths) + noise
        return cls(np.ascontiguousarray(axes), variances, noise)

    @property
    def _left_out(self) -> int:
        return self.axes.shape[1] - len(self.axes)

    def matrix(self) -> Floats:
        axes, noise = self.axes, self.noise if self._left_out > 0 else 0
        matrix: Floats = (axes.T * (self.variances - noise)) @ axes
        matrix.flat[:: len(matrix) + 1] += noise
        return matrix

    def inverse(self) -> "Spectrum":
        noise = self.noise if self._left_out > 0 else 1.0
        if not (noise > 0 and self.variances.all()):
            raise ValueError("the model has no variance in some direction; keep fewer components")
        return Spectrum(self.axes, 1 / self.variances, 1 / noise)

    def log_densities(self, values: Array, mean: Floats) -> Floats:
        inverse, values = self.inverse(), readable(values)
        squares = np.empty(len(values))
        for first in range(0, len(values), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            squares[block] = inverse._quadratic(values[block], mean)
        if not np.isfinite(squares).all():
            finite_ranges(values)  # says where a value is not finite
        log_volume = np.log(self.variances).sum() - self._left_out * math.log(inverse.noise)
        return -(squares + (log_volume + len(mean) * math.log(2 * math.pi))) / 2

    def _quadratic(self, values: Array, mean: Floats) -> Floats:
        """Each row's (row - mean) @ matrix() @ (row - mean)."""
        matrix, along = matrix_of(values), np.empty((len(values), len(self.axes)))
        matrix.project(mean, self.axes, None, along)
        squares = np.einsum("ij,ij,j->i", along, along, self.variances)
        if not self._left_out:
            return squares
        lengths = matrix.squares_to(0, mean[None], np.zeros(len(values), np.int32))
        with np.errstate(invalid="ignore"):
            rest = lengths - np.einsum("ij,ij->i", along, along)
        if (is_blurred := rest < _SIZEABLE_REST * lengths).any():
            with one_blas_thread():
                left = values[is_blurred] - mean - along[is_blurred] @ self.axes
            rest[is_blurred] = np.einsum("ij,ij->i", left, left)
        return squares + rest * self.noise
