"""The k-means kernels give what plain NumPy and the native core give."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import groups, same_partition
from sklearn.base import clone

import covey
from covey.rows.anywhere import rows_of
from covey.rows.gpu.rounding import Box, scores_of
from covey.rows.homes import on_host
from covey.rows.local import LocalRows

# The first is assigned by differences alone, and the second through the screen.
narrow_and_wide = pytest.mark.parametrize("columns", [2, 10])


def widened(X, columns):
    X = np.reshape(X, (len(X), -1))
    return np.pad(X, [(0, 0), (0, columns - X.shape[1])])


def squares_to(X, centres):
    return np.square(X[:, None].astype(float) - centres).sum(axis=2)


def assert_plain(partition, X, centres, weights=None):
    """Checks labels and totals. Means are checked against their own cluster's spread."""
    totals, weights = partition.assign(centres), np.ones(len(X)) if weights is None else weights
    squares, X = squares_to(X, centres), X.astype(float)
    labels = squares.argmin(axis=1)
    np.testing.assert_array_equal(on_host(partition.labels), labels)
    np.testing.assert_allclose(totals.weights, np.bincount(labels, weights, len(centres)), 1e-12)
    assert totals.inertia == pytest.approx(weights @ squares.min(axis=1), rel=1e-9, abs=0)
    for j in np.flatnonzero(totals.weights):
        own, members = weights[labels == j], X[labels == j]
        offsets = members - (first := members[own.argmax()])
        shift = own @ offsets / own.sum()
        scatter = own @ np.square(offsets - shift).sum(axis=1)
        assert totals.scatters[j] == pytest.approx(scatter, rel=1e-9, abs=0)
        spread = np.sqrt(scatter / own.sum())
        np.testing.assert_allclose(totals.means[j], first + shift, 1e-15, 1e-12 * spread)


@pytest.mark.parametrize(
    ("count", "columns", "k", "dtype"),
    [
        (300, 1, 1, torch.float32),
        (1500, 3, 16, torch.float32),
        (300, 9, 20, torch.float64),
        (140, 64, 130, torch.float16),
        (200, 130, 7, torch.bfloat16),
        (200, 20, 1, torch.uint8),
        (1, 20, 3, torch.int64),
    ],
)
def test_any_centres_may_follow_any_others(place, rng, count, columns, k, dtype):
    placed = place(rng.uniform(0, 255, (count, columns)), dtype)
    X, partition = on_host(placed.double()), rows_of(placed).partition(k)
    centres = rng.uniform(0, 255, (k, columns))
    for move in (0, 1e-3, 1, 1e6):
        centres = centres + rng.normal(0, move, centres.shape) * (rng.random((k, 1)) < 0.5)
        assert_plain(partition, X, centres)


