"""Agglomerative clustering, against SciPy's trees and scikit-learn's estimator."""

import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import haversine_distances
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

from covey import AgglomerativeClustering, _memory
from covey.algorithms.hierarchy.ward import ward_linkage
from covey.rows.local import LocalRows

pytestmark = pytest.mark.kernels

LINKAGES = ["ward", "average", "complete", "single"]
PAIRWISE = LINKAGES[1:]


def tree_of(X, rule="ward", **parameters):
    return AgglomerativeClustering(1, linkage=rule, **parameters).fit(X).linkage_


def groups(seed, rows, columns):
    rng = np.random.default_rng(seed)
    own = rng.integers(5, size=rows)
    spreads = rng.lognormal(size=(5, 1))[own]
    return rng.normal(0, 4, (5, columns))[own] + spreads * rng.normal(size=(rows, columns))


def assert_same_tree(found, expected):
    np.testing.assert_array_equal(found[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(found[:, 2], expected[:, 2], rtol=1e-10)


def assert_greedy(X, tree, rule):
    """Each merge is at its height, and no cheaper one was open. That allows any order of ties."""
    gaps, sizes = squareform(pdist(X)), np.ones(len(X))
    np.fill_diagonal(gaps, np.inf)
    places = list(range(len(X)))
    for first, second, height, size in tree:
        a, b = places[int(first)], places[int(second)]
        assert max(abs(gaps[a, b] - height), height - gaps.min()) <= 1e-9 * height
        pair, weights = gaps[[a, b]], sizes[[a, b], None]
        if rule == "ward":
            squares = ((weights + sizes) * pair**2).sum(axis=0) - sizes * height**2
            merged = np.sqrt(squares / (size + sizes))
        elif rule == "average":
            merged = (weights * pair).sum(axis=0) / size
        else:
            merged = pair.min(axis=0) if rule == "single" else pair.max(axis=0)
        gaps[a], gaps[:, a], sizes[a] = merged, merged, size
        gaps[b] = gaps[:, b] = gaps[a, a] = np.inf
        places.append(a)


@pytest.mark.parametrize("rule", LINKAGES)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.integers(2, 60) | st.integers(600, 1500),
    st.sampled_from([1, 2, 3, 5, 8, 20, 70]),
)
def test_the_tree_is_scipys(rule, seed, rows, columns):
    X = groups(seed, rows, columns)
    assert_same_tree(tree_of(X, rule), linkage(X, rule))


@pytest.mark.parametrize("rule", LINKAGES)
@pytest.mark.parametrize(("columns", "values"), [(2, 40), (3, 12), (12, 2)])
def test_ties_are_broken_validly_whatever_the_order_and_threads(rng, rule, columns, values):
    X = rng.integers(values, size=(900, columns)).astype(float)
    model = AgglomerativeClustering(40, linkage=rule).fit(X)
    assert is_valid_linkage(model.linkage_)
    assert_greedy(X, model.linkage_, rule)
    with threadpool_limits(1):
        np.testing.assert_array_equal(tree_of(X, rule), model.linkage_)
    order = rng.permutation(len(X))
    shuffled = AgglomerativeClustering(40, linkage=rule).fit_predict(X[order])
    assert adjusted_rand_score(shuffled, model.labels_[order]) == 1


@pytest.mark.parametrize("rule", LINKAGES)
@pytest.mark.parametrize("shape", [(50, 2), (900, 2), (900, 9)])
def test_far_from_the_origin_and_in_extreme_units(rng, rule, shape):
    X = rng.normal(size=shape)
    expected = linkage(X, rule)
    for factor in (2.0**-1000, 2.0**-150, 2.0**150, 2.0**1000):
        assert_same_tree(tree_of(X * factor, rule), expected * [1, 1, factor, 1])
    # No one shift brings both halves near the origin.
    for far in (X + 1e9, X + np.where(np.arange(len(X)) % 2, 1e9, -1e9)[:, None]):
        found, expected = tree_of(far, rule), linkage(far, rule)
        np.testing.assert_allclose(found[:, 2], expected[:, 2], rtol=1e-11)


@pytest.mark.parametrize("columns", [1, 10])
def test_ward_where_few_rows_choose_each_other(rng, columns):
    chain = 1.005 ** np.arange(2500)[:, None] * np.ones(columns)
    X = np.vstack([chain, rng.normal(-9, 1, (40, columns)), rng.normal(-9e6, 1, (40, columns))])
    assert_same_tree(tree_of(X), linkage(X, "ward"))


def test_long_chains_grids_and_copies_finish():
    """At a full pass for each merge, any of these would take minutes."""
    chain = 1.0001 ** np.arange(60_000)[:, None]
    grid = np.indices((250, 250)).reshape(2, -1).T
    for X in (chain, grid, np.arange(100_000)[:, None] % 3):
        total = np.square(X - X.mean(axis=0)).sum()
        assert np.square(tree_of(X)[:, 2]).sum() / 2 == pytest.approx(total)


@pytest.mark.parametrize("columns", [2, 12])
@pytest.mark.parametrize("scale", [1, 2.0**-200, 2.0**101])
def test_weights_act_as_repeated_rows(rng, columns, scale):
    X, copies = groups(0, 800, columns), rng.choice([1, 1, 1, 2, 9], 800)
    expected = linkage(np.repeat(X, copies, axis=0), "ward")[-799:, 2]
    found = ward_linkage(LocalRows(X, copies * scale))[:, 2]
    np.testing.assert_allclose(found, expected * scale**0.5, rtol=1e-10)


@pytest.mark.parametrize("rows", [300, 900])
@pytest.mark.parametrize("columns", [2, 12])
def test_rows_of_slight_weight_leave_the_others_tree_alone(rng, rows, columns):
    X, weights = groups(0, rows, columns), 10.0 ** rng.uniform(-300, -40, rows)
    weights[::3] = 1
    found = ward_linkage(LocalRows(X, weights))[:, 2]
    np.testing.assert_allclose(found[found > 1e-15], linkage(X[::3], "ward")[:, 2], rtol=1e-10)


@pytest.mark.parametrize("rule", PAIRWISE)
@pytest.mark.parametrize("rows", [40, 520])
@pytest.mark.parametrize("metric", ["l1", "cosine", "chebyshev", "seuclidean", "mahalanobis"])
def test_other_metrics(rule, rows, metric):
    X = groups(1, rows, 4)
    model = AgglomerativeClustering(4, linkage=rule, metric=metric).fit(X)
    expected = linkage(X, rule, "cityblock" if metric == "l1" else metric)
    np.testing.assert_allclose(model.linkage_, expected, rtol=1e-7)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("rule", PAIRWISE)
def test_haversine(rng, rule):
    places = rng.uniform(-1.5, 1.5, (550, 2))
    expected = linkage(squareform(haversine_distances(places), checks=False), rule)
    assert_same_tree(tree_of(places, rule, metric="haversine"), expected)


@pytest.mark.parametrize("rule", PAIRWISE)
def test_given_distances_are_read_above_the_diagonal_and_left_alone(rule):
    X, new = groups(2, 1600, 3), groups(2, 20, 3)
    plain = AgglomerativeClustering(5, linkage=rule).fit(X)
    upper = np.triu(cdist(X, X))
    upper.flags.writeable = False
    model = AgglomerativeClustering(5, linkage=rule, metric="precomputed").fit(upper)
    assert_same_tree(model.linkage_, plain.linkage_)
    np.testing.assert_array_equal(model.predict(cdist(new, X)), plain.predict(new))
    model.set_params(metric=pairwise_distances).fit(X)
    np.testing.assert_array_equal(model.predict(new), plain.predict(new))


def assert_as_scikit_learn(X, **parameters):
    ours = AgglomerativeClustering(**parameters).fit(X)
    other = theirs.AgglomerativeClustering(**parameters).fit(X)
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_"):
        assert getattr(ours, name) == getattr(other, name)
    assert hasattr(ours, "distances_") == hasattr(other, "distances_")
    if hasattr(other, "distances_"):
        np.testing.assert_allclose(ours.distances_, other.distances_, rtol=1e-7)
    np.testing.assert_array_equal(ours.children_, np.sort(other.children_))
    assert adjusted_rand_score(ours.labels_, other.labels_) == 1
    if parameters["linkage"] != "single":  # whose two children scikit-learn leaves in any order
        np.testing.assert_array_equal(ours.labels_, other.labels_)


CUTS = [
    {"n_clusters": 1},
    {"n_clusters": 7, "compute_distances": True},
    {"n_clusters": 7, "compute_distances": True, "compute_full_tree": False},
    {"n_clusters": 110},
    {"n_clusters": None, "distance_threshold": 3.0},
]


@pytest.mark.parametrize("rule", LINKAGES)
@pytest.mark.parametrize("cut", CUTS)
def test_attributes_are_scikit_learns(rule, cut):
    X = groups(3, 120, 3)
    assert_as_scikit_learn(X, linkage=rule, **cut)
    assert_as_scikit_learn(X, linkage=rule, connectivity=grid_to_graph(10, 12), **cut)


@pytest.mark.parametrize("rule", LINKAGES)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.integers(2, 9),
    st.sampled_from(["euclidean", "manhattan", "cosine", "precomputed"]),
)
def test_connectivity_is_scikit_learns(rule, seed, neighbours, metric):
    X, metric = groups(seed, 90, 3), "euclidean" if rule == "ward" else metric
    graph = partial(kneighbors_graph, n_neighbors=neighbours)
    if metric == "precomputed":
        X, graph = cdist(X, X), graph(X).toarray()
    with warnings.catch_warnings(action="ignore"):
        assert_as_scikit_learn(
            X, linkage=rule, metric=metric, connectivity=graph, compute_distances=True
        )


