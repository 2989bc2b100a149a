"""What estimators keep between calls never shows: not after a change, nor in a pickle."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import groups, tables

import covey
from covey.neighbours.known import KnownRows
from covey.neighbours.search import nearest_known

USES = [
    (covey.KMeans(3, random_state=0), "transform", "cluster_centers_"),
    (covey.GaussianMixture(3, random_state=0), "score_samples", "means_"),
    (covey.GaussianMixture(3, random_state=0), "score_samples", "precisions_cholesky_"),
    (covey.GaussianMixture(3, random_state=0), "score_samples", "weights_"),
    (covey.PCA(2), "transform", "mean_"),
    (covey.PCA(2), "inverse_transform", "components_"),
    (covey.PCA(2, whiten=True), "transform", "explained_variance_"),
    (covey.PCA(1), "score_samples", "explained_variance_"),
    (covey.DBSCAN(), "predict", "components_"),
]


def copied(model):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture
def X(rng):
    return groups(rng, [[10, 10], [20, 10], [10, 20]])[0]


@pytest.mark.parametrize(("estimator", "method", "attribute"), USES)
def test_an_attribute_written_in_place_counts_at_once(X, estimator, method, attribute):
    model = copied(estimator).fit(X)
    saved, before = pickle.dumps(model), getattr(model, method)(X[:20])
    assert pickle.dumps(model) == saved
    getattr(model, attribute)[...] *= 2
    after = getattr(model, method)(X[:20])
    assert not np.array_equal(before, after)
    np.testing.assert_array_equal(after, getattr(copied(model), method)(X[:20]))
    reference = weakref.ref(model)
    del model
    gc.collect(0)
    assert reference() is None


@pytest.mark.parametrize("estimator", [covey.HDBSCAN(20), covey.AgglomerativeClustering(3)])
def test_a_new_fit_has_a_new_search(X, estimator):
    model = copied(estimator)
    for rows in (X, X[::-1] * 3):
        np.testing.assert_array_equal(model.fit(rows).predict(rows[::20]), model.labels_[::20])


@pytest.mark.kernels
@given(tables(), st.sampled_from(["euclidean", "manhattan"]), st.sampled_from([0, 2, np.inf]))
def test_rows_looked_up_one_by_one_find_what_a_whole_search_does(table, metric, radius):
    X, rng = table
    new = X[rng.integers(len(X), size=9)] + rng.choice([0, 0.5, 1, 1e200], p=[0.3, 0.3, 0.3, 0.1])
    nearest, distances = KnownRows(X, metric).nearest(new, radius)
    expected, lengths = nearest_known(X, new, metric, radius)
    np.testing.assert_array_equal(nearest >= 0, is_found := expected >= 0)
    np.testing.assert_array_equal(X[nearest[is_found]], X[expected[is_found]])
    np.testing.assert_array_equal(distances[is_found], lengths[is_found])


@pytest.mark.parametrize("count", [1, 300])
def test_a_frame_must_keep_its_columns(X, count):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = covey.KMeans(3, random_state=0).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_array_equal(model.predict(frame[:count]), model.labels_[:count])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]][:count])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X[:count])
    assert not hasattr(model.fit(X), "feature_names_in_")


@pytest.mark.parametrize("method", ["transform", "inverse_transform", "score_samples"])
def test_pca_says_where_a_value_is_missing(X, method):
    model = covey.PCA().fit(X)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 1"):
        getattr(model, method)(X)
