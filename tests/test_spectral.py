"""The SpectralClustering estimator."""

import numpy as np
import pandas as pd
import pytest
from samples import STORAGES, groups, same_partition
from scipy import sparse
from scipy.linalg import block_diag, subspace_angles
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_digits, load_wine, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from covey import SpectralClustering
from covey.algorithms.spectral.eigenvectors import Spectrum
from covey.algorithms.spectral.graph import islands_of
from covey.metrics import matched_accuracy

each_graph = pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
each_assignment = pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
each_layout = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.coo_array])


def fitted(X, k, **parameters):
    return SpectralClustering(k, random_state=0, **parameters).fit(X)


def labels_of(X, k, **parameters):
    return fitted(X, k, **parameters).labels_


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def cliques(*sizes):
    truth = np.arange(len(sizes)).repeat(sizes)
    return block_diag(*(np.ones((size, size)) for size in sizes)), truth


@pytest.fixture
def touching(rng):
    return groups(rng, [[9, 4, 4], [4, 9, 4], [4, 4, 9]], 1, 60)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": 0.1, "n_components": 4},
        {"assign_labels": "discretize"},
        {"assign_labels": "cluster_qr", "affinity": "nearest_neighbors", "n_neighbors": 40},
        {"affinity": "nearest_neighbors", "n_neighbors": 40},
        {"affinity": "laplacian", "gamma": 0.5},
        {"affinity": "cosine"},
        {"affinity": "chi2"},
        {"affinity": "poly", "degree": 5, "coef0": 0},
        {"affinity": lambda a, b, w: np.exp(-abs(a - b).max() / w), "kernel_params": {"w": 2}},
    ],
)
def test_it_agrees_with_scikit_learn(touching, parameters):
    X = touching[0]
    theirs = cluster.SpectralClustering(3, random_state=0, **parameters).fit(X)
    ours = fitted(X, 3, **parameters)
    assert sparse.issparse(ours.affinity_matrix_) == sparse.issparse(theirs.affinity_matrix_)
    np.testing.assert_allclose(dense(ours.affinity_matrix_), dense(theirs.affinity_matrix_), 1e-10)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.96


def test_the_checks_pass_on_neighbours():
    check_estimator(SpectralClustering(2, affinity="nearest_neighbors"), on_skip=None)


@each_layout
def test_given_matrices_give_what_the_rows_do(touching, layout):
    X, expected = touching[0], fitted(touching[0], 3, affinity="nearest_neighbors")
    graph = layout(expected.affinity_matrix_.toarray())
    assert same_partition(labels_of(graph, 3, affinity="precomputed"), expected.labels_)
    one_way = layout(kneighbors_graph(X, 10, include_self=True).toarray())
    assert same_partition(labels_of(one_way, 3, affinity="precomputed"), expected.labels_)


def test_given_distances_give_the_graph_of_neighbours(touching):
    X, expected = touching[0], fitted(touching[0], 3, affinity="nearest_neighbors")
    for distances in cdist(X, X), kneighbors_graph(X, 15, mode="distance", include_self=True):
        model = fitted(distances, 3, affinity="precomputed_nearest_neighbors")
        assert (model.affinity_matrix_ != expected.affinity_matrix_).nnz == 0
        assert same_partition(model.labels_, expected.labels_)


@each_assignment
@pytest.mark.parametrize("parameters", [{"gamma": 150}, {"affinity": "nearest_neighbors"}])
def test_it_follows_curves(assign_labels, parameters):
    for X, y in (
        make_moons(600, noise=0.06, random_state=0),
        make_circles(600, noise=0.04, factor=0.5, random_state=0),
    ):
        labels = labels_of(X, 2, assign_labels=assign_labels, **parameters)
        assert matched_accuracy(y, labels) > 0.99


def test_digits_are_found_better_than_by_the_textbook():
    X, y = load_digits(return_X_y=True)
    searched = labels_of(X, 10, affinity="nearest_neighbors")
    plain = labels_of(X, 10, affinity="nearest_neighbors", n_components=10)
    assert adjusted_rand_score(y, searched) > adjusted_rand_score(y, plain) > 0.7


@pytest.mark.parametrize(
    ("rows", "gamma"), [(40, 1), (300, 0.01), (520, 0.01), (520, 1), (520, 30)]
)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_eigenvectors_are_right_however_close_their_values(rng, rows, gamma, layout):
    X = rng.uniform(0, [9, 1], (rows, 2))
    graph = np.exp(-gamma * cdist(X, X, "sqeuclidean")) - np.eye(rows)
    values, vectors = Spectrum(layout(graph), islands_of(graph), rng).converged(3)
    roots = np.sqrt(graph.sum(axis=1))
    true_values, true_vectors = np.linalg.eigh(graph / roots / roots[:, None])
    np.testing.assert_allclose(values, true_values[:-4:-1], atol=1e-6)
    assert subspace_angles(vectors, true_vectors[:, -3:]).max() < 3e-3


@each_assignment
@pytest.mark.parametrize("size", [40, 150])
def test_groups_that_hang_by_equal_threads_are_all_found(size, assign_labels):
    graph, y = cliques(*[size] * 6)
    ends = np.arange(6) * size
    graph[ends, np.roll(ends, 1)] = graph[np.roll(ends, 1), ends] = 1e-3
    labels = labels_of(graph, 6, affinity="precomputed", assign_labels=assign_labels)
    assert same_partition(labels, y)


