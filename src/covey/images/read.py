"""Reads a picture as a viewer shows it: upright, in sRGB, with its transparency."""

import io
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from covey._types import Array


class Picture(NamedTuple):
    rgb: Array  # height x width x 3, uint8
    alpha: Array | None  # height x width, uint8


def read_picture(path: Path) -> Picture:
    """Pillow's own limit on pixels applies: about 179 million."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path) as image:
                return _as_shown(ImageOps.exif_transpose(image), image.format == "PPM")
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not a picture in a format that Pillow reads") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        if getattr(error, "filename", None):
            raise
        raise ValueError(f"cannot read {path}: {error}") from None


def _as_shown(image: Image.Image, from_netpbm: bool) -> Picture:
    profile = image.info.get("icc_profile")
    alpha = None
    if image.mode.startswith("I;16") or (image.mode == "I" and from_netpbm):
        levels = np.asarray(image)
        if "transparency" in image.info:
            alpha = np.where(levels == image.info["transparency"], 0, 255).astype(np.uint8)
        image = Image.fromarray(((levels.astype(np.uint32) + 128) // 257).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its values have no fixed range; save it with 8 or 16 bits per channel")
    elif image.has_transparency_data:
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    if alpha is not None and alpha.min() == 255:
        alpha = None
    return Picture(np.asarray(_to_srgb(image, profile)), alpha)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    image.info.pop("transparency", None)
    if not profile or image.mode == "LAB":
        return image.convert("RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = source.profile.xcolor_space.strip()
        # A viewer ignores a profile that is for another kind of picture.
        if (space == "CMYK") != (image.mode == "CMYK") or (
            space == "GRAY" and Image.getmodebase(image.mode) != "L"
        ):
            return image.convert("RGB")
        converted = ImageCms.profileToProfile(
            image.convert({"GRAY": "L", "CMYK": "CMYK"}.get(space, "RGB")),
            source,
            ImageCms.createProfile("sRGB"),
            outputMode="RGB",
        )
    except (ImageCms.PyCMSError, OSError) as error:
        raise ValueError(f"its colour profile is damaged ({error})") from None
    assert converted is not None
    return converted
