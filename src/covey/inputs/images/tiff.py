"""Lists and decodes the pages of a TIFF file."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from covey._types import Array
from covey.inputs.images.deep import DeepPicture, colours_and_alpha, full_scale
from covey.inputs.images.orientation import orientation_in, upright_array
from covey.inputs.images.page import CUT_SHORT, Page, Stored

TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOUR_CHANNELS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}

# Without a handler, their remarks on odd tags and chunks would go to standard error.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Tiff:
    """A TIFF file. tifffile decodes grey and RGB of any depth, and Pillow the rest."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # With these, no file name or maker changes how the pages are listed.
        self._tiff = tifffile.TiffFile(file, name="picture.tif", offset=0, is_scanimage=False)
        self._image: Image.Image | None = None

    def pages(self) -> Iterator[Page]:
        """All but thumbnails, reduced copies and masks, unless the file has nothing else."""
        offsets: set[int] = set()
        has_full_page = False
        for index, entry in enumerate(self._tiff.pages):
            if entry.offset in offsets:  # the chain of pages runs in a circle
                return
            offsets.add(entry.offset)
            if not ((page := entry.aspage()).is_reduced or page.is_mask):
                has_full_page = True
                yield self._page(page, index)
        if offsets and not has_full_page:
            yield self.page_at(0)
        if not offsets or self._promises_more(len(offsets)):
            yield Page(0, 0, _missing_page)

    def page_at(self, index: int) -> Page:
        return self._page(self._tiff.pages[index].aspage(), index)

    def _page(self, page: tifffile.TiffPage, index: int) -> Page:
        return Page(page.imagelength, page.imagewidth, partial(self._decoded, index))

    def _promises_more(self, count: int) -> bool:
        """Whether the last page points to another, or ImageJ counted more than are listed."""
        self._file.seek(self._tiff.pages.next_page_offset or 0)
        if any(self._file.read(self._tiff.tiff.offsetsize)):
            return True
        return (self._tiff.imagej_metadata or {}).get("images", 0) > count

    def _decoded(self, index: int) -> Stored:
        page = self._tiff.pages[index].aspage()
        if len(page.dataoffsets) < np.prod(page.chunked):  # tifffile would fill in black
            raise ValueError(CUT_SHORT)
        if (
            page.photometric in _COLOUR_CHANNELS
            and page.bitspersample >= 8
            and page.compression != COMPRESSION.OJPEG
        ):
            return _grey_or_rgb(page)
        self._image = self._image or Image.open(self._file, formats=["TIFF"])
        self._image.seek(index)
        self._image.load()  # which turns it upright
        self._image.info["icc_profile"] = page.iccprofile  # Pillow keeps an earlier page's
        return self._image


def _missing_page() -> Stored:
    raise ValueError("the file is cut short or damaged")


def _grey_or_rgb(page: tifffile.TiffPage) -> Stored:
    channels = _COLOUR_CHANNELS[PHOTOMETRIC(page.photometric)]
    if not channels <= page.samplesperpixel <= 2 * channels or page.imagedepth > 1:
        layers = page.samplesperpixel * page.imagedepth
        raise ValueError(f"a page has {layers:,} channels or layers, and is neither grey nor RGB")
    if page.dtype is None or page.dtype.kind not in "iuf":
        raise ValueError("its pixels are not real numbers")
    samples = page.asarray(squeeze=False)  # planes x 1 x height x width x interleaved channels
    samples = np.moveaxis(samples[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    samples = upright_array(samples, orientation_in(page.tags.valueof(ExifTags.Base.Orientation)))

    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    has_alpha = page.samplesperpixel > channels and extra != EXTRASAMPLE.UNSPECIFIED
    levels, alpha = colours_and_alpha(samples, has_alpha)
    is_packed = samples.dtype.kind == "u" and page.bitspersample < 8 * samples.itemsize
    top = 2**page.bitspersample - 1 if is_packed else full_scale(samples.dtype)
    if alpha is not None and extra == EXTRASAMPLE.ASSOCALPHA:
        levels = _unmultiplied(levels, alpha, top)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        levels = ~levels if levels.dtype.kind == "i" else top - levels
    if levels.dtype != np.uint8:
        return DeepPicture.of(levels, alpha, page.iccprofile, top if is_packed else None)
    image = Image.fromarray(levels if alpha is None else np.dstack([levels, alpha]))
    image.info["icc_profile"] = page.iccprofile
    return image


def _unmultiplied(levels: Array, alpha: Array, top: float) -> Array:
    opacity = np.where(alpha > 0, alpha / top, 1)
    plain = levels / (opacity[..., None] if levels.ndim == 3 else opacity)
    return (plain if levels.dtype.kind == "f" else np.rint(plain).clip(0, top)).astype(levels.dtype)