@each_graph
@pytest.mark.parametrize("columns", [3, 60])
def test_far_from_the_origin(rng, affinity, columns):
    X, y = groups(rng, 6 * np.eye(3, columns), 1 / np.sqrt(columns), 50)
    for shift in 1.7e9, np.where(y == 0, -1e9, 1e9)[:, None], 0:
        moved = X + shift
        model = fitted(moved, 3, affinity=affinity)
        assert same_partition(model.labels_, y)
        if affinity == "rbf":
            true = np.exp(-cdist(moved, moved, "sqeuclidean"))
            np.testing.assert_allclose(model.affinity_matrix_, true, rtol=1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 30, 1e4, 1e200])
def test_a_kernel_that_shows_nothing_gives_way_to_neighbours(touching, unit):
    X, y = touching
    with pytest.warns(ConvergenceWarning, match="too narrow or too wide"):
        assert matched_accuracy(y, labels_of(X * unit, 3)) > 0.98
    assert matched_accuracy(y, labels_of(X * unit, 3, affinity="nearest_neighbors")) > 0.98


def test_a_narrow_kernel_is_not_cut_at_its_outliers():
    X, y = load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="too narrow"):
        assert matched_accuracy(y, labels_of((X - X.mean(axis=0)) / X.std(axis=0), 3)) > 0.9


def test_outliers_join_the_nearest_cluster(touching):
    X, y = touching
    far = np.array([[90, 4, 4], [90.1, 4, 4], [4, 4, 500]])
    labels = labels_of(np.vstack([X, far]), 3, gamma=0.3)
    assert matched_accuracy(np.append(y, [0, 0, 2]), labels) > 0.98
    assert labels[-1] == labels[len(y) - 1] != labels[-2] == labels[0]


@each_assignment
@each_layout
def test_components_are_respected(layout, assign_labels):
    graph, y = cliques(200, 60, 30, 3)
    options = {"affinity": "precomputed", "assign_labels": assign_labels}
    assert same_partition(labels_of(layout(graph), 4, **options), y)
    fewer = labels_of(layout(graph), 2, **options)
    assert len(set(fewer)) == 2
    assert len(set(zip(y, fewer, strict=True))) == 4
    graph[:100, 100:200] = graph[100:200, :100] = 0.05
    assert same_partition(labels_of(layout(graph), 5, **options), np.append([9] * 100, y[100:]))


@each_graph
def test_of_too_many_components_the_nearest_join(rng, affinity):
    X, y = groups(rng, [[0, 0], [30, 0], [500, 0], [530, 0], [0, 900], [0, 940]], 1, 50)
    assert same_partition(labels_of(X, 3, affinity=affinity), y // 2)


@each_graph
def test_a_small_group_keeps_its_cluster(rng, affinity):
    y = np.repeat([0, 1, 2], [500, 500, 12])
    X = rng.normal(np.array([[0, 0], [7, 0], [0, 30]])[y])
    assert matched_accuracy(y, labels_of(X, 3, affinity=affinity)) > 0.995


@each_graph
def test_equal_rows_share_a_label(rng, affinity):
    X, y = groups(rng, [[0, 0], [6, 0], [0, 6]], 1, 20)
    labels = labels_of(X.repeat(15, axis=0), 3, affinity=affinity).reshape(-1, 15)
    assert (labels == labels[:, :1]).all()
    assert matched_accuracy(y, labels[:, 0]) > 0.95
    heap = np.vstack([X[:40], np.full((100, 2), 20)])
    assert same_partition(labels_of(heap, 3, affinity=affinity), np.append(y[:40], [2] * 100))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        labels = labels_of(X[:3].repeat(9, axis=0), 5, affinity=affinity)
    assert same_partition(labels, np.arange(27) // 9)


@each_graph
def test_row_order_and_threads_are_not_inputs(rng, affinity):
    X, order = rng.integers(0, 12, (700, 3)) / 4, rng.permutation(700)
    with threadpool_limits(1):
        labels = labels_of(X, 7, affinity=affinity)
    np.testing.assert_array_equal(labels_of(X[order], 7, affinity=affinity), labels[order])


@each_graph
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter(rng, affinity, storage, tmp_path):
    X, y = groups(rng, [[40, 40, 90], [120, 60, 30], [200, 200, 60]], 5, 30)
    stored = STORAGES[storage](X.round(), tmp_path)
    assert same_partition(labels_of(stored, 3, affinity=affinity, gamma=0.01), y)
    np.testing.assert_array_equal(np.asarray(stored, dtype=float), X.round())


@each_graph
@pytest.mark.parametrize("empty_columns", [0, 500])
def test_sparse_rows_and_frames(touching, affinity, empty_columns):
    X = np.pad(touching[0], [(0, 0), (0, empty_columns)])
    expected = fitted(pd.DataFrame(X).add_prefix("x"), 3, affinity=affinity)
    assert expected.feature_names_in_[0] == "x0"
    assert same_partition(labels_of(sparse.csc_array(X), 3, affinity=affinity), expected.labels_)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        ([[0, 1], [2, np.nan], [4, 5]], {}, "NaN at row 1, column 1"),
        ([[0, np.inf], [1, 0]], {"affinity": "precomputed"}, "infinity at row 0, column 1"),
        (np.ones((3, 2)), {"affinity": "precomputed"}, "must be square"),
        (np.eye(3), {"affinity": "nearest_neighbors"}, "n_samples=3 should be >= n_neighbors=10"),
        (np.eye(3), {"n_clusters": 4}, "n_samples=3 should be >= n_clusters=4"),
        (np.eye(3), {"affinity": lambda a, b: np.nan}, "kernel of rows 0 and 0 is nan"),
        (np.eye(3), {"affinity": "gaussian"}, "'affinity' parameter"),
        (np.broadcast_to(0.0, (10**7, 2)), {}, "GB of memory.*nearest_neighbors"),
    ],
)
def test_bad_input_is_named(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        SpectralClustering(**{"n_clusters": 2, **parameters}).fit(X)
