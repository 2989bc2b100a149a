"""PCA against a plain SVD and scikit-learn, and on inputs that break other libraries."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import extra_bytes, tables
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from covey import PCA
from covey.algorithms import pca

pytestmark = pytest.mark.kernels


def with_deviations(rng, rows, columns, deviations):
    """Rows whose principal deviations are exactly these, along random axes."""
    scores = rng.standard_normal((rows, len(deviations)))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(rows - 1)
    axes = np.linalg.qr(rng.standard_normal((columns, len(deviations))))[0].T
    return scores * deviations @ axes, axes


@given(tables(rows=(2, 120)), st.floats(0, 1))
def test_it_agrees_with_a_plain_svd(table, share):
    X, _ = table
    count = max(1, round(share * min(X.shape)))
    centred = X - X.mean(axis=0, dtype=float)
    values = np.linalg.svd(centred, compute_uv=False)[:count]
    model = PCA(count).fit(X)
    noise = 1e-12 * np.abs(X).max() * len(X)
    np.testing.assert_allclose(model.singular_values_, values, rtol=1e-7, atol=noise)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=1e-8)
    lengths = np.linalg.norm(model.transform(X).astype(float), axis=0)
    np.testing.assert_allclose(lengths, values, rtol=1e-4, atol=noise)


@pytest.mark.parametrize("shape", [(200, 12), (12, 60)])
@pytest.mark.parametrize("count", [0, 3, 0.8, "mle"])
@pytest.mark.parametrize("whiten", [False, True])
def test_it_matches_scikit_learn(rng, shape, count, whiten):
    X = with_deviations(rng, *shape, [9, 6, 4, 2])[0] + 0.3 * rng.standard_normal(shape) + 5
    if count == "mle" and shape[0] < shape[1]:
        with pytest.raises(ValueError, match="n_samples >= n_features"):
            PCA(count).fit(X)
        return
    ours, theirs = (kind(count, whiten=whiten).fit(X) for kind in (PCA, decomposition.PCA))
    for name in vars(theirs):
        if name.endswith("_"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    np.testing.assert_allclose(scores := ours.transform(X), theirs.transform(X), atol=1e-9)
    if count:
        np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    if not whiten:
        np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-9)
        np.testing.assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)
        np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X))


def test_data_frames_come_out_on_request(rng):
    frame = PCA(2).set_output(transform="pandas").fit_transform(rng.random((9, 3)))
    assert list(frame.columns) == ["pca0", "pca1"]


@pytest.mark.parametrize("shape", [(1000, 2), (30_000, 200)])
def test_far_from_the_origin_in_float32(rng, shape):
    X = (with_deviations(rng, *shape, [3, 1])[0] + 1e4).astype(np.float32)
    model = PCA(2)
    np.testing.assert_allclose(model.fit_transform(X).mean(axis=0, dtype=float), 0, atol=1e-5)
    np.testing.assert_allclose(model.explained_variance_, [9, 1], rtol=1e-4)


@pytest.mark.parametrize("shape", [(500, 6), (20, 300)])
def test_components_many_orders_smaller_than_the_first(rng, shape):
    deviations = [1, 1e-3, 1e-6, 1e-9, 1e-11]
    X, axes = with_deviations(rng, *shape, deviations)
    model = PCA(5, whiten=True).fit(X)
    np.testing.assert_allclose(np.sqrt(model.explained_variance_), deviations, rtol=1e-4)
    np.testing.assert_allclose(np.abs(model.components_ @ axes.T), np.eye(5), atol=1e-4)
    np.testing.assert_allclose(model.transform(X).std(axis=0, ddof=1), 1, rtol=1e-3)


def test_small_components_of_large_float32_data(rng):
    X = with_deviations(rng, 30_000, 200, [1, 1e-2, 1e-4])[0].astype(np.float32)
    np.testing.assert_allclose(PCA(3).fit(X).explained_variance_, [1, 1e-4, 1e-8], rtol=1e-4)


@pytest.mark.parametrize("factor", [1e-250, 1e-30, 1e30, 1e250])
def test_rescaling_the_data_rescales_the_answer(rng, factor):
    X = rng.random((50, 4))
    np.testing.assert_allclose(PCA().fit_transform(X * factor) / factor, PCA().fit_transform(X))
    white = PCA(whiten=True).fit(X * factor)
    np.testing.assert_allclose(white.inverse_transform(white.transform(X * factor)) / factor, X)


def test_constant_and_dependent_columns_whiten_to_zero(rng):
    X = rng.random((50, 2))
    scores = PCA(whiten=True).fit_transform(np.c_[X, np.full(50, 0.1), X[:, 0]])
    np.testing.assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 0, 0])
    assert not PCA(whiten=True).fit_transform(np.ones((5, 3))).any()


def test_signs_do_not_depend_on_row_order(rng):
    X = rng.standard_normal((200, 2)) @ [[1, 0.6], [0, 1]]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for _ in range(20):
        assert np.sign(PCA().fit(rng.permutation(X)).components_).tolist() == [[1, 1], [1, -1]]


@pytest.mark.parametrize("decaying", [True, False])
def test_iteration_is_used_only_where_it_settles(rng, monkeypatch, decaying):
    X = with_deviations(rng, 400, 500, 0.8 ** (np.arange(300) / (1 if decaying else 300)))[0]
    direct = PCA(3).fit(X)
    monkeypatch.setattr(pca, "_DIRECT_SIDE", 100)
    if decaying:
        monkeypatch.delattr(pca, "_by_gram")
    model = PCA(3).fit(X)
    np.testing.assert_allclose(model.components_, direct.components_, atol=1e-5)
    np.testing.assert_allclose(model.explained_variance_ratio_, direct.explained_variance_ratio_)


@pytest.mark.parametrize("shape", [(20_000, 300), (200, 9000)])
def test_same_bits_on_any_thread_count(rng, shape):
    X, results = rng.random(shape, dtype=np.float32), set()
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            results.add(PCA(10).fit_transform(X).tobytes())
    assert len(results) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("shape", [(400_000, 100), (200, 200_000)])
@pytest.mark.native_only
def test_no_centred_copy_is_made(shape):
    setup = f"X = rng.random({shape}); covey.PCA"
    assert extra_bytes(setup, "covey.PCA(3).fit_transform(X)") < 320e6 / 3


def test_all_the_components_of_wide_rows(rng):
    X = rng.standard_normal((30, 200))
    model = PCA().fit(X)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(30), atol=1e-12)
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)
    assert model.explained_variance_[-1] == 0


@pytest.mark.parametrize("last", [0.5, 1e-4])
def test_all_the_components_of_large_float32_data(rng, monkeypatch, last):
    monkeypatch.setattr(pca, "_FLOAT32_WORK", 0)
    deviations = np.geomspace(1, last, 20)
    X = with_deviations(rng, 3000, 20, deviations)[0].astype(np.float32)
    np.testing.assert_allclose(PCA().fit(X).explained_variance_, deviations**2, rtol=1e-4)


def test_the_likelihood_of_rows_that_lie_almost_in_the_components(rng):
    X, axes = with_deviations(rng, 200, 3, [1, 0.5, 1e-6])
    model = PCA(2).fit(X)
    variances = np.append(model.explained_variance_, model.noise_variance_)
    terms = np.square(X @ axes.T) / variances + np.log(2 * np.pi * variances)
    np.testing.assert_allclose(model.score_samples(X), -terms.sum(axis=1) / 2, atol=1e-6)
