"""Runs one method with settled parameters, without the cost of importing scikit-learn."""

from dataclasses import replace

import numpy as np

from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import NOISE, fit_dbscan
from covey.algorithms.kmeans import KMeansFit, Watcher, fit_kmeans
from covey.groups import Groups, Progress, Recipe, Reduction, no_progress
from covey.models import (
    LikeliestGroup,
    NearestAnchor,
    NearestCentre,
)
from covey.neighbours.search import CoordinateNeighbours
from covey.rows.local import LocalRows
from covey.rows.protocols import Gaussians, Rows

DEFAULT_MIN_SAMPLES = 5
# Small tables have many near-equal optima, and several runs cost them nothing.
_SMALL_RUNS, _SMALL_WORK = 8, 100_000


def find_groups(
    values: Array, recipe: Recipe, weights: Array | None = None, progress: Progress = no_progress
) -> Groups:
    """The recipe's clusters, largest first."""
    if recipe.pca is not None:
        progress("Finding components", 0, None)
        reduction = Reduction.of(values, recipe.pca)
        groups = find_groups(reduction.scores, recipe.for_scores(), progress=progress)
        return reduction.restored(groups)
    rows = LocalRows(values, weights, on_sphere=recipe.on_sphere and recipe.method == "kmeans")
    if (recipe.k or 1) > rows.count:
        raise ValueError(f"cannot make {recipe.k:,} clusters from {rows.count:,} rows")
    return replace(
        _METHODS[recipe.method](values, rows, recipe, progress), weights=weights
    ).by_size()


def cluster_means(values: Array, labels: Labels, weights: Floats | None = None) -> Floats:
    """The mean of each label from 0 up; the first row where a label has none."""
    bins, origin = labels + 1, values[0].astype(np.float64)
    shares = (1 if weights is None else weights) / np.bincount(bins, weights).take(bins)
    offsets = [
        np.bincount(bins, (column - start) * shares)[1:]
        for column, start in zip(values.T, origin, strict=True)
    ]
    return origin + np.column_stack(offsets)


