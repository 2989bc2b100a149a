"""Linear maps of rows, and the principal components that most of them come from."""

from typing import NamedTuple

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.pca import fit_pca
from covey.model.record import Record, require
from covey.rows.blocks import CentredBlocks
from covey.rows.checks import matrix_of
from covey.rows.local import LocalRows

_BLOCK_ROWS = 4096
_SKETCH_COLUMNS = 8


class Projection(Record, tag="projection"):
    """(row - mean) @ axes.T / scale"""

    mean: Floats
    axes: Floats
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(self.mean, "mean", None)
        require(self.axes, "axes", None, len(self.mean))
        if not self.scale > 0:
            raise ValueError("a projection's scale must be above 0")

    def transform(self, values: Array) -> Floats:
        rows = LocalRows(values, points=self.mean[None])
        blocks = CentredBlocks(rows, rows.units.to_working(self.mean))
        return blocks.projected(self.axes / rows.units.to_working(self.scale), np.float64)

    def inverse_transform(self, scores: Floats) -> Floats:
        """For orthonormal axes."""
        return self.mean + self.scale * scores @ self.axes


class Components(NamedTuple):
    projection: Projection
    variances: Floats  # in the working units of the rows
    variance_ratios: Floats


def principal_components(values: Array, count: int) -> Components:
    rows = LocalRows(values)
    if not 1 <= count <= min(rows.count, rows.columns):
        raise ValueError(
            f"cannot take {count:,} principal components from "
            f"{rows.count:,} rows of {rows.columns:,} columns"
        )
    pca = fit_pca(CentredBlocks(rows), count)
    projection = Projection(rows.units.from_working(pca.mean), pca.components)
    return Components(projection, pca.variances, pca.variances / (pca.total_variance or 1))


def leading_scores(values: Array, most: int) -> Floats:
    """The rows on their leading principal components, of which there may be fewer."""
    return principal_components(values, min(most, *values.shape)).projection.transform(values)


def sketch(values: Array, k: int) -> Array:
    """The rows in no more columns than it takes to tell k clusters apart, for a quick look."""
    width = max(_SKETCH_COLUMNS, k)
    return leading_scores(values, width) if values.shape[1] > width else values


def unit_length(values: Array) -> Array:
    """Each row divided by the length of the values that it has. A row of zeros stays as it is."""
    out = np.empty(values.shape, np.result_type(values.dtype, np.float32))
    for first in range(0, len(values), _BLOCK_ROWS):
        block = values[first : first + _BLOCK_ROWS].astype(np.float64)
        lengths = matrix_of(np.nan_to_num(block, posinf=0, neginf=0)).row_lengths()
        out[first : first + _BLOCK_ROWS] = block / np.where(lengths > 0, lengths, 1)[:, None]
    return out
