"""What clusters are worth, what the user calls them, and the table of profiles."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import covey

KMEANS = {"method": "kmeans", "k": 2}
FORMULA = '=1+1, "<b>"'


@pytest.fixture
def customers(rng):
    is_big = np.arange(600) % 6 == 0
    return pd.DataFrame(
        {
            "visits": rng.normal(5 + 20 * is_big).round(2),
            "age": rng.normal(30 + 20 * is_big).round(2),
            "spend": rng.normal(100 + 900 * is_big, 10).round(2),
        }
    )


def assert_values(result, spend, weights=1.0):
    rows = pd.DataFrame({"total": spend * weights, "weight": spend.notna() * weights})
    sums = rows.groupby(np.asarray(result.labels)).sum()
    found = [(p.value.total, p.value.mean, p.value.share) for p in result.profiles()]
    expected = sums.total, sums.total / sums.weight, sums.total / sums.total.sum()
    np.testing.assert_allclose(found, np.column_stack(expected))


@pytest.mark.parametrize("ignore", [[], ["spend"]])
def test_value_skips_missing_amounts(customers, ignore):
    customers.loc[::7, "spend"] = np.nan
    result = covey.cluster(customers, value="spend", ignore=ignore, **KMEANS)
    assert_values(result, customers.spend)
    assert ("spend" in result.columns) == (not ignore)
    assert "Shares of spend: 33." in result.summary()


def test_value_is_weighted(customers, rng):
    weights = rng.integers(0, 4, len(customers))
    result = covey.cluster(customers, value="spend", weights=weights, **KMEANS)
    assert_values(result, customers.spend, weights)


def test_value_of_a_stream_counts_every_row(customers, streamed, tmp_path, monkeypatch):
    monkeypatch.setattr("covey.pipeline.run._SAMPLE", (2000, 1 << 22))
    customers = pd.concat([customers] * 5, ignore_index=True)
    customers.to_parquet(path := tmp_path / "c.parquet")
    result = covey.cluster(path, value="spend", **KMEANS)
    assert len(result.features) < len(customers)
    assert_values(result, customers.spend)


def test_a_loss_overall_has_no_shares(customers):
    result = covey.cluster(customers.assign(spend=-customers.spend), value="spend", **KMEANS)
    assert result.to_dict()["value"]["shares"] == [None, None]


def test_value_needs_numbers(customers):
    with pytest.raises(ValueError, match="'red' is not a number"):
        covey.cluster(customers.assign(colour="red"), value="colour")


def test_a_model_does_not_give_away_one_row_s_value(customers, tmp_path):
    customers.loc[0] = 900, 900, 98765
    result = covey.cluster(customers, value="spend", scale="none", method="kmeans", k=3)
    result.rename({2: "Whale"}).save(tmp_path / "m.covey")
    loaded = covey.load(tmp_path / "m.covey")
    assert loaded.names[2] == "Whale"
    assert loaded.to_dict()["value"]["totals"] == [*(v.total for v in result.values[:2]), None]
    assert loaded.to_dict()["value"]["shares"] == [None] * 3


def test_from_value_to_named_rows_by_command(customers, command):
    customers.to_csv("c.csv", index=False)
    fit = "cluster", "c.csv", "--method", "kmeans", "-k", 2, "--value", "spend"
    _, out, _ = command.run(*fit, "--save", "m.covey", "--profiles", "p.csv", "--report", "r.html")
    total = customers.spend[::6].sum()
    share = f"{total / customers.spend.sum():.1%}"
    assert f"{total:,.0f}" in out
    assert share in out
    assert f"{share} of the total" in Path("r.html").read_text()
    assert pd.read_csv("p.csv")["spend total"][1] == pytest.approx(total)
    assert command.json(*fit, "-o", "plain.csv")["value"]["totals"][1] == pytest.approx(total)
    assert "cluster_name" not in pd.read_csv("plain.csv")

    assert command.json("rename", "m.covey", "0=Regulars")["names"][0] == "Regulars"
    assert "\x1b" not in command.run("rename", "m.covey", "1=a=b\x1b[2J")[1]
    _, out, _ = command.run("predict", "m.covey", "c.csv", "-o", "named.csv")
    assert "Regulars" in out
    assert list(pd.read_csv("named.csv").cluster_name[:2]) == ["a=b\x1b[2J", "Regulars"]

    before = Path("m.covey").read_bytes()
    assert "no cluster 2" in command.error("rename", "m.covey", "0=A", "2=B")
    assert "0=Regulars" in command.error("rename", "m.covey", "Regulars")
    assert "two names" in command.error("rename", "m.covey", "0=A", "0=B")
    assert Path("m.covey").read_bytes() == before


def test_names_stay_text(customers, tmp_path):
    customers.loc[2] = np.nan
    result = covey.cluster(customers, value="spend", **KMEANS)
    result.rename({1: FORMULA, 0: "007"})
    for name in ("o.csv", "o.xlsx", "o.parquet"):
        result.write(tmp_path / name)
    result.write_profiles(tmp_path / "p.xlsx")
    result.report(tmp_path / "r.html")
    assert pd.read_csv(tmp_path / "o.csv").cluster_name[0] == f"'{FORMULA}"
    names = pd.read_parquet(tmp_path / "o.parquet").cluster_name
    assert list(names[:3].fillna("")) == [FORMULA, "007", ""]
    for name, place in (("o.xlsx", "E2"), ("p.xlsx", "B3")):
        cell = openpyxl.load_workbook(tmp_path / name).active[place]
        assert (cell.value, cell.data_type) == (FORMULA, "s")
    page = (tmp_path / "r.html").read_text()
    assert '"<b>"' not in page
    assert "&lt;b&gt;" in page
    assert result.rename({0: ""}).given_names == {1: FORMULA}


@pytest.mark.parametrize("name", ["dbscan", "missing-gmm-pca", "images-kmeans"])
def test_renaming_loses_nothing(name, command):
    old = Path(__file__).parent / "models" / "v1" / f"{name}.covey"
    covey.load(old).save("expected.covey", keep_rows=True)
    shutil.copyfile(old, "m.covey")
    command.json("rename", "m.covey", "0=First")
    assert covey.load("m.covey").names == ["First", *covey.load(old).names[1:]]
    command.json("rename", "m.covey", "0=")
    with zipfile.ZipFile("m.covey") as found, zipfile.ZipFile("expected.covey") as expected:
        assert list(map(found.read, found.namelist())) == list(
            map(expected.read, expected.namelist())
        )
