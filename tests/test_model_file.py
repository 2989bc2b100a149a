"""Saving, loading and predicting."""

import copy
import io
import json
import re
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import customers, groups

import covey
from covey.inputs import INPUTS, input_named
from covey.methods import METHODS
from covey.storage.schema import Document

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def frame():
    return customers(np.random.default_rng(0))


@pytest.fixture(scope="module")
def fitted(frame):
    return covey.cluster(frame, k=3, method="kmeans")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pca", [None, 2])
def test_a_model_comes_back_whole(tmp_path, rng, frame, method, pca):
    result = covey.cluster(frame, method=method, pca=pca)
    result.save(tmp_path / "a")
    loaded = covey.load(tmp_path / "a")
    new = customers(rng, 50)
    new.loc[::7, "spend"] = np.nan
    np.testing.assert_array_equal(loaded.predict(new), result.predict(new))
    np.testing.assert_array_equal(loaded.labels, result.labels)
    np.testing.assert_array_equal(loaded.centers, result.centers)
    assert loaded.profiles() == result.profiles()
    lines = [line for line in result.summary().splitlines() if not line.startswith("Another")]
    assert loaded.summary().splitlines() == lines
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with pytest.raises(ValueError, match="needs the rows"):
        loaded.report(tmp_path / "r.html")


def test_columns_are_matched_by_name(frame):
    fitted = covey.cluster(frame, ignore=["plan", "segment"])
    renamed = frame[["returned", "spend", "größe"]].rename(columns=str.upper)
    np.testing.assert_array_equal(fitted.predict(renamed), fitted.labels)
    np.testing.assert_array_equal(fitted.predict(frame[fitted.columns].to_numpy()), fitted.labels)
    with pytest.raises(ValueError, match="no column 'spend', 'returned'"):
        fitted.predict(frame.drop(columns=["spend", "returned"]))


@pytest.mark.parametrize(
    ("name", "factor"), [("spend", 100), ("spend", 0.001), ("größe", 12), ("returned", 0.01)]
)
def test_another_unit_is_refused(frame, fitted, name, factor):
    new = frame.assign(**{name: frame[name] * factor})
    with pytest.raises(ValueError, match=f"'{name}' is not on the scale.*`force=True`"):
        fitted.predict(new)
    assert len(fitted.predict(new, force=True)) == len(frame)


def test_one_segment_or_a_little_growth_is_accepted(frame, fitted):
    for part in (frame[frame.segment == 0], frame[frame.segment == 2], frame[:1]):
        grown = part.assign(spend=part.spend * 1.2)
        np.testing.assert_array_equal(fitted.predict(grown), fitted.labels[part.index])


def test_predict_command(command, frame):
    frame.to_csv("t.csv", index=False)
    sizes = command.json("cluster", "t.csv", "--save", "m.covey", "-o", "a.csv")["sizes"]
    result = command.json("predict", "m.covey", "t.csv", "-o", "b.csv", "--truth", "segment")
    assert (result["sizes"], result["scores"]["ari"] > 0.98) == (sizes, True)
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    Path("m.csv").hardlink_to("m.covey")
    assert "never overwritten" in command.error("predict", "m.csv", "t.csv", "-o", "m.csv")
    assert "not a covey model" in command.error("predict", "t.csv", "m.covey")


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for entry, data in entries.items():
            archive.writestr(entry, change(data) if entry == name else data)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda d: d.replace(b'"version": 2', b'"version": 3'), "newer"),
        ("model.json", lambda d: d.replace(b'"kind": "centres"', b'"kind": "Popen"'), "damaged"),
        ("0.npy", lambda d: npy(np.array([{}])), "damaged"),
        ("0.npy", lambda d: npy(np.array([["a"]])), "plain numbers"),
        ("0.npy", lambda d: npy(np.zeros((3, 7))), "damaged"),
        ("0.npy", lambda d: d.replace(b"), }" + b" " * 12, b"000000000000), }"), "damaged"),
    ],
)
def test_a_file_that_is_not_right(tmp_path, fitted, name, change, message):
    fitted.save(tmp_path / "m")
    rewritten(tmp_path / "m", name, change)
    with pytest.raises(ValueError, match=message):
        covey.load(tmp_path / "m")


@settings(max_examples=60)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_never_changes_an_answer_silently(tmp_path, frame, fitted, where, flip, cut):
    fitted.save(path := tmp_path / "m")
    data = bytearray(path.read_bytes())
    data[at := int(where * len(data))] ^= flip
    path.write_bytes(data[:at] if cut else data)
    try:
        found = covey.load(path).predict(frame).tolist()
    except ValueError as error:
        found = "damaged" in str(error)
    assert found in (True, fitted.labels.tolist())


def test_a_model_of_places_remembers_how_missing_values_are_spelt(tmp_path, rng):
    places = pd.DataFrame(rng.normal(40, 0.1, (60, 2)).astype(str), columns=["lat", "lon"])
    places.loc[3, "lat"] = "zz"
    places.to_csv(path := tmp_path / "a.csv", index=False)
    result = covey.cluster(path, lat="lat", lon="lon", k=2, missing="zz")
    result.save(tmp_path / "a")
    np.testing.assert_array_equal(covey.load(tmp_path / "a").predict(path), result.labels)


