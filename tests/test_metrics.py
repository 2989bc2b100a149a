"""The scores, against their definitions."""

from itertools import permutations

import numpy as np
import plain
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import STORAGES, groups, tables
from threadpoolctl import threadpool_limits

from covey.metrics import matched_accuracy, purity, silhouette_samples, silhouette_score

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
