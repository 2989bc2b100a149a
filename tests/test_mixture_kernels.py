"""The native mixture passes against plain NumPy, and textbook EM against scikit-learn."""

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import groups, tables
from scipy.special import logsumexp, softmax
from sklearn import mixture
from threadpoolctl import threadpool_limits

from covey import GaussianMixture, _core
from covey.algorithms.mixture.em import EM, Safeguards
from covey.algorithms.mixture.model import Mixture
from covey.algorithms.mixture.regroup import along_longest_axes, merged_down
from covey.algorithms.mixture.summary import partition_mixture
from covey.rows.local import LocalRows

pytestmark = pytest.mark.kernels

KINDS = ["full", "tied", "diag", "spherical"]


@given(
    tables(rows=(2, 500), columns=(1, 2, 3, 4, 5, 7, 8, 9, 13, 26, 50)),
    st.integers(1, 7),
    st.sampled_from(["full", "tied", "diag"]),
    st.booleans(),
)
def test_one_pass(table, k, kind, weighted):
    X, rng = table
    n, d = X.shape
    X = X.clip(0 if X.dtype == np.uint8 else -50, 50)
    row_weights = rng.integers(3, size=n) + 0.5 * (np.arange(n) == 0) if weighted else np.ones(n)
    roots = rng.standard_normal((1 if kind == "tied" else k, d, d)) / np.sqrt(d)
    matrices = roots @ roots.transpose(0, 2, 1) + np.eye(d)
    matrices = matrices * np.eye(d) if kind == "diag" else matrices
    stack = np.einsum("kii->ki", matrices) if kind == "diag" else matrices
    model = Mixture(kind, rng.dirichlet(np.ones(k)), X[rng.integers(n, size=k)] + 0.1, stack)
    rows = LocalRows(X, row_weights if weighted else None)

    joint = plain.log_joint(X, model.weights, model.means, np.broadcast_to(matrices, (k, d, d)))
    responsibilities, densities = softmax(joint, axis=1), logsumexp(joint, axis=1)
    np.testing.assert_allclose(rows.log_densities(model.gaussians), densities, rtol=1e-12)
    np.testing.assert_allclose(
        rows.probabilities(model.gaussians), responsibilities, rtol=1e-9, atol=1e-300
    )
    labels, best = rows.likeliest(model.gaussians)
    np.testing.assert_allclose(best, responsibilities.max(axis=1))
    np.testing.assert_allclose(best, responsibilities[np.arange(n), labels])

    parts = responsibilities * row_weights[:, None]
    offsets = X[:, None].astype(float) - model.means
    seconds = np.einsum("nk,nka,nkb->kab", parts, offsets, offsets)
    seconds = seconds.sum(axis=0, keepdims=True) if kind == "tied" else seconds
    expected = (
        row_weights @ densities,
        parts.sum(axis=0),
        responsibilities[row_weights > 0].sum(axis=0),
        np.einsum("nk,nka->ka", parts, offsets),
        np.einsum("kii->ki", seconds) if kind == "diag" else seconds,
    )
    rows.moments(model.gaussians.subset(rng.permutation(k)), model.weights)
    for _ in ("with wrong hints", "with right hints"):
        moments = rows.moments(model.gaussians, model.weights)
        for found, wanted in zip(moments, expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize(("columns", "dtype"), [(24, np.float64), (29, np.float32)])
def test_bounds_from_earlier_passes_skip_nothing_that_counts(rng, columns, dtype):
    k, centres = 5, 1.5 * rng.standard_normal((5, columns))
    X = groups(rng, centres, size=600)[0].astype(dtype)
    rows, means, roots = LocalRows(X), centres, np.stack([np.eye(columns)] * k)
    # Small moves wear the bounds down, and a large one or a shuffle voids them.
    for move in [0.01] * 6 + [0.1, 0.1, 0.02, 1, 0.01, None, 0.01, 0]:
        if move is None:
            means, roots = means[::-1].copy(), roots[::-1].copy()
        else:
            means = means + move * rng.standard_normal(means.shape)
            roots = roots + move / 3 * rng.standard_normal(roots.shape)
        model = Mixture("full", np.full(k, 1 / k), means, roots @ roots.transpose(0, 2, 1))
        joint = plain.log_joint(X, *model.parameters)
        parts = softmax(joint, axis=1)
        moments = rows.moments(model.gaussians, model.weights)
        assert moments.log_likelihood == pytest.approx(logsumexp(joint, axis=1).sum(), rel=1e-11)
        firsts = np.einsum("nk,nka->ka", parts, X[:, None] - means)
        np.testing.assert_allclose(moments.weights, parts.sum(axis=0), rtol=1e-10, atol=1e-10)
        np.testing.assert_allclose(moments.firsts, firsts, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("columns", [2, 12, 25])
@pytest.mark.parametrize("kind", KINDS)
def test_runs_side_by_side_take_the_steps_of_single_ones(rng, kind, columns):
    X, floor = groups(rng, rng.standard_normal((3, columns)), size=900)[0], np.full(columns, 1e-3)
    rows = LocalRows(X, rng.random(len(X)))
    em = EM(rows, Safeguards(floor, 2.5))
    starts = [partition_mixture(rows.matrix, rows.nearest(X[:k]), k, kind, floor) for k in (2, 4)]
    for start, found in zip(starts, em.trials(starts, 9, 1e-3), strict=True):
        last, wanted = -np.inf, em.expect(start)
        for _ in range(9):
            if wanted.score - last >= 1e-3:
                last, wanted = wanted.score, em.step(wanted)
        assert found.score == pytest.approx(wanted.score, rel=1e-12)
        np.testing.assert_allclose(found.supports, wanted.moments.supports, rtol=1e-9)
        np.testing.assert_allclose(found.mixture.covariances, wanted.mixture.covariances, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_merging_joins_the_halves_of_each_group(rng, kind):
    X, truth = groups(rng, 30 * rng.standard_normal((4, 3)))
    matrix, floor = _core.Matrix(X), np.zeros(3)
    along = along_longest_axes(matrix, truth, (4, 3), rng)
    found = merged_down(partition_mixture(matrix, truth + 4 * (along > 0), 8, kind, floor), 4)
    wanted = partition_mixture(matrix, truth, 4, kind, floor)
    np.testing.assert_allclose(found.means, wanted.means)
    np.testing.assert_allclose(
        found.covariances, wanted.covariances, 0.1 if kind == "tied" else 1e-9, 0.03
    )


def test_rows_are_placed_along_their_clusters_longest_axes(rng):
    offsets, labels = rng.standard_normal((400, 3)), np.arange(400) % 2
    offsets[np.arange(400), labels] *= 50
    along = along_longest_axes(_core.Matrix(offsets + 1e3 * labels[:, None]), labels, (3, 3), rng)
    for j in range(2):
        wanted = offsets[labels == j, j] - offsets[labels == j, j].mean()
        np.testing.assert_allclose(np.abs(along[labels == j]), np.abs(wanted), atol=0.1)


def test_the_best_threshold_is_the_best_of_all(rng):
    views, shares = rng.standard_normal((5, 60)) ** 3, rng.dirichlet(np.ones(60))
    views -= (views @ shares)[:, None]
    views /= np.sqrt(views**2 @ shares)[:, None]

    def gain(view, position):
        sides = [views[view] <= position, views[view] > position]
        masses = np.array([shares[side].sum() for side in sides])
        within = [np.cov(views[view, s], aweights=shares[s], ddof=0) for s in sides]
        return (masses @ np.log(masses) - np.log(masses @ within + 1 / 60)) / 2

    best, view, position = _core.best_threshold(views, views.argsort(axis=1), shares)
    assert best == pytest.approx(gain(view, position))
    assert best == pytest.approx(max(gain(v, x) for v in range(5) for x in np.sort(views[v])[:-1]))


def covariance_stack(rng, count, columns):
    roots = rng.standard_normal((count, columns, columns + 3)) * rng.lognormal(0, 5, (columns, 1))
    return roots @ roots.transpose(0, 2, 1)


@pytest.mark.parametrize("columns", [1, 2, 5, 6, 12, 13, 24, 25, 75])
def test_whiteners_invert_the_cholesky_factors(rng, columns):
    covariances = covariance_stack(rng, 3, columns)
    model = Mixture("full", np.full(3, 1 / 3), np.zeros((3, columns)), covariances)
    products = model.gaussians.whiteners @ np.linalg.cholesky(covariances)
    np.testing.assert_allclose(products, np.stack([np.eye(columns)] * 3), atol=1e-9)
    assert model.is_proper
    covariances[1, -1, -1] = 0
    assert not model.is_proper


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("columns", [1, 5, 30])
def test_a_change_is_measured_in_standard_deviations(rng, count, columns):
    covariances, weights = covariance_stack(rng, count, columns), rng.dirichlet(np.ones(3))
    roots, moves = np.linalg.cholesky(covariances), rng.standard_normal((3, columns))
    old = Mixture("full", weights, np.zeros((3, columns)), covariances)
    new = weights, (roots @ moves[:, :, None])[:, :, 0], 3 * covariances
    change = _core.measure_change(new, old.parameters, weights, old.gaussians.whiteners)
    assert change @ change == pytest.approx(weights @ np.square(moves).mean(axis=1) + 2)


@pytest.mark.parametrize("columns", [2, 11])
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_partitions_mixture(rng, kind, columns):
    X, labels = 1e6 + rng.standard_normal((900, columns)), rng.integers(4, size=900)
    weights = rng.random(900)
    model = partition_mixture(_core.Matrix(X, weights), labels, 4, kind, np.zeros(columns))
    np.testing.assert_allclose(model.weights, np.bincount(labels, weights) / weights.sum())
    for j, (mean, found) in enumerate(zip(model.means, model.covariances, strict=True)):
        rows, own = X[labels == j], weights[labels == j]
        wanted = np.cov(rows.T, aweights=own, bias=True)
        np.testing.assert_allclose(mean, np.average(rows, axis=0, weights=own), rtol=1e-13)
        np.testing.assert_allclose(
            found, wanted if kind == "full" else wanted.diagonal(), atol=1e-8
        )


@pytest.mark.filterwarnings("ignore:Best performing")
@pytest.mark.parametrize("columns", [1, 3, 6, 20])
@pytest.mark.parametrize("kind", KINDS)
def test_textbook_em_matches_scikit_learn(rng, kind, columns):
    X = groups(rng, 2 * rng.standard_normal((3, columns)), size=150)[0]
    eye = np.eye(columns) + 0.1
    precisions = {
        "full": [eye] * 3,
        "tied": eye,
        "diag": np.ones((3, columns)),
        "spherical": [1.0] * 3,
    }
    settings = {
        "covariance_type": kind,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[::150],
        "precisions_init": np.array(precisions[kind]),
        "reg_covar": 0.01,
        "max_iter": 12,
        "tol": 0,
    }
    ours, theirs = (m(3, **settings).fit(X) for m in (GaussianMixture, mixture.GaussianMixture))
    for name in vars(theirs):
        if name.endswith("_"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10)
    for name in ("predict", "predict_proba", "score_samples", "score", "aic", "bic"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-8, 1e-10)


@pytest.mark.parametrize(("kind", "columns"), [("full", 3), ("tied", 12), ("diag", 30)])
def test_same_bits_on_any_thread_count(rng, kind, columns):
    X = groups(rng, rng.standard_normal((4, columns)), size=3000)[0].astype(np.float32)
    results = set()
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            model = GaussianMixture(4, covariance_type=kind, random_state=0).fit(X)
        results.add(model.covariances_.tobytes() + model.history_.tobytes())
    assert len(results) == 1