def _kmeans(values: Array, rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    return fitted_kmeans(rows, recipe, progress)


def fitted_kmeans(rows: Rows, recipe: Recipe, progress: Progress) -> Groups:
    assert recipe.k is not None
    watcher = Watcher(
        on_seed=lambda seeds: progress("Seeding", seeds, recipe.k),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    runs = kmeans_runs(rows, recipe.k)
    fit = fit_kmeans(rows, recipe.k, np.random.default_rng(recipe.seed), runs=runs, watcher=watcher)
    return kmeans_groups(rows, fit)


def kmeans_runs(rows: Rows, k: int) -> int:
    return _SMALL_RUNS if rows.count * rows.columns * k < _SMALL_WORK else 1


def kmeans_groups(rows: Rows, fit: KMeansFit) -> Groups:
    inertia = float(rows.units.inertia(fit.inertia)) / (1 + rows.on_sphere)
    facts = {"inertia": inertia, "iterations": len(fit.history)}
    used = fit.weights > 0
    centres = rows.units.from_working(fit.centres[used])
    labels = fit.labels if used.all() else (used.cumsum(dtype=np.int32) - 1)[fit.labels]
    return Groups(labels, centres, NearestCentre(centres), facts)


def _mixture(values: Array, rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    gaussians, model, facts = fitted_mixture(rows, recipe, progress)
    labels, confidence = rows.likeliest(gaussians)
    return Groups(labels, model.means, model, facts, confidence)


def fitted_mixture(
    rows: Rows, recipe: Recipe, progress: Progress
) -> tuple[Gaussians, LikeliestGroup, dict[str, float]]:
    """The components in working units, the model that they make, and its figures."""
    from covey.algorithms.mixture.fit import fit_mixture

    assert recipe.k is not None
    progress("Trying starts", 0, None)
    fit = fit_mixture(
        rows,
        recipe.k,
        np.random.default_rng(recipe.seed),
        on_step=lambda run, iteration, state: progress("Clustering", iteration, None),
    )
    model = LikeliestGroup.of(fit.mixture.gaussians, rows.units)
    score = rows.units.log_density(float(fit.scores[-1]), rows.columns)
    facts = {
        "log_likelihood": score * float(np.ldexp(rows.total_weight, -rows.units.weight)),
        "iterations": len(fit.scores) - 1,
        "converged": fit.converged,
    }
    return fit.mixture.gaussians, model, facts


def _dbscan(values: Array, rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    assert recipe.eps is not None
    progress("Finding neighbours", 0, None)
    min_samples = recipe.min_samples or DEFAULT_MIN_SAMPLES
    weights = None if rows.weights is None else np.ldexp(rows.weights, -rows.units.weight)
    fit = fit_dbscan(CoordinateNeighbours(values, "euclidean"), recipe.eps, min_samples, weights)
    confidence, border = fit.core.astype(np.float64), ~fit.core & (fit.labels != NOISE)
    reaches = np.full(fit.labels.max() + 1, recipe.eps)
    model = NearestAnchor(values[fit.core], fit.labels[fit.core], confidence[fit.core], reaches)
    if border.any():
        confidence[border] = model.label(values[border])[1]
    eps = float(f"{recipe.spoken(recipe.eps):.15g}") if recipe.on_sphere else recipe.eps
    facts = {"eps": eps, "min_samples": min_samples, "core": int(fit.core.sum())}
    return Groups(fit.labels, cluster_means(values, fit.labels, weights), model, facts, confidence)


def _hdbscan(values: Array, rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.hdbscan import Selection, fit_hdbscan, selection_for

    size = recipe.min_cluster_size or DEFAULT_MIN_SAMPLES
    min_samples = recipe.min_samples or size
    if rows.count < (needed := max(min_samples, 2)):
        raise ValueError(f"there are only {rows.count:,} rows, but density is read from {needed:,}")
    progress("Finding neighbours", 0, None)
    tree = CoordinateNeighbours(values, "euclidean").spanning_tree(min_samples, alpha=1)
    selection = selection_for(tree, recipe.k) if recipe.k else Selection(size)
    fit = fit_hdbscan(tree, selection)
    model = NearestAnchor(values.copy(), fit.labels, fit.probabilities, fit.reaches)
    facts = {"min_cluster_size": selection.min_cluster_size, "min_samples": min_samples}
    return Groups(
        fit.labels, cluster_means(values, fit.labels), model, dict(facts), fit.probabilities
    )


def _spectral(values: Array, rows: LocalRows, recipe: Recipe, progress: Progress) -> Groups:
    from covey.algorithms.spectral import fit_spectral, neighbour_count, neighbour_graph

    distinct = rows.matrix.distinct(rows.count)
    assert distinct is not None
    firsts, kinds = distinct
    points, facts, usual = values[firsts], {}, np.inf
    labels: Labels = np.arange(len(points), dtype=np.int32)
    confidence: Floats = np.ones(len(points))
    if len(points) > (recipe.k or 1):
        progress("Finding neighbours", 0, None)
        each = neighbour_count(len(points), rows.columns, recipe.k)
        nearest = CoordinateNeighbours(points, "euclidean").k_nearest(each + 1)[:, 1:]
        graph, known = neighbour_graph(nearest), rows.take(firsts)
        steps = np.linalg.norm(known - known[nearest[:, 0]], axis=1)
        usual = rows.units.from_working(float(np.quantile(steps, 0.95)))
        progress("Cutting the graph", 0, None)
        fit = fit_spectral(graph, known, recipe.k, np.random.default_rng(recipe.seed))
        labels, confidence, facts = fit.labels, fit.agreement, {"neighbours": each, "cut": fit.cut}
    reaches = np.full(labels.max() + 1, np.inf)
    if (left := labels == NOISE).any():
        rest = NearestAnchor(points[~left], labels[~left], confidence[~left], reaches, usual=usual)
        labels[left], confidence[left] = rest.label(points[left])
    model, labels = NearestAnchor(points, labels, confidence, reaches, usual=usual), labels[kinds]
    return Groups(labels, cluster_means(values, labels), model, facts, confidence[kinds])


_METHODS = {
    "kmeans": _kmeans,
    "gmm": _mixture,
    "dbscan": _dbscan,
    "hdbscan": _hdbscan,
    "spectral": _spectral,
}
