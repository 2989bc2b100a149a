"""The native k-means passes against plain NumPy, on every route through them."""

import numpy as np
import plain
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import tables
from threadpoolctl import threadpool_limits

from covey import KMeans, _core
from covey.rows import local
from covey.rows.local import LocalPartition, LocalRows
from covey.rows.sketch import Sketch

pytestmark = pytest.mark.kernels


SKETCHES = ["none", "axes", "bytes", "axes in bytes"]


def some_screen(rows, rng, sketch):
    """A screen with bytes or random axes: they are only ever allowed to cost time."""
    axes = None
    if "axes" in sketch and rows.columns >= 4:
        count = rng.integers(2 + ("bytes" in sketch), rows.columns + 1)
        axes = np.linalg.qr(rng.standard_normal((rows.columns, count)))[0].T
    return rows.screen_on(
        Sketch(axes, "bytes" in sketch and rows.columns >= 4 and _core.BYTE_SPEED > 0)
    )


@given(
    tables(),
    st.integers(1, 40),
    st.sampled_from([*SKETCHES, "line"]),
    st.sampled_from([0, 13, 1000]),
    st.booleans(),
    st.booleans(),
)
def test_any_centres_may_follow_any_others(table, k, sketched, bytes_per_row, weighted, is_long):
    X, rng = table
    if is_long:  # for so few centres, rows are taken in row order, with a bound for each centre
        X, k = np.tile(X, 130 // X.shape[1] + 1), k % 13 + 1
    weights = rng.choice([0, 1e-9, 1, 3, 1e4], len(X)) + (np.arange(len(X)) == 0)
    weights = weights if weighted else None
    rows = LocalRows(X, weights)
    screen = some_screen(rows, rng, sketched)
    line = int(rng.integers(rows.columns)) if sketched == "line" and rows.columns <= 8 else None
    partition = LocalPartition(screen, len(X), k, bytes_per_row * len(X), line)
    centres = X[rng.integers(len(X), size=k)].astype(float)
    for move in rng.choice(["mean", "mean", "nudge", "jump", "exile", "stay"], 10):
        totals = partition.assign(centres)
        labels, sizes, means, inertia = plain.assign(X, centres, weights)
        np.testing.assert_array_equal(partition.labels, labels)
        np.testing.assert_allclose(totals.weights, sizes, rtol=1e-9)
        largest = np.array([np.abs(X[labels == j]).max(initial=0) for j in range(k)], dtype=float)
        assert (np.abs(totals.means - means) <= 1e-9 * largest[:, None]).all()
        assert totals.inertia == pytest.approx(inertia, rel=1e-7)
        centres, j = (totals.means if move == "mean" else centres.copy()), rng.integers(k)
        if move == "nudge":
            centres[j] += 0.05 * rng.standard_normal(X.shape[1])
        if move == "jump":
            centres[j] = X[rng.integers(len(X))]
        if move == "exile":
            centres[j] = 10.0 ** rng.integers(3, 60)


@given(tables(rows=(30, 600)), st.integers(1, 12), st.integers(1, 12))
def test_from_given_centres_it_is_plain_lloyd(table, k, iterations):
    X, rng = table
    start = X[rng.choice(len(X), k, replace=False)]
    expected = plain.lloyd(X, start, iterations)
    assume(expected is not None)
    model = KMeans(k, init=start, max_iter=iterations, tol=0).fit(X)
    np.testing.assert_array_equal(model.labels_, expected[1])
    np.testing.assert_allclose(model.cluster_centers_, expected[0], rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(model.history_, expected[2][: model.n_iter_], rtol=1e-7, atol=1e-20)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("sketched", SKETCHES)
def test_rows_all_but_on_a_boundary_go_the_right_way(rng, sketched):
    centres = rng.standard_normal((2, 32))
    X = centres.mean(axis=0) + 1e-11 * rng.standard_normal((500, 1)) * (centres[1] - centres[0])
    rows = LocalRows(X, points=centres)
    partition = LocalPartition(some_screen(rows, rng, sketched), len(X), 2, 1e9)
    partition.assign(centres)
    np.testing.assert_array_equal(partition.labels, plain.assign(X, centres)[0])
    assert 200 < partition.labels.sum() < 300


@pytest.mark.parametrize(("columns", "k"), [(300, 7), (300, 60), (20, 60), (3, 9)])
def test_long_fits_on_shapeless_rows_are_plain_lloyd(rng, columns, k):
    X = rng.random((2500, columns), np.float32)
    X = X if columns > 3 else (X * 6).round() + np.float32(0.01) * (X * 6).round() ** 2  # repeats
    start = np.unique(X, axis=0)[::5][:k] + 0.01 * rng.random((k, columns))
    centres, labels, _ = plain.lloyd(X, start, 14)
    model = KMeans(k, init=start, max_iter=14, tol=0).fit(X)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("kind", ["even", "lattice", "heavy tails", "far", "far groups"])
@pytest.mark.parametrize(("columns", "k"), [(1, 150), (2, 300), (3, 400)])
def test_many_centres_in_few_columns_are_each_rows_nearest(rng, kind, columns, k):
    X = (
        rng.standard_cauchy((3000, columns))
        if kind == "heavy tails"
        else rng.random((3000, columns))
    )
    X = (X * 900 ** (1 / columns)).round() if kind == "lattice" else X  # with many exact ties
    X += {"far": 1e9, "far groups": 1e7 * rng.integers(3, size=(len(X), 1))}.get(kind, 0)
    rows, centres = LocalRows(X), X[:k]
    assert rows._line_column(k) is not None
    partition = rows.partition(k)
    for _ in range(4):
        expected = plain.assign(X, centres)[0]
        np.testing.assert_array_equal(rows.nearest(centres), expected)
        centres = partition.assign(centres).means
        np.testing.assert_array_equal(partition.labels, expected)


def low_rank(rng, rows=20_000, columns=48):
    X = rng.standard_normal((rows, 4)) @ rng.standard_normal((4, columns))
    return (X + 0.05 * rng.standard_normal(X.shape)).astype(np.float32)


@pytest.mark.parametrize("kind", ["low rank", "shapeless", "far groups"])
def test_a_sketch_is_chosen_only_where_it_helps_and_changes_nothing(rng, monkeypatch, kind):
    X = low_rank(rng) if kind == "low rank" else rng.random((8000, 48), np.float32)
    if kind == "far groups":  # in which bytes tell no rows apart
        X = X + 100 * rng.choice([-1.0, 1.0], (3, 48))[rng.integers(3, size=len(X))]
    sketch = LocalRows(X).sketch(200, passes=20)
    assert (sketch.axes is not None) == (kind == "low rank")
    assert sketch.in_bytes == (kind == "shapeless" and _core.BYTE_SPEED >= 2)
    sketched = KMeans(200, random_state=0).fit(X)
    monkeypatch.setattr(local, "best_sketch", lambda *a, **k: Sketch())
    unsketched = KMeans(200, random_state=0).fit(X)
    np.testing.assert_array_equal(sketched.cluster_centers_, unsketched.cluster_centers_)


@pytest.mark.skipif(not _core.BYTE_SPEED, reason="this processor cannot multiply bytes")
@pytest.mark.parametrize("columns", [13, 64, 1001])
def test_bytes_decide_no_close_call_where_all_their_errors_add_up(rng, columns):
    levels = _core.BYTE_LEVELS
    signs = rng.choice([-1, 1], (300, columns), p=[0.02, 0.98])
    points = signs * (levels - rng.choice([0.501, 0.499, 1.499], (300, 1)))
    points[:, 0] = levels  # so that a level is 1
    X, centres = points[:260], points[260:]
    screen = _core.Screen(_core.Matrix(X), np.zeros(columns), 1, None, True)
    partition = LocalPartition(screen, len(X), len(centres), 1e9)
    for moved in (centres, centres[::-1].copy()):
        partition.assign(moved)
        np.testing.assert_array_equal(partition.labels, plain.assign(X, moved)[0])


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_tight_memory_budget_changes_nothing(rng, monkeypatch, order):
    X = np.asarray(rng.integers(256, size=(5000, 10), dtype=np.uint8), order=order)
    roomy = KMeans(9, init=X[:9], tol=0).fit(X)
    monkeypatch.setattr(local, "MEMORY_FLOOR", 0)
    tight = KMeans(9, init=X[:9], tol=0).fit(X)
    np.testing.assert_array_equal(tight.labels_, roomy.labels_)
    assert KMeans(9, random_state=0).fit(X).inertia_ < 1.02 * roomy.inertia_


@given(tables(), st.sampled_from(SKETCHES), st.integers(1, 4))
def test_seeding_passes(table, sketched, most):
    X, rng = table
    weights = rng.integers(3, size=len(X)) + (np.arange(len(X)) == 0) * 1.0
    rows = LocalRows(X, weights)
    order = rng.permutation(len(X)).astype(np.uint32)
    seeder = _core.Seeder(some_screen(rows, rng, sketched), order)
    latest, nearest = seeder.draw(rng.random(1)), np.inf
    for fractions in rng.random((6, 40)):
        seeder.add(latest)
        nearest = np.minimum(nearest, plain.squared_distances(X, latest).min(axis=1))
        candidates = seeder.draw(fractions[:9])
        running = np.cumsum((weights * nearest)[order])
        if running[-1] == 0:
            assert candidates is None
            break
        drawn = order[np.searchsorted(running, fractions * running[-1], side="right")]
        np.testing.assert_array_equal(candidates, X[drawn[:9]])
        shares = plain.squared_distances(X[drawn], candidates) / nearest[drawn, None]
        chosen, left = seeder.choose(candidates, fractions, most), np.ones(len(drawn))
        for choice in chosen:
            assert left.mean() > 0.5 - 1e-4
            after = np.minimum(left[:, None], shares)
            left = after[:, choice]
            assert left.mean() <= after.mean(axis=0).min() + 1e-4
        is_spent = np.minimum(left[:, None], shares).mean(axis=0).min() > left.mean() - 1e-4
        assert len(chosen) == most or left.mean() < 0.5 + 1e-4 or is_spent
        latest = candidates[chosen]
        assert 1 <= len(np.unique(latest, axis=0)) == len(latest) <= most


@given(tables(rows=(20, 300)))
def test_profiles_and_farthest_rows(table):
    X, rng = table
    centres = X[:3].astype(float)
    partition = LocalRows(X).partition(3)
    totals = partition.assign(centres)
    axes = np.linalg.qr(rng.standard_normal((X.shape[1], 1)))[0].T.repeat(3, axis=0)
    pulls, bins = partition.profile(np.array([True, False, False]), totals.means, axes, np.ones(3))
    members = X[partition.labels == 0].astype(float)
    offsets = members - totals.means[0]
    along = offsets @ axes[0]
    scale = np.square(offsets).sum()
    np.testing.assert_allclose(pulls[0], along @ offsets, atol=1e-10 * scale)
    assert bins[0, :, 0].sum() == len(members)
    assert bins[0, -1, 0] == np.count_nonzero(along >= 15 / 16)
    assert not bins[1:].any()
    points, squares = partition.farthest_rows(np.ones(3, bool))
    assert squares[0] == pytest.approx(plain.squared_distances(members, centres[:1]).max())
    assert np.square(points[0] - centres[0]).sum() == pytest.approx(squares[0])


@given(tables(rows=(2, 60)))
def test_cheapest_merges(table):
    X, rng = table
    weights = rng.uniform(1, 9, len(X))
    costs = plain.squared_distances(X, X.astype(float))
    costs *= np.outer(weights, weights) / np.add.outer(weights, weights)
    np.fill_diagonal(costs, np.inf)
    partners, found = _core.cheapest_merges(_core.Matrix(X, weights))
    np.testing.assert_allclose(found, costs.min(axis=1))
    np.testing.assert_allclose(found, costs[np.arange(len(X)), partners])


@pytest.mark.parametrize("kind", ["plain", "weighted", "float32 by columns", "far groups"])
@pytest.mark.parametrize(("count", "columns", "k"), [(120, 5, 15), (700, 40, 9), (90, 1, 30)])
def test_after_single_row_moves_no_such_move_pays(rng, kind, count, columns, k):
    X = rng.standard_normal((count, columns))
    X = np.asfortranarray(X, np.float32) if kind == "float32 by columns" else X
    X = X + 1e5 * (np.arange(count) % 2)[:, None] if kind == "far groups" else X
    weights = rng.choice([0.01, 1, 30], count) if kind == "weighted" else np.ones(count)
    centres = _core.move_single_rows(_core.Matrix(X, weights), X[:k].astype(float), 500)
    labels, sizes, means, _ = plain.assign(X, centres, weights)
    np.testing.assert_allclose(centres, means, atol=1e-9)
    squares, own = plain.squared_distances(X, centres), (np.arange(count), labels)
    rest = sizes[labels] - weights
    saved = np.where(rest > 1e-9, squares[own] * sizes[labels] / np.maximum(rest, 1e-9), 0)
    added = squares * sizes / (sizes + weights[:, None])
    added[own] = np.inf
    assert (added.min(axis=1) >= saved * (1 - 1e-7)).all()


@given(tables(), st.sampled_from([1, 40]))
def test_rows_come_in_their_order_along_a_direction(table, copies):
    X, rng = table
    X = np.tile(X, (copies, 1))
    origin, direction = X[0].astype(float), rng.standard_normal(X.shape[1])
    order = _core.Matrix(X).rows_along(origin, direction)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(X)))
    positions, sizes = (
        (X[order] - origin) @ direction,
        np.abs(X[order] - origin) @ np.abs(direction),
    )
    assert (np.diff(positions) >= -1e-10 * (sizes[1:] + sizes[:-1])).all()