@narrow_and_wide
@settings(max_examples=8)
@given(X=arrays(np.float64, (17, 2), elements=st.integers(-2, 2)), k=st.sampled_from([2, 5, 12]))
def test_the_passes_equal_the_native_ones_among_ties(place, columns, X, k):
    X, chosen = widened(X, columns), np.arange(k) != 1
    centres, axes = X[:k] + 0.5, widened(np.tile([0.6, 0.8], (k, 1)), columns)
    here, there = LocalRows(X).partition(k), rows_of(place(X)).partition(k)
    totals = here.assign(centres)
    for found, expected in zip(there.assign(centres), totals, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_array_equal(on_host(there.labels), here.labels)
    (points, squares), (rows, expected) = (part.farthest_rows(chosen) for part in (there, here))
    np.testing.assert_allclose(squares, expected)
    np.testing.assert_array_equal(points[expected > 0], rows[expected > 0])
    arguments = chosen, totals.means + 0.0123, axes, np.full(k, np.pi)
    for found, expected in zip(there.profile(*arguments), here.profile(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("columns", [10, 700])
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-10])
def test_rows_all_but_midway_between_two_centres(place, rng, columns, gap):
    # Positive values make the products' rounding errors add up.
    centres = rng.uniform(1, 2, (6, columns)) * np.repeat([1, -1], 3)[:, None]
    pairs = rng.integers(3, size=(2, 40)) + rng.choice([0, 3], 40)
    shares = rng.normal(0.5, gap, (40, 1))
    X = shares * centres[pairs[0]] + (1 - shares) * centres[pairs[1]]
    found = on_host(rows_of(place(X)).nearest(centres))
    np.testing.assert_array_equal(found, squares_to(X, centres).argmin(axis=1))


@triton.jit
def all_scores(rounded, margins, found):
    rows = tl.arange(0, 32)
    scores = scores_of(rounded, rows.to(tl.int64), rounded, rows, margins, 64, False)
    tl.store(found + rows[:, None] * 32 + rows[None, :], scores)


def test_the_tensor_cores_stay_within_the_margin(place, rng):
    """Each small product is just under the rounding of the sum that the first one starts."""
    X = np.vstack([np.ones(1024), -np.ones(1024)]).repeat(16, axis=0)
    X[:, 1:] *= 2.0 ** -rng.uniform(11, 13, (32, 1))
    box = Box(rows := rows_of(place(X)))
    box.round(rows.matrix, rounded := box.empty(len(X)))
    products = rows.empty(32, 32, dtype=torch.float32)
    rows.launch(all_scores, 1, rounded, box.margins, products)
    halves = on_host(rounded.halves.double())
    exact, own = squares_to(halves, halves), np.square(halves).sum(axis=1, keepdims=True)
    errors = np.abs(on_host(products) - box.margins.of_row * own - exact)
    assert (errors <= box.margins.of_row * own + box.margins.of_distance * exact).all()


@narrow_and_wide
@pytest.mark.parametrize(
    ("middles", "spread", "dtype"),
    [
        ([[500000, 5400000], [500100, 5400000], [500000, 5400100]], 5, np.float32),
        ([[-20000, 0], [-19998, 0], [20000, 0], [20002, 0]], 0.1, np.float32),
        ([[0, 0], [1.7e12, 0], [1.7e12, 2]], 0.1, np.float64),
        ([[0, 0], [9, 0], [1e37, 0]], 1, np.float32),
        ([[0, 0], [9, 0], [1e100, 0]], 1, np.float64),
        ([[0, 0], [0.1, 0.3], [1e-9, 0]], 0, np.float64),
    ],
)
def test_tight_groups_far_from_the_origin_and_each_other(
    place, rng, columns, middles, spread, dtype
):
    X = widened(groups(rng, middles, spread, 20)[0], columns).astype(dtype)
    partition = rows_of(place(X)).partition(len(middles))
    assert_plain(partition, X, X[: len(middles)].astype(float))
    assert_plain(partition, X, X[::20] + np.float64(1e-11))


def test_a_centre_beyond_float32(place, rng):
    X, centres = rng.random((30, 2), np.float32), np.array([[1e60, 0], [0, 0]])
    assert_plain(rows_of(place(X), points=centres).partition(2), X, centres)


@narrow_and_wide
def test_weights_of_any_scale(place, rng, columns):
    X = widened(groups(rng, [[0, 0], [9, 0], [0, 9]], 1, 20)[0], columns)
    weights = rng.random(60) * np.repeat([1, 1e-12, 1e-200], 20) * (rng.random(60) < 0.8)
    assert_plain(rows_of(place(X), weights).partition(3), X, X[::20], weights)


@pytest.mark.parametrize(
    ("metric", "scale"), [("euclidean", 1e-300), ("euclidean", 1e200), ("cosine", 1e100)]
)
def test_a_fit_in_extreme_units_with_an_empty_cluster(place, rng, metric, scale):
    X, weights = rng.normal(size=(150, 10)), rng.integers(3, size=150)
    start = np.vstack([X[:4], X[0]]) * scale
    model, X = covey.KMeans(5, init=start, metric=metric, max_iter=4), X * scale
    placed = place(X.T).T
    here, there = clone(model).fit(X, None, weights), model.fit(placed, None, weights)
    np.testing.assert_allclose(there.cluster_centers_, here.cluster_centers_, 1e-10)
    np.testing.assert_allclose(there.history_, here.history_, 1e-10)
    np.testing.assert_array_equal(on_host(there.labels_), here.labels_)
    np.testing.assert_array_equal(on_host(there.predict(placed)), here.labels_)
    np.testing.assert_allclose(on_host(there.transform(placed)), here.transform(X), 1e-9, 1e-15)
    assert there.labels_.device == placed.device


@narrow_and_wide
def test_seeding_and_swaps_find_every_group(place, rng, columns):
    X, truth = groups(rng, [[x, y] for x in (0, 12, 24) for y in (0, 12, 24)], 1, 25)
    model = covey.KMeans(9, init="random", random_state=0).fit(place(widened(X, columns)))
    assert same_partition(on_host(model.labels_), truth)


@narrow_and_wide
def test_fewer_distinct_rows_than_clusters(place, columns):
    X = widened(np.tile([[0, 0], [0.1, 0], [0, 0.7]], (30, 1)), columns)
    with pytest.warns(Warning, match="Found 3 distinct"):
        assert covey.KMeans(5, random_state=0).fit(place(X)).inertia_ == 0


def test_bad_values_are_located_and_nothing_is_written(place, rng):
    X = rng.normal(size=(40, 10))
    covey.KMeans(2, init=X[:2], max_iter=1).fit(placed := place(X))
    np.testing.assert_array_equal(on_host(placed), X)
    placed[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 2"):
        covey.KMeans(2).fit(placed)
    placed[3] = 0
    with pytest.raises(ValueError, match="row 3 is all zeros"):
        covey.KMeans(2, metric="cosine").fit(placed)


on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="too large to interpret")


@on_a_gpu
def test_long_sums_lose_nothing(place):
    X = np.tile(np.float32([19.3, 21.3, 79.7, 81.7]), 10**6)[:, None]
    model = covey.KMeans(2, init=[[0], [100]]).fit(place(X))
    np.testing.assert_allclose(model.cluster_centers_.ravel(), [20.3, 80.7], 1e-7)


@on_a_gpu
@pytest.mark.parametrize(("columns", "k"), [(3, 30), (8, 300), (100, 300)])
def test_many_rows_give_the_same_bits_each_time_and_the_cpus_labels(place, rng, columns, k):
    X = rng.random((200_003, columns))
    first, second = (covey.KMeans(k, random_state=0, max_iter=40).fit(place(X)) for _ in range(2))
    np.testing.assert_array_equal(first.cluster_centers_, second.cluster_centers_)
    np.testing.assert_array_equal(first.history_, second.history_)
    here, there = (covey.KMeans(k, init=X[:k], max_iter=30).fit(rows) for rows in (X, place(X)))
    np.testing.assert_array_equal(on_host(there.labels_), here.labels_)
