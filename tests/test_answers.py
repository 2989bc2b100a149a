"""Weights, results without noise, and the confidence of rows with missing values."""

import numpy as np
import pandas as pd
import pytest

import covey


def blobs(rng, rows=300):
    groups = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    return rng.normal(size=(rows, 2)) + np.array([[0, 0], [12, 0], [0, 12]])[groups], groups


def by_place(centres):
    return centres[np.argsort(centres @ [1, 2])]


@pytest.mark.parametrize(
    "options",
    [{"method": "kmeans", "k": 3}, {"method": "gmm", "k": 3}, {"eps": 1.0}],
    ids=str,
)
def test_a_weight_counts_as_so_many_copies(rng, options):
    X, _ = blobs(rng)
    weights = rng.integers(1, 3, len(X)) + 3 * (X[:, 0] % 12 < 6)
    weighted = covey.cluster(X, weights=weights, **options)
    copies = covey.cluster(X.repeat(weights, axis=0), **options)
    np.testing.assert_allclose(by_place(weighted.centers), by_place(copies.centers), atol=1e-3)
    assert weighted.sizes.sum() + weighted.noise == len(X)
    ours, theirs = (sorted(r.profiles(), key=lambda p: p.share) for r in (weighted, copies))
    for own, other in zip(ours, theirs, strict=True):
        assert own.share == pytest.approx(other.share)
        assert own.medians == pytest.approx(other.medians)
        assert own.description == other.description


def test_automatic_centres_are_weighted(rng):
    X, weights = blobs(rng)[0], rng.integers(1, 9, 300)
    result = covey.cluster(X, weights=weights)
    means = [np.average(X, 0, weights * (result.labels == label)) for label in range(3)]
    np.testing.assert_allclose(result.centers, means)


@pytest.mark.parametrize("options", [{}, {"method": "kmeans", "k": 3, "pca": 2}], ids=str)
def test_rows_of_no_weight_get_a_cluster_but_no_say(rng, options):
    X, groups = blobs(rng)
    X = np.vstack([X, rng.normal(size=(40, 2)) + np.array([-9, 0])])
    result = covey.cluster(X, weights=(np.arange(340) < 300) / 1e4, noise=False, **options)
    assert result.labels.tolist() == [*groups, *[0] * 40]
    np.testing.assert_allclose(result.centers[0], X[:300][groups == 0].mean(axis=0), atol=1e-3)


def test_a_column_of_weights_stays_out_of_the_fit(command, rng):
    X, groups = blobs(rng)
    table = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "size": np.where(groups == 2, 100, 1)})
    table.to_csv("t.csv", index=False)
    found = command.json(
        "cluster", "t.csv", "--weights", "size", "--no-noise", "--report", "r.html"
    )
    assert found["left_out"] == {"size": "weights"}
    assert found["sizes"] == np.bincount(groups).tolist()
    compared = command.json("compare", "t.csv", "--weights", "size")["results"]
    assert [entry["method"] for entry in compared] == ["kmeans", "gmm", "dbscan", "ward"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "one number for each of 4 rows"),
        ({"weights": [1, 2, -1, 1]}, r"row 2 .* the weight is -1"),
        ({"weights": [1, np.inf, 1, 1]}, "the weight is inf"),
        ({"weights": list("abcd")}, "must be numbers"),
        ({"weights": [0, 0, 0, 0]}, "above 0"),
        ({"weights": "gappy"}, "gappy.* the weight is missing"),
        ({"weights": "word"}, "word"),
        ({"weights": "absent"}, "absent"),
        ({"weights": "x", "columns": ["x"]}, "both used and left out"),
        ({"weights": [1] * 4, "method": "hdbscan"}, "does not apply to hdbscan"),
        ({"weights": [1] * 4, "method": "spectral"}, "does not apply to spectral"),
        ({"alternative": 1, "method": "kmeans"}, "does not apply to kmeans"),
    ],
)
def test_bad_options_are_named(options, message):
    table = pd.DataFrame(
        {"x": [0.1, 0.7, 5.2, 6.5], "gappy": [1, None, 2, 2.5], "word": ["a", "b", "a", "b"]}
    )
    with pytest.raises(ValueError, match=message):
        covey.cluster(table, **options)


@pytest.mark.parametrize("options", [{}, {"eps": 0.8}, {"method": "hdbscan"}], ids=str)
def test_without_noise_every_row_has_a_cluster(tmp_path, rng, options):
    X, _ = blobs(rng)
    X = np.vstack([X, [[-25, -3], [40, 2], [1, 35]]])
    plain, result = covey.cluster(X, **options), covey.cluster(X, noise=False, **options)
    assert result.noise == 0
    assert result.labels[-3:].tolist() == [0, 1, 2]
    is_noise = plain.labels == -1
    assert (result.confidence[is_noise] == 0).all()
    assert (result.labels[~is_noise] == plain.labels[~is_noise]).all()
    result.save(tmp_path / "m.covey")
    for model in (result, covey.load(tmp_path / "m.covey")):
        again = model.assign(X)
        assert (again.labels == result.labels).all()
        assert (again.confidence[-3:][is_noise[-3:]] == 0).all()


def test_rows_that_are_all_noise_become_one_cluster(command, rng):
    pd.DataFrame(rng.normal(size=(50, 2)), columns=["x", "y"]).to_csv("t.csv", index=False)
    found = command.json("cluster", "t.csv", "--eps", 1e-9, "--no-noise", "--save", "m.covey")
    assert found["sizes"] == command.json("predict", "m.covey", "t.csv")["sizes"] == [50]


def test_confidence_with_missing_values_is_the_chance_of_being_right(rng):
    groups = rng.choice(3, 4000, p=[0.5, 0.3, 0.2])
    means = np.array([[0, 0, 0], [8, 0, 1.5], [0, 8, 3]])
    table = pd.DataFrame(rng.normal(size=(4000, 3)) + means[groups], columns=list("abc"))
    result = covey.cluster(table[:2000], method="gmm", k=3)
    for known in "abc":
        new = result.assign(table[2000:][[known]].reindex(columns=table.columns), force=True)
        is_right = new.labels == groups[2000:]
        for rows in np.array_split(np.argsort(new.confidence), 3):
            assert new.confidence[rows].mean() == pytest.approx(is_right[rows].mean(), abs=0.1)
