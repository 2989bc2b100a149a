"""Groups the rows of an array for the commands, without the cost of importing scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.kmeans import Watcher, fit_kmeans
from covey.rows.local import LocalRows

# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Groups:
    """Clusters numbered by size, largest first. `facts` are the method's own figures."""

    labels: Labels
    sizes: Array
    centres: Floats
    facts: dict[str, float] = field(default_factory=dict)


def kmeans_groups(
    values: Array,
    k: int,
    *,
    weights: Array | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Groups:
    """At most k clusters: fewer only if there are fewer distinct rows."""
    rows = LocalRows(values, weights)
    if k > rows.count:
        raise ValueError(f"cannot make {k:,} clusters from {rows.count:,} rows")
    watcher = Watcher(
        on_seed=lambda seeds: progress("Seeding", seeds, k),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    fit = fit_kmeans(rows, k, np.random.default_rng(seed), watcher=watcher)
    facts = {"inertia": float(rows.units.inertia(fit.inertia)), "iterations": len(fit.history)}
    return _by_size(fit.labels, weights, rows.units.from_working(fit.centres), facts)


def _by_size(
    labels: Labels, weights: Array | None, centres: Floats, facts: dict[str, float]
) -> Groups:
    sizes = np.bincount(labels, weights, minlength=len(centres)).astype(np.int64)
    order = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(order).astype(np.int32)
    order = order[: np.count_nonzero(sizes)]
    return Groups(numbers[labels], sizes[order], centres[order], facts)
