"""Which columns shape the clusters, on what scale, and what becomes of missing values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, dataset_of, groups
from sklearn.metrics import adjusted_rand_score

import covey
from covey.inputs.tables.column import Column
from covey.inputs.tables.scales import NumberScale
from covey.model.imputer import impute

ROWS = np.arange(120)
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


def columns_of(frame, **wishes):
    return {c.name: c for c in dataset_of(frame, **wishes).columns}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", SHUFFLED + 500, "id"),
        ("CustomerID", SHUFFLED**3, "id"),
        ("Postal code", 10001 + SHUFFLED % 40 * 1777, "id"),
        ("plz", [f"{code:05}" for code in SHUFFLED * 700], "code"),
        ("remark", [f"called on day {row}" for row in ROWS], "text"),
        ("when", [f"{row % 28 + 1} March 2020" for row in ROWS], "date"),
        ("when", [f"{row % 28 + 1}.03.2020" for row in ROWS], "date"),
        ("when", 20200301 + ROWS % 28, "date"),
        ("when", pd.date_range("2020", periods=120), "date"),
        ("created_at", 1_600_000_000 + SHUFFLED**3, "date"),
        ("same", 7.5, "constant"),
        ("blank", None, "empty"),
        ("flag", ROWS % 2 == 0, "category"),
        ("region", ROWS % 5, "category"),
        ("year", 1980 + ROWS % 40, "category"),
        ("colour", np.array(["Red", "red ", "Blue"])[ROWS % 3], "category"),
        ("number of visits", ROWS % 30, "number"),
        ("paid", SHUFFLED**2, "number"),
        ("price index", SHUFFLED % 50 + 80, "number"),
    ],
)
def test_kinds(rng, name, cells, kind):
    column = columns_of(pd.DataFrame({"x": rng.normal(size=120), name: cells}))[name]
    assert column.kind == kind
    assert kind == "category" or bool(column.use) == (kind == "number")


def test_a_messy_table_needs_no_options(rng):
    frame = customers(rng, 600)
    result = covey.cluster(frame, truth="segment")
    assert result.columns == ["größe", "spend", "returned", "plan=basic", "plan=gold", "plan=plus"]
    assert result.scores["ari"] > 0.98
    np.testing.assert_allclose(result.centers[:, 1], np.exp([5, 6.5, 9]), rtol=0.1)
    richest = result.profiles()[2]
    assert {"very high spend", "plan mostly gold"} <= set(richest.description.split(", "))
    assert richest.medians["spend"] == frame.spend[result.labels == 2].median()
    assert richest.commonest["plan"] == ("gold", 1)


def test_options_overrule(rng):
    frame = customers(rng)
    assert columns_of(frame)["spend"].use == "log"
    assert columns_of(frame, scale="standard")["spend"].use == "standard"
    assert not columns_of(frame, ignore=["SPEND,returned"])["spend"].use
    chosen = covey.cluster(frame, columns=["customer_id", "plan"], k=2).columns
    assert chosen == ["customer_id", "plan=basic", "plan=gold", "plan=plus"]
    with pytest.raises(ValueError, match=r"'signup' \(date\) cannot be clustered"):
        covey.cluster(frame, columns=["signup"])


def test_eps_is_in_the_columns_own_units(rng):
    frame = pd.DataFrame(groups(rng, [[0, 0], [3000, 0]], sd=20)[0], columns=["x", "y"])
    assert covey.cluster(frame, eps=100).k == 2
    assert covey.cluster(frame, eps=100, scale="standard").k == 1


def test_categories_shape_the_clusters_where_there_are_no_numbers(rng):
    truth = rng.integers(3, size=400)
    answers = np.where(rng.random((6, 400)) < 0.9, truth, rng.integers(3, size=(6, 400)))
    frame = pd.DataFrame(np.array(["no", "maybe", "yes"])[answers.T], columns=list("abcdef"))
    assert adjusted_rand_score(truth, covey.cluster(frame).labels) > 0.9


@given(st.floats(1e-100, 1e100), st.integers(0, 20))
def test_a_columns_unit_does_not_matter(factor, seed):
    values = np.random.default_rng(seed).lognormal(0, seed / 10, 50)
    columns = [Column("x", "number", values * f) for f in (1, factor)]
    one, other = (NumberScale.fit(column, "auto").transform(column) for column in columns)
    np.testing.assert_allclose(one, other, atol=1e-9 if seed else 2)
    np.testing.assert_allclose(NumberScale.fit(columns[0], "auto").inverse_transform(one), values)


def with_missing(rng, X, share):
    return pd.DataFrame(np.where(rng.random(X.shape) < share, np.nan, X))


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_missing_values_invent_no_clusters(rng, share):
    assert covey.cluster(with_missing(rng, rng.normal(size=(1500, 4)), share)).verdict == "none"
    X, truth = groups(rng, 10 * np.array([[0, 0, 0, 0], [1, 1, 1, 1], [2, 2, -1, -1]]), size=400)
    result = covey.cluster(frame := with_missing(rng, X, share))
    usable = frame.notna().any(axis=1).to_numpy()
    assert (result.k, result.unlabelled) == (3, (~usable).sum())
    assert adjusted_rand_score(truth[usable], result.labels[usable]) > 0.98
    np.testing.assert_array_equal(result.predict(frame), result.labels)


def test_a_group_that_lacks_a_whole_column_stays_in_one_piece(rng):
    X, truth = groups(rng, [[0, 0, 0], [12, 0, 20], [6, 12, 0]], size=300)
    X[truth == 2, 2] = np.nan
    assert adjusted_rand_score(truth, covey.cluster(pd.DataFrame(X)).labels) > 0.98


def test_a_row_that_could_be_in_either_cluster_is_unsure(rng):
    frame = pd.DataFrame(groups(rng, [[0, 0], [0, 12]], size=300)[0])
    frame.iloc[::20, 1] = np.nan
    confidence = covey.cluster(frame, k=2).confidence
    assert np.median(confidence[::20]) < 0.8 < 0.99 < np.median(confidence)


def test_sentinels_are_missing_values(rng):
    frame = pd.DataFrame({"x": rng.normal(size=100), "age": rng.uniform(20, 70, 100)})
    frame.loc[:9, "age"] = -999
    assert columns_of(frame)["age"].remark == "10 missing, counting -999"


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(1, 5))
def test_filling_changes_missing_values_alone(seed, rows, columns):
    rng = np.random.default_rng(seed)
    X = with_missing(rng, rng.normal(size=(rows, columns)), 0.3).to_numpy()
    whole = impute(X)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(whole[~np.isnan(X)], X[~np.isnan(X)])


def test_real_tables(shared_data):
    tables = shared_data / "tables"
    january = covey.cluster(tables / "customers_january.csv", truth="segment")
    february = pd.read_csv(tables / "customers_february.csv")
    assert january.scores["ari"] > 0.9
    assert adjusted_rand_score(february.segment, january.predict(february)) > 0.9
    assert covey.cluster(tables / "penguins.csv", truth="species").scores["ari"] > 0.9
    clean, messy = (covey.cluster(path).labels for path in tables.glob("wholesale*"))
    np.testing.assert_array_equal(clean, messy)
    used = {"penguins_raw.csv": 14, "wine.data": 16, "zipcodes.csv": 2, "earthquakes-23k.csv": 3}
    assert used == {n: dataset_of(tables / n).values.shape[1] for n in used}
