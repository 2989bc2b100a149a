"""Photos by subject: a tiny network with random weights, and once the real one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageOps
from sklearn.datasets import load_sample_images

import covey
from covey._progress import no_progress
from covey.inputs.subjects import open_photos

pytestmark = pytest.mark.native_only

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
COLOURS = {"a": (200, 40, 40), "b": (40, 160, 60), "c": (40, 60, 200)}
CLASSES = np.repeat([0, 1, 2], [20, 12, 8])


def saved(folder, architecture, **settings):
    import torch
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, architecture)
    kind(kind.config_class(image_size=32, **TINY, **settings)).save_pretrained(folder)
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    transformers.BitImageProcessorPil(**sizes).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("private") / "tiny", "Dinov2Model", initializer_range=0.3)


@pytest.fixture
def photos(rng):
    colours = np.array(list(COLOURS.values()))[CLASSES]
    return [rng.normal(c, 8, (*rng.integers(40, 90, 2), 3)).astype(np.uint8) for c in colours]


@pytest.fixture
def folder(tmp_path, photos):
    for number, photo in enumerate(photos):
        subfolder = tmp_path / "in" / list(COLOURS)[CLASSES[number]]
        subfolder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(subfolder / f"{number}.{'jpg' if number % 2 else 'png'}")
    return tmp_path / "in"


def vectors(images, model):
    return open_photos(images, model, no_progress)[0].vectors


def test_a_folder_from_the_command_line(command, folder, model, browse):
    (folder / "a" / "broken.jpg").write_text("not a photo")
    outputs = "-o", "a.csv", "--save", "m", "--report", "r.html", "--sort-into", "out"
    found = command.json("images", "in", "--by", "subject", "--model", model, "-k", 3, *outputs)
    assert found["sizes"] == [20, 12, 8]
    assert [Path(entry["file"]).name for entry in found["skipped"]] == ["broken.jpg"]
    assert pd.read_csv("a.csv")["cluster"].dropna().tolist() == CLASSES.tolist()
    assert {path.stem for path in Path("out/cluster-2").iterdir()} == set(map(str, range(32, 40)))
    assert command.json("predict", "m", "in/b")["sizes"] == [0, 12, 0]
    page = browse("r.html")
    assert page.locator("h1").inner_text() == "3 clusters in 41 photos"
    assert page.locator("#sheets section").count() == 3
    assert "--model tiny" in page.locator("#command").inner_text()


def test_photos_in_memory_with_progress(photos, model, tmp_path):
    steps = []
    result = covey.cluster_images(
        photos, 3, by="subject", model=model, progress=lambda *step: steps.append(step)
    )
    assert result.labels.tolist() == CLASSES.tolist()
    assert [step[1:] for step in steps if step[0] == "Embedding photos"][-2:] == [
        (32, 40),
        (40, 40),
    ]
    result.save(tmp_path / "m")
    stack = np.stack([photo[:40, :40] / 255 for photo in photos])
    assert covey.load(tmp_path / "m").predict(stack).tolist() == CLASSES.tolist()
    result.report(tmp_path / "r.html")
    # The plotting library, which follows the page's own text and data, has the word too.
    assert "private" not in (tmp_path / "r.html").read_text("utf-8").partition("<script>")[0]


def test_an_alternative_is_taken_by_its_number(command, folder, model):
    line = "images", "in", "--by", "subject", "--model", model
    other = covey.cluster_images("in", by="subject", model=model).alternatives[0]
    assert command.json(*line, "--alternative", 1)["sizes"] == other.sizes.tolist()


def test_copies_of_one_photo_are_one_cluster(photos, model):
    assert covey.cluster_images([photos[0]] * 3, by="subject", model=model).sizes.tolist() == [3]


def test_the_model_sees_an_upright_photo_through_its_own_preprocessing(model, tmp_path):
    import transformers

    upright = Image.fromarray(load_sample_images().images[0])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    Image.new("LA", (1, 5000)).save(tmp_path / "strip.png")
    inputs = transformers.BitImageProcessorPil.from_pretrained(model)(upright, return_tensors="pt")
    plain = transformers.AutoModel.from_pretrained(model)(**inputs).pooler_output.detach().numpy()
    np.testing.assert_allclose(vectors(tmp_path, model)[0], plain[0], atol=1e-5)


def test_a_classifier_without_a_pooler_gives_the_same_vectors_each_time(
    photos, tmp_path, monkeypatch
):
    monkeypatch.setenv("COVEY_CACHE", "off")
    model = saved(tmp_path, "ViTForImageClassification", intermediate_size=16)
    np.testing.assert_array_equal(vectors(photos[:3], model), vectors(photos[:3], model))


def test_a_second_run_takes_its_vectors_from_the_cache(photos, model, tmp_path, monkeypatch):
    first = vectors(photos[:3], model)
    assert not np.allclose(vectors(photos[:3], saved(tmp_path, "Dinov2Model")), first)
    monkeypatch.setattr("transformers.Dinov2Model.forward", None)
    np.testing.assert_array_equal(vectors(photos[:3], model), first)


def test_code_that_comes_with_a_model_is_not_run(command, folder, model):
    shutil.copytree(model, "custom")
    Path("custom/own.py").write_text("open('ran', 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("custom/config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    assert "cannot load" in command.error("images", "in", "--by", "subject", "--model", "custom")
    assert not Path("ran").exists()


def test_what_cannot_be_done_is_named(command, folder, model):
    by_subject = "--by", "subject", "--model"
    assert "--model goes with --by subject" in command.error("images", "in", "--model", model)
    assert "has no model.safetensors" in command.error("images", "in", *by_subject, "in")
    Path("bad.jpg").write_text("not a photo")
    assert "cannot read bad.jpg" in command.error("images", "bad.jpg", *by_subject, model)
    settings = Path(shutil.copytree(model, "deeper"), "config.json")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"use_swiglu_ffn": True}))
    assert "lacks some of its weights" in command.error("images", "in", *by_subject, "deeper")
    with pytest.raises(ValueError, match="shape or subject"):
        covey.cluster_images("in", by="colour")


def test_the_real_model_goes_by_subject_and_not_by_colour():
    scenes = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    views = [v for s in scenes for v in (s, ImageOps.grayscale(s), ImageOps.mirror(s))]
    labels = covey.cluster_images(views, 2, by="subject").labels.tolist()
    assert labels in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
