"""The spectral method, covey.cluster_images and its command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from samples import groups, same_partition
from scipy import ndimage
from sklearn.datasets import load_digits, make_circles
from test_images import idx_bytes

import covey
from covey import _core
from covey.inputs.images import features
from covey.inputs.images.idx import read_idx
from covey.inputs.images.objects import shows_objects
from covey.metrics import matched_accuracy


def figure(kind, rng, side=24, colour=255, ground=0, mode="L"):
    image = Image.new(mode, (side, side), ground)
    left, top = rng.uniform(0.1, 0.3, 2) * side
    box = [left, top, left + (size := rng.uniform(0.45, 0.6) * side), top + size]
    draw, style = ImageDraw.Draw(image), {"width": side // 12}
    if kind == "cross":
        draw.line(box, colour, **style)
        draw.line([box[0], box[3], box[2], box[1]], colour, **style)
    else:
        (draw.ellipse if kind == "ring" else draw.rectangle)(box, outline=colour, **style)
    return image


KINDS = ["ring"] * 30 + ["cross"] * 20 + ["box"] * 10
CLASSES = np.repeat([0, 1, 2], [30, 20, 10])


@pytest.fixture
def stack(rng):
    return np.stack([figure(kind, rng) for kind in KINDS])


@pytest.mark.kernels
def test_gradients_equal_the_plain_version(rng):
    images = rng.random((3, 11, 17), np.float32)
    warps = rng.normal([[0.3, 0, 0], [0, 0.5, 0]], 0.1, (3, 2, 3))
    sides, pooling = features._sides(), features._pooling()
    grid = np.vstack([np.mgrid[-1:33, -1:33], np.ones((1, 34, 34))])
    for image, warp, found in zip(
        images, warps, _core.pool_gradients(images, warps, sides, pooling), strict=True
    ):
        canvas = ndimage.map_coordinates(
            image, np.tensordot(warp, grid, 1), order=1, mode="nearest"
        )
        slopes = np.array([ndimage.sobel(canvas, axis)[1:-1, 1:-1] for axis in (0, 1)])
        shares = np.tensordot(sides, slopes, 1).min(axis=1).clip(0)
        np.testing.assert_allclose(found, (pooling @ shares @ pooling.T).ravel(), atol=1e-3)


def test_spectral_follows_curves_and_predicts():
    X, y = make_circles(1200, noise=0.04, factor=0.4, random_state=0)
    result = covey.cluster(X[:1000], method="spectral")
    assert same_partition(np.append(result.labels, result.predict(X[1000:])), y)
    assert result.verdict == "separated"


@pytest.mark.parametrize("clumps", [3, 30])
def test_tiny_pieces_take_no_cluster(rng, clumps):
    X, y = groups(rng, [[0, 0], [5, 0]], 1, 3000)
    specks = groups(rng, rng.uniform(30, 900, (clumps, 2)), 0.01, 20)[0]
    labels = covey.cluster(np.vstack([X, specks]), method="spectral", k=2).labels
    assert matched_accuracy(y, labels[: len(y)]) > 0.98
    assert labels.min() == 0


def test_of_too_many_islands_the_nearest_join(rng):
    X, y = groups(rng, [[0, 0], [20, 0], [500, 0], [530, 0]], 1, 100)
    assert same_partition(covey.cluster(X, method="spectral", k=2).labels, y // 2)


@pytest.mark.parametrize("count", [2, 3, 5, 12])
def test_a_handful_of_images_with_repeats(stack, count):
    labels = covey.cluster_images(np.tile(stack[::5][:count], (2, 1, 1)), 2).labels
    assert set(labels) == {0, 1}
    assert labels[:count].tolist() == labels[count:].tolist()


@pytest.mark.parametrize(
    "stored",
    [
        np.asarray,
        lambda x: 255 - x,
        lambda x: x / 255,
        lambda x: x > 0,
        lambda x: x[..., None],
        list,
    ],
)
def test_shapes_are_sorted_wherever_they_lie(stack, stored):
    result = covey.cluster_images(stored(stack), 3)
    np.testing.assert_array_equal(result.labels, CLASSES)
    assert result.centers.shape == (3, 24, 24)


def test_colour_counts(rng):
    colours = ["#c02020"] * 30 + ["#208020"] * 20 + ["#2020c0"] * 10
    icons = [figure("ring", rng, 32, colour, (0, 0, 0, 0), "RGBA") for colour in colours]
    np.testing.assert_array_equal(covey.cluster_images(icons, 3).labels, CLASSES)
    badges = [figure("ring", rng, 32, "white", colour, "RGB") for colour in colours]
    np.testing.assert_array_equal(covey.cluster_images(badges, 3).labels, CLASSES)
    scenes = rng.normal(
        np.array([[150, 90, 90], [90, 130, 90], [90, 90, 170]])[CLASSES], 20, (20, 30, 60, 3)
    )
    scenes = np.moveaxis(scenes, 2, 0).clip(0, 255).astype(np.uint8)
    np.testing.assert_array_equal(covey.cluster_images(scenes, 3).labels, CLASSES)


def wedge(rng, is_shaded, is_tall=False):
    """A solid triangle that points to the right."""
    image, (left, top) = Image.new("L", (32, 32)), rng.uniform(2, 5, 2)
    corners = [(left, top), (left, top + 25), (left + 25, top + (25 if is_tall else 12))]
    ImageDraw.Draw(image).polygon(corners, 1)
    return np.asarray(image) * (
        rng.uniform(80, 255, (4, 4)).repeat(8, 0).repeat(8, 1) if is_shaded else 200
    )


def test_an_object_may_face_either_way_but_an_icon_may_not(rng, tmp_path):
    def both_ways(images):
        return np.stack([*images, *map(np.fliplr, images)]).astype(np.uint8)

    kinds = np.arange(120) % 3 == 0
    objects = both_ways([wedge(rng, True, is_tall) for is_tall in kinds])
    result = covey.cluster_images(objects, 2)
    assert same_partition(result.labels, np.tile(kinds, 2))
    result.save(tmp_path / "m")
    assert covey.load(tmp_path / "m").predict(objects[:9]).tolist() == result.labels[:9].tolist()
    arrows = both_ways([wedge(rng, False) for _ in range(40)])
    assert same_partition(covey.cluster_images(arrows, 2).labels, np.arange(80) // 40)


def test_thick_blurred_digits_are_not_taken_for_objects():
    blurred = ndimage.zoom(load_digits().images[:400], (1, 3, 3), order=1)
    assert not shows_objects(blurred, are_figures=True)


def test_the_objects_of_coil(shared_data):
    with np.load(shared_data / "grey/coil20.npz") as coil:
        result = covey.cluster_images(coil["images"], 20, truth=coil["labels"])
    assert result.scores["accuracy"] > 0.83


def test_small_digits_beat_pixels_widely():
    digits = load_digits()
    by_shape, by_pixels = (
        covey.cluster_images(digits.images, 10, method, truth=digits.target).scores["accuracy"]
        for method in ("spectral", "kmeans")
    )
    assert by_shape > max(0.93, by_pixels + 0.1)


def test_the_mnist_test_digits(shared_data):
    images, labels = (
        shared_data / f"mnist/t10k-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1")
    )
    assert matched_accuracy(read_idx(labels), covey.cluster_images(images, 10).labels) > 0.975


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((50, 784), "embeddings"),
        ((40, 40, 3), "segment"),
        ((9, 3, 8, 8), "channels last"),
        ((1, 8, 8), "one image"),
    ],
)
def test_wrong_shapes(shape, message):
    with pytest.raises(ValueError, match=message):
        covey.cluster_images(np.zeros(shape), 2)


@pytest.mark.native_only
def test_a_folder_of_mixed_pictures(command, rng, browse):
    for number, kind in enumerate(KINDS):
        folder = Path("=in", f"<i>{kind}")
        folder.mkdir(parents=True, exist_ok=True)
        image = figure(kind, rng, int(rng.integers(24, 150)), 0, 255)
        image.save(folder / f"{number}.{['png', 'JPG', 'bmp'][number % 3]}")
    for stray in ("notes.txt", "._0.png"):
        Path("=in", stray).write_text("not a picture")
    outputs = "-o", "a.csv", "--report", "r.html", "--save", "m"
    assert (
        command.json("images", "=in", "-k", 3, "--truth", "folders", *outputs)["scores"]["ari"] == 1
    )
    table = pd.read_csv("a.csv")
    assert table.iloc[0].tolist()[:2] == ["./=in/<i>box/50.bmp", 2]
    command.json("predict", "m", "=in", "-o", "b.csv")
    assert pd.read_csv("b.csv")["cluster"].tolist() == table["cluster"].tolist()
    page = browse("r.html")
    assert page.locator("#sheets section").count() == 3
    assert page.locator("#confusion thead th").all_inner_texts()[1] == "<i>box"
    assert page.locator("#confusion td").first.inner_text() == "10"


@pytest.mark.parametrize("options", [[], ["--method", "kmeans"], ["--method", "gmm", "--pca", 2]])
def test_idx_files_with_their_truth(command, options):
    bars = np.zeros((5, 8, 8), np.uint8)
    bars[:3, 1:7, 2] = bars[3:, 2, 1:7] = 255
    Path("a").write_bytes(idx_bytes(bars))
    Path("y").write_bytes(idx_bytes(np.uint8([4, 4, 4, 7, 7])))
    np.save("new.npy", bars[2:4])
    outputs = "--centroids", "m.png", "--save", "m"
    found = command.json("images", "a", "a", "-k", 2, *["--truth", "y"] * 2, *outputs, *options)
    assert (found["sizes"], found["scores"]["accuracy"]) == ([6, 4], 1)
    sheet = np.asarray(Image.open("m.png"))
    assert (sheet[90, 35], sheet[35, 90], sheet[35, -25], sheet[90, -80]) == (255, 0, 255, 0)
    command.json("predict", "m", "new.npy", "-o", "new.csv")
    assert pd.read_csv("new.csv")["cluster"].tolist() == [0, 1]
    assert "10 images, but 5" in command.error("images", "a", "a", "--truth", "y")
    assert "labels" in command.error("images", "y")


def test_pixels_on_another_scale_are_refused(stack):
    with pytest.raises(ValueError, match="span 1,"):
        covey.cluster_images(stack, 3, "kmeans").predict(stack / 255)