def test_unconnected_rows_are_joined_with_a_warning():
    X, nothing = groups(4, 12, 2), sparse.eye_array(12)
    with pytest.warns(UserWarning, match="connected components .* is 12"):
        tree = tree_of(X, "average", connectivity=nothing, metric=lambda a, b: np.hypot(*(a - b)))
    assert_same_tree(tree, linkage(X, "average"))


@pytest.mark.parametrize("rule", LINKAGES)
def test_equal_rows_stay_together(rule):
    X = np.tile([[0.0], [1], [5]], (40_000, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = AgglomerativeClustering(5, linkage=rule).fit(X)
    assert model.n_clusters_ == 3
    np.testing.assert_array_equal(model.labels_, np.tile(model.labels_[:3], 40_000))
    np.testing.assert_array_equal(tree_of(np.ones((3, 2)), rule), [[0, 1, 0, 2], [2, 3, 0, 3]])


def test_a_matrix_that_would_not_fit_is_refused(monkeypatch, rng):
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**9)
    X = rng.normal(size=(20_000, 2))
    with pytest.raises(ValueError, match=r"20,000 rows needs 3\.2 GB .* 1\.0 GB is"):
        tree_of(X, "average")
    with pytest.raises(ValueError, match="20,000 components"):
        tree_of(X, connectivity=sparse.eye_array(20_000))
    assert len(tree_of(X, "single")) == len(tree_of(X, "ward")) == 19_999


def test_the_tree_is_cached(tmp_path):
    X = groups(5, 50, 2)
    np.testing.assert_array_equal(tree_of(X, memory=str(tmp_path)), tree_of(X))
    assert list(tmp_path.rglob("output.pkl"))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": None}, "Exactly one"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"n_clusters": None, "distance_threshold": 1, "compute_full_tree": False}, "must be True"),
        ({"n_clusters": 11}, "more clusters than samples"),
        ({"metric": "cosine"}, "Ward can only"),
        ({"linkage": "median"}, "'linkage' parameter"),
        ({"linkage": "single", "metric": "precomputed"}, "should be square"),
        ({"linkage": "single", "metric": "correlation"}, "no finite distance"),
        ({"connectivity": np.ones((3, 3))}, "Wrong shape"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**parameters).fit(np.arange(1, 11)[:, None] * np.ones(2))
