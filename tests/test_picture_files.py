"""One picture file: its depth, orientation and pages, truth masks, and false headers."""

import io
import struct
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from samples import same_partition

import covey
from covey.inputs.images.masks import read_mask
from covey.inputs.images.read import as_picture, read_picture

REGIONS = np.zeros((16, 24), np.uint8)  # no turn or flip leaves them in place
REGIONS[:8, 8:], REGIONS[8:, 16:] = 1, 2
GREY = np.uint8([30, 120, 240])[REGIONS]
COLOUR = np.uint8([[200, 120, 40], [30, 60, 160], [90, 240, 90]])[REGIONS]
# The grey regions with orientation 6, as pillow-heif wrote them.
HEIC = Path(__file__).with_name("turned.heic")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rgb_of(pixels):
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def png(pixels):
    Path("a").write_bytes(imagecodecs.png_encode(pixels))


def tiff(pixels, **options):
    options.setdefault("photometric", "rgb" if pixels.ndim == 3 else "minisblack")
    tifffile.imwrite("a", pixels, **options)


def netpbm(pixels, white):
    header = f"P{pixels.ndim + 3} {pixels.shape[1]} {pixels.shape[0]} {white}\n"
    Path("a").write_bytes(header.encode() + pixels.astype(">u2").tobytes())


def opaque(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], 65535, np.uint16)])


def planar(pixels):
    tiff(np.moveaxis(rgb_of(pixels), 2, 0), planarconfig="separate")


DEEP_WRITERS = {
    "png": png,
    "png with alpha": lambda x: png(opaque(x)),
    "tiff": tiff,
    "big-endian lzw": lambda x: tiff(x, byteorder=">", compression="lzw", predictor=True),
    "tiled bigtiff": lambda x: tiff(x, bigtiff=True, tile=(16, 16)),
    "planar": planar,
    "tiff with alpha": lambda x: tiff(opaque(rgb_of(x)), extrasamples=["unassalpha"]),
    "profile": lambda x: tiff(x, iccprofile=imagecodecs.cms_profile("srgb")),
    "netpbm": lambda x: netpbm(x, 65535),
}


