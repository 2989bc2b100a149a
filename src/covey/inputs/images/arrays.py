"""Pixels in an array, as bytes. Where their range is in doubt, that is an error."""

import numpy as np

from covey._types import Array

_LEAST_OF_16_BITS = 1 << 14  # under this, they may as well be 10, 12 or 14 bits


def as_bytes(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "biuf":
        raise ValueError(f"pixels must be numbers, not {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    is_float = pixels.dtype.kind == "f"
    if pixels.dtype == bool or (is_float and -1e-4 <= low <= high <= 1 + 1e-4):
        return np.rint(pixels * np.float32(255)).astype(np.uint8)
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        if high >= _LEAST_OF_16_BITS or high == 0:
            return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif 0 <= low <= high <= 255 and high != 1:
        whole = pixels.astype(np.uint8)
        if not is_float or np.array_equal(whole, pixels):
            return whole
    raise ValueError(
        f"the pixels are {pixels.dtype} from {low:g} to {high:g}, so the range from black to white "
        "is unclear; give uint8 from 0 to 255, or floats from 0 to 1"
    )
