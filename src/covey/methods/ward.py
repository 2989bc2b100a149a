"""Ward's agglomerative clustering."""

import math
from dataclasses import replace

import numpy as np

from covey._types import Floats, Labels
from covey.algorithms.hierarchy.tree import Leaves, cut_distinct
from covey.algorithms.hierarchy.ward import ward_linkage, ward_merges
from covey.choose.problem import Problem
from covey.methods.base import Method
from covey.model.fit import Fit, cluster_means
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres
from covey.neighbours.search import FEW_COLUMNS
from covey.options import FitParams
from covey.rows.local import LocalRows

# In many columns, every row may have to meet every leaf. This bounds rows x leaves x columns.
_MOST_WORK = 3 * 10**11
_LEAST_LEAVES, _LEAVES_PER_CLUSTER = 2000, 4


class Ward(Method):
    title = "Ward"

    def resolve(self, problem: Problem, params: FitParams) -> tuple[FitParams, str]:
        k = params.k or problem.natural_k
        if not params.k and k == 1:
            return replace(params, k=1), problem.natural_reason
        source = "as asked" if params.k else "the number of groups found"
        why = f"Ward's tree was cut at k={k}, {source}."
        if leaves := _affordable_leaves(problem.rows, k):
            why += f" So many wide rows were first gathered into {leaves:,} small groups."
        return replace(params, k=k), why

    def fit(self, problem: Problem, params: FitParams) -> Fit:
        assert params.k is not None
        values, facts = problem.values, {}
        if leaves := _affordable_leaves(problem.rows, params.k):
            tree, facts["leaves"] = _gathered_linkage(problem, leaves, params.seed), float(leaves)
        else:
            tree = ward_linkage(problem.rows, problem.progress)
        labels = cut_distinct(tree, params.k)
        centres = cluster_means(values, labels, problem.weights)
        # As for k-means, and under a half where another cluster's centre is the nearest.
        nearest, margins = Centres(centres).predict(values)
        confidence = np.where(nearest == labels, margins, 1 - margins)
        reaches, usual = np.full(len(centres), np.inf), _radius(problem.rows, centres, labels)
        anchors = Anchors.by_cluster(values.copy(), labels, confidence, reaches, usual)
        return Fit(labels, centres, Model.of(anchors), facts, confidence, linkage=tree)


def _affordable_leaves(rows: LocalRows, k: int) -> int | None:
    """How many groups to gather the rows into, or None if each distinct row can be a leaf."""
    least = max(_LEAST_LEAVES, _LEAVES_PER_CLUSTER * k)
    most = max(math.isqrt(_MOST_WORK // rows.columns), least)
    if rows.columns <= FEW_COLUMNS or rows.count <= most or rows.matrix.distinct(most) is not None:
        return None
    return max(_MOST_WORK // (rows.count * rows.columns), least)


def _gathered_linkage(problem: Problem, count: int, seed: int) -> Floats:
    """The tree after each row has joined the nearest of so many sampled rows."""
    rows = problem.rows
    problem.progress("Gathering rows", 0, None)
    distinct = Leaves.distinct(rows).firsts
    drawn = np.random.default_rng(seed).choice(distinct, count, replace=False)
    nearest = rows.nearest(rows.take(drawn))
    leaves = Leaves(*np.unique(nearest, return_index=True, return_inverse=True)[1:])
    means = cluster_means(problem.values, leaves.of_row, problem.weights)
    merges = ward_merges(LocalRows(means, leaves.weights(problem.weights)), problem.progress)
    return leaves.with_rows(merges).as_linkage(rows.count)


def _radius(rows: LocalRows, centres: Floats, labels: Labels) -> float:
    """The distance from its centre that few rows exceed."""
    squares = rows.matrix.squares_to(0, rows.units.to_working(centres), labels)
    return float(rows.units.from_working(math.sqrt(np.quantile(squares, 0.95))))


METHOD = Ward()
