"""The graph method: communities at several scales, in embeddings and small images."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import groups, same_partition
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import covey
from covey import _core
from covey.algorithms.communities import Graph, fit_ladder, leiden
from covey.methods import graph_answers
from covey.model.projection import unit_length
from covey.neighbours.graph import find_neighbours


@pytest.fixture
def topics(rng):
    """Unit vectors about five topics that run into each other."""
    X, truth = groups(rng, rng.normal(size=(5, 200)), 2.6, 80)
    return unit_length(X + 1).astype(np.float32), truth


@pytest.fixture
def graph(rng):
    return Graph.of_neighbours(find_neighbours(rng.random((300, 3)), 6, 0).nearest)


@pytest.mark.parametrize("resolution", [0.2, 1, 8])
def test_no_node_gains_by_moving_to_a_neighbours_community(graph, rng, resolution):
    labels = np.arange(300, dtype=np.int32)
    while not np.array_equal(labels, moved := graph.moved(labels, resolution, rng)):
        labels = moved
    links, members = graph.links.toarray(), np.eye(labels.max() + 1)[labels]
    gains = links - resolution * np.outer(graph.degrees, graph.degrees) / graph.degrees.sum()
    np.fill_diagonal(gains, 0)
    best = np.where(links @ members > 0, gains @ members, -np.inf).max(axis=1)
    assert (best <= (gains @ members)[np.arange(300), labels] + 1e-6).all()


def test_links_go_both_ways_and_add_up(rng):
    nearest = find_neighbours(rng.random((1500, 3)), 9, 0).nearest
    directed = np.zeros((1500, 1500))
    np.put_along_axis(directed, nearest, np.exp(-np.arange(9) / 10), axis=1)
    graph, labels = Graph.of_neighbours(nearest), rng.permutation(1500).astype(np.int32) % 200
    np.testing.assert_allclose(graph.links.toarray(), directed + directed.T, rtol=1e-6)
    members = np.eye(200)[labels]
    summed = members.T @ (directed + directed.T) @ members
    np.testing.assert_allclose(graph.aggregated(labels).links.toarray(), summed, rtol=1e-5)


def test_communities_are_connected_and_finer_at_a_higher_resolution(graph, rng):
    coarse, fine = leiden(graph, 0.5, rng), leiden(graph, 5, rng)
    assert 0 < coarse.max() < fine.max()
    inside = graph.links.toarray() * (fine[:, None] == fine)
    assert same_partition(connected_components(inside)[1], fine)


def test_layers_agree_by_the_adjusted_rand_index(rng):
    nearest = find_neighbours(rng.random((3000, 2)), 6, 0).nearest
    ladder = fit_ladder(Graph.of_neighbours(nearest), rng)
    layers = [layer[ladder.grains] for layer in ladder.layers[::6]]
    expected = [[adjusted_rand_score(a, b) for a in layers] for b in layers]
    np.testing.assert_allclose(ladder.agreement()[::6, ::6], expected)


@pytest.mark.parametrize("kernel", [_core.move_nodes, _core.refine_communities])
@pytest.mark.parametrize("wrong", [(0, [0, 1, 3]), (1, [1, 2]), (5, [0, -1]), (6, [0])])
def test_kernels_refuse_what_is_no_graph(kernel, wrong):
    arguments = [[0, 1, 2], [1, 0], [1.0, 1.0], [1.0, 1.0], 0.5, [0, 1], [0, 1]]
    arguments[wrong[0]] = wrong[1]
    with pytest.raises(ValueError, match=r"do not cover|out of range|wrong shape"):
        kernel(*(np.array(given) if isinstance(given, list) else given for given in arguments))


@pytest.mark.parametrize("form", ["array", "npy", "lists", "columns"])
def test_embeddings_go_to_the_graph(topics, tmp_path, form):
    X, truth = topics
    np.save(tmp_path / "x.npy", X)
    pd.DataFrame({"vector": list(X)}).to_parquet(tmp_path / "x.parquet")
    forms = {"array": X, "npy": tmp_path / "x.npy", "lists": tmp_path / "x.parquet"}
    result = covey.cluster(forms.get(form, pd.DataFrame(X).add_prefix("e")))
    assert (result.method, result.k, result.verdict) == ("graph", 5, "overlapping")
    assert adjusted_rand_score(truth, result.labels) > 0.9
    assert ((result.confidence > 0) & (result.confidence <= 1)).all()
    assert result.facts["is_approximate"] is False


def test_other_wide_rows_stay_with_the_usual_rule(topics, rng):
    X, _ = topics
    blobs, truth = groups(rng, rng.normal(size=(3, 100)), size=[300, 100, 12])
    assert same_partition(covey.cluster(blobs).labels, truth)
    assert covey.cluster(pd.DataFrame(X[::2, :60]).add_prefix("e"), k=2).method != "graph"
    assert covey.cluster(X[::3], k=2, weights=np.ones(134)).method != "graph"


@pytest.mark.parametrize("kind", ["round", "long", "sphere", "copies", "near copies", "skewed"])
def test_structureless_vectors_have_no_groups(rng, kind):
    cloud = rng.normal(size=(500, 80))
    long = cloud / np.arange(1, 81) @ np.linalg.qr(rng.normal(size=(80, 80)))[0]
    X = {
        "round": cloud,
        "long": long,
        "sphere": unit_length(long),
        "copies": cloud.repeat(rng.integers(1, 40, 500), axis=0),
        "near copies": rng.normal(cloud[:120].repeat(5, axis=0), 0.01),
        "skewed": np.exp(cloud),
    }[kind]
    result = covey.cluster(X, method="auto" if kind == "sphere" else "graph")
    assert (result.k, result.verdict, result.alternatives) == (1, "none", [])
    sliced = covey.cluster(X, method="graph", k=3)
    assert (sliced.k, sliced.verdict) == (3, "none")


def test_coarser_and_finer_layers_come_from_one_graph(rng, monkeypatch):
    subjects = rng.normal(size=(3, 100)).repeat(4, axis=0)
    X, truth = groups(rng, rng.normal(subjects, 0.8), size=40)
    result = covey.cluster(X, method="graph")
    again = covey.cluster(X, method="graph", alternative=1)
    with pytest.raises(ValueError, match="`alternative` is 3, but these rows have only"):
        covey.cluster(X, method="graph", alternative=3)
    monkeypatch.delattr(graph_answers, "Layers")
    answers = {answer.k: answer.labels for answer in [result, *result.alternatives]}
    assert same_partition(answers[3], truth // 4)
    assert adjusted_rand_score(answers[12], truth) > 0.95
    assert again.labels.tolist() == result.alternatives[0].labels.tolist()


@settings(max_examples=25, deadline=None)
@given(st.integers(2, 60), st.sampled_from([1, 3, 70]), st.floats(0, 1), st.integers(1, 3))
def test_k_is_obeyed_whatever_the_shape(rows, columns, share, copies):
    X = np.random.default_rng(rows).normal(size=(rows, columns)).repeat(copies, axis=0)
    k = max(round(share * rows), 1)
    result = covey.cluster(X, method="graph", k=k)
    assert sorted(set(result.labels)) == list(range(k))
    assert (result.labels.reshape(rows, copies) == result.labels[::copies, None]).all()
    np.testing.assert_allclose(result.centers[0], X[result.labels == 0].mean(axis=0), atol=1e-9)


def test_equal_rows_make_one_cluster():
    result = covey.cluster(np.ones((30, 60)), method="graph", k=3)
    assert result.k == 1
    assert "too few rows differ" in result.reason


def test_a_saved_model_places_rows_as_the_fit_did(topics, tmp_path):
    X, truth = topics
    result = covey.cluster(X[::2], k=5)
    result.save(tmp_path / "topics.covey")
    loaded = covey.load(tmp_path / "topics.covey")
    assert loaded.predict(X[::2]).tolist() == result.labels.tolist()
    assert adjusted_rand_score(truth[1::2], loaded.predict(X[1::2])) > 0.85


def test_threads_and_units_change_nothing(topics):
    X = topics[0].astype(np.float64)
    with threadpool_limits(1):
        alone = covey.cluster(X)
    with threadpool_limits(3):
        assert covey.cluster(X).confidence.tobytes() == alone.confidence.tobytes()
    for unit in (2.0**-300, 2.0**300):
        assert covey.cluster(X * unit).labels.tolist() == alone.labels.tolist()


def test_large_rows_with_copies_are_linked_by_their_components(topics, monkeypatch):
    monkeypatch.setattr(graph_answers, "MEMORY_FLOOR", 0)
    labels = covey.cluster(topics[0].repeat(2, axis=0)).labels
    assert adjusted_rand_score(topics[1].repeat(2), labels) > 0.9


def test_the_graph_goes_with_the_result(topics):
    X = topics[0].copy()
    rows = weakref.ref(X)
    assert covey.cluster(X).k == 5
    del X
    gc.collect()
    assert rows() is None


def test_the_estimator_goes_by_distance_in_few_columns(rng):
    X, truth = groups(rng, np.outer(range(5), np.ones(5)), 0.2)
    model = covey.GraphClustering().fit(X)
    assert same_partition(model.labels_, truth)
    assert model.predict(X).tolist() == model.labels_.tolist()


def test_the_nodes_of_a_large_graph_move_at_once_and_alike_on_any_threads():
    rng, count = np.random.default_rng(0), 20_000
    truth = np.arange(count) % 50
    nearest = (truth[:, None] + 50 * rng.integers(count // 50, size=(count, 10))).astype(np.int32)
    graph, alone = Graph.of_neighbours(nearest), np.arange(count, dtype=np.int32)
    start = np.where(rng.random(count) < 0.3, rng.permutation(truth), truth).astype(np.int32)
    np.testing.assert_array_equal(graph.moved(start, 1.0, rng), truth)
    with threadpool_limits(1):
        expected = graph.moved(alone, 1.0, np.random.default_rng(1))
    np.testing.assert_array_equal(graph.moved(alone, 1.0, np.random.default_rng(1)), expected)


def test_small_images_choose_their_own_scale():
    digits = load_digits()
    result = covey.cluster_images(digits.images[:700], truth=digits.target[:700])
    assert result.scores["ari"] > 0.8
    assert [other.k > result.k for other in result.alternatives] == [False, True]
