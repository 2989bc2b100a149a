"""What `predict` says of new rows, and what it accepts."""

import numpy as np
import pandas as pd
import pytest

import covey


def month(seed, keen=0.3):
    rng = np.random.default_rng(seed)
    is_keen = rng.random(600) < keen
    return pd.DataFrame(
        {
            "spend": rng.normal(np.where(is_keen, 900, 200), 30).round(2),
            "visits": rng.normal(np.where(is_keen, 40, 10), 2).round(1),
            "age": rng.normal(45, 8, 600).round(1),
            "plan": np.where(rng.random(600) < np.where(is_keen, 0.9, 0.1), "pro", "basic"),
        }
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.covey"
    covey.cluster(month(0), method="kmeans", k=2).save(path)
    return path


def test_a_like_month_has_no_changes(saved):
    assert covey.load(saved).assign(month(1)).changes.lines() == []


def test_a_drifted_column_is_named_and_missing_values_are_counted(saved, command):
    new = month(1).assign(age=lambda rows: rows.age + 6)
    new.loc[:6, "visits"] = np.nan
    new.to_csv("new.csv", index=False)
    found = command.json("predict", saved, "new.csv")
    assert (list(found["drifted"]), found["incomplete"], found["grew"]) == (["age"], 7, [])
    assert (
        "Drifted since the fit: 'age' (typically from 4"
        in command.run("predict", saved, "new.csv")[1]
    )


def test_clusters_that_grew_or_shrank_are_named_in_a_stream_too(saved, tmp_path, streamed):
    new = month(1, keen=0.6).sort_values("spend")
    new.to_parquet(tmp_path / "new.parquet", index=False)
    changes = covey.load(saved).assign(new).changes
    assert (list(changes.grew), list(changes.shrank)) == ([1], [0])
    assert set(changes.drifted) == {"spend", "visits", "plan"}
    assert covey.load(saved).assign(tmp_path / "new.parquet").changes == changes


def test_an_ignored_column_may_be_spoilt_or_absent(saved, command):
    new, model = month(1), covey.load(saved)
    new.assign(age="ask Ann").drop(columns="plan").to_csv("new.csv", index=False)
    command.json("predict", saved, "new.csv", "--ignore", "Age,plan", "-o", "out.csv")
    assert (pd.read_csv("out.csv").cluster == model.predict(new)).all()
    assert "--ignore age" in command.error("predict", saved, "new.csv", "--ignore", "plan")


@pytest.mark.parametrize("files", [["a.csv"], ["a.csv", "b.csv"]])
def test_a_misspelt_ignored_column_is_refused(saved, command, files):
    for name in files:
        month(1).to_csv(name, index=False)
    error = command.error("predict", saved, *files, "--ignore", "age,plna")
    assert "'plna'" in error
    assert "'age'" not in error


def test_files_may_differ_in_an_ignored_column(saved, command):
    month(1).assign(note="checked").to_csv("a.csv", index=False)
    month(2).to_csv("b.csv", index=False)
    for files in (["a.csv", "b.csv"], ["b.csv", "a.csv"]):
        assert command.json("predict", saved, *files, "--ignore", "note")["rows"] == 1200


def test_a_file_whose_headings_are_numbers_is_read_as_its_frame_is(tmp_path):
    frame = month(0).drop(columns="plan").set_axis(["400.5", "410.5", "420.5"], axis=1)
    result = covey.cluster(frame, method="kmeans", k=2)
    frame.to_csv(tmp_path / "new.csv", index=False)
    assert result.predict(tmp_path / "new.csv").tolist() == result.labels.tolist()
