"""sRGB and CIELAB (D65), with lightness from 0 to 100."""

import numpy as np

from covey import _core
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
_LINEAR_FROM_RELATIVE = np.linalg.inv(_RELATIVE_FROM_LINEAR)
_CURVED_FROM_LAB = np.array([[1 / 116, 1 / 500, 0], [1 / 116, 0, 0], [1 / 116, 0, -1 / 200]])
_LAB_OFFSET = np.array([16.0, 0, 0])
_KNEE = 6 / 29


def _linear(levels: Floats) -> Floats:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


_LINEAR_FROM_BYTE = _linear(np.arange(256) / 255)


def _apply(matrix: Floats, colours: Floats) -> Floats:
    # Not BLAS, whose threads would go on spinning while the fit that follows needs the cores.
    return np.einsum("ij,...j->...i", matrix, colours)


def lab_from_rgb(rgb: Array) -> Floats:
    """CIELAB from 8-bit sRGB, along the last axis.

    >>> lab_from_rgb(np.uint8([200, 120, 40])).round(1).tolist()
    [57.9, 25.3, 54.1]
    """
    if (rgb := np.asarray(rgb)).dtype != np.uint8 or rgb.shape[-1:] != (3,):
        raise ValueError(f"colours are three uint8 from 0 to 255, not {rgb.dtype} {rgb.shape}")
    lab = _core.lab_from_rgb(rgb.reshape(-1, 3), _LINEAR_FROM_BYTE, _RELATIVE_FROM_LINEAR)
    return lab.reshape(rgb.shape)


def lab_from_codes(codes: Array, levels: Floats) -> Floats:
    """CIELAB from rows of three uint8, each the index of one of 256 sRGB `levels` from 0 to 1."""
    return _core.lab_from_rgb(codes, _linear(levels), _RELATIVE_FROM_LINEAR)


def lab_from_grey(levels: Floats) -> Floats:
    """CIELAB from sRGB greys from 0 to 1."""
    light = _linear(levels)
    curved = np.where(light > _KNEE**3, np.cbrt(light), light / (3 * _KNEE**2) + 4 / 29)
    return np.outer(116 * curved - 16, [1, 0, 0])


def rgb_from_lab(lab: Floats) -> Array:
    """The 8-bit sRGB of CIELAB colours, clipped to the gamut."""
    curved = _apply(_CURVED_FROM_LAB, lab + _LAB_OFFSET)
    relative = np.where(curved > _KNEE, curved**3, 3 * _KNEE**2 * (curved - 4 / 29))
    linear = _apply(_LINEAR_FROM_RELATIVE, relative).clip(0, 1)
    levels = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * levels).astype(np.uint8)
