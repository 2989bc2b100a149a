"""An array on a GPU: its checks, its transfers, and the launch of a kernel on it."""

from typing import Any

import numpy as np
import torch

from covey._cached import cached_property
from covey._extras import import_extra
from covey._types import Array, Floats
from covey.rows.checks import no_direction
from covey.rows.device import DeviceRows
from covey.rows.gpu.matrix import Matrix
from covey.rows.units import Extent

_READ_AS_STORED = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.uint8)
# Small results come back through page-locked memory, which is several times faster.
_MOST_PINNED_BYTES = 1 << 26
_PROGRAMS_PER_PROCESSOR = 8


class GpuArray(DeviceRows):
    """Works in PyTorch, and hands results back in the library that the values came from."""

    def __init__(
        self,
        values: Any,
        weights: Any,
        on_sphere: bool,
        points: Floats | None,
        extent: Extent | None = None,
    ) -> None:
        self._library = import_extra("array_api_compat").array_namespace(values)
        self._is_foreign = not isinstance(values, torch.Tensor)
        if self._is_foreign:
            if min(getattr(values, "strides", None) or [0]) < 0:  # which PyTorch cannot view
                values = self._library.asarray(values, copy=True)
            values = torch.from_dlpack(values)
        if values.dtype not in _READ_AS_STORED and not values.is_complex():
            values = values.double()
        super().__init__(values, weights, on_sphere, points, extent)

    @cached_property
    def matrix(self) -> Matrix:
        values, scales = self._values, None
        if self.on_sphere:
            scales = self._inverse_lengths()
        elif self.units.length:
            values = self._working(values)
        down, across = values.stride()
        return Matrix(values, down, across, self.count, self.columns, self.given_weights, scales)

    @cached_property
    def programs(self) -> int:
        """As many programs as keep the GPU busy, for a kernel whose programs loop."""
        if self.device.type != "cuda":  # Triton's interpreter
            return 2
        processors = torch.cuda.get_device_properties(self.device).multi_processor_count
        return _PROGRAMS_PER_PROCESSOR * processors

    def launch(
        self, kernel: Any, grid: int | tuple[int, ...], *arguments: Any, **shape: Any
    ) -> None:
        """Queues a kernel on the rows' GPU. Triton passes a Python float as float32."""
        with torch.cuda.device(self._values.get_device()):
            kernel[(grid,) if isinstance(grid, int) else grid](
                *arguments, enable_fp_fusion=True, **shape
            )

    def empty(self, *shape: int, dtype: Any = torch.float64) -> Any:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def zeros(self, *shape: int, dtype: Any = torch.float64) -> Any:
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def sent(self, values: Array) -> Any:
        values = np.require(values, requirements=["C", "W"])
        return torch.from_numpy(values).to(self.device, copy=True)

    def fetched(self, values: Any) -> Array:
        is_pinned = values.is_cuda and values.nbytes <= _MOST_PINNED_BYTES
        host = torch.empty(values.shape, dtype=values.dtype, pin_memory=is_pinned)
        return host.copy_(values).numpy()

    @property
    def column_step(self) -> int:
        """How many columns a kernel takes at a time: a power of two, from 4 to 64."""
        return min(1 << (max(self.columns, 4) - 1).bit_length(), 64)

    def delivered(self, result: Any) -> Any:
        """A tensor with a result for each row, as the caller's kind of array."""
        return self._library.from_dlpack(result) if self._is_foreign else result

    def received(self, result: Any) -> Any:
        return torch.from_dlpack(result) if self._is_foreign else result

    def joined(self, parts: list[Any], dtype: Any = np.float64) -> Any:
        return self.delivered(super().joined(parts, dtype))

    def points(self, which: Any) -> Any:
        """Some rows, as the kernels read them."""
        points, scales = self.matrix.cells[which].double(), self.matrix.row_scales
        return points if scales is None else points * scales[which, None]

    def take(self, which: Any) -> Floats:
        return self.fetched(self.points(which))

    def _ranges(self, on_sphere: bool) -> tuple[Floats, Floats]:
        low, high = ends = self.fetched(torch.stack(self._values.aminmax(dim=0)).double())
        if np.isfinite(ends).all() and (not on_sphere or self._values.any(dim=1).all()):
            return low, high
        return super()._ranges(on_sphere)  # which names the row at fault

    def _inverse_lengths(self) -> Any:
        scales = self.empty(self.count)
        for span in self.spans(self.count, self.columns):
            block = self._values[span].double()
            largest = block.abs().amax(dim=1)
            scales[span] = 1 / (largest * (block / largest[:, None]).norm(dim=1))
        if not (usable := scales.isfinite() & (scales > 0)).all():
            raise no_direction(int(usable.int().argmin()), "too long or short for float64")
        return scales
