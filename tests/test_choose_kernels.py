"""The kernels of the automatic choice, against plain NumPy."""

import numpy as np
import plain
import pytest
from scipy import sparse
from scipy.special import logsumexp, xlogy
from sklearn.metrics import adjusted_rand_score

from covey import _core
from covey.algorithms.spectral.fit import neighbour_graph
from covey.algorithms.spectral.graph import scaled
from covey.algorithms.spectral.subspace import Subspace
from covey.algorithms.trials import MixtureProblem, try_kmeans, try_mixtures
from covey.choose.judges import Proposal, icls
from covey.choose.quantiles import quantile

pytestmark = pytest.mark.kernels


def blobs(count, columns, k, apart):
    rng = np.random.default_rng(columns)
    labels = np.arange(count) % k
    return rng.normal(rng.normal(0, apart, (k, columns))[labels]), labels


@pytest.mark.parametrize("columns", [2, 5, 33])
def test_kmeans_trials_find_plain_groups_and_end_where_lloyd_would_stay(columns):
    (X, truth), cloud = blobs(301, columns, 6, 100), blobs(90, columns, 1, 0)[0]
    found, slices = try_kmeans([(X, 6, 3), (cloud, 3, 1)], np.random.default_rng(0))
    assert adjusted_rand_score(truth, found) == 1
    means = np.array([cloud[slices == j].mean(axis=0) for j in range(3)])
    np.testing.assert_array_equal(plain.squared_distances(cloud, means).argmin(axis=1), slices)


def test_a_kmeans_trial_keeps_equal_rows_together_when_there_are_too_few_kinds():
    X = np.repeat([[0.0, 0], [1, 1]], 20, axis=0)
    (found,) = try_kmeans([(X, 5, 1)], np.random.default_rng(0))
    assert adjusted_rand_score(X[:, 0], found) == 1


def plain_mixture(X, labels, form, borrowed, floor, steps):
    shares, width = np.eye(labels.max() + 1)[labels], X.shape[1]
    for _ in range(steps + 1):
        sizes = shares.sum(axis=0)
        spreads = np.array([np.cov(X.T, aweights=own, bias=True) for own in shares.T])
        if form == "diag":
            spreads *= np.eye(width)
        elif form == "round":
            spreads = np.einsum("kii->k", spreads)[:, None, None] / width * np.eye(width)
        spreads += floor * np.eye(width)
        lent = 1 if form in ("tied", "round") else (borrowed / (sizes + borrowed))[:, None, None]
        spreads += lent * (np.average(spreads, 0, sizes) - spreads)
        joint = plain.log_joint(X, sizes / len(X), shares.T @ X / sizes[:, None], spreads)
        shares = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    return logsumexp(joint, axis=1).sum(), shares


@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize("columns", [2, 11])
def test_mixture_trials_take_the_steps_of_plain_em(columns, steps):
    X, labels = blobs(203, columns, 3, 1)
    forms = "full", "tied", "diag", "round"
    problem = MixtureProblem(X, 7, np.full(columns, 0.01), steps)
    fits = try_mixtures([(problem, 2 * labels, form) for form in forms])  # some labels are unused
    for form, fit in zip(forms, fits, strict=True):
        log_likelihood, shares = plain_mixture(X, labels, form, 7, 0.01, steps)
        assert fit.log_likelihood == pytest.approx(log_likelihood, rel=1e-10)
        np.testing.assert_array_equal(fit.labels, shares.argmax(axis=1))
        np.testing.assert_allclose(fit.probabilities, shares.max(axis=1), rtol=1e-9)


def test_a_mixture_trial_survives_singular_covariances():
    X, labels = blobs(100, 1, 2, 20)
    (fit,) = try_mixtures([(MixtureProblem(X * [1, 1, 0], floor=np.zeros(3)), labels, "full")])
    assert np.isfinite(fit.log_likelihood)
    assert adjusted_rand_score(labels, fit.labels) == 1


@pytest.mark.parametrize("is_full", [False, True])
def test_icls_are_those_of_each_proposal_alone(is_full):
    (X, labels), expected = blobs(120, 3, 4, 5), []
    proposals = [Proposal("", own) for own in (labels, labels // 2, np.arange(120) // 9)]
    for p in proposals:
        scatters = np.array(
            [np.cov(X[p.labels == j].T, bias=True) * n for j, n in enumerate(p.sizes)]
        )
        shapes = scatters.sum(axis=0) / 120 + np.diag(1e-4 * X.var(axis=0))
        if is_full:
            shapes = (scatters + 5 * shapes) / (p.sizes + 5)[:, None, None]
        each = np.log(X.var(axis=0)).sum() / 2 - np.linalg.slogdet(shapes)[1] / 2
        price = (p.k - 1) * (10 if is_full else 4) * np.log(120) / 2
        expected.append((p.sizes @ (each + np.log(p.sizes / 120)) - price) / 120)
    np.testing.assert_allclose(icls(X + 1000, proposals, is_full), expected, rtol=1e-9)


def test_a_valley_is_as_deep_as_its_lesser_side():
    histograms = np.random.default_rng(0).poisson([30, 9, 0, 4, 1, 20, 25, 3], (20, 8))
    stretches = [(at, at + width) for at in range(8) for width in (1, 2, 3) if at + width <= 8]

    def ratio(counts, valley, other):
        rows = np.array([counts[slice(*span)].sum() for span in (valley, other)])
        widths = np.ptp([valley, other], axis=1)
        even = rows.sum() * widths / widths.sum()
        return xlogy(rows, rows / even).sum() if rows[0] < even[0] else 0

    def depth(counts, valley):
        left = (ratio(counts, valley, other) for other in stretches if other[1] <= valley[0])
        right = (ratio(counts, valley, other) for other in stretches if other[0] >= valley[1])
        return min(max(left, default=0), max(right, default=0))

    expected = [max(depth(counts, valley) for valley in stretches) for counts in histograms]
    np.testing.assert_allclose(_core.valley_depths(histograms, np.array(stretches)), expected)


@pytest.mark.parametrize("size", [20, 301])
@pytest.mark.parametrize("copies", [1, 3])  # which make eigenvalues equal
def test_a_subspace_has_the_leading_eigenvectors(size, copies):
    graph = neighbour_graph(
        plain.squared_distances(*[blobs(size, 3, 1, 0)[0]] * 2).argsort()[:, 1:6]
    )
    graph = sparse.block_diag([graph] * copies, "csr")
    roots = np.sqrt(graph.sum(axis=1) + 0.1)
    graph, even = scaled(graph, roots), np.sqrt(0.1 / len(roots)) / roots
    matrix, subspace = graph + np.outer(even, even), Subspace(graph, np.random.default_rng(0), even)
    for count in (4, 13):
        values, vectors = subspace.leading(count)
        np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:count], atol=1e-5)
        np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=2e-4)
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-4)


@pytest.mark.parametrize("count", [1, 2, 31])
def test_quantiles_are_numpys(count):
    values = np.random.default_rng(0).normal(size=(count, 2))
    for share in (0, 0.03, 0.5, 0.9, 1):
        np.testing.assert_allclose(quantile(values, share), np.quantile(values, share, axis=0))
