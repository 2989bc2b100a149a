"""Which columns depend on each other. One that depends on no other tells no groups apart."""

import numpy as np
from scipy.special import chdtrc

from covey._types import Array, Floats

_CHANCE = 0.01  # that an unrelated column is taken for a related one
_MOST_BINS = 8


def binned(values: Floats) -> Array:
    """Each column's values as the numbers of a few bins, with about as many rows in each."""
    count = int(np.clip(np.sqrt(len(values) / 12), 2, _MOST_BINS))
    edges = np.quantile(values, np.arange(1, count) / count, axis=0, method="lower")[:, None]
    # A value that fills a bin or more gets one to itself.
    is_heap = (values == edges).mean(axis=1, keepdims=True) * count > 0.5
    return (values > edges).sum(axis=0) + ((values >= edges) & is_heap).sum(axis=0)


def dependence(codes: Array) -> Floats:
    """For each column of bins or levels, its greatest Cramér's V with another, or 0 if chance."""
    count, width = codes.shape
    numbered = [np.unique(column, return_inverse=True)[1] for column in codes.T]
    levels = np.array([column.max() + 1 for column in numbered])
    starts = levels.cumsum() - levels
    flags = np.zeros((count, levels.sum()), np.float32)
    np.put_along_axis(flags, np.column_stack(numbered) + starts, 1, axis=1)
    observed = (flags.T @ flags).astype(np.float64)
    expected = np.outer(observed.diagonal(), observed.diagonal()) / count
    # The added half keeps two rare levels that meet once from counting for much.
    cells = np.square(observed - expected) / (expected + 0.5)
    misfit = np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)
    chance = chdtrc(np.outer(levels - 1, levels - 1).clip(1), misfit)
    np.fill_diagonal(chance, 1)
    strength = np.sqrt(misfit / count / np.minimum.outer(levels - 1, levels - 1).clip(1))
    return np.where(chance * max(width - 1, 1) < _CHANCE, strength, 0).max(axis=1)
