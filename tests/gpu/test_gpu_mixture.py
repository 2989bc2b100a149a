"""The mixture's kernels against the native core and plain NumPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from covey import GaussianMixture
from covey.algorithms.mixture.model import Mixture
from covey.rows.anywhere import rows_of
from covey.rows.homes import on_host
from covey.rows.local import LocalRows

KINDS = ["full", "tied", "diag", "spherical"]
NARROW, WIDE = 3, 7  # full covariances go column by column, or through tensor cores


def mixture_on(X, kind, components, rng):
    columns = X.shape[1]
    if kind == "diag":
        covariances = rng.uniform(1, 2, (components, columns))
    else:
        roots = rng.normal(size=(components if kind == "full" else 1, columns, 3 * columns))
        covariances = roots @ roots.mT / columns
    means = X.mean(axis=0) + rng.normal(0, 0.3, (components, columns))
    return Mixture(kind, rng.dirichlet(np.full(components, 5)), means, covariances * X.var())


def check_passes(there, here, mixture, about=None):
    gaussians = mixture.gaussians
    found, expected = (rows.moments(gaussians, mixture.weights, about) for rows in (there, here))
    for ours, theirs in zip(found, expected, strict=True):
        assert np.shape(ours) == np.shape(theirs)
        assert_allclose(ours, theirs, rtol=0, atol=1e-12 * np.abs(theirs).max())
    if found.seconds.ndim == 3:
        assert_array_equal(found.seconds, found.seconds.mT)
    shares = here.probabilities(gaussians)
    assert_allclose(on_host(there.probabilities(gaussians)), shares, rtol=1e-11, atol=1e-300)


def started(X, kind, means, **settings):
    k, d = means.shape
    shapes = {"full": [np.eye(d)] * k, "tied": np.eye(d), "diag": np.ones((k, d))}
    return GaussianMixture(
        k,
        covariance_type=kind,
        weights_init=np.full(k, 1 / k),
        means_init=means,
        precisions_init=np.array(shapes.get(kind, np.ones(k))),
        **{"tol": 0, "max_iter": 2, "reg_covar": 0, **settings},
    ).fit(X)


@pytest.mark.parametrize(
    ("kind", "components", "columns"),
    [
        ("full", 1, 1),
        ("full", 11, NARROW),
        ("tied", 3, NARROW),
        ("full", 3, WIDE),
        ("tied", 3, WIDE),
        ("full", 2, 35),
        ("diag", 3, NARROW),
        ("diag", 35, 67),
    ],
)
def test_the_passes_agree_with_the_native_core(place, rng, kind, components, columns):
    count = 37 if columns > WIDE else 150
    X, weights = rng.normal(size=(count, columns)), rng.integers(3, size=count) / 2
    mixture = mixture_on(X, kind, components, rng)
    check_passes(rows_of(place(X), weights), LocalRows(X, weights), mixture, mixture.means + 0.5)


@pytest.mark.parametrize("columns", [NARROW, WIDE])
def test_scores_of_each_row(place, rng, columns):
    X, weights = rng.normal(size=(70, columns)), rng.random(70)
    there, here = rows_of(place(X), weights), LocalRows(X, weights)
    # Equal components, in one tile and in two, give their rows to the first.
    gaussians = mixture_on(X, "full", 3, rng).gaussians.subset([0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 0])
    labels, best = there.likeliest(gaussians)
    assert labels.dtype == torch.int32
    assert_array_equal(on_host(labels), here.likeliest(gaussians)[0])
    assert_allclose(on_host(best), here.likeliest(gaussians)[1], rtol=1e-12)
    assert_allclose(there.evidence(gaussians, True), here.evidence(gaussians, True), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "uint8"])
def test_rows_of_any_type_go_in_blocks(place, rng, monkeypatch, dtype):
    monkeypatch.setattr("covey.rows.gpu.mixture._BLOCK_SHARES", 64)
    X, weights = rng.integers(200, size=(45, WIDE)).astype(float), rng.random(45)
    there = rows_of(place(X, getattr(torch, dtype)), weights)
    check_passes(there, LocalRows(X, weights), mixture_on(X, "full", 3, rng))


def test_strided_rows_on_the_sphere(place, rng):
    X = rng.normal(size=(40, NARROW))
    there = rows_of(place(X.T.repeat(2, axis=0)).T[:, ::2], on_sphere=True)
    check_passes(there, LocalRows(X, on_sphere=True), mixture_on(X, "diag", 3, rng))


@pytest.mark.parametrize(("kind", "columns"), [(kind, NARROW) for kind in KINDS] + [("tied", WIDE)])
def test_tight_groups_far_from_the_origin_and_each_other(place, rng, kind, columns):
    centres = 1.7e9 + np.array([[0], [-3e8], [5e8]]) * np.ones(columns)
    groups = centres[:, None] + rng.normal(size=(3, 20, columns))
    model = started(place(groups.reshape(-1, columns)), kind, centres + 1)
    full = np.array([np.cov(group.T, bias=True) for group in groups - centres[:, None]])
    diag = np.einsum("kii->ki", full)
    expected = {"full": full, "tied": full.mean(0), "diag": diag, "spherical": diag.mean(1)}
    assert_allclose(model.covariances_, expected[kind], rtol=0, atol=1e-12)
    assert_allclose(model.means_, groups.mean(axis=1), rtol=1e-15)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units(place, rng, unit):
    X = rng.normal(size=(60, NARROW)) + np.repeat([0, 9, 20], 20)[:, None]
    model = GaussianMixture(3, random_state=0, means_init=X[::20], tol=0, max_iter=1)
    means, densities = model.fit(X).means_, model.score_samples(X)
    model.set_params(means_init=X[::20] * unit).fit(scaled := place(X * unit))
    assert_allclose(model.means_ / unit, means, rtol=1e-9)
    assert_allclose(on_host(model.score_samples(scaled)) + NARROW * np.log(unit), densities)


@pytest.mark.parametrize("columns", [NARROW, WIDE])
def test_rows_far_from_every_mean(place, rng, columns):
    X = rng.normal(size=(20, columns))
    gaussians = mixture_on(X, "full", 3, rng).gaussians
    white = (1e6 * X - gaussians.means[:, None]) @ gaussians.whiteners.mT
    expected = logsumexp(gaussians.log_peaks - np.square(white).sum(axis=2).T / 2, axis=1)
    rows = rows_of(place(1e6 * X))
    assert_allclose(on_host(rows.log_densities(gaussians)), expected, rtol=1e-13)
    beyond_reach = gaussians._replace(whiteners=gaussians.whiteners * 1e200)
    for mixture in gaussians, beyond_reach:
        moments = rows.moments(mixture, np.full(3, 1 / 3))
        assert all(np.isfinite(part).all() for part in moments)
        assert moments.weights.sum() == pytest.approx(20, rel=1e-14)


@pytest.mark.parametrize(("kind", "columns"), [("diag", NARROW), ("full", WIDE)])
def test_a_default_fit_has_the_same_bits_each_time(place, device, rng, kind, columns):
    if device != "cuda":
        pytest.skip("the interpreter runs programs in turn")
    X = rng.normal(size=(300_001, columns)) + 4 * rng.integers(3, size=(300_001, 1))
    model = GaussianMixture(3, covariance_type=kind, random_state=0)
    first, second = (model.fit(place(X)).covariances_ for _ in range(2))
    assert_array_equal(first, second)
    assert_allclose(first, model.fit(X).covariances_, atol=1e-2)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_equal_rows_are_merged_as_on_the_host(place, rng, is_weighted):
    X = rng.integers(5, size=(2000, NARROW)).astype(float)
    weights = rng.integers(3, size=2000) if is_weighted else None
    there, here = rows_of(place(X), weights).compacted(), LocalRows(X, weights).compacted()
    assert (there.count, there.total_weight) == (125, here.total_weight)
    for ours, theirs in zip(there.distinct(), here.distinct(), strict=True):
        assert_array_equal(ours, theirs)


def test_unequal_rows_stay_apart_even_at_one_position(place, rng):
    X = rng.normal(size=(2000, NARROW)) * [0, 0, 1e-30]
    X[:1200, 0], X[0, 2] = rng.integers(1, 3, size=1200), 1
    X[1200:, 0] = 3
    rows = rows_of(place(X))
    assert len(rows.positions().unique()) < 1000
    assert rows.compacted() is rows


def test_the_summary_is_the_hosts(place, rng):
    X, weights = rng.exponential(size=(300, NARROW)) * [1, 1e3, 1e-3], rng.integers(3, size=300)
    X[weights == 0] *= 100
    found, expected = (
        rows_of(values, weights).summary(40, np.random.default_rng(0)) for values in (place(X), X)
    )
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1], rtol=1e-12)


def test_a_large_summary_stays_on_the_gpu(place, rng, monkeypatch):
    monkeypatch.setattr("covey.rows.gpu.rows._FEWEST_HELD_VALUES", 1)
    monkeypatch.setattr("covey.algorithms.mixture.search._STARTS", 2)
    for steps in ("_FIRST_STEPS", "_SPLIT_STEPS", "_STEPS"):
        monkeypatch.setattr(f"covey.algorithms.mixture.search.{steps}", 1)
    X = rng.normal(size=(60, NARROW)) + np.repeat([0, 9, 20], 20)[:, None]
    there, here = (GaussianMixture(3, random_state=0).fit(values) for values in (place(X), X))
    assert_allclose(there.means_, here.means_, rtol=1e-9)
