"""covey.cluster, and its result."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from covey._types import Array, Floats, Labels
from covey.choose.auto import Verdict
from covey.choose.decide import Decision, decide
from covey.choose.stability import Stability, measure_stability
from covey.grouping import Recipe
from covey.rows.checks import as_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZES_SHOWN = 12


class Clustering:
    """The groups that `covey.cluster` found.

    Attributes
    ----------
    labels : int32 array
        Each row's cluster, numbered by size with the largest first. Noise is -1.
    k : int
    sizes : array of int
    noise : int
        How many rows are noise.
    centers : array of shape (k, columns)
    confidence : array
        Per row, from 0 to 1; 0 for noise.
    method : str
    verdict : {"separated", "overlapping", "none"}
    reason : str
        Why this answer was chosen.
    """

    def __init__(self, values: Array, decision: Decision, names: list[str] | None = None) -> None:
        self._values, self._decision, self._names = values, decision, names
        groups = decision.groups
        self.labels: Labels = groups.labels
        self.sizes: Array = groups.sizes
        self.k: int = len(self.sizes)
        self.noise: int = len(self.labels) - int(self.sizes.sum())
        self.centers: Floats = groups.centres
        self.method: str = decision.method
        self.verdict: Verdict = decision.verdict
        self.reason: str = decision.reason

    @cached_property
    def confidence(self) -> Floats:
        groups = self._decision.groups
        return (
            groups.model.label(self._values)[1] if groups.confidence is None else groups.confidence
        )

    def predict(self, new: ArrayLike) -> Labels:
        """The cluster of each new row, or -1. Named columns are matched by name."""
        if self._names and (names := _names_of(new)):
            if missing := [name for name in self._names if name not in names]:
                raise ValueError(f"the new rows have no column {missing[0]!r}")
            new = new[self._names]  # type: ignore[index, call-overload]
        values = as_rows(new)
        if values.shape[1] != self._values.shape[1]:
            raise ValueError(
                f"the new rows have {values.shape[1]} columns, but the clusters were found in "
                f"{self._values.shape[1]}; one row has the shape (1, {self._values.shape[1]})"
            )
        return self._decision.groups.model.label(values)[0]

    def summary(self) -> str:
        """The result and its reasons, in a few lines."""
        return "\n".join(self.sentences() + self._size_lines())

    def sentences(self) -> list[str]:
        count, sampled = len(self.labels), self._decision.sampled
        if self.k == 1 and self._decision.is_one_cloud:
            found = f"No groups found in {count:,} rows."
        else:
            clusters = f"{self.k:,} cluster{'s' * (self.k != 1)}"
            found = f"{clusters} in {count:,} rows, by {self.method}. Verdict: {self.verdict}."
        lines = [found, self.reason]
        if sampled < count:
            lines.append(
                f"The rows' structure was judged on a sample of {sampled:,}; every row is labelled."
            )
        if self.noise:
            lines.append(
                f"Noise, labelled -1: {self.noise:,} of the rows ({self.noise / count:.1%})."
            )
        return lines

    def _size_lines(self) -> list[str]:
        shown = ", ".join(f"{size:,}" for size in self.sizes[:_SIZES_SHOWN])
        return [f"Sizes: {shown}{', ...' * (self.k > _SIZES_SHOWN)}"] * (self.k > 1)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows by cluster; over two columns, on their first two principal components."""
        from covey import plot

        ax = plot.clusters(self._values, self.labels, self._names, ax)
        ax.set_title(self.sentences()[0], fontsize="medium")
        return ax

    def stability(self, rounds: int = 10) -> Stability:
        """Refit on resampled rows, and score how well each cluster comes back."""
        return measure_stability(self._values, self.labels, self._decision.recipe, rounds)

    def __repr__(self) -> str:
        return f"<Clustering: k={self.k}, method={self.method!r}, verdict={self.verdict!r}>"


def cluster(
    data: ArrayLike,
    *,
    method: Literal["auto", "kmeans", "gmm", "dbscan", "hdbscan"] = "auto",
    k: int | Literal["auto"] = "auto",
    eps: float | Literal["auto"] = "auto",
    min_samples: int | None = None,
    min_cluster_size: int | None = None,
    pca: int | None = None,
    seed: int = 0,
) -> Clustering:
    """Find the groups in the rows of `data`, or report that there are none.

    Whatever is given is obeyed, and the rest is chosen. `eps` and `min_samples` imply DBSCAN, and
    `min_cluster_size` HDBSCAN. `pca` clusters that many principal components. All columns are taken
    to be in one unit. The result keeps a reference to `data` for `plot` and `stability`.

    >>> import numpy as np, covey
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> covey.cluster(X).verdict
    'none'
    >>> X[:100] += 10
    >>> covey.cluster(X).sizes.tolist()
    [200, 100]
    """
    recipe = Recipe(
        method, seed=seed, pca=pca, min_samples=min_samples, min_cluster_size=min_cluster_size
    )
    recipe = replace(recipe, k=None if k == "auto" else k, eps=None if eps == "auto" else eps)
    values = as_rows(data)
    return Clustering(values, decide(values, recipe), _names_of(data))


def _names_of(data: object) -> list[str] | None:
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
