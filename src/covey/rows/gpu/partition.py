"""The `Partition` of rows on a GPU."""

from typing import Any

from covey._types import Floats, Mask
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.assigner import NarrowAssigner, ScreenAssigner
from covey.rows.gpu.members import Members
from covey.rows.gpu.sums import RunningSums
from covey.rows.protocols import Totals


class GpuPartition:
    def __init__(
        self, rows: GpuArray, assigner: NarrowAssigner | ScreenAssigner, clusters: int
    ) -> None:
        self._rows, self._assigner, self.clusters = rows, assigner, clusters
        self._given: Floats | None = None
        self._centres: Any = None
        self._sums: RunningSums | None = None
        self._sorted: Members | None = None

    @property
    def labels(self) -> Any:
        return self._rows.delivered(self._assigner.labels)

    def move_to(self, centres: Floats) -> None:
        if centres is not self._given:
            self._given, self._centres, self._sorted = centres, self._rows.sent(centres), None
            self._assigner.assign(self._centres)

    def assign(self, centres: Floats) -> Totals:
        self.move_to(centres)
        return self.totals()

    def totals(self) -> Totals:
        self._sums = self._sums or RunningSums(self._rows, self._centres)
        return self._sums.totals(self._assigner.labels, self._centres)

    def farthest_rows(self, chosen: Mask) -> tuple[Floats, Floats]:
        return self._members().farthest_rows(chosen, self._centres)

    def profile(
        self, chosen: Mask, means: Floats, axes: Floats, spans: Floats
    ) -> tuple[Floats, Floats]:
        return self._members().profile(chosen, means, axes, spans)

    def _members(self) -> Members:
        self._sorted = self._sorted or Members(self._rows, self._assigner.labels, self.clusters)
        return self._sorted
