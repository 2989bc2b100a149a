"""DBSCAN and HDBSCAN as their users see them, and on inputs that break other libraries."""

import sys

import numpy as np
import pytest
from samples import extra_bytes, groups, same_clusters, same_partition
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

from covey import DBSCAN, HDBSCAN

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
each_method = pytest.mark.parametrize("kind", [DBSCAN, HDBSCAN])


def tally(labels):
    return labels.max() + 1, np.count_nonzero(labels == -1)


def test_the_lesson_rings(shared_data):
    X = np.loadtxt(shared_data / "lesson/rings.csv", delimiter=",", skiprows=1)[:, :2]
    assert tally(DBSCAN(0.6, min_samples=4).fit_predict(X)) == (2, 0)
    assert tally(DBSCAN(0.15, min_samples=4).fit_predict(X)) == (23, 49)


def places(path):
    return np.radians(np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2), quotechar='"'))


def test_earthquakes(shared_data):
    model = DBSCAN(200 / 6371.0088, min_samples=30, metric="haversine")
    assert tally(model.fit_predict(places(shared_data / "tables/earthquakes-23k.csv"))) == (
        37,
        3328,
    )


def test_zip_codes_with_hundreds_at_one_place(shared_data):
    X = places(shared_data / "tables/zipcodes.csv")
    model = HDBSCAN(metric="haversine", store_centers="centroid").fit(X)
    assert np.isfinite(model.probabilities_).all()
    assert np.isfinite(model.centroids_).all()
    assert model.labels_.max() > 100


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 60},
        {"allow_single_cluster": True, "min_cluster_size": 250},
        {"alpha": 1.5},
        {"metric": "manhattan"},
    ],
)
def test_hdbscan_matches_scikit_learn_where_no_edges_are_equal(rng, settings):
    X = np.vstack([groups(rng, [[0, 0], [6, 0], [30, 0]])[0], rng.uniform(-9, 40, (40, 2))])
    settings = {
        "min_cluster_size": 10,
        "min_samples": 1,
        "store_centers": "both",
        "copy": True,
        **settings,
    }
    ours, theirs = (kind(**settings).fit(X) for kind in (HDBSCAN, cluster.HDBSCAN))
    assert same_clusters(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)
    for name in ("centroids_", "medoids_"):
        np.testing.assert_allclose(*(np.sort(getattr(m, name), axis=0) for m in (ours, theirs)))
    assert same_clusters(ours.dbscan_clustering(0.7), theirs.dbscan_clustering(0.7))


def test_groups_of_different_densities(rng):
    tight, loose = groups(rng, [[0, 0], [1, 0]], sd=0.05), groups(rng, [[40, 0], [70, 0]], sd=2)
    model = HDBSCAN(20).fit(np.vstack([tight[0], loose[0]]))
    assert same_partition(model.labels_, np.append(tight[1], loose[1] + 2))
    assert model.predict([[1, 0.1], [71, 3], [0, 500]]).tolist() == [1, 3, -1]


