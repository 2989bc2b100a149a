"""Copies between the host and a GPU, and how much the GPU has room for."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from covey._types import Array
from covey.rows.blocks import map_blocks
from covey.rows.files import Window

# Each thread moves so much at a time through page-locked memory, which the GPU reads directly.
_STAGE_BYTES = 1 << 22
_SCRATCH_BYTES = 1 << 30


def free_bytes(device: str) -> int:
    """What PyTorch can still allocate there, within any limit that the program has set it."""
    cuda = torch.cuda
    unused, total = cuda.mem_get_info(device)
    allowed = int(total * cuda.get_per_process_memory_fraction(device))
    return min(unused + cuda.memory_reserved(device), allowed) - cuda.memory_allocated(device)


def room_on(device: str) -> int:
    """The bytes that rows and their caches may take. The rest is scratch for the passes."""
    free = free_bytes(device)
    return max(free - free // 16 - _SCRATCH_BYTES, free // 4)


def sent_type(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    """A type that the kernels read and that holds these. It is float32 only if they all are."""
    if all(dtype == np.float32 for dtype in dtypes):
        return np.dtype(np.float32)
    small = (kind for kind in (np.uint8, np.float16) if all(np.can_cast(d, kind) for d in dtypes))
    return np.dtype(next(small, np.float64))


def upload(parts: Sequence[Window | Array], span: slice, device: str) -> Any:
    """A tensor of this span of the rows, which are those of all the parts in turn."""
    dtype = getattr(torch, sent_type([part.dtype for part in parts]).name)
    tensor = torch.empty((span.stop - span.start, parts[0].shape[1]), dtype=dtype, device=device)
    first = -span.start  # where the part would begin in the tensor
    for part in parts:
        start, stop = max(first, 0), min(first + part.shape[0], len(tensor))
        if start < stop:
            values = part() if isinstance(part, Window) else part
            _in_stages(_send, values[start - first : stop - first], tensor[start:stop])
        first += part.shape[0]
    return tensor


def download(tensor: Any, out: Array) -> None:
    _in_stages(_fetch, out, tensor)


def _send(values: Array, stage: Any, tensor: Any) -> None:
    stage.numpy()[...] = values
    tensor.copy_(stage)


def _fetch(values: Array, stage: Any, tensor: Any) -> None:
    values[...] = stage.copy_(tensor).numpy()


def _in_stages(copy: Callable[[Array, Any, Any], None], values: Array, tensor: Any) -> None:
    """On several threads, as one cannot copy on the host as fast as the bus carries."""
    stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None

    def work(block: slice) -> None:
        part = tensor[block]
        # A new thread lacks the caller's device and stream, and any mode that the tensor is of.
        with (
            torch.cuda.device(part.get_device()),
            torch.cuda.stream(stream),
            torch.inference_mode(),
        ):
            stage = torch.empty(part.shape, dtype=part.dtype, pin_memory=part.is_cuda)
            copy(values[block], stage, part)

    deque(map_blocks(len(tensor), max(_STAGE_BYTES // max(tensor[0].nbytes, 1), 1), work), 0)
