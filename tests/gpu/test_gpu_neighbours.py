"""The neighbour graph on a GPU, against all pairs in NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covey.neighbours import graph
from covey.neighbours.graph import find_neighbours

torch = pytest.importorskip("torch")
points = pytest.importorskip("covey.neighbours.gpu.points")
screen = pytest.importorskip("covey.neighbours.gpu.screen")
search = pytest.importorskip("covey.neighbours.gpu.search")


@pytest.fixture(autouse=True)
def rows(monkeypatch, device):
    """Sends even few rows to the device, and gives as many as it searches quickly."""
    monkeypatch.setattr(graph, "MOST_EXACT_ROWS", 1)
    if device == "cuda":
        return 3000
    # The interpreter's time goes by the number of tiles.
    monkeypatch.setitem(points._TILE, "VISITS", 1024)
    monkeypatch.setattr(screen, "_TILE", {"ROWS": 512, "OTHERS": 512})
    return 330


def cloud(rows, columns=20):
    return np.random.default_rng(0).normal(size=(rows, columns))


def assert_true_neighbours(X, count, device, origin=None):
    found = find_neighbours(X, count, 0, origin, device)
    X = X.astype(np.float64)
    if origin is None:
        truth = cdist(X, X)
    else:
        lengths = np.linalg.norm(X - origin, axis=1, keepdims=True)
        units = (X - origin) / np.where(lengths > 0, lengths, 1)
        truth = np.where(lengths * lengths.T > 0, cdist(units, units), np.sqrt(2))
    np.fill_diagonal(truth, np.inf)
    assert found.is_exact
    assert found.nearest.dtype == np.int32
    assert np.diff(np.sort(found.nearest, axis=1), axis=1).all()
    np.testing.assert_allclose(
        np.take_along_axis(truth, found.nearest, axis=1),
        np.sort(truth, axis=1)[:, :count],
        rtol=1e-13,
        atol=0 if origin is None else 2e-7,
    )
    return found.nearest


def clumps(X, apart=1e7):
    return X + apart * X[np.arange(len(X)) % 3]


def outliers(X):
    X[:3] *= [[1e6], [1e30], [-1e100]]
    return X


HARD = {
    "plain": lambda X: X,
    "far from the origin": lambda X: (X + 5e6).astype(np.float32),
    "tight clumps": clumps,
    "clumps at the edge of float16's sight": lambda X: clumps(X, 300),
    "outliers": outliers,
    "every scale": lambda X: X * np.logspace(-12, 12, len(X))[:, None],
    "ties": lambda X: X > 1,
    "one row": lambda X: np.ones_like(X),
}


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("origin", [None, np.zeros(20)], ids=["distance", "direction"])
def test_neighbours_are_true(kind, origin, rows, device):
    assert_true_neighbours(HARD[kind](cloud(rows)), 3, device, origin)


@pytest.mark.parametrize(
    ("size", "columns", "count"), [(2, 13, 1), (37, 150, 36), (530, 17, 1), (70, 1, 9)]
)
def test_any_shape_and_count(size, columns, count, device):
    X = cloud(size, columns).astype(np.float32)
    assert_true_neighbours(X, count, device, np.full(columns, 0.5))


def test_storage_scale_and_blocks_change_nothing(rows, device, tmp_path, monkeypatch):
    X = (cloud(rows) * 2 + 128).astype(np.uint8)
    expected = assert_true_neighbours(X, 4, device)
    np.save(tmp_path / "rows.npy", X.astype(np.float32))
    mapped, backwards = np.load(tmp_path / "rows.npy", mmap_mode="r"), X[::-1].copy()[::-1]
    monkeypatch.setattr(points, "BLOCK_VALUES", 2000)
    monkeypatch.setattr(search, "_MOST_BOUNDS", 20 * rows)
    monkeypatch.setattr(search, "_MOST_SQUARES", 20_000)
    for other in (mapped, backwards, np.asfortranarray(X, ">i4"), X * 2.0**600, X * 2.0**-600):
        np.testing.assert_array_equal(find_neighbours(other, 4, 0, None, device).nearest, expected)


@pytest.mark.parametrize("origin", [None, np.zeros(20)])
def test_copies_and_zero_rows_make_no_hubs(origin, rows, device):
    X = cloud(rows).astype(np.float32)
    X[::2], X[1::4] = X[0], 0
    nearest = assert_true_neighbours(X, 5, device, origin)
    assert np.bincount(nearest.ravel()).max() < 50


def test_the_screen_bounds_every_pair_and_closely(rows, device):
    X = cloud(rows, 100) + 1e3
    placed = screen.Screen(points.Points(X, None, device))
    every, whole = torch.arange(rows, device=device), rows // points.GROUP
    nearest = cdist(X, X[: whole * points.GROUP]).reshape(rows, whole, -1).min(axis=2)
    nearest = placed.scaled(torch.tensor(nearest, device=device))
    bounds = placed.bounds(every)[:, :whole]
    assert (bounds <= nearest).all()
    assert (bounds > 0.998 * nearest)[nearest > 0].all()


def test_the_least_of_long_lines(place):
    scores = np.random.default_rng(0).integers(500, size=(50, 640)).astype(np.float32)
    least, places = (found.cpu().numpy() for found in search._least(place(scores), 7))
    np.testing.assert_array_equal(np.sort(least), np.sort(scores)[:, :7])
    np.testing.assert_array_equal(np.take_along_axis(scores, places, axis=1), least)
    assert np.diff(np.sort(places)).all()


def test_the_cpu_takes_over_where_the_screen_is_blind(rows, device, monkeypatch):
    monkeypatch.setattr(search, "_MOST_PAIRS_PER_ROW", 1)
    monkeypatch.setattr(search, "_WIDENING", 2)
    assert search.nearest_on_gpu(cloud(rows), 3, None, device) is not None
    assert search.nearest_on_gpu(clumps(cloud(rows)), 3, None, device) is None
    assert_true_neighbours(clumps(cloud(rows)), 3, device)


def test_the_cpu_takes_over_rows_that_do_not_fit(rows, device, monkeypatch):
    def overflow(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(screen.Screen, "bounds", overflow)
    found = find_neighbours(cloud(rows), 3, 0, None, device)
    assert not found.is_exact
    np.testing.assert_array_equal(found.nearest, find_neighbours(cloud(rows), 3, 0).nearest)


def test_a_missing_value_is_named(device):
    X = cloud(10)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3"):
        find_neighbours(X, 2, 0, None, device)
