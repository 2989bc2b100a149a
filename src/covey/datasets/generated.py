"""Small sets made from a seed. `n` counts the rows of all groups together, without clutter."""

import numpy as np

from covey._types import Array, Floats

_REGION_COLOURS = np.array([[200, 70, 60], [70, 160, 80], [60, 90, 190], [225, 200, 80]])


def blobs(n: int = 500, k: int = 5, *, spread: float = 0.6, seed: int = 0) -> tuple[Floats, Array]:
    """Round groups in a plane, at least 3 apart, with `spread` as their standard deviation."""
    rng, labels = np.random.default_rng(seed), _even_labels(n, k)
    side = int(np.ceil(np.sqrt(k)))
    cells = np.column_stack(np.divmod(rng.choice(side * side, k, replace=False), side))
    centres = 4.5 * cells + rng.uniform(-0.75, 0.75, (k, 2))
    return rng.normal(centres[labels], spread), labels


def rings(
    n: int = 300, *, clutter: int = 0, noise: float = 0.05, seed: int = 0
) -> tuple[Floats, Array]:
    """Rings of radius 1 and 2.5, and `clutter` more rows strewn over them and around."""
    rng, labels = np.random.default_rng(seed), _even_labels(n, 2)
    # Each row keeps to its own stretch of the ring, so that no seed breaks it.
    turns = np.concatenate(
        [(np.arange(m) + 3 * rng.random(m)) / max(m, 1) for m in np.bincount(labels)]
    )
    radii = rng.normal(np.array([1, 2.5])[labels], noise)
    points = radii[:, None] * np.column_stack(
        [np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]
    )
    strewn = rng.uniform(-3, 3, (clutter, 2))
    return np.vstack([points, strewn]), np.append(labels, np.full(clutter, -1))


def ellipses(n: int = 400, *, gap: float = 2.2, seed: int = 0) -> tuple[Floats, Array]:
    """Two long, parallel groups, with deviations of 2.8 along and 0.35 across, `gap` apart."""
    rng, labels = np.random.default_rng(seed), _even_labels(n, 2)
    upright = rng.normal(np.outer(labels, [0, gap]), [2.8, 0.35])
    return upright @ np.array([[1, 1], [1, -1]]) / np.sqrt(2), labels


def densities(n: int = 600, *, seed: int = 0) -> tuple[Floats, Array]:
    """Two tight groups close together, and one that is ten times as wide."""
    rng, labels = np.random.default_rng(seed), _even_labels(n, 3)
    centres, spreads = np.array([[0, 0], [0, 0.95], [6, 0.5]]), np.array([[0.13], [0.13], [1.3]])
    return rng.normal(centres[labels], spreads[labels]), labels


def colour_regions(side: int = 120, *, noise: float = 11, seed: int = 0) -> tuple[Array, Array]:
    """A uint8 RGB picture of four noisy squares, and each pixel's square."""
    halves = np.arange(side) * 2 // side
    labels = 2 * halves[:, None] + halves
    pixels = np.random.default_rng(seed).normal(_REGION_COLOURS[labels], noise)
    return np.rint(pixels).clip(0, 255).astype(np.uint8), labels


def _even_labels(n: int, k: int) -> Array:
    if not 1 <= k <= n:
        raise ValueError(f"cannot make {k} groups of {n} rows")
    return np.arange(n) * k // n
