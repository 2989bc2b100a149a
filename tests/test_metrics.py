"""The scores, against their definitions."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import plain
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import STORAGES, groups, tables
from scipy import sparse
from sklearn import metrics as theirs
from threadpoolctl import threadpool_limits

from covey.metrics import (
    calinski_harabasz_score,
    davies_bouldin_score,
    matched_accuracy,
    purity,
    silhouette_samples,
    silhouette_score,
)

pytestmark = pytest.mark.kernels


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=30))
def test_purity_and_accuracy(pairs):
    truth, found = np.array(pairs).T
    table = np.zeros((5, 5), int)
    np.add.at(table, (found, truth), 1)
    best = max(table[range(5), order].sum() for order in permutations(range(5)))
    assert matched_accuracy(truth, found) == best / len(pairs)
    assert purity(truth.astype(str), 7 * found) == table.max(axis=1).sum() / len(pairs)


@pytest.mark.parametrize("score", [purity, matched_accuracy])
def test_noise_is_not_a_cluster(score):
    assert score([0, 0, 1, 1], [5, 5, -1, -1]) == 0.5
    assert score([0, 0, -1, -1], [5, 5, -1, -1]) == 1
    with pytest.raises(ValueError, match="row 1 is missing"):
        score([0, np.nan], [0, 1])


@given(
    tables(rows=(3, 150)), st.sampled_from(["euclidean", "manhattan", "cosine"]), st.integers(2, 9)
)
def test_silhouettes(table, metric, k):
    X, rng = table
    labels = rng.integers(-1, k, len(X))
    clusters = np.unique(labels[labels >= 0])
    assume(len(clusters) > 1 and (metric != "cosine" or (X.any(axis=1).all() and X.shape[1] > 1)))
    distances, expected = plain.distance_matrix(X, metric), np.full(len(X), np.nan)
    for row in np.flatnonzero(labels >= 0):
        mates = np.count_nonzero(labels == labels[row]) - 1
        own = distances[row, labels == labels[row]].sum() / max(mates, 1)
        other = min(distances[row, labels == c].mean() for c in clusters if c != labels[row])
        expected[row] = (other - own) / max(own, other) if mates and max(own, other) else 0
    np.testing.assert_allclose(silhouette_samples(X, labels, metric=metric), expected, atol=1e-8)


def test_known_silhouettes():
    assert silhouette_score(np.uint8([[0], [50], [250]]), [7, 7, 3]) == pytest.approx(31 / 60)
    X = [[0], [1], [4], [5], [-100], [100]]
    assert silhouette_score(X, [0, 0, 1, 1, -1, -1]) == pytest.approx(47 / 63)
    with pytest.raises(ValueError, match="at least 2 clusters"):
        silhouette_score(X, [0, 0, 0, 0, -1, -1])


def test_units_origin_storage_and_threads_do_not_matter(rng, tmp_path):
    X, labels = groups(rng, [[40, 40], [70, 60]], sd=8, size=700)
    X = X.round()
    expected = silhouette_score(X, labels)
    others = [X * 1e-250, X * 1e250, X + 1e12, (X + 5e6).astype(np.float32)]
    for other in others + [store(X, tmp_path) for store in STORAGES.values()]:
        assert silhouette_score(other, labels) == pytest.approx(expected, rel=1e-12)
    with threadpool_limits(5):
        assert silhouette_score(X, labels) == expected


def dispersion_scores(X, labels):
    return calinski_harabasz_score(X, labels), davies_bouldin_score(X, labels)


def exact_dispersion_scores(X, labels):
    """By the definitions, in fractions up to the square roots."""
    X = np.vectorize(Fraction, [object])(X.astype(float))
    clusters = [X[labels == label] for label in np.unique(labels)]
    k, means = len(clusters), np.array([rows.sum(axis=0) / len(rows) for rows in clusters])
    squares = [
        np.square(rows - mean).sum(axis=1) for rows, mean in zip(clusters, means, strict=True)
    ]
    between = np.square(means - X.sum(axis=0) / len(X)).sum(axis=1) @ [*map(len, clusters)]
    radii = np.array([np.sqrt(part.astype(float)).mean() for part in squares])
    gaps = np.sqrt(np.square(means[:, None] - means).sum(axis=2).astype(float))
    ratios = (radii[:, None] + radii) / np.where(gaps > 0, gaps, np.inf)
    return float(between * (len(X) - k) / sum(map(sum, squares)) / (k - 1)), ratios.max(1).mean()


@pytest.mark.parametrize(
    ("shift", "dtype"), [(0, "f8"), (1.7e9, "f8"), (2.0**50, "f8"), (5.4e6, "f4"), (100, "u1")]
)
def test_dispersion_scores_are_exact(rng, shift, dtype):
    X, labels = groups(rng, [[0, 0, 0], [30, 0, 9], [0, 40, 0], [5, 5, 5]], 7, 21)
    X = (X + shift).astype(dtype)
    expected = pytest.approx(exact_dispersion_scores(X, labels), rel=1e-12)
    assert dispersion_scores(X, labels) == expected
    assert dispersion_scores(sparse.csr_array(X), labels) == expected


@given(tables(rows=(8, 60)), st.sampled_from([1, 1e-250, 1e250]))
def test_dispersion_scores_ignore_units_and_noise(table, unit):
    X, rng = table[0].astype(float), table[1]
    labels = rng.permutation(len(X)) % 3
    assume(len(np.unique(X, axis=0)) > 3)
    noisy = np.vstack([np.full((2, X.shape[1]), 1e300), X * unit])
    found = dispersion_scores(noisy, np.append([-1, -1], 5 * labels))
    assume(found[1] < 1e6)  # or else two means differ only by rounding
    assert found == pytest.approx(dispersion_scores(X, labels), rel=1e-6, abs=1e-12)


def test_dispersion_scores_agree_with_scikit_learn(rng):
    X, labels = groups(rng, rng.normal(0, 3, (7, 5)), 1, 30)
    for rows, names in [
        (X * (X > 0), labels.astype(str)),
        (np.ones((10, 2)), np.arange(10) % 2),
        (np.tile([[-1.0, -1], [1, 1]], (10, 1)), np.arange(20) // 10),
    ]:
        expected = (
            theirs.calinski_harabasz_score(rows, names),
            theirs.davies_bouldin_score(rows, names),
        )
        assert dispersion_scores(rows, names) == pytest.approx(expected)
        assert dispersion_scores(sparse.coo_array(rows), names) == pytest.approx(expected)


def test_dispersion_scores_lose_nothing_in_long_sums():
    cycle = np.float32([19.3, 21.3, 79.7, 81.7])
    X, labels = np.tile(cycle, 500_000), np.tile([0, 0, 1, 1], 500_000)
    harabasz, bouldin = exact_dispersion_scores(cycle[:, None], labels[:4])
    found = dispersion_scores(X, labels)
    assert found == pytest.approx((harabasz * (len(X) - 2) / 2, bouldin), rel=1e-10)
    with threadpool_limits(1):
        assert dispersion_scores(X, labels) == found


@pytest.mark.parametrize("score", [calinski_harabasz_score, davies_bouldin_score])
@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([0, 1, 2], [0, 0, -1], "at least 2 clusters"),
        ([0, 1, 2], [0, 1, 2], "more rows than clusters"),
        ([0, 1, 2], [0, 1], "2 labels for 3 rows"),
        ([0, 1, 2, np.nan], [-1, 0, 1, 1], "NaN at row 3"),
    ],
)
def test_dispersion_scores_name_bad_input(score, X, labels, message):
    with pytest.raises(ValueError, match=message):
        score(X, labels)
