"""DBSCAN and HDBSCAN against brute force, for every metric and every route through the search."""

import numpy as np
import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import groups, same_clusters, same_partition, tables
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from threadpoolctl import threadpool_limits

from covey import DBSCAN, HDBSCAN
from covey.neighbours.search import CoordinateNeighbours

pytestmark = pytest.mark.kernels

COLUMNS = (1, 2, 3, 4, 7, 8, 20, 64, 200)
metrics = st.sampled_from(["euclidean", "manhattan", "cosine", "haversine", "dense", "sparse"])


def prepared(X, metric):
    """What to fit, under which metric, and the distances that it stands for."""
    if metric == "haversine":
        X = np.column_stack([1.5 * np.sin(X[:, 0] / 3.0), 3 * np.cos(X[:, -1] / 2.0)]).astype(float)
    if metric == "cosine":
        X = np.where(X.any(axis=1, keepdims=True), X, 1).astype(X.dtype)
    distances = plain.distance_matrix(X, metric)
    if metric == "dense":
        return distances, "precomputed", distances
    if metric == "sparse":  # with its zeros stored
        where = np.indices(distances.shape).reshape(2, -1)
        return sparse.csr_array((distances.ravel(), tuple(where))), "precomputed", distances
    return X, metric, distances


def shuffled(X, metric, order):
    return X[order][:, order] if metric == "precomputed" else X[order]


@settings(max_examples=300)
@given(
    tables(columns=COLUMNS),
    metrics,
    st.sampled_from([1, 2, 4, 9, 120]),
    st.floats(0, 1),
    st.booleans(),
)
def test_dbscan_is_the_definition(table, metric, min_samples, reach, weighted):
    X, rng = table
    integers = (X.round() == X).all()
    X, metric, distances = prepared(X, metric)
    # A distance that occurs, so that the ball's boundary matters wherever it is exact.
    eps = max(np.quantile(distances, reach**3, method="lower"), 1e-6)
    if not (metric == "precomputed" or (integers and metric != "haversine")):
        eps *= 1 + 1e-7
    eps += 1e-14 * (metric == "cosine")
    weights = rng.integers(1, 4, len(distances)) if weighted else np.ones(len(distances))
    model = DBSCAN(eps, min_samples=min_samples, metric=metric)
    labels = model.fit_predict(X, sample_weight=weights if weighted else None)

    core, expected = plain.dbscan_cores(distances, eps, min_samples, weights)
    np.testing.assert_array_equal(model.core_sample_indices_, np.flatnonzero(core))
    np.testing.assert_array_equal(labels[core], expected)
    to_core = np.where(core, distances, np.inf)
    nearest = to_core.min(axis=1)
    np.testing.assert_array_equal(labels == -1, nearest > eps)
    to_own = np.where(labels[:, None] == labels, to_core, np.inf).min(axis=1)
    np.testing.assert_allclose(to_own[labels >= 0], nearest[labels >= 0], rtol=1e-9, atol=1e-15)
    np.testing.assert_array_equal(model.predict(X), labels)

    if metric != "precomputed":
        order = rng.permutation(len(X))
        assert same_clusters(
            model.fit_predict(X[order], sample_weight=weights[order]), labels[order]
        )


@given(tables(columns=COLUMNS), metrics, st.integers(1, 20), st.sampled_from([1, 1, 0.5, 2]))
def test_the_spanning_tree_is_exact(table, metric, min_samples, alpha):
    X, metric, distances = prepared(table[0], metric)
    min_samples = min(min_samples, len(distances))
    tree = HDBSCAN(min_samples=min_samples, metric=metric, alpha=alpha).fit(X)._tree
    cores = np.sort(distances, axis=1)[:, min_samples - 1]
    reach = np.maximum(distances / alpha, np.maximum.outer(cores, cores))
    levels, ranks = np.unique(reach, return_inverse=True)
    expected = levels[minimum_spanning_tree(ranks.reshape(reach.shape) + 1.0).data.astype(int) - 1]
    close = {"rtol": 1e-7, "atol": 1e-14}
    np.testing.assert_allclose(tree.core_distances, cores, **close)
    np.testing.assert_allclose(tree.lengths, reach[tuple(tree.ends.T)], **close)
    np.testing.assert_allclose(np.sort(tree.lengths), np.sort(expected), **close)


