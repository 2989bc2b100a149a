"""GaussianMixture as its users see it, and on inputs that break other libraries."""

import sys

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import extra_bytes, groups, same_partition, tables
from scipy.special import logsumexp
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from covey import GaussianMixture

KINDS = ["full", "tied", "diag", "spherical"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def fit(X, k, kind="full", weights=None, **settings):
    settings.setdefault("random_state", 0)
    return GaussianMixture(k, covariance_type=kind, **settings).fit(X, sample_weight=weights)


def accuracy(labels, truth):
    return max(np.mean(labels == truth), np.mean(labels != truth))


def test_old_faithful(shared_data):
    X = np.loadtxt(shared_data / "tables/faithful.csv", delimiter=",", skiprows=1)
    model = fit(X, 2)
    assert model.score(X) * len(X) == pytest.approx(-1130.264, abs=0.01)
    np.testing.assert_allclose(np.sort(model.weights_), [0.356, 0.644], atol=0.001)


@pytest.mark.parametrize("n_init", [1, 5])
def test_iris_never_rests_on_a_handful_of_rows(n_init):
    X = load_iris().data
    for seed in range(20 // n_init):
        model = fit(X, 3, random_state=seed, n_init=n_init)
        assert model.score(X) * len(X) == pytest.approx(-180.185, abs=0.01)


def test_the_lesson_ellipses(shared_data):
    table = np.loadtxt(shared_data / "lesson/ellipses.csv", delimiter=",", skiprows=1)
    X, truth = table[:, :2], table[:, 2]
    for seed in range(20):
        assert accuracy(fit(X, 2, random_state=seed).predict(X), truth) >= 0.99


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize(("k", "columns"), [(2, 2), (3, 2), (4, 3), (2, 8)])
def test_parallel_ellipses_at_any_angle(rng, kind, k, columns):
    X, truth = groups(rng, 9 * np.arange(k)[:, None] * np.eye(1, columns), size=200)
    X[:, 1:] *= 60
    X = X @ np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    assert same_partition(fit(X, k, kind).predict(X), truth)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(
    tables(rows=(6, 200), columns=(1, 2, 3, 9)),
    st.integers(1, 6),
    st.sampled_from(KINDS),
    st.sampled_from(["auto", "kmeans", "k-means++", "random", "random_from_data"]),
    st.sampled_from(["auto", "auto", 0, 1e-6]),
)
def test_the_likelihood_never_falls_and_nothing_raises(table, k, kind, start, floor):
    X, _ = table
    model = fit(X, k, kind, init_params=start, reg_covar=floor, max_iter=60)
    assert (np.diff([model.lower_bounds_[0], *model.history_]) >= 0).all()
    assert len(model.history_) == model.n_iter_ <= 60
    assert model.score(X) == pytest.approx(model.history_[-1])
    assert np.isfinite(model.covariances_).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_converged_means_settled(rng):
    X = np.append(rng.normal(0, 1, 4250), rng.normal(2.5, 1, 750))[:, None]
    start = {"weights_init": [0.5, 0.5], "means_init": [[-1], [1]], "precisions_init": [[[1]]] * 2}
    top = fit(X, 2, tol=0, max_iter=5000, **start).weights_.min()
    for model in (fit(X, 2), fit(X, 2, **start)):
        assert model.converged_
        assert model.n_iter_ < 200
        assert model.weights_.min() == pytest.approx(top, abs=0.005)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert not fit(X, 2, max_iter=3, **start).converged_


@each_kind
def test_warm_start_and_the_callback(rng, kind):
    X, steps = rng.standard_normal((300, 2)), []
    whole = fit(X, 3, kind, tol=0, max_iter=6, callback=steps.append)
    resumed = fit(X, 3, kind, tol=0, max_iter=3, warm_start=True).fit(X)
    np.testing.assert_allclose(resumed.covariances_, whole.covariances_)
    assert [step.log_likelihood for step in steps] == whole.history_.tolist()
    np.testing.assert_array_equal(steps[-1].covariances, whole.covariances_)


@each_kind
def test_samples_follow_the_model(rng, kind):
    X = groups(rng, [[0, 0], [30, 0]], size=[300, 700])[0] @ [[1, 0.5], [0, 2]]
    model = fit(X, 2, kind)
    drawn, components = model.sample(40_000)
    again = fit(drawn, 2, kind, means_init=model.means_)
    np.testing.assert_array_equal(model.predict(drawn), components)
    np.testing.assert_allclose(again.weights_, model.weights_, atol=0.01)
    np.testing.assert_allclose(again.covariances_, model.covariances_, rtol=0.1, atol=0.03)


def test_the_lower_bound_of_a_converged_fit_is_its_score(rng):
    X = rng.normal(40 * np.eye(3)[rng.integers(3, size=20_000)])
    model = GaussianMixture(3, random_state=0).fit(X)
    assert model.converged_
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=model.tol)


def test_icl_adds_a_price_for_overlap(rng):
    X = groups(rng, [[0], [2]])[0]
    model = fit(X, 2)
    price = -2 * np.log(model.predict_proba(X).max(axis=1)).sum()
    assert model.icl(X) == pytest.approx(model.bic(X) + price)


@each_kind
@pytest.mark.parametrize("means_init", [None, [[0.0]]])
def test_far_from_the_origin(rng, kind, means_init):
    X = 1.7e9 + rng.standard_normal((1000, 1))
    model = fit(X, 1, kind, means_init=means_init)
    assert model.covariances_.item() == pytest.approx(X.var(), rel=1e-5)


def test_long_sums_lose_nothing():
    X = np.tile(np.float32([19.3, 21.3, 79.7, 81.7]), 1_000_000)[:, None]
    np.testing.assert_allclose(np.sort(fit(X, 2).means_.ravel()), [20.3, 80.7], rtol=1e-7)


@each_kind
@pytest.mark.parametrize("factor", [1e-250, 1e-100, 1e-5, 1e100, 1e250])
def test_rescaling_the_data_rescales_the_answer(rng, kind, factor):
    X = groups(rng, [[0, 0], [10, 0]])[0]
    base, model = fit(X, 2, kind), fit(X * factor, 2, kind)
    np.testing.assert_array_equal(model.predict(X * factor), base.predict(X))
    np.testing.assert_allclose(model.precisions_cholesky_ * factor, base.precisions_cholesky_)
    assert model.score(X * factor) + 2 * np.log(factor) == pytest.approx(base.score(X))


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_rescaled_constant_and_dependent_columns(rng, kind):
    X, truth = groups(rng, [[0, 0, 0], [12, 0, 0]])
    X *= [1, 1e3, 1e-9]
    for table in (X, np.c_[X, np.full(len(X), 0.1), X[:, 0], X[:, 0] + X[:, 1] / 1e3]):
        for dtype in (np.float64, np.float32):
            assert same_partition(fit(table.astype(dtype), 2, kind).predict(table), truth)


@each_kind
@pytest.mark.parametrize(("k", "gap"), [(2, 1e6), (4, 1e4), (30, 1e3)])
def test_the_floor_does_not_swamp_tight_groups_far_apart(rng, kind, k, gap):
    X, truth = groups(rng, gap * np.arange(k)[:, None], sd=1e-3)
    model = fit(X, k, kind)
    assert same_partition(model.predict(X), truth)
    assert model.covariances_.mean() == pytest.approx(1e-6, rel=0.2)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weights_act_as_repeats_at_any_scale(rng, scale):
    model = fit([[0], [4]], 1, weights=[3 * scale, scale])
    assert (model.means_.item(), model.covariances_.item()) == pytest.approx((1, 3), rel=1e-5)
    X, counts = groups(rng, [[0, 0], [3, 0], [0, 4]])[0], rng.integers(4, size=300)
    repeats = rng.permutation(X.repeat(counts, axis=0))
    weighted, repeated = fit(X, 3, weights=counts * scale), fit(repeats, 3)
    np.testing.assert_allclose(weighted.means_, repeated.means_, atol=1e-6)
    assert weighted.bic(X, counts) == pytest.approx(repeated.bic(repeats))


@each_kind
def test_fewer_distinct_rows_than_components(kind):
    X = np.repeat([[0.1, 0.7], [0.3, 0.2], [5.1, 0.9]], 10, axis=0)
    with pytest.warns(ConvergenceWarning, match="too few distinct rows"):
        model = fit(X, 5, kind)
    assert same_partition(model.predict(X), np.arange(30) // 10)
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("size", [100, 5000])
def test_an_outlier_does_not_become_a_spike(rng, kind, copies, size):
    X = np.vstack([groups(rng, [[0, 0], [10, 0]], size=size)[0], [[5, 30]] * copies])
    model = fit(X, 3, kind)
    assert model.score_samples(X).max() < 0


def test_a_huge_fill_value_leaves_the_rest_alone(rng):
    X, truth = groups(rng, [[0, 0], [12, 0]])
    X = np.vstack([X, [[1e20, 1e20]]])
    assert same_partition(fit(X, 3).predict(X), [*truth, 2])


def test_a_small_distant_group_is_found_among_many_rows(rng):
    X, truth = groups(rng, [[0, 0], [12, 0], [500, 500]], size=[100_000, 100_000, 12])
    assert same_partition(fit(X, 3).predict(X), truth)


def test_scores_far_from_every_mean(rng):
    model = fit(groups(rng, [[0, 0], [10, 0]])[0], 2)
    far = np.array([[1e6, -1e6]])
    joint = plain.log_joint(far, model.weights_, model.means_, model.covariances_)
    assert model.score_samples(far) == pytest.approx(logsumexp(joint))
    assert model.predict_proba(far * 1e200).sum() == pytest.approx(1)


@each_kind
@pytest.mark.native_only
def test_784_raw_pixels(kind):
    digits = load_digits().images[:400].repeat(3, axis=1).repeat(3, axis=2)
    X = np.pad(15 * digits, [(0, 0), (2, 2), (2, 2)]).reshape(-1, 784).astype(np.uint8)
    model = fit(X, 2, kind)
    assert np.isfinite(model.score_samples(X)).all()
    assert np.bincount(model.predict(X)).min() > 20


def zeros_and_ones(rng):
    """Digits with 40 more pixels, each of which is inked in two images alone."""
    digits = load_digits(n_class=2)
    specks = np.zeros((150, 40))
    for column in specks.T:
        column[rng.choice(150, 2, replace=False)] = rng.integers(1, 3), rng.integers(100, 256)
    return np.c_[15 * digits.data[:150], specks], digits.target[:150]


@each_kind
@pytest.mark.parametrize("seed", range(3))
def test_rare_pixels_do_not_take_a_component(kind, seed):
    X, truth = zeros_and_ones(np.random.default_rng(seed))
    assert accuracy(fit(X, 2, kind, random_state=seed).predict(X), truth) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_the_last_bits_do_not_steer_the_search(seed):
    X = load_digits().images[:150, 2:6].repeat(2, axis=1).reshape(150, -1)
    nudged = X * (1 + np.finfo(float).eps * np.random.default_rng(seed).integers(1, 4, X.shape[1]))
    first, second = (fit(data, 2, "tied", random_state=seed).predict(data) for data in (X, nudged))
    assert same_partition(first, second)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights_init": [0.5, 0.6]}, "add up to 1"),
        ({"means_init": [[0, 0]]}, r"shape \(2, 2\)"),
        ({"precisions_init": [[[1, 2], [2, 1]]] * 2}, "positive-definite"),
    ],
)
def test_bad_starts_name_their_cause(rng, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(rng.random((9, 2)), 2, **settings)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.native_only
def test_no_rows_by_components_matrix_is_held():
    setup = "X = rng.random((1_000_000, 2)); covey.GaussianMixture"
    assert extra_bytes(setup, "covey.GaussianMixture(50, tol=0, max_iter=2).fit(X)") < 100e6


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("seed", range(4))
def test_categories_that_follow_the_groups_do_not_hide_them(kind, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=240)
    numbers = rng.normal(8 * np.eye(3)[truth]).round(1)
    X = np.hstack([numbers, np.eye(3)[truth], np.eye(3)[truth]])
    labels = GaussianMixture(3, covariance_type=kind, random_state=seed).fit_predict(X)
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 3


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("distinct", [2, 3, 5])
def test_each_of_a_few_repeated_rows_can_have_a_component(rng, kind, distinct):
    X = np.repeat(rng.permutation(9)[:distinct, None] * [1.0, 0], 4 + np.arange(distinct), axis=0)
    for seed in range(4):
        model = GaussianMixture(distinct, covariance_type=kind, random_state=seed)
        assert len(set(model.fit_predict(X))) == distinct


def test_many_round_groups_along_a_wave_are_all_found(rng):
    along = 8.0 * np.arange(40)
    truth = np.arange(40).repeat(60)
    X = rng.normal(np.column_stack([along, 30 * np.sin(along / 20)])[truth])
    assert adjusted_rand_score(truth, GaussianMixture(40, random_state=0).fit_predict(X)) > 0.99