@pytest.mark.parametrize(("count", "columns", "k"), [(20_000, 30, 12), (1_100_000, 2, 5)])
def test_sums_are_the_same_whether_they_follow_each_block_or_wait(rng, count, columns, k):
    X = rng.random((count, columns), np.float32)
    found = []
    for threads in (1, 64):  # which leave enough stripes for each thread, and too few
        with threadpool_limits(threads):
            partition = LocalRows(X).partition(k)
            totals = partition.assign(means := partition.assign(X[:k].astype(float)).means)
        found.append(np.concatenate([totals.means.ravel(), totals.scatters]))
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(totals.means, plain.assign(X, means)[2], rtol=1e-10)


@given(tables(), st.sampled_from(["C", "F"]))
def test_ranges_lengths_and_distances(table, order):
    X, rng = table
    matrix = _core.Matrix(np.asarray(X, order=order))
    np.testing.assert_array_equal(matrix.column_ranges(), [X.min(axis=0), X.max(axis=0)])
    np.testing.assert_allclose(matrix.row_lengths(), np.linalg.norm(X.astype(float), axis=1))
    points, out = rng.standard_normal((5, X.shape[1])), np.empty((len(X), 5))
    matrix.distances(points, out)
    np.testing.assert_array_equal(out, np.sqrt(plain.squared_distances(X, points)))


@pytest.mark.parametrize(("columns", "k"), [(2, 3), (8, 30), (48, 200)])
def test_same_bits_on_any_thread_count(rng, columns, k):
    X = low_rank(rng) if columns == 48 else rng.random((20_000, columns), dtype=np.float32)
    weights = rng.random(len(X))
    results = set()
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            assert _core.thread_count() == threads
            model = KMeans(k, random_state=0).fit(X, sample_weight=weights)
        parts = model.labels_, model.cluster_centers_, model.history_
        results.add(b"".join(part.tobytes() for part in parts))
    assert len(results) == 1


@given(
    st.sampled_from([16, 32, 53, 400, 3001]),
    st.integers(1, 7),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 2**32 - 1),
)
def test_the_narrow_margin_of_long_rows_decides_no_close_call(columns, k, dtype, seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(50, 1, (k, columns))
    shares = 0.5 + rng.normal(size=(70, 1)) * 10.0 ** rng.uniform(-8, -3, (70, 1))
    X = (shares * centres[0] + (1 - shares) * centres[rng.integers(k, size=70)]).astype(dtype)
    np.testing.assert_array_equal(LocalRows(X).nearest(centres), plain.assign(X, centres, None)[0])
