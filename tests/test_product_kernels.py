"""Projections, distances and nearest rows against plain NumPy, for one row and for many."""

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tables
from sklearn.metrics import silhouette_samples

from covey import _core, metrics

pytestmark = pytest.mark.kernels

any_table = tables(rows=(9, 120), columns=(1, 3, 4, 9, 31, 40, 150, 514))
some_rows = st.sampled_from([1, 3, 8, None])
any_order = st.sampled_from("CF")


@given(any_table, some_rows, any_order, st.integers(1, 11), st.booleans())
def test_projections(table, count, order, width, in_float32):
    X, rng = table
    X, origin = np.asarray(X[:count], order=order), np.median(X, axis=0).astype(float)
    kind = np.float32 if in_float32 else np.float64
    axes, offsets = rng.standard_normal((width, X.shape[1])).astype(kind), rng.random(width)
    out = np.empty((len(X), width), kind)
    assert _core.Matrix(X).project(origin, axes, offsets, out)
    sizes = np.abs(X - origin) @ np.abs(axes.T) + 1
    assert (
        np.abs(out - ((X - origin) @ axes.T + offsets)) <= 30 * np.finfo(kind).eps * sizes
    ).all()
    X = X.astype(float)
    X[-1, -1] = np.inf
    assert not _core.Matrix(X).project(origin, 0 * axes, None, out)


@given(any_table, some_rows, any_order, st.integers(1, 11), st.sampled_from([1, 1e-25, 1e25]))
def test_distances_by_products_keep_their_digits(table, count, order, k, scale):
    X, rng = table
    X = X if X.dtype == np.uint8 else X * X.dtype.type(scale)
    X, points = np.asarray(X[:count], order=order), X[rng.integers(len(X), size=k)].astype(float)
    for kind, error in ((np.float32, 5e-6), (np.float64, 5e-12)):
        out = np.empty((len(X), k), kind)
        _core.Matrix(X).distances(points, out, by_products=True)
        np.testing.assert_allclose(out, np.sqrt(plain.squared_distances(X, points)), rtol=error)


@given(any_table, some_rows, st.integers(2, 11))
def test_the_two_nearest_points(table, count, k):
    X, rng = table
    points = X[rng.integers(len(X), size=k)] + rng.choice([0, 0.1])
    squares = plain.squared_distances(X[:count], points := points.astype(float))
    labels, *distances = _core.Matrix(X[:count]).two_nearest(points)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    np.testing.assert_allclose(distances, np.sqrt(np.sort(squares)[:, :2].T), rtol=1e-13)


@pytest.mark.parametrize("columns", [3, 40])
@pytest.mark.parametrize(("rows", "k"), [(385, 2), (768, 5), (1013, 400)])
def test_silhouettes_of_many_rows_count_each_pair_for_both(rng, rows, k, columns):
    X, labels = rng.standard_normal((rows, columns)), rng.integers(k, size=rows)
    found = metrics.silhouette_samples(X, labels)
    np.testing.assert_allclose(found, silhouette_samples(X, labels), atol=1e-11)


@pytest.mark.parametrize(("columns", "metric"), [(600, "euclidean"), (600, "cosine"), (200, "l1")])
def test_silhouettes_of_wide_rows_in_far_groups(rng, columns, metric):
    labels = rng.choice(30, 300, p=[0.71, *[0.01] * 29])
    X = rng.standard_normal((300, columns)) + 1e3 * (labels % 2)[:, None]
    X[1] = X[0]
    if metric == "cosine":
        units = X / np.linalg.norm(X, axis=1, keepdims=True)
        distances = plain.squared_distances(units, units)
    elif metric == "l1":
        distances = np.array([np.abs(X - row).sum(axis=1) for row in X])
    else:
        distances = np.sqrt(plain.squared_distances(X, X))
    expected = silhouette_samples(distances, labels, metric="precomputed")
    found = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-11)
