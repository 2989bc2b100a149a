"""Matrices of affinities between rows, for spectral clustering."""

import numpy as np
from scipy import sparse

from covey._blas import one_blas_thread
from covey._types import Array, Floats
from covey.neighbours.graph import find_neighbours
from covey.rows.local import LocalRows

# In more columns a matrix product is quicker than differences, but it rounds by the rows' lengths.
_FEW_COLUMNS, _MOST_PRODUCT = 48, 1e4


def gaussian_affinity(values: Array, gamma: float) -> Floats:
    """exp(-gamma * squared distance), to about twelve digits however far from the origin."""
    rows = LocalRows(values.astype(np.float64, copy=False))
    points = rows.take(slice(None))
    with np.errstate(over="ignore", under="ignore"), one_blas_thread():
        scale = min(rows.units.from_working(gamma**0.5), np.finfo(float).max)
        centred = (points - rows.origin) * scale
        squares = np.square(centred).sum(axis=1)
        if rows.columns > _FEW_COLUMNS and squares.max() < _MOST_PRODUCT:
            exponents = centred @ centred.T
            halves = exponents.diagonal() / 2
            exponents -= halves[:, None] + halves
            exponents *= 2
        else:
            exponents = np.empty((rows.count, rows.count))
            rows.matrix.distances(points, exponents)  # by differences, which are symmetric
            exponents *= scale
            exponents *= -exponents
        return np.exp(exponents, out=exponents)


def neighbour_links(
    values: Array, firsts: Array, kinds: Array, count: int, seed: int
) -> sparse.csr_array:
    """Links from each row to itself and its `count` nearest.

    `firsts` are the distinct rows, and `kinds` each row's place among them. Copies would be each
    other's only neighbours, so they are linked to the first alone, which has the neighbours.
    """
    size = len(values)
    every = np.arange(size)
    copies = every[firsts[kinds] != every]
    nearest = find_neighbours(values[firsts], count, seed).nearest if count else firsts[:0]
    starts = np.concatenate([every, firsts.repeat(count), copies])
    ends = np.concatenate([every, firsts[nearest].ravel(), firsts[kinds[copies]]])
    weights = np.ones(len(starts))
    # A heap of copies then counts by how much larger it is than most.
    weights[len(starts) - len(copies) :] = 1 / np.median(np.bincount(kinds))
    return sparse.csr_array((weights, (starts, ends)), shape=(size, size))
