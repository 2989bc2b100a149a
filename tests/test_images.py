"""Colours, picture files and IDX files."""

import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from covey.inputs.images import colour
from covey.inputs.images.colour import lab_from_rgb, rgb_from_lab
from covey.inputs.images.idx import read_idx
from covey.inputs.images.read import read_picture


def test_lab_is_true_cielab():
    lab = lab_from_rgb(np.uint8([[200, 120, 40], [255, 255, 255]]))
    np.testing.assert_allclose(lab, [[57.91, 25.30, 54.08], [100, 0, 0]], atol=0.011)
    with pytest.raises(ValueError, match="0 to 255"):
        lab_from_rgb(np.array([200.0, 120, 40]))


@given(arrays(np.uint8, (50, 3)))
def test_colours_survive_the_round_trip(rgb):
    np.testing.assert_array_equal(rgb_from_lab(lab_from_rgb(rgb)), rgb)


@pytest.mark.kernels
@given(arrays(np.uint8, (40, 3)))
def test_lab_equals_the_plain_formula(rgb):
    light = np.where(rgb <= 10, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4)
    xyz = light @ colour._RELATIVE_FROM_LINEAR.T
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), (24389 / 27 * xyz + 16) / 116).T
    plain = np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
    np.testing.assert_allclose(lab_from_rgb(rgb), plain, atol=1e-9)


def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.uint16([[0, 257 * 100, 65535]])).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").rgb[0, :, 0].tolist() == [0, 100, 255]


def test_exif_orientation_and_colour_profiles(shared_data):
    folder = shared_data / "imagefiles"
    upright, *turned = (read_picture(folder / f"exif/Landscape_{n}.jpg").rgb for n in (1, 6, 7))
    for rgb in turned:
        assert np.abs(rgb.astype(int) - upright).mean() < 6  # each was saved as JPEG anew
    swapped = folder / "icc/rgb-to-gbr-test.png"
    stored = np.asarray(Image.open(swapped).convert("RGB"))
    assert np.abs(read_picture(swapped).rgb.astype(int) - stored).mean() > 30


def idx_bytes(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


@given(arrays(np.uint8, st.lists(st.integers(1, 5), min_size=1, max_size=4)), st.booleans())
def test_idx_round_trip(tmp_path_factory, array, zipped):
    path = tmp_path_factory.getbasetemp() / "round.idx"
    path.write_bytes(gzip.compress(idx_bytes(array)) if zipped else idx_bytes(array))
    np.testing.assert_array_equal(read_idx(path), array)


GOOD = idx_bytes(np.arange(24, dtype=np.uint8).reshape(2, 3, 4))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an IDX file"),
        (GOOD[:9], "cut short in its header"),
        (GOOD[:-1], "promises 24 bytes"),
        (GOOD + b"x", "more data than"),
        (gzip.compress(GOOD[:4] + b"\xff" * 12, mtime=0), "cut short"),
        (gzip.compress(GOOD, mtime=0)[:-12], "damaged gzip"),
    ],
    ids=range(6),
)
def test_damaged_idx_files(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(tmp_path / "a")
