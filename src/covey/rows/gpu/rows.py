"""The `Rows` of an array on a GPU. What has no kernel here runs through the array API."""

from typing import Any

import numpy as np
import torch
import triton

from covey._cached import cached_property
from covey._types import Floats
from covey.rows.gpu import duplicates, mixture
from covey.rows.gpu.array import GpuArray
from covey.rows.gpu.assigner import NarrowAssigner, ScreenAssigner, is_narrow
from covey.rows.gpu.direct import measure_distances
from covey.rows.gpu.members import offsets_along
from covey.rows.gpu.partition import GpuPartition
from covey.rows.gpu.rounding import Box, Rounded
from covey.rows.protocols import Gaussians, Moments, Sample
from covey.rows.units import Extent

_DISTANCE_TILE = {"ROWS": 32, "POINTS": 32, "STEP": 4}
# A smaller summary stays on the host, where a pass needs no launch or transfer.
_FEWEST_HELD_VALUES = 1 << 16


class GpuRows(GpuArray):
    def partition(self, clusters: int) -> GpuPartition:  # type: ignore[override]
        return GpuPartition(self, self._assigner(clusters), clusters)

    def nearest(self, centres: Floats) -> Any:
        return self.delivered(self._labels(self.sent(centres)))

    def distances(self, points: Floats) -> Any:
        dtype = torch.float32 if self.result_type is np.float32 else torch.float64
        found = self.empty(self.count, len(points), dtype=dtype)
        arguments = self.matrix, self.sent(points), len(points), found
        grid = triton.cdiv(self.count, _DISTANCE_TILE["ROWS"])
        self.launch(measure_distances, grid, *arguments, **_DISTANCE_TILE)
        return self.delivered(found)

    def weighted_sample(self, seeds: Floats | None, count: int, rng: np.random.Generator) -> Sample:
        rates = self.weights
        if seeds is not None:
            points = self.sent(seeds)
            rates = rates * offsets_along(self, self._labels(points), points)
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        keys = self.empty(self.count).exponential_(generator=generator) / rates
        least, drawn = keys.topk(min(count, self.count), largest=False)
        found = self.fetched(least)
        kept = np.count_nonzero(found < np.inf)
        return Sample(found[:kept], self.take(drawn[:kept]))

    def moments(
        self, gaussians: Gaussians, weights: Floats, about: Floats | None = None
    ) -> Moments:
        return mixture.moments(self, gaussians, gaussians.means if about is None else about)

    def evidence(self, gaussians: Gaussians, with_labels: bool) -> Floats:
        return mixture.evidence(self, gaussians)

    def log_densities(self, gaussians: Gaussians) -> Any:
        return self.delivered(mixture.scores(self, gaussians).log_densities)

    def probabilities(self, gaussians: Gaussians) -> Any:
        return self.delivered(mixture.scores(self, gaussians, with_shares=True).shares)

    def likeliest(self, gaussians: Gaussians) -> tuple[Any, Any]:
        found = mixture.scores(self, gaussians)
        return self.delivered(found.labels), self.delivered(found.best_shares)

    def positions(self) -> Any:
        return duplicates.positions(self)

    def compacted(self) -> "GpuRows":
        if (merged := duplicates.merge_duplicates(self)) is None:
            return self
        return GpuRows(*merged, self.on_sphere, None, Extent(self.low, self.high, 0))

    def holding(self, points: Floats, weights: Floats) -> Any:
        if points.size < _FEWEST_HELD_VALUES:
            return super().holding(points, weights)
        return GpuRows(self.sent(points), weights, False, None)

    @cached_property
    def _rounded(self) -> tuple[Box, Rounded]:
        box = Box(self)
        box.round(self.matrix, rounded := box.empty(self.count))
        return box, rounded

    def _assigner(self, clusters: int) -> NarrowAssigner | ScreenAssigner:
        if is_narrow(self.columns, clusters):
            return NarrowAssigner(self)
        return ScreenAssigner(self, *self._rounded, clusters)

    def _labels(self, centres: Any) -> Any:
        assigner = self._assigner(len(centres))
        assigner.assign(centres)
        return assigner.labels