def test_totals_get_no_label_next_month_either(tmp_path, rng):
    amounts = rng.integers(10, 99, (40, 2))
    rows = [[f"shop {at}", *pair] for at, pair in enumerate(amounts)]
    rows.insert(20, ["Subtotal", *amounts[:20].sum(axis=0)])
    pd.DataFrame(rows, columns=["shop", "a", "b"]).to_csv(path := tmp_path / "a.csv", index=False)
    result = covey.cluster(path, k=2, method="kmeans")
    assert result.labels[20] == -1
    np.testing.assert_array_equal(result.predict(path), result.labels)


def test_a_name_like_a_total_is_no_total(tmp_path, rng):
    frame = pd.DataFrame(rng.normal(9, 1, (40, 3)).round(1), columns=[*"abc"])
    (path := tmp_path / "a.csv").write_text(
        "name,a,b,c\nNorth,9.1,8.0,7\nTotally Fine,9.1,10.5,9\nSouth,8.2,9.9,8\nEast,8.8,9.4,8\n"
    )
    assert covey.cluster(frame, k=2, method="kmeans", columns="a,b").predict(path).min() >= 0


@pytest.fixture(scope="module")
def saved(tmp_path_factory, frame):
    """A model file for each kind of input and predictor, with data that it can label."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("models")
    table = frame[:90].assign(plan=rng.choice(["basic", "full"], 90))
    table.loc[::9, "spend"] = np.nan
    places = pd.DataFrame(groups(rng, [[50, 8], [48, 2]], 0.1, 30)[0], columns=["lat", "lon"])
    rings, images = covey.datasets.rings()[0], rng.integers(255, size=(30, 8, 8), dtype=np.uint8)
    pairs = [
        (table, covey.cluster(table, method="gmm", k=2, pca=2, columns="spend,returned,plan")),
        (places, covey.cluster(places, eps="9km")),
        (rings, covey.cluster(rings)),
        (images, covey.cluster_images(images, 2)),
        (images, covey.cluster_images(images, 2, "kmeans")),
    ]
    for number, (_, result) in enumerate(pairs):
        result.save(folder / str(number))
    return [(data, (folder / str(number)).read_bytes()) for number, (data, _) in enumerate(pairs)]


def places_in(node):
    """Every container in a JSON document, with each of its keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places_in(node[key])


JSON_VALUES = st.one_of(
    st.sampled_from([None, True, [], {}, "nan", "inf", "anchors", "centres", "levels", "vectors"]),
    st.integers(0, 9).map("{}.npy".format),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=3),
)


@settings(max_examples=400)
@given(st.integers(0, 2**32), st.sampled_from(["replace", "copy", "delete"]), JSON_VALUES)
def test_any_edit_gives_a_clear_error_or_a_working_model(tmp_path, saved, seed, edit, value):
    def edited(text):
        places = list(places_in(document := json.loads(text)))
        (node, key), (other, other_key) = (places[at] for at in rng.integers(len(places), size=2))
        if edit == "delete":
            del node[key]
        else:
            node[key] = value if edit == "replace" else copy.deepcopy(other[other_key])
        return json.dumps(document)

    rng = np.random.default_rng(seed)
    data, content = saved[rng.integers(len(saved))]
    (path := tmp_path / "m").write_bytes(content)
    rewritten(path, "model.json", edited)
    try:
        model = covey.load(path)
        with np.errstate(all="ignore"):  # an edited scale may overflow, which is then refused
            found = model.assign(data, force=True)
    except ValueError as error:
        causes = "is damaged|is newer|has no column|decimal mark|contains (NaN|infinity)"
        assert re.search(causes, str(error))  # noqa: PT017
    else:
        assert len(found.labels) == len(data)
        assert -1 <= found.labels.min() <= found.labels.max() < model.k
        assert not ((found.confidence < 0) | (found.confidence > 1)).any()
        assert model.summary().startswith(model.messages[0])
        assert model.to_dict()["k"] == model.k


def records_in(kind):
    """The records that a type from `msgspec.inspect` holds, at any depth."""
    if fields := getattr(kind, "fields", ()):
        yield kind
    parts = [field.type for field in fields] + [*getattr(kind, "types", ())]
    for part in parts + ([kind.item_type] if hasattr(kind, "item_type") else []):
        yield from records_in(part)


def test_the_format_is_documented_field_by_field():
    documented = {}
    for section in (ROOT / "docs/model-format.md").read_text("utf-8").split("\n### ")[1:]:
        cells = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
        documented[section.split()[0].strip("`").lower()] = set(re.findall(r"\w+", " ".join(cells)))
    kinds = msgspec.inspect.multi_type_info([Document, *map(input_named, INPUTS)])
    records = [record for kind in kinds for record in records_in(kind)]
    assert documented == {
        getattr(r, "tag", None) or r.cls.__name__.lower(): {field.name for field in r.fields}
        for r in records
    }


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/models/v1/*.covey")), ids=lambda p: p.stem)
def test_a_format_1_model_can_be_saved_without_its_rows(tmp_path, path):
    (old := covey.load(path)).save(tmp_path / "m")
    new = covey.load(tmp_path / "m")
    assert new.summary() == old.summary()
    np.testing.assert_array_equal(new.labels, old.labels)
