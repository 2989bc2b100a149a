"""When the search for a mixture's start, and EM after it, may stop early."""

import numpy as np
import pytest
from samples import groups, same_partition
from sklearn import mixture

from covey import GaussianMixture
from covey.algorithms.mixture.evident import is_evident
from covey.algorithms.mixture.search import Candidate, Search
from covey.algorithms.mixture.summary import Summary
from covey.rows.local import LocalRows


def passes(X, rng, partition, kind="full"):
    summary = Summary(LocalRows(X), 2, rng)
    labels = partition(summary.points).astype(int)
    model = summary.mixture_of(labels, 2, kind, summary.safeguards(kind).floor)
    return is_evident(summary, labels, model, rng)


def by_side(points):
    return points[:, 0] > 0


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_only_groups_that_are_apart_and_single_are_evident(rng, kind):
    assert passes(groups(rng, [[-6, 0], [6, 0]])[0], rng, by_side, kind)
    assert not passes(rng.standard_normal((400, 2)), rng, by_side, kind)
    assert not passes(rng.uniform(-1, 1, (400, 2)), rng, by_side, kind)
    for sizes in ([100, 100, 100], [100, 100, 10]):
        three = groups(rng, [[-40, 0], [40, 0], [47, 7]], size=sizes)[0]
        assert not passes(three, rng, by_side, kind)


def test_long_groups_are_not_evident_to_round_components(rng):
    X = groups(rng, [[-20, 0, 0], [20, 0, 0]])[0] * [1, 5, 1]
    assert passes(X, rng, by_side, "full")
    assert not passes(X, rng, by_side, "spherical")


def test_a_search_by_regions_mends_a_local_optimum(rng):
    X, truth = groups(rng, 12 * np.arange(6)[:, None] * [1, 0], size=1500)
    summary = Summary(LocalRows(X), 6, rng)
    search = Search(summary, 6, "full", summary.safeguards("full"), rng)
    # The first group is halved, and the next two are joined.
    stuck = search._mixture_of(np.digitize(summary.points[:, 0], [0, 6, 30, 42, 54]))
    mended = search._searched_by_regions(Candidate(-np.inf, -np.inf, stuck)).mixture
    assert same_partition(LocalRows(X).likeliest(mended.gaussians)[0], truth)


def test_em_does_not_crawl_through_one_cloud(rng):
    X = rng.standard_normal((5000, 6))
    model = GaussianMixture(6, random_state=0).fit(X)
    assert model.converged_
    assert model.n_iter_ < 60
    assert model.score(X) > mixture.GaussianMixture(6, random_state=0).fit(X).score(X)
