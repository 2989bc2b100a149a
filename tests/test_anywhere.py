"""Every kind of input gives the in-memory result."""

import pickle

import array_api_strict as xp
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import groups, same_partition
from scipy import sparse
from sklearn.base import clone

import covey
from covey.rows import checks, device_array
from covey.rows.anywhere import rows_of
from covey.rows.homes import home_of, on_host
from covey.rows.local import LocalRows

DEVICE = xp.Device("device1")
CENTRES = [[0, 0, 0, 0], [9, 0, 1, 0], [0, 9, 0, 1], [9, 9, 3, 3], [4, 4, 9, 0]]


def uneven(X):
    third = len(X) // 3
    return da.from_array(X, ((third, 0, 1, len(X) - third - 1), *X.shape[1:]))


def unknown(X):
    array = da.from_array(X, (len(X) // 19 + 1, 2)[: X.ndim])
    return array[da.ones(len(X), dtype=bool, chunks=array.chunks[:1])]


DENSE = {
    "dask": uneven,
    "dask of unknown sizes": unknown,
    "device": lambda X: xp.asarray(X, device=DEVICE),
}
PLACES = {**DENSE, "sparse": sparse.csr_array}
everywhere = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
wherever_dense = pytest.mark.parametrize("place", DENSE.values(), ids=DENSE)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(device_array, "BLOCK_VALUES", 20_000)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def X(rng):
    return rng.permutation(groups(rng, CENTRES, 1.5, 900)[0])


def same(found, expected, like=None):
    if like is not None and home_of(like) != "sparse":
        assert home_of(found) == home_of(like)
        assert getattr(found, "device", None) == getattr(like, "device", None)
    np.testing.assert_allclose(np.asarray(on_host(found)), expected, rtol=1e-6, atol=1e-6)


@everywhere
@pytest.mark.parametrize(("metric", "shift"), [("euclidean", 0), ("euclidean", 1e8), ("cosine", 0)])
def test_kmeans_from_the_same_start(X, rng, place, metric, shift):
    X, weights = np.where(X > 1, X, 0.0 + np.eye(4)[0]) + shift, rng.integers(3, size=len(X))
    weights[: len(X) // 3] = 0
    model = covey.KMeans(7, init=np.vstack([X[:6], X[0] + 500]), metric=metric)
    here, there = clone(model).fit(X, None, weights), model.fit(placed := place(X), None, weights)
    same(there.cluster_centers_ - shift, here.cluster_centers_ - shift)
    same(there.history_, here.history_)
    same(there.labels_, here.labels_, placed)
    same(there.predict(placed), here.labels_, placed)
    same(there.transform(placed), here.transform(X), placed)
    same(there.score(placed), here.score(X))


@everywhere
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_seeding_and_swaps_find_every_group(rng, place, init, scale):
    X, truth = groups(rng, [[x, y] for x in range(0, 48, 12) for y in range(0, 48, 12)], 1, 150)
    model = covey.KMeans(16, init=init, random_state=0).fit(place(X * scale))
    assert same_partition(np.asarray(on_host(model.labels_)), truth)


@everywhere
@settings(max_examples=15)
@given(X=arrays(np.float64, (12, 3), elements=st.integers(-2, 2)), k=st.integers(1, 4))
def test_the_passes_of_a_partition_equal_the_native_ones(place, X, k):
    centres, axes, chosen = X[:k] + 0.25, np.tile([0.6, 0, 0.8], (k, 1)), np.arange(k) != 1
    here, there = LocalRows(X).partition(k), rows_of(place(X)).partition(k)
    totals = here.assign(centres)
    for found, expected in zip(there.assign(centres), totals, strict=True):
        same(found, expected)
    same(there.labels, here.labels)
    (points, squares), (rows, expected) = (part.farthest_rows(chosen) for part in (there, here))
    same(squares, expected)
    same(points[expected > 0], rows[expected > 0])
    arguments = chosen, totals.means + 0.0123, axes, np.full(k, np.pi)
    for found, expected in zip(there.profile(*arguments), here.profile(*arguments), strict=True):
        same(found, expected)


@everywhere
def test_duplicates(place):
    with pytest.warns(Warning, match="Found 3 distinct"):
        model = covey.KMeans(5, random_state=0).fit(place(np.tile(np.eye(3) * 0.1, (900, 1))))
    assert model.inertia_ < 1e-20


@wherever_dense
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_mixtures_from_the_same_start(X, rng, place, kind):
    X, weights = X + 1e6, rng.random(len(X))
    start = covey.GaussianMixture(3, covariance_type=kind, max_iter=0, init_params="k-means++").fit(
        X
    )
    given = {
        f"{name}_init": getattr(start, f"{name}_") for name in ("weights", "means", "precisions")
    }
    model = covey.GaussianMixture(
        3, covariance_type=kind, tol=0, max_iter=6, reg_covar=1e-6, **given
    )
    here, there = clone(model).fit(X, None, weights), model.fit(placed := place(X), None, weights)
    same(there.means_ - 1e6, here.means_ - 1e6)
    same(there.covariances_, here.covariances_)
    same(there.icl(placed, weights), here.icl(X, weights))
    for method in ("predict", "predict_proba", "score_samples"):
        same(getattr(there, method)(placed), getattr(here, method)(X), placed)


@wherever_dense
def test_a_default_mixture(X, place):
    here, there = (covey.GaussianMixture(5, random_state=0).fit(rows) for rows in (X, place(X)))
    assert there.score(X) == pytest.approx(here.score(X), abs=1e-5)


def test_a_device_finds_the_same_floor_for_variances(rng):
    """The floor comes from a sample of the rows, and is largest where they are whole numbers."""
    pixels = rng.normal(rng.choice([80, 150], (6000, 1)), 30, (6000, 3)).round()
    model = covey.GaussianMixture(2, means_init=pixels[:2], tol=0, max_iter=5, random_state=0)
    here, there = clone(model).fit(pixels), model.fit(DENSE["device"](rng.permutation(pixels)))
    np.testing.assert_allclose(there.covariances_, here.covariances_, rtol=1e-11)


@wherever_dense
@pytest.mark.parametrize("shape", [(900, 8), (20, 300)])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca(rng, place, shape, whiten):
    X = 1e5 + rng.normal(size=shape) * np.linspace(0, 3, shape[1])
    here, there = covey.PCA(4, whiten=whiten), covey.PCA(4, whiten=whiten)
    scores = there.fit_transform(placed := place(X))
    same(scores, expected := here.fit_transform(X), placed)
    same(there.explained_variance_, here.explained_variance_)
    same(there.inverse_transform(scores) - 1e5, here.inverse_transform(expected) - 1e5, placed)


@everywhere
def test_bad_values_are_located(X, place):
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 2"):
        covey.KMeans(2).fit(place(X))


@wherever_dense
@pytest.mark.parametrize("use", [covey.DBSCAN().fit, covey.HDBSCAN().fit])
def test_the_density_methods_gather_nothing(X, place, use):
    with pytest.raises(TypeError, match="works in this process's memory"):
        use(place(X))


def test_a_dask_data_frame_keeps_its_names(X):
    import dask.dataframe as dd

    model = covey.KMeans(5, random_state=0).fit(
        dd.from_pandas(pd.DataFrame(X, columns=[*"abcd"]), 3)
    )
    assert model.feature_names_in_.tolist() == [*"abcd"]
    assert len(model.labels_.compute()) == len(X)


def test_masked_chunks_are_refused(X):
    model, masked = covey.KMeans(2).fit(X), np.ma.masked_equal(X, X[3, 1])
    for use in (model.predict, covey.PCA(2).fit_transform):
        with pytest.raises(ValueError, match="masked at row 3, column 1"):
            use(da.from_array(masked, (500, 4), asarray=False)).compute()


def test_a_pickle_does_not_hold_the_dask_rows(X):
    model = covey.KMeans(2).fit(uneven(X))
    pickled = pickle.dumps(model)
    assert len(pickled) < 5000
    same(pickle.loads(pickled).predict(X), model.labels_.compute())


@pytest.mark.kernels
@pytest.mark.parametrize("offset", [1e4, 1.7e9])
def test_sparse_times_with_some_zeros(rng, offset):
    X = np.where(rng.random((600, 6)) < 0.3, rng.normal(size=(600, 6)), 0)
    X[5:, 2] = offset + rng.normal(10 * rng.integers(3, size=595))
    here, there = (covey.KMeans(4, init=X[4:8]).fit(rows) for rows in (X, sparse.csr_array(X)))
    same(there.labels_, here.labels_)
    same(there.history_, here.history_)
    same(here.transform(sparse.csr_array(X)), here.transform(X))
    found = covey.KMeans(4, random_state=0).fit(sparse.csr_array(X))
    assert found.inertia_ <= here.inertia_ * (1 + 1e-6)


def test_sparse_milliseconds():
    X = np.array([[0, 0], [0, 1], *([1.7e12, y] for y in (0, 0.1, 2, 2.1))])
    model = covey.KMeans(3, init=X[::2]).fit(sparse.csr_array(X))
    assert (model.labels_.tolist(), round(model.inertia_, 9)) == ([0, 0, 1, 1, 2, 2], 0.51)


def test_wide_sparse_rows_are_never_dense(rng):
    columns = rng.integers(50, size=(40_000, 8)) + 1000 * (np.arange(40_000) % 4)[:, None]
    X = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(40_001) * 8), (40_000, 2_000_000)
    )
    before = X.indices.copy()
    assert same_partition(covey.KMeans(4, random_state=0).fit(X).labels_, np.arange(40_000) % 4)
    np.testing.assert_array_equal(X.indices, before)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "dtype", ["f2", ">f2", ">f4", ">f8", "i1", "i2", ">u2", "i4", "u4", ">i8", "u8", "?"]
)
@pytest.mark.parametrize(("columns", "order"), [(3, "C"), (300, "C"), (20, "F")])
def test_maps_of_any_type_are_read_in_place(tmp_path, rng, monkeypatch, dtype, columns, order):
    monkeypatch.setattr(checks, "_MOST_CONVERTED_BYTES", 0)
    values = rng.normal(0 if "u" not in dtype else 100, 20, (400, columns))
    values = (values > 0 if dtype == "?" else values).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", values)
    mapped, X = np.load(tmp_path / "a.npy", "r"), values.astype(float)
    assert np.shares_memory(checks.readable(mapped), mapped)
    mixture = covey.GaussianMixture(2, covariance_type="diag", random_state=0)
    for model, method in (
        (covey.KMeans(4, random_state=0), "transform"),
        (covey.PCA(2), "transform"),
        (mixture, "score_samples"),
    ):
        same(getattr(clone(model).fit(mapped), method)(mapped), getattr(model.fit(X), method)(X))


@pytest.mark.kernels
def test_every_float16_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)[None]
    low, _ = checks.matrix_of(halves).column_ranges()
    np.testing.assert_array_equal(low, np.where(np.isfinite(halves), halves, np.nan)[0])
