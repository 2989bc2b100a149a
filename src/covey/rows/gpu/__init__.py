"""The passes for rows on an NVIDIA GPU, as Triton kernels.

This file alone imports neither PyTorch nor Triton. Ask it before importing the others.
"""

from importlib.util import find_spec
from typing import Any

from covey._extras import import_extra

_DLPACK_CUDA = 2
_OLDEST_CAPABILITY = (8, 0)  # Ampere, the oldest that Triton supports


def runs_kernels(values: Any) -> bool:
    """Whether the kernels can read this array of a device. If not, the array API can."""
    kind, index = values.__dlpack_device__()
    if kind != _DLPACK_CUDA or not (find_spec("torch") and find_spec("triton")):
        return False
    cuda = import_extra("torch").cuda
    return cuda.is_available() and cuda.get_device_capability(index) >= _OLDEST_CAPABILITY