@pytest.mark.parametrize("write", DEEP_WRITERS.values(), ids=DEEP_WRITERS)
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_deep_pictures_keep_their_colours_and_every_bit(write, pixels):
    for white in (1023, 4095, 65535):
        write(np.rint(pixels * (white / 255)).astype(np.uint16))
        np.testing.assert_array_equal(covey.segment("a", 3).image, rgb_of(pixels))
    write(np.uint16(40_000) + pixels // 8)  # all one colour in 8 bits
    assert same_partition(covey.segment("a", 3).labels.ravel(), REGIONS.ravel())


def test_a_declared_depth_is_believed_and_an_inferred_one_is_noted(command):
    dark = np.uint16(GREY) * 4
    netpbm(dark, 4095)
    np.testing.assert_array_equal(read_picture(Path("a")).rgb[..., 0], np.rint(dark / 4095 * 255))
    assert command.json("segment", "a")["notes"] == []
    png(dark)
    assert "10 bits" in command.json("segment", "a")["notes"][0]
    png(np.uint16(GREY // 8) * 257)
    np.testing.assert_array_equal(read_picture(Path("a")).rgb[..., 0], GREY // 8)


def test_packed_twelve_bits():
    pairs = (np.uint32(GREY[:, ::2]) * 4 << 12 | np.uint32(GREY[:, 1::2]) * 4).astype(">u4")
    strip = pairs.view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
    Path("a").write_bytes(tiff_of_headers(1, *GREY.shape, bits=12, strip=strip))
    np.testing.assert_allclose(read_picture(Path("a")).rgb[..., 0], GREY / 4, atol=0.6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero(dtype):
    tiff(~(dtype(GREY) * dtype(np.iinfo(dtype).max // 255)), photometric="miniswhite")
    for source in ("a", Image.open(io.BytesIO(Path("a").read_bytes()))):
        np.testing.assert_array_equal(as_picture(source).rgb[..., 0], GREY)


def test_a_grey_profile_applies_at_any_depth():
    linear, shown = imagecodecs.cms_profile("gray", gamma=1.0), []
    for pixels in (GREY, np.uint16(GREY) * 257, np.uint16(GREY) * 16):
        Image.fromarray(pixels).save("a.png", icc_profile=linear)
        shown.append(read_picture(Path("a.png")).rgb[0, 8, 0])
    np.testing.assert_allclose(shown, 255 * (1.055 * (120 / 255) ** (1 / 2.4) - 0.055), atol=1)


def test_deep_transparency_and_premultiplied_colour():
    alpha = np.uint16([0, 65535, 65535 // 5])[REGIONS]
    dimmed = np.rint(COLOUR * 257.0 * (alpha / 65535)[..., None]).astype(np.uint16)
    tiff(np.dstack([dimmed, alpha]), extrasamples=["assocalpha"])
    picture = read_picture(Path("a"))
    np.testing.assert_array_equal(picture.alpha, alpha // 257)
    np.testing.assert_array_equal(picture.rgb[alpha > 0], COLOUR[alpha > 0])


def exif_of(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *[(mode, "TIFF", {}) for mode in ("1", "L", "LA", "P", "RGB", "CMYK", "I;16")],
        *[(mode, "TIFF", {"compression": "tiff_lzw"}) for mode in ("L", "P", "I;16")],
        ("1", "TIFF", {"compression": "group4"}),
        *[(mode, "PNG", {}) for mode in ("L", "P", "RGBA", "I;16")],
        ("RGB", "WEBP", {"lossless": True}),
        ("L", "JPEG", {}),
    ],
)
def test_all_orientations(mode, kind, options):
    image = Image.fromarray(GREY).convert(mode, dither=Image.Dither.NONE)
    image.save("plain", kind, **options)
    plain = Image.fromarray(read_picture(Path("plain")).rgb)
    for orientation in range(1, 9):
        image.save("a", kind, exif=exif_of(orientation), **options)
        plain.getexif()[274] = orientation
        expected = np.asarray(ImageOps.exif_transpose(plain))
        with Image.open("a") as opened:
            for source in ("a", opened, opened):
                np.testing.assert_array_equal(as_picture(source).rgb, expected)
        assert same_partition(read_mask("a").ravel(), expected[..., 0].ravel())


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def test_a_deep_colour_png_is_turned_by_exif_that_follows_its_pixels():
    data = imagecodecs.png_encode(np.uint16(COLOUR) * 257)
    Path("a").write_bytes(data[:-12] + png_chunk(b"eXIf", exif_of(8).tobytes()[6:]) + data[-12:])
    np.testing.assert_array_equal(read_picture(Path("a")).rgb, np.rot90(COLOUR))


def tag(number, kind, count, value):
    return struct.pack("<HHI4s", number, kind, count, value)


TURNED = tag(274, 3, 1, b"\6")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("tags", "is_turned"),
    [
        ([TURNED, tag(282, 2, 3, b"72")], True),
        ([TURNED, tag(282, 2, 2, b"7"), tag(296, 3, 1, b"\2")], True),
        ([TURNED, tag(271, 2, 900, b"\xff\xff"), tag(34665, 4, 1, b"\xff\xff")], True),
        ([tag(274, 2, 2, b"6")], True),
        ([tag(274, 2, 4, b"top")], False),
        ([], False),
    ],
)
def test_bad_exif_tags_stop_nothing(kind, tags, is_turned):
    directory = b"II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)
    Image.fromarray(COLOUR).save("a", kind, exif=b"Exif\0\0" + (directory if tags else b"junk"))
    assert read_picture(Path("a")).rgb.shape[:2] == ((24, 16) if is_turned else (16, 24))


def test_heic_is_read_upright_or_names_its_extra(command, monkeypatch):
    np.testing.assert_allclose(read_picture(HEIC).rgb[..., 0], np.rot90(GREY, -1), atol=3)
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    for name in ("segment", "images"):
        assert "pip install 'covey[heic]'" in command.error(name, HEIC)


def equal_palette(values):
    image = Image.fromarray(values)
    image.putpalette(bytes(768))
    image.save("a", "PNG")


@pytest.mark.parametrize(
    "write",
    [
        lambda x: png(np.uint16(x)),
        lambda x: png(np.dstack([x * 0, x * 0, x]).astype(np.uint16)),
        lambda x: tiff(np.int32(x) - 2**30),
        lambda x: tiff(np.float32(x) / 1000),
        lambda x: tiff(x, iccprofile=imagecodecs.cms_profile("gray", gamma=3.0)),
        equal_palette,
        lambda x: png(np.dstack([x == 2, (x > 0) * np.arange(1, 25)]).astype(np.uint8)),
        lambda x: png(np.dstack([x * 0] * 3 + [x * 100])),
    ],
    ids=["16", "16 rgb", "32", "float", "profile", "palette", "clear ground", "only alpha"],
)
def test_a_mask_counts_by_its_stored_values(command, write):
    Image.fromarray(COLOUR).save("photo.png")
    write(REGIONS)
    assert command.json("segment", "photo.png", "--truth", "a")["scores"]["ari"] == 1


def test_segment_says_that_there_are_more_pages_and_takes_any(command):
    tifffile.imwrite("a.tif", np.stack([GREY, GREY[::-1]]))
    assert "page 1 of 2" in command.run("segment", "a.tif")[1]
    assert command.json("segment", "a.tif", "--page", 2, "--truth", "a.tif")["scores"]["ari"] == 1
    assert "no page 3" in command.error("segment", "a.tif", "--page", 3)
    with pytest.warns(UserWarning, match="first of 2 pages"):
        covey.segment("a.tif")
    np.testing.assert_array_equal(covey.segment("a.tif", page=2).image[..., 0], GREY[::-1])


def tiff_of_headers(count, height, width, bits=8, strip=bytes(8), last=0):
    """Pages that all point to one strip."""
    values = {256: width, 257: height, 258: bits, 262: 1, 273: 8, 279: len(strip)}
    tags = [tag(number, 4, 1, struct.pack("<I", value)) for number, value in values.items()]
    page = struct.pack("<H", len(tags)) + b"".join(tags)
    first, *rest = (8 + len(strip) + number * (len(page) + 4) for number in range(count))
    pages = b"".join(page + struct.pack("<I", following) for following in [*rest, last])
    return b"II*\0" + struct.pack("<I", first) + strip + pages


def test_pages_that_run_in_a_circle_count_once():
    Path("a").write_bytes(tiff_of_headers(3, 2, 4, last=16))
    assert read_picture(Path("a")).page_count == 3


def npy_header(shape):
    stream = io.BytesIO()
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(64)


def png_header(side):
    header = png_chunk(b"IHDR", struct.pack(">2I5B", side, side, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(bytes(64)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (png_header(100_000), "limit"),
        (png_header(9000), "promises"),
        (b"P5 60000 60000 4095\n" + bytes(64), "limit"),
        (b"P6 9000 9000 4095\n" + bytes(64), "promises"),
        (tiff_of_headers(1, 2**31, 2**31), "limit"),
        (tiff_of_headers(3000, 20_000, 20_000), "limit"),
        (npy_header((10**9, 1000, 1000)), "cut short"),
        (npy_header((2**62, 2**62, 4)), "promises"),
        (npy_header((10**30, 8, 8)), "promises"),
    ],
    ids=range(9),
)
def test_enormous_headers_are_refused(command, content, message):
    Path("huge").write_bytes(content)
    error = command.error("images", "huge")
    assert "huge" in error
    assert message in error
