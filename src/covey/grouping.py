"""Groups the rows of an array for the commands, without the cost of importing scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import fit_dbscan
from covey.algorithms.kmeans import Watcher, fit_kmeans
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.blocks import CentredBlocks
from covey.rows.local import LocalRows

# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Recipe:
    """How to cluster. Each method reads only its own settings."""

    method: str
    k: int = 1
    seed: int = 0
    pca: int | None = None  # cluster this many principal components instead of the columns
    eps: float = 0.5
    min_samples: int | None = None
    min_cluster_size: int = 5


@dataclass(frozen=True)
class Groups:
    """Clusters numbered by size, largest first; noise is -1. `facts` are the method's own figures."""

    labels: Labels
    centres: Floats
    facts: dict[str, float] = field(default_factory=dict)
    confidence: Floats | None = None
    weights: Array | None = None

    @property
    def sizes(self) -> Array:
        return np.bincount(self.labels + 1, self.weights, len(self.centres) + 1)[1:].astype(
            np.int64
        )


def find_groups(
    values: Array, recipe: Recipe, weights: Array | None = None, progress: Progress = no_progress
) -> Groups:
    """Clusters that get no rows are left out."""
    rows = LocalRows(values, weights)
    if recipe.k > rows.count:
        raise ValueError(f"cannot make {recipe.k:,} clusters from {rows.count:,} rows")
    if recipe.pca is not None:
        return _after_pca(rows, recipe, progress)
    groups = replace(_METHODS[recipe.method](rows, recipe, progress), weights=weights)
    sizes = groups.sizes
    order = np.argsort(-sizes, kind="stable")
    numbers = np.append(np.argsort(order), -1).astype(np.int32)
    centres = rows.units.from_working(groups.centres[order[: np.count_nonzero(sizes)]])
    return replace(groups, labels=numbers[groups.labels], centres=centres)


def _after_pca(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.pca import fit_pca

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


def _dbscan(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    progress("Finding neighbours", 0, None)
    neighbours = CoordinateNeighbours(rows.values, "euclidean")
    fit = fit_dbscan(neighbours, rows.units.to_working(recipe.eps), recipe.min_samples or 5)
    return Groups(fit.labels, _means(rows, fit.labels), {"core": int(fit.core.sum())})


def _hdbscan(rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.hdbscan import Selection, fit_hdbscan

    min_samples = recipe.min_samples or recipe.min_cluster_size
    if rows.count < max(min_samples, 2):
        raise ValueError(
            f"there are only {rows.count:,} rows, but density is read from {max(min_samples, 2):,}"
        )
    progress("Finding neighbours", 0, None)
    tree = CoordinateNeighbours(rows.values, "euclidean").spanning_tree(min_samples, alpha=1)
    fit = fit_hdbscan(tree, Selection(recipe.min_cluster_size))
    return Groups(fit.labels, _means(rows, fit.labels), confidence=fit.probabilities)


def _means(rows: LocalRows, labels: Labels) -> Floats:
    bins = labels + 1
    sums = [
        np.bincount(bins, column - origin)[1:]
        for column, origin in zip(rows.values.T, rows.origin, strict=True)
    ]
    return rows.origin + np.column_stack(sums) / np.bincount(bins)[1:, None]


_METHODS = {"kmeans": _kmeans, "gmm": _mixture, "dbscan": _dbscan, "hdbscan": _hdbscan}
