"""The passes for rows on an NVIDIA GPU, as Triton kernels.

This file alone imports neither PyTorch nor Triton. Ask it before importing the others.
"""

import os
import re
import sys
from importlib.util import find_spec
from typing import Any

from covey._extras import import_extra
from covey.rows.homes import home_of

_DLPACK_CUDA = 2
_OLDEST_CAPABILITY = (8, 0)  # Ampere, the oldest that Triton supports
_DEVICE_NAME = re.compile(r"cpu(:0)?|cuda(:(?P<index>[0-9]+))?")


def _are_turned_on() -> bool:
    """The kernels have run only under Triton's interpreter, so they must be asked for."""
    return os.environ.get("COVEY_GPU_KERNELS") == "1"


def runs_kernels(values: Any) -> bool:
    """Whether the kernels can read this array of a device. If not, the array API can."""
    if not _are_turned_on():
        return False
    kind, index = values.__dlpack_device__()
    if kind != _DLPACK_CUDA or not (find_spec("torch") and find_spec("triton")):
        return False
    cuda = import_extra("torch").cuda
    return cuda.is_available() and cuda.get_device_capability(index) >= _OLDEST_CAPABILITY


def is_device(device: Any) -> bool:
    """Whether it is a name that `device` takes, or a `torch.device` of such a name."""
    return bool(_DEVICE_NAME.fullmatch(str(device)))


def gpu_for(device: Any, data: Any) -> str | None:
    """The full name of the GPU that is to work on this data, or None for the CPU.

    With no `device`, or with "cuda" and no number, data on a GPU is worked on there.
    """
    own = data.__dlpack_device__()[1] if home_of(data) == "device" and runs_kernels(data) else None
    if device is None:
        return None if own is None else _usable(own)
    if not (name := _DEVICE_NAME.fullmatch(str(device))):
        raise ValueError(f"`device` is cpu, cuda, or a numbered GPU such as cuda:1, not {device!r}")
    if name[0].startswith("cpu"):
        return None
    if kind := {"sparse": "a sparse matrix", "dask": "Dask's data"}.get(home_of(data)):
        raise ValueError(f"{kind} cannot be sent to a GPU; leave out `device`")
    return _usable(int(name["index"]) if name["index"] else own)


def _usable(index: int | None) -> str:
    """The name of this GPU, or of PyTorch's current one, if the kernels can run on it."""
    if sys.platform != "linux":
        raise ValueError("`device` works with a GPU on Linux only")
    import_extra("triton")
    import_extra("array_api_compat", like="triton")
    torch = import_extra("torch", like="triton")
    if not torch.backends.cuda.is_built() or torch.version.hip:
        raise ValueError(
            f"`device` needs PyTorch with CUDA, but this PyTorch, {torch.__version__}, was built "
            "without it; pytorch.org says how to install one that has it"
        )
    if not torch.cuda.is_available():
        raise ValueError("`device` asks for a GPU, but PyTorch finds no NVIDIA GPU, or no driver")
    index = torch.cuda.current_device() if index is None else index
    if index >= (count := torch.cuda.device_count()):
        raise ValueError(f"`device` is cuda:{index}, but the last GPU here is cuda:{count - 1}")
    if (capability := torch.cuda.get_device_capability(index)) < _OLDEST_CAPABILITY:
        raise ValueError(
            f"`device` needs a GPU of compute capability {_OLDEST_CAPABILITY[0]} or later, but "
            f"{torch.cuda.get_device_name(index)} has {capability[0]}.{capability[1]}"
        )
    if not _are_turned_on():
        raise ValueError(
            "`device` needs covey's GPU kernels, which have not yet been run on a GPU; "
            "set COVEY_GPU_KERNELS=1 to try them"
        )
    return f"cuda:{index}"
