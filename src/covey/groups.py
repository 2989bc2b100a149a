"""What every method is given and gives back: a recipe, and groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from covey._blas import one_blas_thread
from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import NOISE
from covey.models import (
    Model,
    Projected,
    Projection,
    Renumbered,
)
from covey.rows.blocks import CentredBlocks
from covey.rows.local import LocalRows
from covey.rows.units import Values

# Told the stage, the steps done, and the steps in all if that is known.
Progress = Callable[[str, int, int | None], None]

_BLOCK_ROWS = 1 << 20


def no_progress(stage: str, done: int, total: int | None) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Recipe:
    """How to cluster. What is None is left to be chosen."""

    method: str = "auto"
    k: int | None = None
    seed: int = 0
    pca: int | None = None  # cluster this many principal components instead of the columns
    eps: float | None = None
    min_samples: int | None = None
    min_cluster_size: int | None = None
    on_sphere: bool = False  # the rows have unit length, and so must the centres of k-means

    def spoken(self, eps: Values) -> Values:
        """As the user gives it: on the sphere, not a chord but one minus the cosine."""
        return eps * eps / 2 if self.on_sphere else eps

    def for_scores(self) -> "Recipe":
        """For principal components, which are not of unit length."""
        return replace(self, pca=None, on_sphere=self.on_sphere and self.method == "dbscan")


@dataclass(frozen=True)
class Groups:
    """Labels, with noise as -1, and the model behind them. `facts` are the method's own figures."""

    labels: Labels
    centres: Floats
    model: Model
    facts: dict[str, float] = field(default_factory=dict)
    confidence: Floats | None = None
    weights: Array | None = None

    @property
    def sizes(self) -> Array:
        sizes, weights = np.zeros(len(self.centres) + 1), self.weights
        for first in range(0, len(self.labels), _BLOCK_ROWS):  # as bincount makes a wide copy
            block = slice(first, first + _BLOCK_ROWS)
            sizes += np.bincount(
                self.labels[block] + 1, None if weights is None else weights[block], len(sizes)
            )
        return sizes[1:].astype(np.int64)

    def by_size(self) -> "Groups":
        """Numbered largest first, without the empty."""
        sizes = self.sizes
        order = size_order(self.centres, sizes)
        numbers = np.where(sizes > 0, np.argsort(order), NOISE).astype(np.int32)
        return replace(
            self,
            labels=np.append(numbers, np.int32(NOISE))[self.labels],
            centres=self.centres[order[: np.count_nonzero(sizes)]],
            model=Renumbered(self.model, numbers),
        )


@dataclass(frozen=True)
class Reduction:
    """Rows on their leading principal components."""

    projection: Projection
    scores: Floats
    variance_kept: float

    @classmethod
    def of(cls, values: Array, components: int) -> "Reduction":
        projection, _, kept = cls.axes_of(values, components)
        return cls(projection, projection.apply(values), kept)

    @staticmethod
    def axes_of(values: Array, components: int) -> tuple[Projection, Floats, float]:
        """The projection, each component's share of the variance, and the sum of those."""
        from covey.algorithms.pca import fit_pca

        rows = LocalRows(values)
        if not 1 <= components <= min(rows.count, rows.columns):
            raise ValueError(
                f"cannot take {components:,} principal components from "
                f"{rows.count:,} rows of {rows.columns:,} columns"
            )
        pca = fit_pca(CentredBlocks(rows), components)
        shares = pca.variances / (pca.total_variance or 1)
        projection = Projection(rows.units.from_working(pca.mean), pca.components)
        return projection, shares, float(shares.sum()) or 1.0

    @one_blas_thread()
    def restored(self, groups: Groups) -> Groups:
        """Groups of the scores, as groups of the original rows."""
        return replace(
            groups,
            centres=self.projection.mean + groups.centres @ self.projection.axes,
            model=Projected(self.projection, groups.model),
            facts={**groups.facts, "variance_kept": self.variance_kept},
        )


def size_order(centres: Floats, sizes: Array) -> Array:
    """Largest first. Equals go by their centres' values."""
    return np.lexsort((*centres.T[:8][::-1], -sizes))
