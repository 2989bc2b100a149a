"""Sets of picture files: their depth, pages and links, and those that cannot be read."""

from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import covey
from covey.inputs.images.folders import input_files
from covey.inputs.images.sets import read_images

CLASSES = np.repeat([0, 1, 2], [10, 8, 6])
METHODS = [("spectral", None), ("kmeans", None), ("gmm", 3)]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def strokes(rng):
    shapes = np.zeros((3, 12, 12), np.uint8)
    shapes[0, 2:10, 5:7] = shapes[1, 5:7, 2:10] = shapes[2, 2:10, 2:10] = 200
    shapes[2, 4:8, 4:8] = 0
    return shapes[CLASSES] + rng.integers(0, 12, (len(CLASSES), 12, 12), np.uint8)


def save_all(images, folder="in"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Path(folder, f"{number}.png").write_bytes(imagecodecs.png_encode(image))
    return input_files(folder)


@pytest.mark.parametrize(("method", "pca"), METHODS)
def test_dim_scans_are_the_same_as_their_array(command, strokes, method, pca):
    dim = np.uint16(strokes // 3)
    files = save_all(dim)
    of_files, of_array = (covey.cluster_images(x, 3, method, pca=pca) for x in ("in", dim))
    np.testing.assert_array_equal(of_files.labels, CLASSES)
    np.testing.assert_allclose(of_files.centers, of_array.centers)
    of_files.save("m")
    for model in (covey.load("m"), of_array):
        for new in (files[-2:], dim[-2:], [dim[-1], Image.fromarray(dim[-2])]):
            assert model.predict(new).tolist() == [2, 2]
    command.json("images", "in", "-k", 3, "--centroids", "c.png")
    assert np.asarray(Image.open("c.png")).max() > 230


@pytest.mark.parametrize(("method", "pca"), METHODS)
def test_dim_colour_counts_and_predict_keeps_the_fitted_scale(strokes, method, pca):
    tints = np.uint16([[16, 2, 2], [2, 16, 2], [1, 1, 4]])[CLASSES]
    files = save_all(strokes[:10][np.arange(24) % 10, ..., None] * tints[:, None, None])
    result = covey.cluster_images("in", 3, method, pca=pca)
    np.testing.assert_array_equal(result.labels, CLASSES)
    assert result.centers.max() == pytest.approx(205, abs=5)
    assert result.predict(files[-1]).tolist() == [2]  # alone, it would seem to have 10 bits


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_8_and_16_bits_share_one_scale(rng, white, channels):
    pixels = rng.integers(0, 256, (80, 70, *channels), np.uint8)
    save_all([pixels, np.rint(pixels * (white / 255)).astype(np.uint16)])
    shallow, deep = read_images("in").pixels
    np.testing.assert_allclose(shallow, deep, atol=1.1 if channels else 1.1 * white / 255)


def test_a_model_of_8_bits_takes_16(strokes):
    save_all(np.uint16(strokes) * 257)
    assert covey.cluster_images(strokes, 3, "kmeans").predict("in").tolist() == CLASSES.tolist()


def test_deep_figures_on_a_clear_ground(strokes):
    ink = np.full(strokes.shape, 600, np.uint16)
    save_all(np.stack([ink, np.uint16(strokes > 100) * 65535], axis=3))
    np.testing.assert_array_equal(read_images("in").pixels, np.where(strokes > 100, 600, 1023))


@pytest.mark.parametrize("dtype", ["i1", ">i2", "i4", "u4", "f2", "f4", "f8"])
def test_signed_wide_and_float_pages_keep_their_values(strokes, dtype):
    stack = (strokes // 2 - (0.0 if dtype == "u4" else 50.0)).astype(dtype)
    tifffile.imwrite("a.tif", stack, compression="zlib")
    np.testing.assert_array_equal(read_images("a.tif").pixels, stack)


def test_floats_beside_16_bits_are_refused(strokes):
    tifffile.imwrite("a.tif", strokes / 255)
    tifffile.imwrite("b.tif", np.uint16(strokes))
    with pytest.raises(ValueError, match="common scale"):
        covey.cluster_images(["a.tif", "b.tif"], 3)


def test_every_page_but_the_thumbnails_is_an_image(command, strokes):
    with tifffile.TiffWriter("a.tif") as writer:
        for image in strokes[:-1]:
            writer.write(image[::3, ::3], subfiletype=1)
            writer.write(image)
    last, preview = Image.fromarray(strokes[-1]), Image.new("L", (4, 4))
    last.save("b.jpg", "MPO", save_all=True, append_images=[preview], quality=95)
    command.json("images", "a.tif", "b.jpg", "-k", 3, "-o", "a.csv", "--save", "m")
    command.json("predict", "m", "a.tif", "b.jpg", "-o", "b.xlsx")
    for table in (pd.read_csv("a.csv"), pd.read_excel("b.xlsx", engine="openpyxl")):
        assert list(table) == ["file", "page", "cluster", "confidence"]
        assert table["page"].tolist() == [*range(1, 24), 1]
        assert table["cluster"].tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [("L", "a.gif", {}), ("L", "a.png", {}), ("1", "a.tif", {"compression": "group4"})],
)
def test_other_stacks(strokes, mode, name, options):
    pages = [Image.fromarray(x).convert(mode, dither=Image.Dither.NONE) for x in strokes]
    pages[0].save(name, save_all=True, append_images=pages[1:], **options)
    np.testing.assert_array_equal(read_images(name).pixels, [page.convert("L") for page in pages])


def test_a_stack_that_was_cut_short_says_so(strokes):
    first, *rest = map(Image.fromarray, strokes)
    first.save("a.tif", save_all=True, append_images=rest)
    with tifffile.TiffFile("a.tif") as tiff:
        cut = tiff.pages[20].offset
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:cut])
    result = covey.cluster_images("a.tif", 3, "kmeans")
    assert result.labels.tolist() == [*CLASSES[:20], -1]
    assert "page 21 of a.tif" in result.summary()


