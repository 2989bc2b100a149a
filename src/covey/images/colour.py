"""sRGB and CIELAB (D65), with lightness from 0 to 100."""

import numpy as np

from covey._types import Array, Floats

_XYZ_FROM_LINEAR = np.array(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ]
)
# Divided by the white point, so that greys have a* = b* = 0.
_RELATIVE_FROM_LINEAR = _XYZ_FROM_LINEAR / _XYZ_FROM_LINEAR.sum(axis=1, keepdims=True)
_LAB_FROM_CURVED = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], dtype=np.float64)
_LAB_OFFSET = np.array([16.0, 0, 0])
_KNEE = 6 / 29

_LEVELS = np.arange(256) / 255
_LINEAR_FROM_BYTE = np.where(
    _LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4
)


def _apply(matrix: Floats, colours: Floats) -> Floats:
    # Not BLAS, whose threads would go on spinning while the fit that follows needs the cores.
    mixed: Floats = np.einsum("ij,...j->...i", matrix, colours)
    return mixed


def lab_from_rgb(rgb: Array) -> Floats:
    """CIELAB from 8-bit sRGB, along the last axis."""
    if rgb.dtype != np.uint8:
        raise ValueError(f"colours must be uint8, from 0 to 255, not {rgb.dtype}")
    relative = _apply(_RELATIVE_FROM_LINEAR, _LINEAR_FROM_BYTE[rgb])
    curved = np.where(relative > _KNEE**3, np.cbrt(relative), relative / (3 * _KNEE**2) + 4 / 29)
    return _apply(_LAB_FROM_CURVED, curved) - _LAB_OFFSET


def rgb_from_lab(lab: Floats) -> Array:
    """The 8-bit sRGB of CIELAB colours, clipped to the gamut."""
    curved = _apply(np.linalg.inv(_LAB_FROM_CURVED), lab + _LAB_OFFSET)
    relative = np.where(curved > _KNEE, curved**3, 3 * _KNEE**2 * (curved - 4 / 29))
    linear = _apply(np.linalg.inv(_RELATIVE_FROM_LINEAR), relative).clip(0, 1)
    levels = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * levels).astype(np.uint8)
