"""Many columns in one unit, columns of lists, and the cosine metric, in tables."""

import numpy as np
import pandas as pd
import pytest
from samples import groups, same_partition

import covey
from covey.model.projection import unit_length
from covey.options import FitParams
from covey.plot.steps import steps_to


@pytest.fixture
def embedded(rng):
    return groups(rng, rng.normal(size=(3, 60)), 0.3, 100)


@pytest.fixture
def listed(rng, embedded):
    X, truth = embedded
    places = {"lat": 50 + rng.normal(np.arange(300) % 2, 0.01), "lon": rng.normal(8, 0.01, 300)}
    return pd.DataFrame({"vector": list(X), **places, "kind": truth})


def test_ids_and_labels_stay_out_of_many_columns(rng, embedded):
    order = rng.permutation(300)
    frame = pd.DataFrame(embedded[0][order]).add_prefix("e")
    result = covey.cluster(frame.assign(id=range(300), blank=np.nan, fold=order % 3), k=3)
    assert result.columns == list(frame)
    assert same_partition(result.labels, embedded[1][order])


def test_pixels_that_seldom_vary_are_kept(rng):
    pixels = rng.integers(256, size=(200, 64))
    pixels[:, 0], pixels[:, 1] = 0, 255 * (pixels[:, 1] > 250)
    assert len(covey.cluster(pd.DataFrame(pixels).add_prefix("p"), k=2).columns) == 64


@pytest.mark.parametrize(
    "options", [{"ignore": ["vector", "kind"]}, {"eps": "20km"}, {"columns": ["lat", "lon"]}]
)
def test_a_column_of_lists_yields_to_options(listed, options):
    result = covey.cluster(listed, **options)
    assert result.columns == ["lat", "lon"]
    assert same_partition(result.labels, np.arange(300) % 2)


@pytest.mark.parametrize("options", [{}, {"columns": "vector"}, {"ignore": "lat"}])
def test_lists_are_scored_against_a_column(listed, options):
    result = covey.cluster(listed, truth="kind", **options)
    assert result.scores["ari"] == 1
    np.testing.assert_array_equal(result.predict(listed), result.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"columns": "vector,lat"}, "clustered alone"), ({"ignore": "nosuch"}, "no column")],
)
def test_options_that_lists_cannot_meet(listed, options, message):
    with pytest.raises(ValueError, match=message):
        covey.cluster(listed, **options)


def test_the_truth_may_be_classes_or_a_numbered_column(embedded):
    X, truth = embedded
    assert covey.cluster(X, truth=truth).scores["ari"] == 1
    partly = np.ma.masked_equal(np.where(np.arange(300) % 4, truth, 9), 9)
    assert covey.cluster(X, truth=partly).scores["ari"] == 1
    assert covey.cluster(pd.DataFrame(np.c_[truth, X]), truth=0).scores["ari"] == 1
    with pytest.raises(ValueError, match="one class for each of 300 rows"):
        covey.cluster(X, truth=truth[1:])


@pytest.mark.parametrize("pca", [[], ["--pca", 3]])
def test_a_cosine_eps_is_told_as_it_is_given(command, embedded, pca):
    np.save("a.npy", embedded[0])
    options = "cluster", "a.npy", "--metric", "cosine", "--method", "dbscan", *pca
    given = command.json(*options, "--eps", 0.2)
    assert (given["eps"], "eps 0.2," in given["reason"]) == (0.2, True)
    chosen = command.json(*options)
    assert f"eps is {chosen['eps']:.3g}." in chosen["reason"]
    assert command.json(*options, "--eps", chosen["eps"])["sizes"] == chosen["sizes"]


def test_cosine_takes_missing_values_in_a_table(rng):
    X, truth = groups(rng, 3 * np.kron(np.eye(3), [1, 1]), 0.2, 80)
    X *= rng.uniform(1, 50, (240, 1))
    X[np.arange(0, 240, 7), rng.integers(6, size=35)] = np.nan
    result = covey.cluster(frame := pd.DataFrame(X).add_prefix("x"), k=3, metric="cosine")
    assert same_partition(result.labels, truth)
    np.testing.assert_array_equal(result.predict(frame), result.labels)


def test_the_steps_of_a_cosine_fit_end_at_its_centres(rng):
    X = rng.normal(1, 1, (300, 2))
    result = covey.cluster(X, k=2, method="kmeans", metric="cosine")
    last = steps_to(unit_length(X), FitParams(method="kmeans", k=2, metric="cosine"))[-1]
    np.testing.assert_allclose(last.centres, result.centers)
