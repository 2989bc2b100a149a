"""Opens a picture file of any format, and decodes its pages with all their bits."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from PIL import Image, ImageFile, JpegImagePlugin, TiffImagePlugin, UnidentifiedImageError

from covey._extras import import_extra
from covey.inputs.images.deep import WHITE_16, DeepPicture, colours_and_alpha
from covey.inputs.images.orientation import orientation_of, upright_array, upright_image
from covey.inputs.images.page import CUT_SHORT, Page, Stored, check_size
from covey.inputs.images.tiff import TIFF_MAGICS, Tiff

MOST_PIXELS_IN_FILE = 10_000_000_000
_MOST_PIXELS_A_BYTE = 8 * 1032  # one bit each, deflated at best; JPEG packs fewer
_JPEG_MAGIC = b"\xff\xd8\xff"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_PNG_MODES_CUT_TO_8_BITS = ("LA;16B", "RGB;16B", "RGBA;16B")


class _Jpeg(JpegImagePlugin.JpegImageFile):
    """A JPEG alone, without the previews and depth maps that cameras append as MPO frames."""

    def _read_dpi_from_exif(self) -> None:
        """Not needed, and with some mistyped resolutions Pillow refuses the whole file."""


@contextmanager
def open_pages(path: Path, least_side: int | None = None) -> Iterator[list[Page]]:
    """A file's pages or frames. With `least_side`, a JPEG is decoded no larger than that needs."""
    with path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read())
        start, size = file.read(12), file.seek(0, io.SEEK_END)
        file.seek(0)
        if start.startswith(TIFF_MAGICS):
            yield _within_limit(Tiff(file).pages())
            return
        image = _opened(file, start)
        check_size(image.height, image.width)
        pads_missing_rows = image.format in ("PNG", "JPEG")
        if pads_missing_rows and image.height * image.width > size * _MOST_PIXELS_A_BYTE:
            raise ValueError(CUT_SHORT)
        if least_side:
            image.draft(None, (least_side, least_side))
        yield _within_limit(_frames(image, file))


def stored_in(image: Image.Image) -> Stored:
    """The current frame of a Pillow image that the caller opened or made."""
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.tile and image.fp:
        return Tiff(image.fp).page_at(image.tell()).decode()  # Pillow has not yet decoded it
    return _decoded_by_pillow(image)


def reason_for(error: Exception) -> str:
    """Why a file could not be read, without its name."""
    if isinstance(error, MemoryError):
        return "there is not enough memory for it"
    if isinstance(error, UnidentifiedImageError):
        return "it is damaged, or not a picture in a known format"
    return getattr(error, "strerror", None) or str(error).strip() or "it is damaged"


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """Hides warnings of size and of odd tags. Filters are global: enter it around any threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _opened(file: IO[bytes], start: bytes) -> ImageFile.ImageFile:
    if start.startswith(_JPEG_MAGIC):
        return _Jpeg(file)
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
            raise
    file.seek(0)
    # Registering it would displace a plugin of the caller's.
    return import_extra("pi_heif").HeifImageFile(file)


def _within_limit(pages: Iterable[Page]) -> list[Page]:
    listed, pixels = [], 0
    for page in pages:
        listed.append(page)
        if (pixels := pixels + page.height * page.width) > MOST_PIXELS_IN_FILE:
            raise ValueError(f"its pages are over the limit of {MOST_PIXELS_IN_FILE:,} pixels")
    return listed


def _frames(image: ImageFile.ImageFile, file: IO[bytes]) -> Iterator[Page]:
    count = 1 if image.format == "PSD" else getattr(image, "n_frames", 1)  # those are layers
    if count == 1:
        yield Page(image.height, image.width, partial(_only_frame, image, file))
        return

    def decoded(frame: int) -> Stored:
        image.seek(frame)
        return _decoded_by_pillow(image)

    main = image.tell()  # in HEIF, not always the first
    yield Page(image.height, image.width, partial(decoded, main))
    for frame in range(count):
        if frame != main:
            yield Page(image.height, image.width, partial(decoded, frame))


def _only_frame(image: ImageFile.ImageFile, file: IO[bytes]) -> Stored:
    """Decode a file's one frame, without Pillow where that would cut 16 bits to 8."""
    decoder, _, offset, arguments = image.tile[0] if image.tile else (None, None, 0, None)
    if image.format == "PNG" and arguments in _PNG_MODES_CUT_TO_8_BITS:
        image.load()  # finds damage, and EXIF that follows the pixels
        file.seek(0)
        samples = upright_array(imagecodecs.png_decode(file.read()), orientation_of(image))
        levels, alpha = colours_and_alpha(samples, samples.shape[2] in (2, 4))
        return DeepPicture.of(levels, alpha, image.info.get("icc_profile"))
    if decoder == "ppm" and isinstance(arguments, tuple) and (white := arguments[-1]) > 255:
        shape = image.height, image.width, len(image.getbands())
        file.seek(offset)
        if len(data := file.read()) < 2 * np.prod(shape):
            raise ValueError(CUT_SHORT)
        levels, _ = colours_and_alpha(np.ndarray(shape, ">u2", data), has_alpha=False)
        return DeepPicture.of(levels, white=None if white == WHITE_16 else white)
    return _decoded_by_pillow(image)


def _decoded_by_pillow(image: Image.Image) -> Stored:
    check_size(image.height, image.width)
    image.load()
    if not image.mode.startswith(("I", "F")):
        return upright_image(image, orientation_of(image))
    levels, alpha = upright_array(np.asarray(image), orientation_of(image)), None
    if image.format == "PPM" and image.mode == "I":
        levels = levels.astype(np.uint16)
    if "transparency" in image.info:
        alpha = np.where(levels == image.info["transparency"], 0, 255).astype(np.uint8)
    return DeepPicture.of(levels, alpha, image.info.get("icc_profile"))
