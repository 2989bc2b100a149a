"""Fills in whatever a recipe leaves open, runs it, and says why in plain words."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from covey._cached import cached_property
from covey._types import Array
from covey.choose.auto import FEWEST_ROWS, Structure, Verdict, are_separated, find_structure
from covey.choose.eps import choose_eps
from covey.choose.k import kmeans_sweep, mixture_sweep
from covey.choose.view import View
from covey.grouping import DEFAULT_MIN_SAMPLES, cluster_means, find_groups
from covey.groups import Groups, Progress, Recipe, Reduction, no_progress
from covey.metrics import purity
from covey.rows.local import LocalRows

# The settings besides k that each method takes. With "auto", those given imply the method.
SETTINGS = {
    "kmeans": (),
    "gmm": (),
    "dbscan": ("eps", "min_samples"),
    "hdbscan": ("min_samples", "min_cluster_size"),
    "spectral": (),
}
_LEAST = {"k": 1, "min_samples": 1, "min_cluster_size": 2, "pca": 1, "seed": 0}
_ROWS_PER_CLUSTER = 100  # sets HDBSCAN's least cluster size, within these bounds:
_LEAST_SIZES = (10, 1000)
_HDBSCAN_SAMPLES = 10
_MOST_COMPONENTS = 24
_SAME = 0.998
_FEW_COLUMNS = 20  # the search for structure sees them all

_VERDICTS = {
    "separated": "The rows thin out clearly between every two of them.",
    "overlapping": "Some run into each other with no gap, so they may be parts of one cloud.",
    "none": "The rows form one cloud, so these are slices of it and not natural groups.",
}


@dataclass(frozen=True)
class Decision:
    """`recipe` repeats it with nothing left to choose, unless its method is "auto"."""

    groups: Groups
    recipe: Recipe
    method: str
    verdict: Verdict
    reason: str
    sampled: int  # the rows that choices were made on
    is_one_cloud: bool = False  # by the rows' own structure, whatever was asked for


def decide(values: Array, recipe: Recipe, progress: Progress = no_progress) -> Decision:
    recipe = checked(recipe)
    if recipe.pca is None:
        return Decider(values, recipe.seed, progress).decide(recipe)
    progress("Finding components", 0, None)
    reduction = Reduction.of(values, recipe.pca)
    decision = decide(reduction.scores, recipe.for_scores(), progress)
    return replace(
        decision,
        groups=reduction.restored(decision.groups),
        recipe=replace(decision.recipe, pca=recipe.pca),
    )


def checked(recipe: Recipe) -> Recipe:
    """The recipe, with the method that its settings imply."""
    if recipe.method not in ("auto", *SETTINGS):
        raise ValueError(
            f"method must be auto or one of {', '.join(SETTINGS)}, not {recipe.method!r}"
        )
    for name, least in _LEAST.items():
        value = getattr(recipe, name)
        if value is not None and (not isinstance(value, Integral) or value < least):
            raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
    if recipe.eps is not None and not (isinstance(recipe.eps, Real) and 0 < recipe.eps < math.inf):
        raise ValueError(f"eps must be a number above 0, not {recipe.eps!r}")

    given = [name for name in ("eps", "min_cluster_size", "min_samples") if getattr(recipe, name)]
    if recipe.method == "auto" and given:
        recipe = replace(recipe, method="hdbscan" if given[0] == "min_cluster_size" else "dbscan")
    for name in given:
        if name not in SETTINGS[recipe.method]:
            takers = " and ".join(method for method, names in SETTINGS.items() if name in names)
            raise ValueError(f"{name} does not apply to {recipe.method}; it is for {takers}")
        if recipe.k and name != "min_samples":
            raise ValueError(f"{name} settles the number of clusters; give either it or k")
    return recipe


class Decider:
    """Decides for one set of rows, and keeps what it learns of them between recipes."""

    def __init__(self, values: Array, seed: int, progress: Progress = no_progress) -> None:
        self._values, self._seed, self._progress = values, seed, progress
        self._rows = LocalRows(values)

    @cached_property
    def _view(self) -> View | None:
        """None where there is too little to judge."""
        rows = self._rows
        if rows.count < FEWEST_ROWS or (rows.low == rows.high).all():
            return None
        return View(rows, np.random.default_rng(self._seed))

    @cached_property
    def structure(self) -> Structure | None:
        return self._structure_of(None)

    def _structure_of(self, k: int | None) -> Structure | None:
        self._progress("Looking for groups", 0, None)
        if self._view is None:
            return None
        return find_structure(self._view, np.random.default_rng(self._seed), k)

    def decide(self, recipe: Recipe) -> Decision:
        if (recipe.k or 1) > self._rows.count:
            raise ValueError(f"cannot make {recipe.k:,} clusters from {self._rows.count:,} rows")
        if recipe.method == "auto" and (decision := self._automatic(recipe)):
            return decision
        recipe, why = self.settled(recipe)
        groups = find_groups(self._values, recipe, progress=self._progress)
        verdict = self.verdict_on(groups)
        if len(groups.centres) > 1:
            told = _VERDICTS[verdict] if self._view else "There are too few rows to judge them."
            why = f"{why} {told}"
        elif self.structure and self.structure.k > 1:
            why += f" Left to itself, covey finds {self.structure.k} groups here."
        if len(groups.centres) < (recipe.k or 0):
            why += f" Only {len(groups.centres)} got any rows, as too few rows differ."
        is_one_cloud = verdict == "none" and not (self.structure and self.structure.k > 1)
        return Decision(groups, recipe, recipe.method, verdict, why, self._sampled, is_one_cloud)

    @property
    def _sampled(self) -> int:
        return self._view.size if self._view else self._rows.count

    def _automatic(self, recipe: Recipe) -> Decision | None:
        structure = self._structure_of(recipe.k) if recipe.k else self.structure
        if structure is None or structure.k == 1:
            return None
        self._progress("Labelling", 0, None)
        labels, confidence = structure.model.label(self._values)
        centres = cluster_means(self._values, labels)
        centres = np.pad(centres, [(0, structure.k - len(centres)), (0, 0)])
        groups = Groups(labels, centres, structure.model, {}, confidence).by_size()
        if len(groups.centres) != (recipe.k or max(len(groups.centres), 2)):
            return None
        return Decision(
            groups, recipe, structure.method, structure.verdict, structure.reason, self._sampled
        )

    def settled(self, recipe: Recipe) -> tuple[Recipe, str]:
        """The recipe with nothing left open, and a sentence on how that was done."""
        if recipe.method == "dbscan":
            return self._settled_dbscan(recipe)
        if recipe.method == "hdbscan":
            return self._settled_hdbscan(recipe)
        if recipe.method == "spectral":
            return self._settled_spectral(recipe)
        method = "gmm" if recipe.method == "gmm" else "kmeans"
        if recipe.k:
            name = "A Gaussian mixture" if method == "gmm" else "K-means"
            return replace(recipe, method=method), f"{name} was fitted with k={recipe.k}, as asked."
        structure = self.structure
        if structure is None:
            return replace(
                recipe, method=method, k=1
            ), "There are too few distinct rows to look for groups in."
        if structure.k == 1 or recipe.method == "auto":
            return replace(recipe, method=method, k=1), structure.reason
        self._progress("Choosing k", 0, None)
        most = structure.k + max(5, structure.k // 2)
        if method == "gmm":
            # A curved group takes many components, so look further while the best is near the end.
            while (k := mixture_sweep(self._values, most, seed=self._seed).best_bic) > most - 3:
                if most >= _MOST_COMPONENTS:
                    break
                most *= 2
            return replace(
                recipe, k=k
            ), f"Of mixtures with up to {most} components, {k} had the best BIC."
        k = kmeans_sweep(self._values, most, seed=self._seed).elbow
        return replace(recipe, k=k), f"The inertia of k-means has its elbow at k={k}."

    def _settled_spectral(self, recipe: Recipe) -> tuple[Recipe, str]:
        cut = "A graph of nearest neighbours was cut"
        if recipe.k:
            return recipe, f"{cut} with k={recipe.k}, as asked."
        if (structure := self.structure) is None:
            return replace(recipe, k=1), "There are too few distinct rows to look for groups in."
        if self._rows.columns <= _FEW_COLUMNS:
            return replace(recipe, k=structure.k), structure.reason
        return recipe, f"{cut} where its eigenvalues fall most, which is only a rough guide to k."

    def _settled_dbscan(self, recipe: Recipe) -> tuple[Recipe, str]:
        if recipe.eps:
            return recipe, f"DBSCAN was run with eps {recipe.spoken(recipe.eps):g}, as asked."
        needed = recipe.min_samples or DEFAULT_MIN_SAMPLES
        if self._rows.count <= needed:
            raise ValueError(
                f"there are only {self._rows.count} rows; choosing eps takes over {needed}"
            )
        self._progress("Choosing eps", 0, None)
        choice = choose_eps(self._values, needed, k=recipe.k)
        low, high, eps = map(recipe.spoken, (*choice.plateau, choice.eps))
        why = (
            f"DBSCAN keeps {choice.clusters} main clusters for eps from {low:.3g} to {high:.3g}"
            if choice.clusters > 1
            else "DBSCAN keeps no set of several clusters over a wide range of eps"
        )
        return replace(recipe, eps=choice.eps, k=None), f"{why}, so eps is {eps:.3g}."

    def _settled_hdbscan(self, recipe: Recipe) -> tuple[Recipe, str]:
        count = self._rows.count
        if not recipe.min_cluster_size:
            size = min(int(np.clip(count // _ROWS_PER_CLUSTER, *_LEAST_SIZES)), max(count // 4, 2))
            min_samples = recipe.min_samples or min(size, _HDBSCAN_SAMPLES)
            recipe = replace(
                recipe, min_samples=min_samples, min_cluster_size=None if recipe.k else size
            )
        if recipe.k:
            return recipe, f"HDBSCAN's least cluster size was set to give k={recipe.k}, as asked."
        return (
            recipe,
            f"HDBSCAN kept the longest-lived clusters of at least {recipe.min_cluster_size} rows.",
        )

    def verdict_on(self, groups: Groups) -> Verdict:
        if len(groups.centres) < 2 or self._view is None:
            return "none"
        self._progress("Judging the clusters", 0, None)
        if are_separated(self._view, groups.labels[self._view.sampled]):
            return "separated"
        if self.structure is None or self.structure.k == 1:
            return "none"
        if self.structure.verdict == "separated":  # curved groups, which a straight look misses
            own = self.structure.model.label(self._values[self._view.sampled])[0]
            both = (own >= 0) & (groups.labels[self._view.sampled] >= 0)
            if both.any() and purity(groups.labels[self._view.sampled][both], own[both]) > _SAME:
                return "separated"
        return "overlapping"
