"""Groups the rows of an array for the commands, without the cost of importing scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.kmeans import Watcher, fit_kmeans
from covey.rows.local import LocalRows

# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Recipe:
    method: str
    k: int
    seed: int = 0
    pca: int | None = None  # cluster this many principal components instead of the columns


@dataclass(frozen=True)
class Groups:
    """Clusters numbered by size, largest first. `facts` are the method's own figures."""

    labels: Labels
    centres: Floats
    facts: dict[str, float] = field(default_factory=dict)
    confidence: Floats | None = None
    weights: Array | None = None

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels, self.weights, len(self.centres)).astype(np.int64)


def find_groups(
    values: Array, recipe: Recipe, weights: Array | None = None, progress: Progress = no_progress
) -> Groups:
    """At most k clusters: those that get no rows are left out."""
    rows = LocalRows(values, weights)
    if recipe.k > rows.count:
        raise ValueError(f"cannot make {recipe.k:,} clusters from {rows.count:,} rows")
    if recipe.pca is not None:
        return _after_pca(rows, recipe, progress)
    groups = replace(_METHODS[recipe.method](rows, recipe, progress), weights=weights)
    sizes = groups.sizes
    order = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(order).astype(np.int32)
    centres = rows.units.from_working(groups.centres[order[: np.count_nonzero(sizes)]])
    return replace(groups, labels=numbers[groups.labels], centres=centres)


def _after_pca(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.pca import fit_pca
    from covey.rows.blocks import CentredBlocks

    assert recipe.pca is not None
    if recipe.pca > min(rows.count, rows.columns):
        raise ValueError(
            f"cannot take {recipe.pca:,} principal components from "
            f"{rows.count:,} rows of {rows.columns:,} columns"
        )
    progress("Finding components", 0, None)
    blocks = CentredBlocks(rows)
    pca = fit_pca(blocks, recipe.pca)
    scores = rows.units.from_working(blocks.projected(pca.components, np.float64, np.float64))
    groups = find_groups(scores, replace(recipe, pca=None), progress=progress)
    kept = float(pca.variances.sum() / pca.total_variance) if pca.total_variance else 1.0
    return replace(
        groups,
        centres=rows.units.from_working(pca.mean) + groups.centres @ pca.components,
        facts={**groups.facts, "variance_kept": kept},
    )


def _kmeans(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    watcher = Watcher(
        on_seed=lambda seeds: progress("Seeding", seeds, recipe.k),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    fit = fit_kmeans(rows, recipe.k, np.random.default_rng(recipe.seed), watcher=watcher)
    facts = {"inertia": float(rows.units.inertia(fit.inertia)), "iterations": len(fit.history)}
    return Groups(fit.labels, fit.centres, facts)


def _mixture(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.mixture.fit import fit_mixture

    progress("Trying starts", 0, None)
    fit = fit_mixture(
        rows,
        recipe.k,
        np.random.default_rng(recipe.seed),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    labels, confidence = rows.likeliest(fit.mixture.gaussians)
    score = rows.units.log_density(float(fit.scores[-1]), rows.columns)
    facts = {
        "log_likelihood": score * rows.weighted_sum(np.ones(rows.count)),
        "iterations": len(fit.scores) - 1,
        "converged": fit.converged,
    }
    return Groups(labels, fit.mixture.means, facts, confidence)


_METHODS = {"kmeans": _kmeans, "gmm": _mixture}