def test_a_selection_epsilon_merges_near_clusters(rng):
    X, truth = groups(rng, [[0], [2], [100], [102]], sd=0.05, size=20)
    assert same_partition(HDBSCAN(cluster_selection_epsilon=5).fit_predict(X), truth // 2)


def test_a_border_row_joins_its_nearest_core_row(rng):
    x = np.array([-16, -14, -12, -9, 0, 8, 12, 14, 16])
    for _ in range(20):
        order = rng.permutation(x)
        labels = DBSCAN(10, min_samples=4).fit_predict(order[:, None])
        assert same_partition(labels, order >= 0)


def test_equal_edges_are_cut_together(rng):
    X = groups(rng, [[0, 0], [9, 0], [0, 9]], sd=2)[0].round()
    labels = HDBSCAN().fit_predict(X)
    for _ in range(10):
        order = rng.permutation(len(X))
        assert same_clusters(HDBSCAN().fit_predict(X[order]), labels[order])


@pytest.mark.parametrize("columns", [2, 16])
def test_the_ball_is_closed(columns):
    X = np.pad(np.arange(50)[:, None] * [3, 4], [(0, 0), (0, columns - 2)])
    assert tally(DBSCAN(5, min_samples=3).fit_predict(X)) == (1, 0)
    assert tally(DBSCAN(4.999999, min_samples=3).fit_predict(X)) == (0, 50)
    assert tally(DBSCAN(3**0.5, min_samples=2).fit_predict([[0, 0, 0], [1, 1, 1]])) == (1, 0)
    assert tally(DBSCAN(1, min_samples=2, metric="cosine").fit_predict([[1, 1], [1, -1]])) == (1, 0)


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize(("factor", "shift"), [(1e-250, 0), (1e-5, 0), (1e250, 0), (1, 1e9)])
def test_units_and_origin_do_not_matter(rng, columns, factor, shift):
    X, truth = groups(
        rng, np.array([[-2e6], [-2e6 + 3], [2e6], [2e6 + 3]]) * np.ones(columns), sd=0.1
    )
    X = X * factor + shift
    for model in (DBSCAN(factor), HDBSCAN(30)):
        assert same_partition(model.fit_predict(X), truth)
        np.testing.assert_array_equal(model.predict(X), model.labels_)
    medoids = HDBSCAN(30, store_centers="medoid").fit(X).medoids_
    plain_medoids = HDBSCAN(30, store_centers="medoid").fit((X - shift) / factor).medoids_
    np.testing.assert_allclose((medoids - shift) / factor, plain_medoids, rtol=0, atol=1e-6)


def test_weights_are_repeats(rng):
    X, counts = rng.random((400, 2)), rng.integers(4, size=400)
    weighted = DBSCAN(0.05).fit(X, sample_weight=counts)
    repeated = DBSCAN(0.05).fit(X.repeat(counts, axis=0))
    assert same_clusters(weighted.labels_.repeat(counts), repeated.labels_)
    assert same_clusters(weighted.labels_, repeated.predict(X))
    assert DBSCAN(min_samples=1).fit_predict([[0]] * 10, sample_weight=0.1).max() == 0
    assert DBSCAN(1.5, min_samples=6).fit_predict([[0], [1]], sample_weight=[6, -1]).max() == -1


def test_sparse_neighbour_graphs(rng):
    X, truth = groups(rng, [[0, 0], [20, 0], [0, 20]])
    graph = radius_neighbors_graph(X, 1, mode="distance")
    from_graph = DBSCAN(0.6, metric="precomputed").fit_predict(graph)
    np.testing.assert_array_equal(from_graph, DBSCAN(0.6).fit_predict(X))
    in_pieces = kneighbors_graph(X, 30, mode="distance")
    assert same_partition(HDBSCAN(30, 5, metric="precomputed").fit_predict(in_pieces), truth)


def test_a_centroid_across_the_date_line():
    X = np.radians([[0, 179], [1, 179.5], [-1, -179.5], [0, -179], [50, 0], [51, 0], [52, 0]])
    model = HDBSCAN(3, metric="haversine", store_centers="centroid").fit(X)
    np.testing.assert_allclose(np.abs(np.degrees(model.centroids_)), [[0, 180], [51, 0]], atol=1e-6)


@each_method
@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"metric": "nearness"}, np.eye(5), "'metric' parameter.*Got 'nearness'"),
        ({"metric_params": {"p": 3}}, np.eye(5), "takes no metric_params"),
        ({"metric": "chebyshev"}, np.diag([0, np.nan, 0, 0, 0]), "NaN at row 1, column 1"),
        ({"metric": "haversine"}, [[59.33, 18.07]] * 5, "in radians, but row 0 has latitude 59.33"),
        ({"metric": "haversine"}, np.eye(5), "two columns"),
        ({"metric": "cosine"}, np.eye(5, 4), "row 4 is all zeros"),
        ({"metric": "precomputed"}, np.eye(5, 4), "must be square"),
        ({"metric": "precomputed"}, -np.eye(5), "row 0, column 0 is -1"),
        ({"metric": "precomputed"}, np.diag([0, np.nan, 0, 0, 0]), "NaN.*row 1, column 1"),
    ],
)
def test_bad_input_names_its_cause(kind, settings, X, message):
    with pytest.raises(ValueError, match=message):
        kind(**settings).fit(X)


@pytest.mark.parametrize("columns", [2, 30])
def test_an_eps_that_covers_everything_and_heaps_of_duplicates(rng, columns):
    # Any of these would run for many minutes if it compared all pairs.
    X = rng.random((300_000, columns))
    assert tally(DBSCAN(99).fit_predict(X)) == (1, 0)
    heaps = X[rng.integers(3, size=len(X))]
    assert tally(DBSCAN(1e-3).fit_predict(heaps)) == tally(HDBSCAN().fit_predict(heaps)) == (3, 0)


@on_linux
@pytest.mark.native_only
def test_memory_is_linear_whatever_eps_is():
    setup = "X = rng.random((1_000_000, 2)); covey.DBSCAN"
    assert extra_bytes(setup, "covey.DBSCAN(2, min_samples=500_000).fit(X)") < 100e6
