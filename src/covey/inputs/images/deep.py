"""Pictures with more than 8 bits a channel, and the level that is white in them."""

from dataclasses import dataclass

import numpy as np

from covey._types import Array

WHITE_16 = 2**16 - 1
_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_WIDENED_BYTE = WHITE_16 // 255


@dataclass(frozen=True)
class DeepPicture:
    """A picture's levels as its file stores them, with black lowest."""

    levels: Array  # height x width, and x 3 in colour
    alpha: Array | None  # height x width, uint8
    profile: bytes | None
    white: float
    is_white_declared: bool  # by the file, as opposed to inferred from the levels
    stored_as: np.dtype

    @classmethod
    def of(
        cls,
        levels: Array,
        alpha: Array | None = None,
        profile: bytes | None = None,
        white: float | None = None,
    ) -> "DeepPicture":
        """`white` is what the file declares. Its `alpha` runs from 0 to that, or to full scale."""
        levels = levels.astype(levels.dtype.newbyteorder("="), copy=False)
        if levels.dtype.kind == "f" and not np.isfinite(levels).all():
            raise ValueError("it has NaN or infinity among its pixels")
        if alpha is not None:  # rounded up, so that what is faint does not vanish
            opacity = alpha / (white or full_scale(alpha.dtype))
            alpha = np.ceil(255 * opacity.clip(0, 1)).astype(np.uint8)
        return cls(
            levels, alpha, profile, white or inferred_white(levels), bool(white), levels.dtype
        )


def full_scale(dtype: np.dtype) -> float:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def inferred_white(levels: Array) -> float:
    """The top of the least usual depth that holds the levels.

    Cameras and scanners put 10, 12 or 14 bits in a 16-bit file, and the file does not say so.
    """
    highest = float(levels.max())
    if levels.dtype.kind == "f" and 0 <= levels.min() <= highest <= 1:
        return 1
    white = next((white for white in _USUAL_WHITES if highest <= white), highest)
    if levels.dtype.kind == "u" and 255 < white < WHITE_16 and not (levels % _WIDENED_BYTE).any():
        return WHITE_16  # a dark 8-bit picture that was saved with 16 bits
    return white


def colours_and_alpha(samples: Array, has_alpha: bool) -> tuple[Array, Array | None]:
    """Splits height x width x channels, which start with grey or with RGB."""
    if samples.shape[2] < 3:
        return samples[..., 0], samples[..., 1] if has_alpha else None
    return samples[..., :3], samples[..., 3] if has_alpha else None
