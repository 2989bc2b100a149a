"""Labels as the scores read them."""

import numpy as np
from numpy.typing import ArrayLike

from covey._types import Array
from covey.rows.homes import on_host


def numbered(labels: ArrayLike) -> Array:
    """Labels of any kind as 0, 1, 2 ... and -1 for noise."""
    places = coded(labels)[0] + 1
    is_used = np.bincount(places)[1:] > 0  # counting is much quicker than sorting
    return np.concatenate(([-1], is_used.cumsum() - 1))[places]


def coded(labels: ArrayLike) -> tuple[Array, int]:
    """As `numbered`, but numbers may be left out, and the labels not copied. Also the greatest."""
    labels = np.asarray(on_host(labels))
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1 or not len(labels):
        raise ValueError(f"labels must be a list with one per row, but have shape {labels.shape}")
    if labels.dtype.kind in "iu" and labels.min() >= -1 and (most := labels.max()) < len(labels):
        return labels.astype(np.intp, copy=False), int(most)
    missing = np.flatnonzero(
        [x is None or x != x for x in labels] if labels.dtype == object else labels != labels
    )
    if len(missing):
        raise ValueError(f"the label of row {missing[0]} is missing")
    is_noise = labels.astype(str) == "-1" if labels.dtype.kind in "OUS" else labels == -1
    numbers = np.full(len(labels), -1)
    numbers[~is_noise] = np.unique(labels[~is_noise], return_inverse=True)[1]
    return numbers, int(numbers.max())