def test_linked_folders_count_once(strokes):
    expected = [*save_all(strokes[:2], "in/real"), Path("in/to-other/0.png")]
    save_all(strokes[:1], "other")
    save_all(strokes[:1], "unlinked")
    links = {
        "alias": "real",
        "to-other": "../other",
        "twice": "../other",
        "real/loop": "..",
        "up": "..",
    }
    for link, target in links.items():
        Path("in", link).symlink_to(target)
    assert input_files("in") == expected
    assert input_files(["in", "other"]) == [*expected[:2], Path("other/0.png")]


@pytest.mark.parametrize("method", ["spectral", "kmeans"])
def test_unreadable_files_are_named_and_skipped(command, strokes, method):
    for number, folder in enumerate("abc"):
        save_all(strokes[number == CLASSES], f"in/{folder}")
    Path("in/a/0-secret.png").write_bytes(Path("in/a/0.png").read_bytes()[:60])
    Path("in/b/secret.jpg").write_bytes(b"\x1f\x8b is no picture")
    Path("in/c/secret.tif").symlink_to("gone")
    bad, fit = [0, 19, 26], ["-k", 3, "--method", method]
    outputs = "-o", "a.csv", "--report", "r.html", "--save", "m", "--centroids", "c.png"
    for line in (
        ["images", *input_files("in"), *fit, *outputs],
        ["predict", "m", "in", "-o", "a.csv"],
    ):
        found = command.json(*line, "--truth", "folders")
        assert (found["unlabelled"], found["noise"], found["scores"]["ari"]) == (3, 0, 1)
        labels = pd.read_csv("a.csv", index_col="file")["cluster"]
        assert [entry["file"] for entry in found["skipped"]] == list(labels.index[bad])
        assert labels.dropna().tolist() == CLASSES.tolist()
        assert command.run(*line)[1].count("secret") == 3
    assert b"secret" not in Path("m").read_bytes() + Path("r.html").read_bytes()

    truth = np.insert(CLASSES, [0, 18, 24], 0)
    result = covey.cluster_images("in", 3, method, truth=truth)
    assert (result.summary().count("secret"), result.scores["ari"]) == (3, 1)
    for skipped in (result.labels == -1, np.isnan(result.confidence), result.predict("in") == -1):
        assert np.flatnonzero(skipped).tolist() == bad
    np.testing.assert_allclose(result.centers[2], strokes[CLASSES == 2].mean(axis=0))


def test_nothing_readable_and_a_mistyped_name_are_errors(command, strokes):
    Path("a.png").touch()
    Path("b.png").touch()
    assert "all 2 pictures are unreadable; cannot read a.png" in command.error("images", ".")
    assert "typo.png: No such file" in command.error("images", *save_all(strokes), "typo.png")
