"""`Fit`, the result of a method, and the sizes, order and means of clusters."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import msgspec
import numpy as np

from covey import _core
from covey._types import NOISE, Array, Floats, Labels
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.options import FitParams
from covey.rows.checks import matrix_of, readable
from covey.rows.parallel import gathered

Verdict = Literal["separated", "overlapping", "none"]

_LEAST_DRAWN = 20  # of each cluster, so that a sample leaves none out
_MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Fit:
    """Labels, with noise as -1, and the model behind them. `facts` are the method's own figures."""

    labels: Labels
    centres: Floats
    model: Model
    facts: dict[str, float] = field(default_factory=dict)
    confidence: Floats | None = None  # None if it is left to the model to work out
    weights: Array | None = None
    method: str = ""
    verdict: Verdict | None = None  # None until it is judged
    reason: str = ""
    params: FitParams = field(default_factory=FitParams)  # they repeat it, with nothing left open
    values: Array = field(default_factory=lambda: np.zeros((0, 0)))  # the rows that `labels` are of
    judged_rows: int = 0  # how many of them the choices and the verdict rest on
    is_one_cloud: bool = False  # by the rows' own structure, whatever was asked for
    alternatives: tuple[Model, ...] = ()  # other answers, best first, for the same rows as `model`
    scores_by_k: dict[int, float] = field(default_factory=dict)  # if the highest of them won
    linkage: Floats | None = None  # SciPy's form of the tree, over the `values` of any weight

    @property
    def k(self) -> int:
        return len(self.centres)

    @property
    def sizes(self) -> Array:
        return cluster_sizes(self.labels, self.k, self.weights)

    @property
    def follows_density(self) -> bool:
        """Whether clusters end where the rows thin out, so a middle need not be typical."""
        predictor = self.model.predictor
        return isinstance(predictor, Anchors) and bool(np.isfinite(predictor.reaches).all())

    def row_confidence(self) -> Floats:
        known = self.confidence
        return self.model.predict_complete(self.values)[1] if known is None else known

    def with_models(self, change: Callable[[Model], Model]) -> "Fit":
        """With the same change made to the model and to its alternatives."""
        others = tuple(map(change, self.alternatives))
        return replace(self, model=change(self.model), alternatives=others)

    def without_noise(self) -> "Fit":
        """With each row of noise in the nearest cluster, or all in one if there is none."""
        fit = self.with_models(partial(msgspec.structs.replace, noise=False))
        if not (is_noise := self.labels == NOISE).any():
            return fit
        labels, confidence = self.labels.copy(), np.where(is_noise, 0, self.row_confidence())
        labels[is_noise] = fit.model.nearest_cluster(fit.model.project(self.values[is_noise]))
        centres = self.centres if self.k else cluster_means(self.values, labels, self.weights)
        return replace(fit, labels=labels, centres=centres, confidence=confidence).by_size()

    def by_size(self, sizes: Array | None = None) -> "Fit":
        """Numbered largest first, without the empty. `sizes` may count more rows than are here."""
        sizes = self.sizes if sizes is None else sizes
        numbers = numbers_by_size(self.centres, sizes)
        return replace(
            self,
            labels=gathered(numbers, self.labels),
            centres=self.centres[size_order(self.centres, sizes)[: np.count_nonzero(sizes)]],
            model=msgspec.structs.replace(self.model, label_map=numbers[self.model.label_map]),
        )


def best_by_k(ks: Array, scores: Floats) -> dict[int, float]:
    """The best score among the answers with each number of clusters, in rising order."""
    return {k: float(scores[ks == k].max()) for k in np.unique(ks).tolist()}


def check_alternative(alternative: int, answers: int) -> None:
    """Raise unless it is one of so many answers, of which 0 is the first."""
    if alternative >= answers:
        count = ("no alternative", "only one alternative", "only two")[answers - 1]
        raise ValueError(f"`alternative` is {alternative}, but these rows have {count}")


def cluster_sizes(labels: Labels, k: int, weights: Array | None = None) -> Array:
    sizes = _core.weigh_labels(labels, k + 1, weights)[:k]
    return np.ceil(sizes).astype(np.int64)  # so that a light cluster is not empty


def weighted_shares(labels: Labels, k: int, weights: Floats) -> Floats:
    return np.bincount(labels + 1, weights, k + 1)[1:] / weights.sum()


def size_order(centres: Floats, sizes: Array) -> Array:
    """Largest first. Equals go by their centres' values."""
    return np.lexsort((*centres.T[:8][::-1], -sizes))


def numbers_by_size(centres: Floats, sizes: Array) -> Labels:
    """Each cluster's new number, or -1 if it is empty; and a last -1, so that noise stays noise."""
    numbers = np.where(sizes > 0, np.argsort(size_order(centres, sizes)), NOISE)
    return np.append(numbers, NOISE).astype(np.int32)


def cluster_means(values: Array, labels: Array, weights: Floats | None = None) -> Floats:
    """The mean of each label from 0 up; the first row where a label has none."""
    origin, totals = values[0].astype(float), _core.weigh_labels(labels, labels.max() + 2, weights)
    matrix = matrix_of(readable(values), None if weights is None else weights.astype(float))
    return origin + _core.sum_by_label(matrix, labels, origin, np.where(totals, totals, 1))[:-1]


def sample_of_clusters(labels: Array, most: int) -> Array:
    """All rows, or about `most` at random with a few more of any small cluster."""
    if len(labels) <= most:
        return np.arange(len(labels))
    drawn = np.random.default_rng(0).choice(len(labels), most, replace=False)
    sizes = np.bincount(labels + 1)
    rare = np.flatnonzero((sizes > 0) & (sizes * most < _LEAST_DRAWN * len(labels))) - 1
    extra = [np.flatnonzero(labels == c)[:_LEAST_DRAWN] for c in rare[:_MOST_CLUSTERS]]
    return np.unique(np.concatenate([drawn, *extra]))
