"""What must stay out of reports and models."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import groups

import covey

IDENTIFIERS = {
    "name": ["Oyelaran Bisi", "Xiu Qiong", "Teuvo Aho"],
    "Sales rep": ["Bisi", "Teuvo", "Qiong"],
    "Approved by": ["obisi", "taho", "xqiong", "kmbeki"],
    "column 7": ["Anna Aho", "Mbeki, Thomas", "Xiu Qiong"],
    "lead": ["Dr. Aho", "Mrs Bisi", "Mr Qiong"],
    "reach": ["aho@example.org", "by post", "in person"],
    "dial": ["(555) 010-7788", "555-010-9921", "555.010.3344"],
    "whatsapp": ["+4670123456", "+155501077881", "+33612345671"],
    "reach_at": [5550107788, 5550109921, 5550103344],
    "mobile": ["0701234567", "0707654321", "0701928374"],
    "buyer": [880113, 880229, 880347],
    "CUSTOMERID": [880113, 880129, 880147],
    "user_id": ["quokka", "numbat", "wombat"],
    "holder": ["C-7712", "C-7713", "C-7745"],
    "device": ["9f8e7d6c-5b4a", "0a1b2c3d-4e5f", "c0ffee42-a1b2"],
    "origin": ["192.0.2.17", "192.0.2.44", "192.0.2.201"],
}
CATEGORIES = {
    "product name": ["Garden Chair", "Desk Lamp", "Floor Mat"],
    "city": ["Charlotte", "San Jose", "Eugene"],
    "customer type": ["Home Office", "Small Business", "Consumer"],
    "member": ["Yes", "No", "No"],
    "contact": ["cellular", "telephone", "post"],
    "income": ["0-999", "1000-4999", "5000+"],
    "storage": ["128GB", "256GB", "512GB"],
    "country code": ["US", "DE", "SE"],
    "opinion": ["Strongly Agree", "Agree", "Strongly Disagree"],
}


def contents(path):
    if not zipfile.is_zipfile(path):
        return Path(path).read_text("utf-8")
    with zipfile.ZipFile(path) as archive:
        return archive.read("model.json").decode("unicode_escape")


def table_with(rng, columns):
    """Three groups, with columns whose values follow them closely."""
    X, truth = groups(rng, [[0, 0], [10, 0], [0, 10]], size=40)
    frame = pd.DataFrame(X, columns=["a", "b"])
    for name, values in columns.items():
        places = np.where(np.arange(len(X)) % 10, truth, len(values) - 1)
        frame[name] = np.array(values)[places]
    return frame


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_identifiers_stay_out_however_often_they_repeat(command, rng, suffix):
    getattr(table_with(rng, IDENTIFIERS), f"to_{suffix}")(path := f"t.{suffix}", index=False)
    result = command.json("cluster", path, "-k", 3, "--report", "r.html", "--save", "m.covey")
    assert result["columns"] == ["a", "b"]
    written = (contents("r.html") + contents("m.covey")).replace(",", "")
    for values in IDENTIFIERS.values():
        assert not [v for v in values if str(v).replace(",", "").lstrip("+0") in written]


def test_ordinary_categories_are_still_described(rng):
    result = covey.cluster(table_with(rng, CATEGORIES), k=3, method="kmeans")
    assert set(result.profiles()[0].commonest) == set(CATEGORIES)


def test_an_identifier_is_clustered_if_asked_for(rng):
    frame = table_with(rng, {"holder": IDENTIFIERS["holder"]})
    assert len(covey.cluster(frame, columns=["a", "holder"], k=3).columns) == 4


@settings(max_examples=12)
@given(st.integers(1, 4), st.booleans(), st.integers(0, 100))
def test_a_model_holds_no_value_of_under_five_rows(tmp_path, count, shapes_clusters, seed):
    rng = np.random.default_rng(seed)
    frame = table_with(rng, {"diagnosis": ["cold", "sprain", "cough"]})
    frame.loc[: count - 1, ["a", "b", "diagnosis"]] = 912.345, -707.531, "Rarosis"
    frame.loc[50 : 49 + count, "dose"] = 61.2345 + np.arange(count)
    columns = ["a", "b", "diagnosis"] if shapes_clusters else ["a", "b"]
    result = covey.cluster(frame, method="kmeans", k=4, scale="none", columns=columns)
    assert result.profiles()[3].commonest["diagnosis"] == ("Rarosis", 1)
    result.save(tmp_path / "m")
    assert not [v for v in ("Rarosis", "912.3", "707.5", "61.23") if v in contents(tmp_path / "m")]
    np.testing.assert_array_equal(covey.load(tmp_path / "m").predict(frame), result.labels)


def test_the_summary_says_what_was_skipped(tmp_path, rng):
    text = table_with(rng, {}).to_csv(index=False)
    (path := tmp_path / "t.csv").write_text(f"Sales for the year\n\n{text}")
    assert "Skipped as titles or footers: line 1." in covey.cluster(path, k=3).summary()