@given(
    tables(rows=(8, 70), columns=COLUMNS),
    metrics,
    st.integers(1, 6),
    st.integers(2, 8),
    st.booleans(),
)
def test_hdbscan_is_the_definition(table, metric, min_samples, size, leaf):
    X, rng = table
    ties_by_rounding = metric in ("cosine", "haversine") and (X.round() == X).all()
    X, metric, distances = prepared(X, metric)
    method = "leaf" if leaf else "eom"
    model = HDBSCAN(size, min_samples, metric=metric, cluster_selection_method=method).fit(X)
    labels, probabilities = model.labels_, model.probabilities_
    if not ties_by_rounding:
        assert same_clusters(labels, plain.hdbscan(distances, min_samples, size, leaf))
    assert ((probabilities > 0) == (labels >= 0)).all()
    assert probabilities.max() <= 1
    np.testing.assert_array_equal(model.predict(X), labels)

    order = rng.permutation(len(labels))
    model.fit(shuffled(X, metric, order))
    assert same_clusters(model.labels_, labels[order])
    np.testing.assert_array_equal(model.probabilities_, probabilities[order])


@pytest.mark.parametrize(("columns", "rank"), [(2, 2), (5, 5), (12, 12), (64, 4)])
@pytest.mark.parametrize("repeats", [False, True])
def test_larger_sets_that_use_threads_sketches_and_merged_duplicates(rng, columns, rank, repeats):
    X = groups(rng, 4 * rng.standard_normal((6, rank)), size=600)[0]
    X = X @ rng.standard_normal((rank, columns)) + 0.01 * rng.standard_normal((len(X), columns))
    X = X[(len(X) * rng.random(len(X)) ** 4).astype(int)] if repeats else X
    assert (CoordinateNeighbours(X, "euclidean")._copies is not None) == repeats
    distances = plain.distance_matrix(X, "euclidean")
    expected = HDBSCAN(30, 8, metric="precomputed").fit(distances)
    for min_samples in (8, 300):
        eps = np.median(np.partition(distances, min_samples)[:, min_samples]) * (1 + 1e-7)
        exact = DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit_predict(distances)
        for threads in (1, 2, 5):
            with threadpool_limits(threads):
                np.testing.assert_array_equal(
                    DBSCAN(eps, min_samples=min_samples).fit_predict(X), exact
                )
                model = HDBSCAN(30, 8).fit(X)
            np.testing.assert_array_equal(model.labels_, expected.labels_)
            np.testing.assert_allclose(model.probabilities_, expected.probabilities_)


@given(tables(rows=(10, 200)), st.floats(0, 1))
def test_a_cut_through_hdbscan_is_dbscan(table, reach):
    X, _ = table
    hierarchy = HDBSCAN(min_samples=4).fit(X)
    eps = max(np.quantile(hierarchy._tree.lengths, reach, method="lower"), 1e-9)
    flat = DBSCAN(eps, min_samples=4).fit(X)
    labels, core = hierarchy.dbscan_clustering(eps, 1), flat.core_sample_indices_
    np.testing.assert_array_equal(np.flatnonzero(labels >= 0), core)
    assert same_partition(labels[core], flat.labels_[core])


@pytest.mark.parametrize("k", [1, 16, 33, 65])
@pytest.mark.parametrize("repeats", [False, True])
def test_short_and_long_lists_of_neighbours(rng, k, repeats):
    X = rng.integers(12 if repeats else 10**6, size=(2100, 3)).astype(float)
    distances = plain.distance_matrix(X, "euclidean")
    nearest = CoordinateNeighbours(X, "euclidean").k_nearest(k)
    np.testing.assert_array_equal(
        np.take_along_axis(distances, nearest, axis=1), np.sort(distances)[:, :k]
    )
