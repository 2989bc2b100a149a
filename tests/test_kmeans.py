"""KMeans as its users see it."""

import csv

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import groups, same_partition, tables
from sklearn import cluster
from sklearn.datasets import load_iris

from covey import KMeans


@pytest.mark.parametrize("seed", range(20))
def test_iris_reaches_its_optimum(seed):
    model = KMeans(3, random_state=seed).fit(load_iris().data)
    assert model.inertia_ == pytest.approx(78.8514, abs=1e-4)


@pytest.mark.parametrize("tol", [0, 1e-4])
def test_from_given_centres_it_matches_scikit_learn(rng, tol):
    X = rng.random((3000, 5))
    ours, theirs = (kind(7, init=X[:7], tol=tol).fit(X) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.score(X[:50]) == pytest.approx(theirs.score(X[:50]))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.filterwarnings("ignore:Found .* distinct clusters")
@given(
    tables(rows=(12, 300)),
    st.integers(1, 12),
    st.sampled_from([1, 2, 5, 300]),
    st.sampled_from(["k-means++", "random"]),
    st.booleans(),
)
def test_results_belong_together_and_inertia_never_rises(table, k, max_iter, init, refine):
    X, _ = table
    model = KMeans(k, init=init, n_init=2, max_iter=max_iter, refine=refine, random_state=0).fit(X)
    labels, sizes, _, inertia = plain.assign(X, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, labels)
    assert np.count_nonzero(sizes) == min(k, len(np.unique(X, axis=0)))
    assert model.inertia_ == model.history_[-1] == pytest.approx(inertia, rel=1e-7)
    assert 1 <= len(model.history_) == model.n_iter_ <= max_iter
    assert (np.diff(model.history_) <= 1e-9 * model.history_[1:]).all()


def test_restarts_keep_the_lowest_inertia_and_the_callback_sees_them_all(rng):
    X, steps = rng.random((500, 2)), []
    model = KMeans(12, n_init=5, refine=False, random_state=0, callback=steps.append).fit(X)
    last = {step.run: step for step in steps}
    best = min(last.values(), key=lambda step: step.inertia)
    assert len({step.inertia for step in last.values()}) == 5
    assert (model.inertia_, model.n_iter_) == (best.inertia, best.iteration)
    np.testing.assert_array_equal(model.cluster_centers_, best.centers)
    assert model.history_.tolist() == [step.inertia for step in steps if step.run == best.run]


def test_a_callable_start_is_plain_lloyd(rng):
    X = rng.random((200, 3))
    model = KMeans(4, init=lambda X, k, random_state: X[:k], n_init=1, max_iter=3, tol=0).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, plain.lloyd(X, X[:4], 3)[0])


def test_refining_mends_what_the_textbook_misses(rng):
    X, truth = groups(rng, 10 * rng.standard_normal((30, 8)), size=rng.integers(10, 300, 30))
    for refine in (True, False):
        model = KMeans(30, init="random", n_init=1, refine=refine, random_state=0).fit(X)
        assert same_partition(model.labels_, truth) == refine


@pytest.mark.parametrize("sizes", [[1000, 5], [650, 240, 5]])
def test_a_handful_of_distant_rows_is_found(sizes):
    centres = 16 * np.eye(len(sizes), 10)
    for seed in range(20):
        X, truth = groups(np.random.default_rng(seed), centres, size=sizes)
        assert same_partition(KMeans(len(sizes), random_state=seed).fit_predict(X), truth)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_cosine_keeps_one_direction_together(rng, init):
    truth = rng.integers(3, size=200)
    X = rng.standard_normal((3, 17))[truth] * rng.uniform(1, 5, (200, 1))
    with pytest.warns(UserWarning, match="only 3 distinct directions"):
        labels = KMeans(7, init=init, metric="cosine", random_state=0).fit_predict(X)
    assert same_partition(labels, truth)


def test_cosine_sees_only_directions(rng):
    directions, truth = groups(rng, 5 * np.eye(4, 16), sd=0.5)
    X = directions * 10 ** rng.uniform(-3, 3, (len(truth), 1))
    model = KMeans(4, metric="cosine", random_state=0).fit(X)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    distances = 1 - unit @ model.cluster_centers_.T
    assert same_partition(model.labels_, truth)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X * 1e200), model.labels_)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum()) == -model.score(X)


def test_cosine_copes_with_rows_that_cancel():
    model = KMeans(1, metric="cosine").fit([[1, 0], [-1, 0]])
    assert model.inertia_ == pytest.approx(2)


@pytest.mark.parametrize(
    ("settings", "X", "weights", "message"),
    [
        ({"metric": "cosine"}, [[1, 2], [0, 0]], None, "row 1 is all zeros"),
        ({"metric": "manhattan"}, [[1], [2]], None, "'metric' parameter"),
        ({"init": [[1, 2]]}, [[1], [2]], None, "shape of the initial centers"),
        ({}, [[1]], None, "n_samples=1 should be >= n_clusters=2"),
        ({}, [[1], [2]], [1, -1], "cannot be -1.0, as it is at row 1"),
        ({}, [[1], [2]], [0, 0], "zero for every row"),
        ({}, np.ma.masked_equal([[1], [2]], 2), None, "masked at row 1"),
    ],
)
def test_bad_input_names_its_cause(settings, X, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2, **settings).fit(X, sample_weight=weights)


def test_defaults_reach_the_reference_inertia_on_the_sipu_sets(shared_data):
    hits = []
    with (shared_data / "battery/sipu_reference_sse.csv").open() as file:
        for name, _, k, reference in list(csv.reader(file))[1:]:
            X = np.loadtxt(shared_data / f"battery/sipu/{name}.data.gz")
            for seed in range(5):
                hits.append(KMeans(int(k), random_state=seed).fit(X).inertia_ / float(reference))
    assert np.mean(np.array(hits) < 1.005) >= 0.98
