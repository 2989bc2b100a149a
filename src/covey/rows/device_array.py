"""An array on a GPU or another device, read in float64 blocks through the array API."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from covey._cached import cached_property
from covey._extras import import_extra
from covey._types import Array, Floats
from covey.rows.checks import check_shape, checked_weights, no_direction, not_finite
from covey.rows.homes import on_host
from covey.rows.units import Extent, Units

BLOCK_VALUES = 1 << 24


class DeviceArray:
    """All products are in float64, which no setting such as TF32 makes less exact.

    Rows that are part of more are given the `extent` of all, and have been checked.
    """

    def __init__(
        self,
        values: Any,
        weights: Any,
        on_sphere: bool,
        points: Floats | None,
        extent: Extent | None = None,
    ) -> None:
        compat = import_extra("array_api_compat")
        self.xp = xp = compat.array_namespace(values)
        self._values = values = values.detach() if hasattr(values, "detach") else values
        self.device = compat.device(values)
        check_shape(tuple(values.shape))
        if xp.isdtype(values.dtype, "complex floating"):
            raise ValueError(f"the data must be real numbers, not {values.dtype}")
        if "float64" not in xp.__array_namespace_info__().dtypes(device=self.device):
            raise TypeError(f"covey needs float64, which {self.device} lacks; use the CPU")
        self.count, self.columns = map(int, values.shape)
        self.result_type = np.float32 if values.dtype == xp.float32 else np.float64
        self.on_sphere, self.units = False, Units()
        # One number a row is checked on the host, where the message can be exact.
        given = checked_weights(weights, self.count)
        if extent is None:
            heaviest = 0 if given is None else given.max()
            extent = Extent(*self._ranges(on_sphere), heaviest).covering(points, on_sphere)
        self.extent, self.on_sphere, self.units = extent, on_sphere, Units.suiting(extent)
        self.low, self.high = map(self.units.to_working, (extent.low, extent.high))
        self.given_weights, self.total_weight = None, float(self.count)
        if given is not None:
            given = np.ldexp(given, self.units.weight)
            self.given_weights, self.total_weight = self.sent(given), float(given.sum())

    @cached_property
    def weights(self) -> Any:
        if self.given_weights is not None:
            return self.given_weights
        return self.xp.ones(self.count, dtype=self.xp.float64, device=self.device)

    def _ranges(self, on_sphere: bool) -> tuple[Floats, Floats]:
        xp, ends = self.xp, []
        for span, block in self.blocks():
            if not bool(xp.all(finite := xp.isfinite(block))):
                row, column = (int(places[0]) for places in xp.nonzero(~finite))
                raise not_finite(float(block[row, column]), span.start + row, column)
            if on_sphere and not bool(xp.all(filled := xp.any(block != 0, axis=1))):
                raise no_direction(span.start + int(xp.nonzero(~filled)[0][0]))
            ends += [self.fetched(end(block, axis=0)) for end in (xp.min, xp.max)]
        return np.min(ends, axis=0), np.max(ends, axis=0)

    def sent(self, values: Array) -> Any:
        return self.xp.asarray(np.array(values, order="C"), device=self.device)

    def fetched(self, values: Any) -> Array:
        return on_host(values)

    def spans(self, count: int, width: int) -> list[slice]:
        step = max(BLOCK_VALUES // width, 1)
        return [slice(first, min(first + step, count)) for first in range(0, count, step)]

    def blocks(self, width: int = 1) -> Iterator[tuple[slice, Any]]:
        """So few rows at a time that `width` more numbers for each will fit."""
        for span in self.spans(self.count, self.columns + width):
            yield span, self._working(self._values[span, :])

    def take(self, which: Any) -> Floats:
        return self.fetched(self._working(self.xp.take(self._values, which, axis=0)))

    def joined(self, parts: list[Any], dtype: Any = np.float64) -> Any:
        kind = getattr(self.xp, np.dtype(dtype).name)
        return self.xp.concat([self.xp.astype(part, kind, copy=False) for part in parts])

    def received(self, result: Any) -> Any:
        """A result for each row that was made for the caller, as the passes' own kind of array."""
        return result

    def _working(self, block: Any) -> Any:
        xp = self.xp
        block = xp.astype(block, xp.float64, copy=False)
        if not self.on_sphere:
            return self.units.to_working(block)
        block = block / xp.max(xp.abs(block), axis=1, keepdims=True)
        return block / xp.sqrt(xp.sum(block * block, axis=1, keepdims=True))
