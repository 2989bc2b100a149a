"""`MiniBatchKMeans.partial_fit`, whatever order its batches come in."""

import pickle

import numpy as np
import pytest
from samples import groups, same_partition
from scipy import sparse

import covey

CORNERS = np.array([[0, 0], [12, 0], [0, 12], [12, 12.0]])


def streamed(model, X, size, weights=None):
    for first in range(0, X.shape[0], size):
        batch = slice(first, first + size)
        model.partial_fit(X[batch], sample_weight=None if weights is None else weights[batch])
    return model


def back_and_forth(X):
    return np.vstack([X[0::3], X[1::3][::-1], X[2::3]])


@pytest.mark.parametrize("size", [12, 170])
@pytest.mark.parametrize("order", [np.asarray, back_and_forth, sparse.csr_array])
def test_a_sorted_stream_gives_the_clusters_of_the_whole(rng, order, size):
    X, truth = groups(rng, rng.uniform(0, 50, (8, 5)), size=150)
    model = streamed(covey.MiniBatchKMeans(8, random_state=0), order(X), size)
    assert same_partition(model.predict(X), truth)
    assert -model.score(X) < 1.01 * covey.KMeans(8, random_state=0).fit(X).inertia_


def test_a_steady_drift_is_as_good_as_shuffled_rows(rng):
    X = rng.random((6000, 2))
    shuffled, drifting = (
        streamed(covey.MiniBatchKMeans(15, random_state=0), rows, 150).score(X)
        for rows in (X, X[X[:, 0].argsort()])
    )
    assert drifting / shuffled < 1.04


def test_small_early_groups_outlast_a_long_run_of_another(rng):
    truth = np.arange(4).repeat([100, 100, 100, 30_000])
    X = 4 * CORNERS[truth] + rng.normal(size=(len(truth), 2))
    model = streamed(covey.MiniBatchKMeans(4, random_state=0), X, 100)
    assert same_partition(model.predict(X), truth)


@pytest.mark.parametrize("start", ["fit", "partial_fit", "init"])
def test_clusters_keep_their_numbers(rng, start):
    X, truth = groups(rng, 4 * CORNERS, size=1000)
    model = covey.MiniBatchKMeans(4, init=4 * CORNERS, random_state=0)
    if start != "init":
        getattr(model, start)(X[::40])
    np.testing.assert_array_equal(streamed(model, X, 100).predict(X), truth)


def test_a_group_that_comes_after_a_fit_gets_a_centre(rng):
    X, truth = groups(rng, CORNERS, size=300)
    model = covey.MiniBatchKMeans(4, random_state=0).fit(X[:900])
    assert same_partition(streamed(model, X[900:], 50).predict(X), truth)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_units_and_weights_do_not_matter(rng, scale):
    X, truth = groups(rng, CORNERS, size=200)
    weights = rng.integers(3, size=len(X)) / scale
    model = streamed(covey.MiniBatchKMeans(4, random_state=0), X * scale, 70, weights)
    means = [np.average(X[truth == g], axis=0, weights=weights[truth == g]) for g in range(4)]
    centres = model.cluster_centers_[model.predict(CORNERS * scale)]
    np.testing.assert_allclose(centres / scale, means, atol=0.1)


def test_a_stream_may_be_pickled_midway(rng):
    X = groups(rng, CORNERS)[0]
    model = streamed(covey.MiniBatchKMeans(4, random_state=0), X[:200], 50)
    copy = pickle.loads(pickle.dumps(model))
    found = [streamed(each, X[200:], 50).cluster_centers_ for each in (model, copy)]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_centres_that_start_nowhere_are_put_to_use(rng, is_sorted):
    X = rng.random((20_000, 2))
    model = covey.MiniBatchKMeans(8, init=np.vstack([X[:4], 50 * X[4:8] + 50]), random_state=0)
    streamed(model, X[X[:, 0].argsort()] if is_sorted else X, 500)
    assert np.bincount(model.predict(X), minlength=8).min() > 1000
