"""Logs that are rolled up into a row for each entity."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import covey

TWO = {"method": "kmeans", "k": 2}


def orders(seed=0, start="2024-01-01", days=28):
    """Every other customer orders often, for more, and on the web. Payment is at random."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(80), np.tile([3, 12], 40) + rng.integers(0, 3, 80)))
    is_keen = who % 2 == 1
    return pd.DataFrame(
        {
            "order_id": 5000 + np.arange(len(who)),
            "customer_id": [f"C-{7000 + number}" for number in who],
            "date": pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days, len(who)), "D"),
            "amount": rng.normal(np.where(is_keen, 90, 20), 4).round(2),
            "channel": np.where(rng.random(len(who)) < np.where(is_keen, 0.9, 0.1), "web", "shop"),
            "payment": rng.choice(["card", "cash"], len(who)),
            "items": rng.integers(1, 9, len(who)),
            "kind": np.where(is_keen, "keen", "casual"),
        }
    )


def rolled_up(data, tmp_path):
    covey.cluster(data, per="customer_id", **TWO).write(tmp_path / "out.parquet")
    return pd.read_parquet(tmp_path / "out.parquet").set_index("customer_id")


def test_each_entity_gets_its_count_recency_amounts_and_shares(tmp_path):
    log = orders()
    log.loc[::17, "amount"] = np.nan
    log.loc[5, "customer_id"] = None
    found, groups = rolled_up(log, tmp_path), log.groupby("customer_id", sort=False)
    expected = {
        "row count": groups.size(),
        "days since last": (log.date.max() - groups.date.max()).dt.days,
        "days from first to last": (groups.date.max() - groups.date.min()).dt.days,
        "amount total": groups.amount.sum(),
        "amount mean": groups.amount.mean(),
        "channel=web share": groups.channel.agg(lambda own: 100 * (own == "web").mean()),
    }
    assert found.index.tolist() == groups.size().index.tolist()
    assert found.kind.tolist() == groups.kind.first().tolist()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, err_msg=name)


def test_customers_are_found_and_next_months_log_is_rolled_up_alike(command):
    orders().to_csv("january.csv", index=False)
    fit = command.json(
        "cluster", "january.csv", "--per", "customer_id", "--truth", "kind", "--save", "m.covey"
    )
    assert (fit["rows"], fit["k"], fit["scores"]["ari"]) == (80, 2, 1)
    assert "channel=web share" in fit["columns"]
    assert {"payment=card share", "items mean"} <= set(fit["left_out"])
    with zipfile.ZipFile("m.covey") as archive:
        assert b"C-70" not in archive.read("model.json")

    new = orders(1, "2024-02-01").drop(columns="kind")
    new[:300].to_csv("a.csv", index=False)
    new[300:].to_csv("b.csv", index=False)
    assert not command.json("predict", "m.covey", "a.csv", "b.csv", "-o", "out.csv")["drifted"]
    out = pd.read_csv("out.csv")
    assert adjusted_rand_score(out.customer_id.str[2:].astype(int) % 2, out.cluster) == 1
    model = covey.load("m.covey")
    assert model.ids is None
    assert model.assign(new).ids == out.customer_id.tolist()
    assert model.assign(new.drop(columns="channel"), ignore=["channel"]).changes.incomplete == 80
    assert "28 days and this one 14" in model.assign(orders(days=14), force=True).summary()


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%y 3:15 PM", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%Y-%m-%dT10:00:00Z"],
)
def test_dates_are_read_as_people_spell_them(tmp_path, spelling):
    log = orders(days=60)
    log.assign(date=log.date.dt.strftime(spelling)).to_csv(tmp_path / "log.csv", index=False)
    found, last = rolled_up(tmp_path / "log.csv", tmp_path), log.groupby("customer_id").date.max()
    assert found["days since last"].to_dict() == (last.max() - last).dt.days.to_dict()


def test_dates_that_read_two_ways_are_refused_unless_the_fit_settled_them():
    short, whole = (
        log.assign(date=log.date.dt.strftime("%d/%m/%Y")) for log in (orders(days=12), orders())
    )
    with pytest.raises(ValueError, match=r"column 'date'.*the day or the month first"):
        covey.cluster(short, per="customer_id")
    result = covey.cluster(whole, per="customer_id", **TWO)
    assert "28 days and this one 12" in result.assign(short, force=True).summary()


def test_options_name_the_logs_columns_or_the_rolled_up_ones():
    result = covey.cluster(orders(), per="customer_id", columns=["amount", "row count"], **TWO)
    assert result.columns == ["amount total", "amount mean", "row count"]
    result = covey.cluster(
        orders(), per="customer_id", ignore=["date,channel,kind,items", "amount mean"]
    )
    assert result.columns == ["row count", "amount total"]
    with pytest.raises(ValueError, match="no value twice"):
        covey.cluster(orders(), per="order_id")


def test_a_log_without_per_gets_a_hint():
    assert "`per='customer_id'`" in covey.cluster(log := orders(), **TWO).summary()
    assert "`per" not in covey.cluster(log.drop_duplicates("customer_id"), **TWO).summary()


@pytest.mark.parametrize("value", ["amount", "amount total"])
def test_the_value_of_a_log_is_its_amounts_total(value):
    result = covey.cluster(log := orders(), per="customer_id", value=value, **TWO)
    assert sum(part.total for part in result.values) == pytest.approx(log.amount.sum())


def test_a_european_log_gives_a_european_table(tmp_path):
    log, european = orders(), {"sep": ";", "decimal": ","}
    log.to_csv(tmp_path / "log.csv", index=False, **european)
    covey.cluster(tmp_path / "log.csv", per="customer_id", **TWO).write(tmp_path / "out.csv")
    totals = pd.read_csv(tmp_path / "out.csv", **european)["amount total"]
    assert totals.sum() == pytest.approx(log.amount.sum())
    assert (totals == totals.round(2)).all()
