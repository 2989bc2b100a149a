"""What users of a release rely on: its model files, and what its commands print and write.

Nothing under `models/` or in `released_outputs.json` is ever made again.
"""

import dataclasses
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import customers

import covey

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("models/*/*.covey"))
OUTPUTS = json.loads((HERE / "released_outputs.json").read_text("utf-8"))

each_model = pytest.mark.parametrize("path", MODELS, ids=lambda p: f"{p.parent.name}-{p.stem}")


def expected_of(path):
    return json.loads(path.with_suffix(".json").read_text("utf-8"))


def new_rows_file(expected):
    if "csv" in expected:
        Path("new.csv").write_text(expected["csv"], "utf-8")
        return "new.csv"
    if "table" in expected:
        pd.DataFrame(expected["table"]).to_parquet("new.parquet")
        return "new.parquet"
    np.save("new.npy", expected["array"])
    return "new.npy"


def assert_is_as_released(model, expected):
    assert model.sizes.tolist() == expected["sizes"]
    for name in ("method", "verdict", "columns", "noise", "unlabelled"):
        assert getattr(model, name) == expected[name]
    assert model.summary() == expected["summary"]
    assert model.predict(new_rows_file(expected)).tolist() == expected["labels"]


@each_model
def test_a_released_model_labels_as_it_did(command, path):
    expected = expected_of(path)
    assert_is_as_released(covey.load(path), expected)
    command.json("predict", path, new_rows_file(expected), "-o", "out.parquet")
    # A row of totals has no confidence, where format 1's release gave it 0.
    confidence = pd.read_parquet("out.parquet").confidence
    confidence = confidence.mask(
        confidence.isna() & (np.array(expected["confidence"], float) == 0), 0
    )
    np.testing.assert_allclose(confidence, expected["confidence"], atol=1e-4)


@each_model
def test_a_released_model_can_be_saved_again(command, path):
    covey.load(path).save("again.covey", keep_rows=True)
    assert_is_as_released(covey.load("again.covey"), expected_of(path))


@pytest.mark.parametrize("path", [p for p in MODELS if p.parent.name == "v1"], ids=lambda p: p.stem)
def test_a_format_1_model_opens_whole(path):
    model = covey.load(path)
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("model.json"))["outcome"]["fields"]
        for name, found in [
            ("labels", model.labels),
            ("confidence", model.confidence),
            ("centres", model.centers),
        ]:
            np.testing.assert_array_equal(found, np.load(archive.open(stored[name]["array"])))
    assert model.reason == stored["reason"]
    for profile, record in zip(model.profiles(), stored["profiles"], strict=True):
        found = json.loads(json.dumps(dataclasses.asdict(profile)))
        for name, value in record["fields"].items():
            assert found[name] == (value["map"] if isinstance(value, dict) else value)


def write_inputs():
    rng = np.random.default_rng(0)
    table = customers(rng, 120)
    table.to_csv("table.csv", index=False)
    for part in range(2):
        table[["größe", "spend"]][part::2].to_parquet(f"part{part}.parquet", index=False)
    np.save("wide.npy", rng.normal(size=(60, 60)) + 5 * (np.arange(60) % 2)[:, None])
    towns = np.array([[59.3, 18.0], [48.9, 2.4]])[np.arange(60) % 2]
    places = pd.DataFrame(rng.normal(towns, 0.01), columns=["lat", "lon"])
    places.to_csv("places.csv", index=False)
    photo = np.zeros((12, 12, 3), np.uint8)
    photo[:, :4] = 200, 120, 40
    Image.fromarray(photo).save("photo.png")
    for number in range(24):
        (folder := Path("icons", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        icon = rng.integers(0, 20, (12, 12), np.uint8)
        (icon.T if number % 2 else icon)[5:7] = 255
        Image.fromarray(icon).save(folder / f"{number}.png")
    np.save("icons.npy", rng.integers(0, 255, (24, 8, 8), np.uint8))
    covey.cluster("table.csv", method="kmeans", k=3).save("table.covey")
    covey.cluster_images("icons", k=2).save("icons.covey")


def typed_keys(value, path=""):
    """Every key's path and the type of its value. Keys that are column names count as one."""
    if isinstance(value, dict):
        is_by_column = path.endswith(("left_out", "treatments"))
        items = [("*" if is_by_column else key, item) for key, item in value.items()]
        return {key for name, item in items for key in typed_keys(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {f"{path[1:]}[]"}.union(*(typed_keys(item, f"{path}[]") for item in value))
    kind = {int: "number", float: "number", str: "text", bool: "flag"}.get(type(value))
    return {f"{path[1:]}: {kind}"} if kind else set()


def columns_of(path):
    if path.suffix == ".geojson":
        return list(json.loads(path.read_text("utf-8"))["features"][0]["properties"])
    if path.suffix == ".npy":
        return [str(np.load(path).dtype)]
    if path.suffix == ".json":
        return sorted(json.loads(path.read_text("utf-8"))[0])
    if path.suffix == ".xlsx":
        return list(pd.read_excel(path, engine="openpyxl"))
    read = {".csv": pd.read_csv, ".tsv": pd.read_table}
    return list(read.get(path.suffix, pd.read_parquet)(path))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("inputs"))
        write_inputs()
    return folder


@pytest.mark.parametrize("line", OUTPUTS)
def test_a_command_keeps_its_keys_and_columns(command, inputs, monkeypatch, line):
    monkeypatch.chdir(inputs)
    printed = command.json(*line.split())
    assert set(OUTPUTS[line]["keys"]) <= typed_keys(printed)
    for name, columns in OUTPUTS[line]["columns"].items():
        assert columns_of(Path(name)) == columns
