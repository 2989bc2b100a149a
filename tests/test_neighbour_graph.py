"""The graph of nearest neighbours, against all pairs in float64."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import covey
from covey.neighbours.graph import MOST_EXACT_ROWS, find_neighbours

MANY = MOST_EXACT_ROWS + 1


def topics(rows=MANY, columns=40, seed=0):
    """Overlapping groups that spread in twelve dimensions, and a little in the rest."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(rows, 12)) + rng.normal(size=(30, 12))[rng.integers(30, size=rows)]
    return hidden @ rng.normal(size=(12, columns)) + rng.normal(size=(rows, columns))


def distances(X, rows, origin):
    X = X.astype(np.float64)
    if origin is None:
        found = cdist(X[rows], X)
    else:
        lengths = np.linalg.norm(X - origin, axis=1, keepdims=True)
        units = (X - origin) / np.where(lengths > 0, lengths, 1)
        found = 1 - units[rows] @ units.T
    found[np.arange(len(rows)), rows] = np.inf
    return found


def assert_well_formed(nearest):
    assert nearest.dtype == np.int32
    assert 0 <= nearest.min() <= nearest.max() < len(nearest)
    with_itself = np.sort(np.column_stack([nearest, np.arange(len(nearest))]), axis=1)
    assert np.diff(with_itself, axis=1).all()


def recall(X, nearest, origin=None):
    assert_well_formed(nearest)
    rows, count = np.arange(0, len(X), 60), nearest.shape[1]
    truth = distances(X, rows, origin)
    reaches = np.partition(truth, count - 1, axis=1)[:, [count - 1]]
    return np.mean(np.take_along_axis(truth, nearest[rows], axis=1) <= reaches + 1e-9)


@settings(max_examples=60, deadline=None)
@given(
    arrays(np.int8, st.tuples(st.integers(2, 70), st.integers(1, 20)), elements=st.integers(-2, 2)),
    st.integers(1, 69),
    st.booleans(),
)
def test_few_rows_get_their_true_neighbours_in_order(X, count, by_direction):
    count, origin = min(count, len(X) - 1), np.zeros(X.shape[1]) if by_direction else None
    graph, truth = find_neighbours(X, count, 0, origin), distances(X, np.arange(len(X)), origin)
    assert graph.is_exact
    assert_well_formed(graph.nearest)
    found = np.take_along_axis(truth, graph.nearest, axis=1)
    np.testing.assert_allclose(found, np.sort(truth, axis=1)[:, :count], atol=1e-6)


@pytest.mark.parametrize("origin", [None, np.full(40, 0.5)])
def test_many_rows_get_nearly_all_and_the_same_on_any_threads(origin):
    X, graphs = topics(), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            graphs.append(find_neighbours(X, 20, 0, origin))
    assert not graphs[0].is_exact
    assert recall(X, graphs[0].nearest, origin) >= 0.95
    np.testing.assert_array_equal(graphs[0].nearest, graphs[1].nearest)


def test_storage_and_scale_change_nothing():
    X = (topics() * 3 + 128).clip(0, 255).astype(np.uint8)
    expected = find_neighbours(X, 5, 0).nearest
    for other in (X.astype("f2"), X.astype(">i4"), np.asfortranarray(X, "f4"), X * 2.0**600):
        np.testing.assert_array_equal(find_neighbours(other, 5, 0).nearest, expected)


def test_a_map_is_read_in_place(tmp_path):
    np.save(tmp_path / "rows.npy", topics(columns=400).astype(np.float16))
    X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    nearest = find_neighbours(X, 10, 0, np.zeros(400)).nearest
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert recall(X, nearest, np.zeros(400)) >= 0.95


@pytest.mark.parametrize("origin", [None, np.zeros(40)])
def test_copies_and_zero_rows_make_no_hubs(origin):
    X = topics().astype(np.float32)
    X[:4000], X[4000:6000] = X[0], 0
    nearest = find_neighbours(X, 10, 0, origin).nearest
    assert_well_formed(nearest)
    assert (nearest[:4000] < 4000).all()
    assert np.bincount(nearest[:4000].ravel()).max() < 200


def test_clumps_too_tight_for_float32_are_searched_exactly():
    X = topics(columns=14)
    X[::2] += 1e7
    graph = find_neighbours(X, 5, 0)
    assert graph.is_exact
    assert recall(X, graph.nearest) == 1


def test_faults_are_named():
    X = topics(10)
    with pytest.raises(ValueError, match="10 rows cannot have 10 neighbours"):
        find_neighbours(X, 10, 0)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3"):
        find_neighbours(X, 2, 0, np.zeros(40))


@pytest.mark.parametrize("rows", [300, MANY])
def test_the_summary_says_when_neighbours_are_approximate(rows):
    side = np.arange(rows) % 2
    result = covey.cluster(topics(rows) + 30 * side[:, None], method="spectral", k=2)
    assert len(set(zip(result.labels, side, strict=True))) == 2
    assert ("neighbours was approximate" in result.summary()) == (rows == MANY)
