"""One piece of a larger array, with the caches that make the next pass over it cheap."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from covey._types import Array, Floats
from covey.rows.checks import checked_weights, finite_ranges, plain, readable
from covey.rows.local import LocalPartition, LocalRows
from covey.rows.units import Extent

T = TypeVar("T")

_SUMS_BYTES = 1 << 21


class Survey(NamedTuple):
    """A chunk's count of rows, total weight and ranges, or the error in its values."""

    rows: int
    weight: float
    extent: Extent | None
    fault: ValueError | None = None


@dataclass(frozen=True)
class Setting:
    """What every chunk must agree on. Caches may take `bytes_per_row`."""

    extent: Extent
    on_sphere: bool
    bytes_per_row: float


class Chunk:
    """`values` may be a function that loads them. A copy has no caches."""

    def __init__(
        self,
        index: int,
        values: Array | Callable[[], Array],
        weights: Array | None = None,
        after_pass: Callable[[Array], None] | None = None,
    ) -> None:
        self._after_pass = after_pass
        self.index, self._values, self._weights = index, values, weights
        self._lock = threading.Lock()
        self._rows: LocalRows | None = None
        self._partition: LocalPartition | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk, (self.index, self._values, self._weights)

    def __sizeof__(self) -> int:
        """Tells Dask that moving a chunk costs more than waiting for its worker."""
        return getattr(self._values, "nbytes", 0)

    def values(self) -> Array:
        return self._values() if callable(self._values) else self._values

    def weighted(self, weights: Array) -> "Chunk":
        return Chunk(self.index, self._values, weights)

    def survey(self, on_sphere: bool) -> Survey:
        if not len(values := self.values()):
            return Survey(0, 0, None)
        try:
            low, high = self._ranges(values, on_sphere)
            if self._weights is None or not self._weights.any():
                is_weighted = self._weights is not None
                return Survey(len(values), 0 if is_weighted else len(values), Extent(low, high, 0))
            weights = np.asarray(checked_weights(self._weights, len(values)))
        except ValueError as error:
            return Survey(len(values), 0, None, error)
        return Survey(len(values), weights.sum(), Extent(low, high, weights.max()))

    def run(self, setting: Setting, work: Callable[..., T], *arguments: Any) -> T | None:
        """`work(self, rows, *arguments)`, or None if no row here has weight."""
        with self._lock:
            if self._rows is None:
                is_weightless = self._weights is not None and not self._weights.any()
                if is_weightless or not len(values := self.values()):
                    return None
                self._rows = self._rows_of(values, self._weights, setting)
            try:
                return work(self, self._rows, *arguments)
            finally:
                if self._after_pass:
                    self._after_pass(self._rows.values)
                if not self._keeps_caches(self._rows, setting):
                    self._rows = self._partition = None

    def partition(self, rows: LocalRows, centres: Floats) -> LocalPartition:
        """With the rows assigned to these centres, which costs next to nothing if they were."""
        if self._partition is None or self._partition.clusters != len(centres):
            self._partition = None
            self._partition = rows.partition(len(centres))
        self._partition.move_to(centres)
        return self._partition

    def _ranges(self, values: Array, on_sphere: bool) -> tuple[Floats, Floats]:
        """Each column's least and greatest value, or a `ValueError` for a row at fault."""
        low, high = finite_ranges(readable(values := plain(values)))
        if on_sphere:
            LocalRows(values, on_sphere=True)
        return low, high

    def _rows_of(self, values: Array, weights: Array | None, setting: Setting) -> LocalRows:
        return LocalRows(
            np.asarray(values),
            weights,
            on_sphere=setting.on_sphere,
            extent=setting.extent,
            budget=setting.bytes_per_row * len(values),
        )

    def _keeps_caches(self, rows: LocalRows, setting: Setting) -> bool:
        clusters = self._partition.clusters if self._partition else 0
        sums = min(_SUMS_BYTES, rows.count * rows.columns // 8)
        per_row = 20 if rows.on_sphere else 12  # a label, two bounds, and any inverse length
        needed = per_row * rows.count + 40 * clusters * rows.columns + sums
        return needed <= setting.bytes_per_row * rows.count
