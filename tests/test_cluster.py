"""covey.cluster, and the tools for choosing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from samples import STORAGES, groups, same_partition, tables
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import covey
from covey import _core, choose
from covey.choose.valleys import valley_depth

METHODS = ["auto", "kmeans", "gmm", "dbscan", "hdbscan", "ward"]


@pytest.fixture
def blobs(rng):
    return groups(rng, [[0, 0], [14, 0], [0, 14]], size=[60, 200, 120])


def lesson(folder, name):
    table = np.loadtxt(folder / f"lesson/{name}.csv", delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_plain_groups_unaided(blobs, method):
    X, truth = blobs
    result = covey.cluster(X, method=method)
    assert (result.k, result.verdict) == (3, "separated")
    assert np.mean(result.labels == np.array([2, 0, 1])[truth]) > 0.99
    assert result.predict([[14, 0.5], [0, 13]]).tolist() == [0, 1]
    np.testing.assert_allclose(result.centers, [[14, 0], [0, 14], [0, 0]], atol=0.4)
    assert result.reason in result.summary()


@settings(max_examples=60)
@given(tables(rows=(12, 150)), st.sampled_from(METHODS))
def test_a_result_is_consistent_whatever_the_data(table, method):
    X, _ = table
    result = covey.cluster(X, method=method)
    assert result.sizes.tolist() == np.bincount(result.labels + 1)[1:].tolist()
    assert (np.diff(result.sizes) <= 0).all()
    assert result.k > 1 or result.verdict == "none"
    assert ((result.confidence > 0) == (result.labels >= 0)).all()
    assert result.confidence.max() <= 1
    np.testing.assert_array_equal(result.predict(X), result.labels)


@pytest.mark.parametrize("method", ["auto", "kmeans", "gmm"])
@pytest.mark.parametrize("k", [1, 2, 3, 7, 150])
def test_a_given_k_is_obeyed(blobs, method, k):
    assert covey.cluster(blobs[0], method=method, k=k).k == k


def test_other_settings_are_obeyed_or_refused(blobs):
    X, _ = blobs
    by_eps = covey.cluster(X, eps=0.4)
    assert by_eps.method == "dbscan"
    assert same_partition(by_eps.labels, covey.DBSCAN(0.4).fit_predict(X))
    assert (
        covey.cluster(X, method="hdbscan", k=2).k == covey.cluster(X, method="dbscan", k=2).k == 2
    )
    for options, message in [
        ({"method": "kmeans", "eps": 1}, "`eps` does not apply"),
        ({"k": 2, "eps": 1}, "either it or `k`"),
        ({"k": 2.5}, "whole number"),
        ({"k": 999}, "999 clusters from 380 rows"),
        ({"method": "birch"}, "one of auto, kmeans"),
    ]:
        with pytest.raises(ValueError, match=message):
            covey.cluster(X, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["rings", "cluttered-rings", "ellipses"])
def test_the_lesson_sets(shared_data, name, seed):
    X, truth = lesson(shared_data, name)
    labels = covey.cluster(X, seed=seed).labels
    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) >= 0.9
    gaps = np.linalg.norm(X[:, None] - X[truth >= 0], axis=2).min(axis=1)
    assert (labels[gaps > 1] == -1).all()


def test_automatic_eps_and_elbow(shared_data):
    X, _ = lesson(shared_data, "rings")
    assert 0.54 < choose.choose_eps(X, 4).eps < 1.21
    assert covey.cluster(X, method="dbscan").k == 2
    assert choose.kmeans_sweep(np.loadtxt(shared_data / "battery/sipu/s1.data.gz")).elbow == 15


@pytest.mark.parametrize("columns", [2, 3, 6])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
@pytest.mark.parametrize("correlated", [False, True])
def test_one_cloud_is_no_groups(rng, draw, columns, correlated):
    X = getattr(rng, draw)((1500, columns))
    result = covey.cluster(X @ rng.standard_normal((columns, columns)) if correlated else X)
    assert (result.verdict, result.k, result.noise) == ("none", 1, 0)
    assert result.summary().startswith("No groups")


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_skewed_and_heavy_tailed_clouds_are_no_groups(rng, columns):
    shape = (1500, columns)
    for X in (rng.lognormal(size=shape), rng.exponential(size=shape), rng.standard_t(2, shape)):
        assert covey.cluster(X).verdict == "none"


def test_slices_of_one_cloud_are_called_that(rng):
    result = covey.cluster(rng.random((1000, 2)), k=4)
    assert (result.k, result.verdict) == (4, "none")
    stability = result.stability(rounds=4)
    assert stability.jaccard.mean() < stability.baseline + 0.1


def test_real_groups_are_stable(blobs):
    for method in METHODS:
        stability = covey.cluster(blobs[0], method=method).stability(rounds=3)
        assert stability.jaccard.shape == (3,)
        assert stability.jaccard.min() > 0.97


def test_overlapping_groups_and_rounded_values(rng):
    crossing = rng.standard_normal((1000, 2)) * np.repeat([[4, 0.2], [0.2, 4]], 500, axis=0)
    assert repr(covey.cluster(crossing)) == "<Clustering: k=2, method='gmm', verdict='overlapping'>"
    assert covey.cluster(rng.integers(5, size=(2000, 2))).verdict == "none"
    assert covey.cluster(np.ones((50, 3))).verdict == "none"


def test_a_few_distinct_rows_many_times_over():
    X = np.repeat([[0.1, 0.7], [0.3, 0.2], [5.1, 0.9]], 40, axis=0)
    assert same_partition(covey.cluster(X).labels, np.arange(120) // 40)


def test_rounding_is_seen_through_and_real_gaps_are_not(rng):
    mostly_rounded = rng.normal(0, 1.5, (500, 2))
    mostly_rounded[15:] = mostly_rounded[15:].round()
    drift = np.arange(500)[:, None] * 0.1
    nearly_rounded = (mostly_rounded.round() * 0.1 + drift) - drift
    for X in (mostly_rounded, nearly_rounded, rng.integers(5, size=(500, 2))[:, [0, 1, 1]]):
        assert covey.cluster(X).verdict == "none"
    far_levels = np.column_stack([np.repeat([0, 1000, 2000], 100), rng.standard_normal(300)])
    for X in (far_levels, np.repeat([[0, 0], [5, 5], [9, 0]], 100, axis=0)):
        result = covey.cluster(X)
        assert (result.sizes.tolist(), result.verdict) == ([100] * 3, "separated")


def test_remote_groups_and_outliers(rng):
    X, truth = groups(rng, [[0, 0], [25, 25]], size=[1000, 40])
    X[truth == 1] *= 20
    assert adjusted_rand_score(truth, covey.cluster(X).labels) > 0.98
    X, truth = groups(rng, [[0, 0], [12, 0], [1e9, 1e9], [1e9 + 12, 1e9]])
    assert covey.cluster(X).k == 4
    assert covey.cluster(np.vstack([X[:200], [[1e6, 1e6]]]), method="dbscan").verdict == "separated"


def test_the_summary_owns_up_to_what_settings_did(blobs):
    summary = covey.cluster(blobs[0], k=1).summary()
    assert "No groups" not in summary
    assert "finds 3 groups" in summary
    assert "Only 3 got any rows" in covey.cluster(np.eye(3).repeat(50, axis=0), k=5).summary()
    assert covey.cluster(blobs[0], method="hdbscan", k=3).stability(2).jaccard.shape == (3,)


def test_large_data_is_sampled_and_says_so(rng):
    X, truth = groups(rng, 12 * np.eye(3), size=20_000)
    result = covey.cluster(np.vstack([X, [[90, 90, 90]]]))
    assert adjusted_rand_score(truth, result.labels[:-1]) > 0.995
    assert result.labels[-1] == -1
    assert "sample of 10,000" in result.summary()


@pytest.mark.parametrize("method", METHODS)
def test_units_origin_order_storage_and_threads_do_not_matter(rng, blobs, method, tmp_path):
    X = (blobs[0] * 8 + 60).round()
    expected = covey.cluster(X, method=method).labels
    stored = [STORAGES[name](X, tmp_path) for name in ("fortran", "memmap", "uint8", ">f4", "list")]
    for other in [X * 2.0**-800, X * 2.0**800, X * 1e-5, X + 1e9, *stored]:
        np.testing.assert_array_equal(covey.cluster(other, method=method).labels, expected)
    order = rng.permutation(len(X))
    with threadpool_limits(5):
        np.testing.assert_array_equal(
            covey.cluster(X[order], method=method).labels, expected[order]
        )


def test_data_frames_are_matched_by_name(blobs):
    frame = pd.DataFrame(blobs[0], columns=["a", "b"])
    result = covey.cluster(frame)
    np.testing.assert_array_equal(result.predict(frame[["b", "a"]]), result.labels)
    with pytest.raises(ValueError, match="no column 'b'"):
        result.predict(frame[["a"]])
    with pytest.raises(ValueError, match="NaN at row 0, column 1"):
        covey.cluster(blobs[0]).predict([[0, np.nan]])


def test_the_plot_shows_each_cluster_and_the_noise(blobs):
    result = covey.cluster(np.vstack([blobs[0], [[60, 60]]]))
    ax = result.plot(Figure().add_subplot())
    drawn = {points.get_label(): len(points.get_offsets()) for points in ax.collections}
    assert drawn == {"noise": result.noise, **{str(j): n for j, n in enumerate(result.sizes)}}


def test_the_sweeps_agree_with_separate_fits(blobs):
    X, _ = blobs
    kmeans, mixtures = choose.kmeans_sweep(X, 6), choose.mixture_sweep(X, 6)
    assert (kmeans.elbow, kmeans.best_silhouette, mixtures.best_bic, mixtures.best_icl) == (3,) * 4
    three, mixture = covey.KMeans(3).fit(X), covey.GaussianMixture(3).fit(X)
    assert kmeans.inertias[2] == pytest.approx(three.inertia_)
    assert kmeans.silhouettes[2] == pytest.approx(covey.metrics.silhouette_score(X, three.labels_))
    assert (mixtures.bics[2], mixtures.icls[2]) == pytest.approx((mixture.bic(X), mixture.icl(X)))


def test_the_eps_counts_are_those_of_dbscan(blobs):
    choice = choose.choose_eps(blobs[0])
    for eps, count in zip(choice.steps, choice.counts, strict=True):
        model = covey.DBSCAN(eps).fit(blobs[0])
        assert np.sum(np.bincount(model.labels_[model.core_sample_indices_]) >= 5) == count


def test_a_valley_is_deep_only_where_rows_thin_out(rng):
    left, right = rng.random((2, 300, 2))
    assert (
        valley_depth(left, np.add(right, [1, 0]))
        < 8
        < 20
        < valley_depth(left, np.add(right, [1.3, 0]))
    )


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [1, 3, 9])
def test_agglomeration_costs_add_up_to_the_plain_formula(rng, columns):
    X, grains = rng.standard_normal((60, columns)), rng.uniform(0.1, 1, 60)
    edges = np.uint32([[a, b] for a in range(60) for b in range(a + 1, min(a + 4, 60))])
    merges, costs = _core.agglomerate(_core.Matrix(X), grains, edges)

    def total(made):
        graph = coo_array((np.ones(made), tuple(merges[:made].T.astype(np.int32))), (60, 60))
        labels, cost = connected_components(graph)[1], 0
        for members in (labels == label for label in np.unique(labels)):
            offsets, m = X[members] - X[members].mean(axis=0), members.sum()
            spread = offsets.T @ offsets + columns * grains[members].mean() * np.eye(columns)
            cost += m / 2 * np.linalg.slogdet(spread / (m + columns))[1] - m * np.log(m)
        return cost

    for made in (1, 30, 59):
        assert costs[:made].sum() == pytest.approx(total(made) - total(0))
