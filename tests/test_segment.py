"""covey.segment and its command."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from samples import same_partition
from scipy import ndimage

import covey
from covey.inputs.images.colour import lab_from_rgb
from covey.inputs.images.read import Picture
from covey.metrics import matched_accuracy
from covey.segmentation.fragments import without_fragments
from covey.segmentation.histogram import ColourHistogram

COLOURS = np.array([[200, 120, 40], [30, 60, 160], [90, 170, 90]])
TRUTH = np.repeat([0, 1, 2], [30, 20, 10]) * np.ones((40, 1), int)


@pytest.fixture
def flag(rng):
    return rng.normal(COLOURS[TRUTH], 4).round().astype(np.uint8)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(7, 9), (1100, 1000)])
def test_the_census_equals_the_plain_count(rng, shape):
    rgb = rng.integers(100, 140, (*shape, 3), np.uint8)
    alpha = rng.integers(3, size=shape, dtype=np.uint8)
    histogram = ColourHistogram(Picture(rgb, alpha))
    places = histogram.painted(np.arange(len(histogram.lab)))
    np.testing.assert_array_equal(places < 0, alpha == 0)
    np.testing.assert_array_equal(histogram.lab[places[alpha > 0]], lab_from_rgb(rgb[alpha > 0]))
    np.testing.assert_array_equal(histogram.counts, np.bincount(places[alpha > 0]))
    assert len(histogram.lab) == len(np.unique(rgb[alpha > 0] @ [1 << 16, 1 << 8, 1]))


@pytest.mark.parametrize("method", ["kmeans", "gmm", "dbscan"])
@pytest.mark.parametrize("spatial", [0, 0.3])
def test_each_method_finds_the_colours_unaided(flag, method, spatial):
    result = covey.segment(flag, method=method, spatial=spatial)
    assert np.mean(result.labels == TRUTH) > 0.98
    np.testing.assert_allclose([swatch.rgb for swatch in result.palette], COLOURS, atol=1)
    np.testing.assert_allclose(
        [s["share"] for s in result.palette], [3 / 6, 2 / 6, 1 / 6], atol=0.02
    )
    np.testing.assert_array_equal(result.masks.sum(axis=(1, 2)), result.sizes)
    np.testing.assert_array_equal(result.image[result.mask(1)][0], result.palette[1].rgb)


def test_every_pixel_is_at_its_nearest_centre(rng):
    rgb = rng.integers(256, size=(150, 200, 3), dtype=np.uint8)
    result, lab = covey.segment(rgb, 12), lab_from_rgb(rgb)
    squares = np.square(lab[:, :, None] - [swatch.lab for swatch in result.palette]).sum(axis=3)
    np.testing.assert_array_equal(result.labels, squares.argmin(axis=2))
    assert result.facts["inertia"] == pytest.approx(squares.min(axis=2).sum())


def test_soft_masks_add_up(flag):
    soft = covey.segment(flag, 3, "gmm", min_area=3).soft_masks
    np.testing.assert_allclose(soft.sum(axis=0), 1, atol=1e-6)
    np.testing.assert_array_equal(soft.argmax(axis=0), TRUTH)
    np.testing.assert_allclose(
        covey.segment(flag, 3, "gmm", min_area=500).soft_masks.sum(0), 1, atol=1e-6
    )
    with pytest.raises(ValueError, match="gmm"):
        covey.segment(flag, 3).soft_mask(0)


def test_position_parts_two_patches_of_one_colour():
    rgb = np.zeros((10, 90, 3), np.uint8)
    rgb[:, 30:60] = 255
    assert covey.segment(rgb, 3).k == 2
    assert covey.segment(rgb, 3, spatial=0.5).sizes.tolist() == [300, 300, 300]


@given(
    arrays(
        np.int32, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(-1, 3)
    ),
    st.integers(2, 9),
)
def test_no_fragment_is_left_that_has_a_neighbour(labels, least):
    whole = without_fragments(labels, np.arange(12.0).reshape(4, 3), least)
    np.testing.assert_array_equal(whole < 0, labels < 0)
    for cluster in range(4):
        for found in (labels, whole):
            regions, count = ndimage.label(found == cluster)
            for region in (regions == number for number in range(1, count + 1)):
                if region.sum() >= least:
                    assert (whole[region] == cluster).all()
                elif found is whole:
                    assert (whole[ndimage.binary_dilation(region) & ~region] < 0).all()


def test_transparent_pixels_stay_out_and_stay_transparent():
    rgba = np.uint8([[[255, 0, 0, 255], [0, 0, 255, 100], [0, 255, 0, 0]]])
    for source in (rgba, Image.fromarray(rgba)):
        result = covey.segment(source, 2)
        assert result.labels[0, 2] == -1
        np.testing.assert_array_equal(result.image[0, :2], rgba[0, :2])
        assert result.image[0, 2, 3] == 0


@pytest.mark.parametrize(
    "stored",
    [lambda x: x / 255, np.int64, np.float32, lambda x: np.uint16(x) * 257, np.asfortranarray],
)
def test_storage_does_not_matter(flag, stored):
    assert covey.segment(stored(flag), 3).palette == covey.segment(flag, 3).palette


@pytest.mark.parametrize(
    "stored", [lambda x: x / 2.5, np.uint16, lambda x: x / 127.5 - 1, lambda x: x * np.nan]
)
def test_an_unclear_range_is_an_error(flag, stored):
    with pytest.raises(ValueError, match="0 to 255"):
        covey.segment(stored(flag), 3)


def test_all_sixteen_bits_of_a_grey_file_count(tmp_path):
    Image.fromarray(np.uint16(TRUTH * 20 + 300)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(covey.segment(tmp_path / "a.png", 3).labels, TRUTH)


def test_noisy_regions_are_found(shared_data):
    path = shared_data / "lesson/regions.png"
    truth = np.asarray(Image.open(shared_data / "lesson/regions-truth.png").convert("L")).ravel()
    assert covey.segment(path).k == 4
    for seed in range(20):
        assert same_partition(covey.segment(path, 4, seed=seed).labels.ravel(), truth)


def test_every_kind_of_file(shared_data):
    folder = shared_data / "imagefiles"
    for path in folder.glob("*/*.*"):
        assert covey.segment(path, 2).k == 2
    assert len({covey.segment(path).k for path in folder.glob("exif/*.jpg")}) == 1
    upright, *turned = (covey.segment(folder / f"exif/Landscape_{n}.jpg", 5) for n in (1, 6, 7))
    for other in turned:
        assert matched_accuracy(upright.labels.ravel(), other.labels.ravel()) > 0.9
        # Each was saved as JPEG anew, with another digit drawn on it.
        np.testing.assert_allclose(*([s.lab for s in r.palette] for r in (upright, other)), atol=2)


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_the_command_writes_everything(command, flag, method):
    Image.fromarray(flag).save("a.png")
    Image.fromarray(np.uint8(TRUTH * 9)).save("truth.png")
    outputs = "-o", "b.png", "--labels", "l.png", "--masks", "m", "--palette", "p.json"
    found = command.json("segment", "a.png", "--method", method, "--truth", "truth.png", *outputs)
    assert found["scores"]["purity"] == 1
    assert json.loads(Path("p.json").read_text()) == found["palette"]
    np.testing.assert_array_equal(Image.open("l.png"), TRUTH)
    np.testing.assert_array_equal(Image.open("l.png").convert("RGB"), Image.open("b.png"))
    np.testing.assert_array_equal(Image.open("m/mask-2.png"), 255 * (TRUTH == 2))


def test_a_batch_goes_on_past_a_bad_file(command, flag):
    for name in ("a.png", "c.png"):
        Image.fromarray(flag).save(name)
    Path("b.png").write_bytes(Path("a.png").read_bytes()[:900])
    status, out, err = command.run("segment", "a.png", "b.png", "c.png", "-k", 3, "-o", "out")
    assert (status, err.count("\n"), "b.png" in err, out.count("#c87828")) == (1, 1, True, 2)
    assert sorted(os.listdir("out")) == ["a-segments.png", "c-segments.png"]
    assert "is an input" in command.error("segment", "a.png", "-o", "a.png")
