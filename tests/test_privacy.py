"""What must stay out of reports and models."""

import itertools
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import groups
from scipy.spatial import KDTree
from sklearn.datasets import load_digits

import covey
from covey.methods import METHODS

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


def stored_rows(path, result):
    """How many rows of a model file's arrays are fitted rows, before or after any projection."""
    with zipfile.ZipFile(path) as archive:
        projections = json.loads(archive.read("model.json"))["model"]["projections"]
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[1:]}
    views = [result.features]
    for step in projections:
        views.append((views[-1] - arrays[step["mean"]]) @ arrays[step["axes"]].T / step["scale"])
    distances = [
        KDTree(rows).query(array[np.isfinite(array).all(axis=1)])[0]
        for rows, array in itertools.product(views, arrays.values())
        if array.shape[1:] == rows.shape[1:]
    ]
    return int((np.concatenate(distances) < 1e-6).sum())


def awkward_rows(kind, rng):
    rings = covey.datasets.rings(300)[0]
    if kind == "missing":
        X = groups(rng, 9 * np.eye(3))[0]
        X[::9, 0] = np.nan
        return pd.DataFrame(X, columns=[*"abc"])
    return {
        "rings": rings,
        "repeated": np.repeat(rings, 10, axis=0),
        "heaps": pd.DataFrame(np.repeat([[0.5, 3.5], [9.5, 1.5], [4.5, 20.5]], 40, axis=0)),
        "grid": np.array([(x + 30 * (x > 9), y + 5) for x in range(20) for y in range(12)]),
        "outliers": np.vstack([groups(rng, [[0, 0], [9, 0]])[0], [[400, 300]]]),
        "wide": groups(rng, 3 * rng.standard_normal((3, 60)), size=70)[0].astype(np.float32),
    }[kind]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "kind", ["rings", "repeated", "heaps", "grid", "outliers", "wide", "missing"]
)
def test_a_model_holds_no_row_and_labels_as_the_fit_did(tmp_path, rng, kind, method):
    data = awkward_rows(kind, rng)
    result = covey.cluster(data, method=method, k=3 if method in ("kmeans", "gmm") else "auto")
    result.save(path := tmp_path / "m")
    assert stored_rows(path, result) == 0
    assert np.mean(covey.load(path).predict(data) == result.labels) >= 0.99
    result.save(path, keep_rows=True)
    np.testing.assert_array_equal(covey.load(path).predict(data), result.labels)


def test_a_cluster_of_equal_rows_has_no_centre_or_profile(tmp_path, rng):
    frame = table_with(rng, {})
    frame.loc[:19] = 912.345, -707.531
    covey.cluster(frame, method="kmeans", k=4).save(path := tmp_path / "m")
    loaded = covey.load(path)
    assert np.isnan(loaded.centers).all(axis=1).sum() == 1
    assert not [value for value in ("912.3", "707.5") if value in contents(path)]


def test_a_median_that_is_a_row_is_rounded(tmp_path, rng):
    along = np.append(rng.normal(0, 1, 21), rng.normal(30, 1, 5))
    result = covey.cluster(pd.DataFrame({"a": along, "b": 2 * along}), method="kmeans", k=2)
    result.save(path := tmp_path / "m")
    assert not [value for value in along.tolist() if repr(value) in contents(path)]
    for saved, exact in zip(covey.load(path).profiles(), result.profiles(), strict=True):
        assert saved.medians == pytest.approx(exact.medians, abs=0.1)


def test_places_and_images_are_not_stored(tmp_path, rng):
    places = pd.DataFrame(groups(rng, [[50, 8], [48, 2]], sd=0.1)[0], columns=["lat", "lon"])
    images = load_digits().images[:300]
    for data, result in [
        (places, covey.cluster(places, eps="8km")),
        (images, covey.cluster_images(images, k=10)),
    ]:
        result.save(path := tmp_path / "m")
        assert stored_rows(path, result) == 0
        assert np.mean(covey.load(path).predict(data) == result.labels) >= 0.99


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("rings", {}),
        ("rings", {"method": "dbscan"}),
        ("outliers", {"method": "kmeans", "k": 3}),
        ("outliers", {"method": "gmm", "k": 3}),
    ],
)
def test_a_loaded_model_gives_up_its_rows(tmp_path, rng, kind, options):
    result = covey.cluster(data := awkward_rows(kind, rng), **options)
    result.save(path := tmp_path / "exact", keep_rows=True)
    assert stored_rows(path, result) > 0
    covey.load(path).save(path := tmp_path / "m")
    assert stored_rows(path, result) == 0
    assert np.mean(covey.load(path).predict(data) == result.labels) >= 0.99


def test_a_loaded_model_of_noise_alone_gives_up_its_rows(tmp_path, rng):
    result = covey.cluster(rng.random((40, 2)), min_cluster_size=30)
    result.save(path := tmp_path / "m", keep_rows=True)
    assert (result.k, stored_rows(path, result)) == (0, 40)
    covey.load(path).save(path)
    assert stored_rows(path, result) == 0


def test_the_option_is_named_where_rows_are_needed(command, rng):
    np.save("X.npy", rng.standard_normal((60, 3)))
    arguments = "cluster", "X.npy", "--method", "kmeans", "-k", 50, "--save", "m.covey"
    status, _, warning = command.run(*arguments)
    assert (status, "--keep-rows" in warning) == (0, True)
    assert "--keep-rows" not in command.run(*arguments, "--keep-rows")[2]
    loaded = covey.load("m.covey")
    np.testing.assert_array_equal(loaded.predict("X.npy"), loaded.labels)
    with pytest.warns(UserWarning, match="`keep_rows=True`"):
        covey.cluster("X.npy", method="kmeans", k=50).save("m.covey")
