"""Converts a picture's colours to sRGB by its ICC profile."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import imagecodecs
import numpy as np
from PIL import Image, ImageCms

from covey._types import Array


def srgb_bytes(image: Image.Image) -> Array:
    """The uint8 RGB of a Pillow image of any mode with up to 8 bits a channel."""
    profile = image.info.get("icc_profile")
    if "transparency" in image.info:  # which Pillow warns of losing
        image = image.copy()
        del image.info["transparency"]
    with _damage_named():
        if mode := _mode_for(profile, image.mode):
            converted = ImageCms.profileToProfile(
                image if image.mode == mode else image.convert(mode),
                ImageCms.ImageCmsProfile(io.BytesIO(profile or b"")),
                ImageCms.createProfile("sRGB"),
                outputMode="RGB",
            )
            return np.asarray(converted)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def srgb_levels(levels: Array, profile: bytes | None, white: float) -> Array:
    """Grey or RGB levels as float32, on the scale that they came in. Pillow would keep 8 bits."""
    levels, is_grey = levels.astype(np.float32), levels.ndim == 2
    with _damage_named():
        if not profile or not (mode := _mode_for(profile, "L" if is_grey else "RGB")):
            return levels
        levels /= white
        converted = imagecodecs.cms_transform(
            np.dstack([levels] * 3) if is_grey and mode == "RGB" else levels,
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="gray" if mode == "L" else "rgb",
            outcolorspace="rgb",
        )
    return (converted[..., 1] if is_grey else converted).clip(0, 1) * np.float32(white)


def _mode_for(profile: bytes | None, mode: str) -> str | None:
    """The Pillow mode that a profile converts from.

    None if it is for another kind of picture than one of `mode`, as a viewer then ignores it.
    """
    if not profile or mode == "LAB":
        return None
    space = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.xcolor_space.strip()
    if (space == "CMYK") != (mode == "CMYK"):
        return None
    if space == "GRAY":
        return "L" if Image.getmodebase(mode) == "L" else None
    return "CMYK" if space == "CMYK" else "RGB"


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (ImageCms.PyCMSError, imagecodecs.CmsError, OSError) as error:
        raise ValueError(f"its colour profile is damaged ({error})") from None
