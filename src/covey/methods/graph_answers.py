"""From the layers of a graph to answers: each with a model, labels for all rows and a verdict."""

import numpy as np

from covey._blas import one_blas_thread
from covey._cached import cached_property
from covey._types import NOISE, Array, Floats, Labels
from covey.algorithms.communities import renumbered
from covey.algorithms.kmeans import fit_kmeans
from covey.choose.sample import FEWEST_ROWS
from covey.methods.graph_layers import Layers
from covey.methods.graph_model import fit_pieces
from covey.methods.graph_null import beats_clouds
from covey.model.fit import (
    Fit,
    Verdict,
    best_by_k,
    check_alternative,
    cluster_means,
    sample_of_clusters,
)
from covey.model.model import Model
from covey.model.predictors import Centres
from covey.model.projection import Projection, principal_components, unit_length
from covey.rows.local import MEMORY_FLOOR, LocalRows
from covey.rows.parallel import gathered

WIDE = 50  # columns. With more, rows are compared by their direction from the mean.

_COMPONENTS, _ROWS_PER_COMPONENT = (8, 128), 5
_FITTED_ROWS, _JUDGED_ROWS = 10_000, 1200
_BLOCK_VALUES = 1 << 22
_PIECES = 4  # of a cluster in the model, roughly
_SMOOTHINGS, _RUNS = 10, 4
_GRAINS_PER_CLUSTER = 4
_CLEANER = 2 / 3  # a layer of k communities beats k-means if it leaks only this share as much
# Shares of their links that clusters lose: if they are separated, and if no cloud could be so cut.
_SEPARATED, _ISLANDS = 0.02, 0.001

_VERDICTS = {
    "separated": "Hardly any neighbours lie in different clusters.",
    "overlapping": "Some run into each other.",
    "none": "The rows form one cloud, so these are slices of it and not natural groups.",
}
_ONE_CLOUD = "The rows form one cloud, with no communities but those that its spread gives it."


class Communities:
    """The answers that one graph gives. Rows that are equal count once."""

    def __init__(
        self, values: Array, rows: LocalRows, seed: int, device: str | None = None
    ) -> None:
        distinct = rows.matrix.distinct(rows.count)
        assert distinct is not None
        self._firsts, self._kinds, _ = distinct
        self._values, self._rows, self._seed, self._device = values, rows, seed, device
        self._count, self._is_wide = len(self._firsts), rows.columns > WIDE
        self._answers: dict[int | None, list[tuple[Model, Labels]]] = {}

    @cached_property
    @one_blas_thread()
    def has_groups(self) -> bool:
        if self._count < FEWEST_ROWS or not (chosen := self._layers.chosen):
            return False
        ladder = self._layers.ladder
        if ladder.graph.leaks(ladder.layers[chosen[0]]).max() < _ISLANDS:
            return True
        some = self._take(self._sample(_JUDGED_ROWS))
        return beats_clouds(
            some, self._projection, self._is_wide, np.random.default_rng(self._seed)
        )

    @property
    def natural_k(self) -> int:
        return int(self._layers.counts[self._layers.chosen[0]]) if self.has_groups else 1

    @property
    def are_plain(self) -> bool:
        """Whether the natural groups cut hardly any links."""
        return self.has_groups and self._layers.cuts[self._layers.chosen[0]] < _SEPARATED

    @one_blas_thread()
    def fit(self, k: int | None, alternative: int = 0) -> Fit:
        if k not in self._answers:
            self._answers[k] = [(self._model(labels), labels) for labels in self._partitions(k)]
        answers = self._answers[k]
        check_alternative(alternative, len(answers))
        model, partition = answers[alternative]
        found = [
            model.predict_complete(self._values[block]) for block in self._blocks(self._rows.count)
        ]
        labels, confidence = map(np.concatenate, zip(*found, strict=True))
        if k and np.count_nonzero(np.bincount(labels)) < model.predictor.k:
            labels = partition[self._kinds]  # the model has lost a cluster that was asked for
        verdict, facts = self._verdict(partition), {}
        if self._count > 1:
            layers = self._layers
            facts = {"neighbours": layers.neighbours, "is_approximate": not layers.is_exact}
        centres = cluster_means(self._values, labels)
        is_chosen = k is None and not alternative and self.has_groups
        return Fit(
            labels,
            np.pad(centres, [(0, model.predictor.k - len(centres)), (0, 0)]),
            model,
            dict(facts),
            confidence,
            method="graph",
            verdict=verdict,
            reason=_reason(k, model.predictor.k, verdict),
            judged_rows=self._rows.count,
            is_one_cloud=model.predictor.k == 1 and not self.has_groups,
            alternatives=tuple(other for other, _ in answers if other is not model),
            scores_by_k=best_by_k(layers.counts, layers.standings) if is_chosen else {},
        )

    @cached_property
    def _layers(self) -> Layers:
        nodes = self._values
        if self._count < len(nodes) and nodes.nbytes > MEMORY_FLOOR:  # too large to copy
            parts = (self._points(block).astype(np.float32) for block in self._blocks(self._count))
            nodes = np.vstack(list(parts))
        elif self._count < len(nodes):
            nodes = nodes[self._firsts]
        return self._layers_of(nodes, self._device)

    def _layers_of(self, nodes: Array, device: str | None = None) -> Layers:
        origin = cluster_means(nodes, np.zeros(len(nodes), np.int32))[0] if self._is_wide else None
        return Layers(nodes, origin, self._seed, device)

    @cached_property
    def _projection(self) -> Projection:
        """To the leading components, in units of their size."""
        some = self._take(self._sample(_FITTED_ROWS))
        width = min(int(np.clip(len(some) // _ROWS_PER_COMPONENT, *_COMPONENTS)), *some.shape)
        found = principal_components(some, width).projection
        scale = float(np.abs(found.transform(some[:_JUDGED_ROWS])).max())
        return Projection(found.mean, found.axes, scale or 1)

    def _sample(self, size: int) -> Array:
        return np.random.default_rng(self._seed).permutation(self._count)[:size]

    def _take(self, nodes: Array | slice) -> Array:
        return gathered(self._values, self._firsts[nodes])

    def _points(self, nodes: Array | slice) -> Floats:
        return self._projection.transform(self._take(nodes))

    def _blocks(self, count: int) -> list[slice]:
        step = _BLOCK_VALUES // max(self._rows.columns, _COMPONENTS[1]) + 1
        return [slice(first, first + step) for first in range(0, count, step)]

    def _means(self, labels: Labels) -> Floats:
        """The mean for each label of the distinct rows."""
        of_row = np.full(self._rows.count, NOISE, np.int32)
        of_row[self._firsts] = labels
        return cluster_means(self._values, of_row)

    def _partitions(self, k: int | None) -> list[Labels]:
        """The distinct rows' labels in each answer."""
        if k == 1 or (k is None and not self.has_groups):
            return [np.zeros(self._count, np.int32)]
        if k is not None:
            return [self._cut(k) if k < self._count else np.arange(self._count, dtype=np.int32)]
        best, *others = map(self._layers.labels, self._layers.chosen)
        if self.are_plain and (coarser := self._joined(best)):
            others = [*coarser, *(other for other in others if other.max() > best.max())]
        return [best, *others]

    def _joined(self, labels: Labels) -> list[Labels]:
        """Communities of the clusters' means, if any: no resolution joins what no link does."""
        means = self._means(labels)
        layers = self._layers_of(means)
        joined = [layers.labels(layer)[labels] for layer in layers.chosen[:1]]
        return [coarser for coarser in joined if 0 < coarser.max() < labels.max() / 2]

    def _cut(self, k: int) -> Labels:
        """K-means on rows smoothed over the graph, unless a layer has k far cleaner communities."""
        layers, number = self._layers, self._layers.with_about(k)
        cut = self._smoothed_kmeans(k)
        settled, layer = layers.settled(cut, number), layers.labels(number)
        cut = settled if settled.max() + 1 == k else cut
        if layer.max() + 1 != k:
            return cut
        is_cleaner = layers.graph.leaks(layer).mean() < _CLEANER * layers.graph.leaks(cut).mean()
        return layer if is_cleaner else cut

    def _smoothed_kmeans(self, k: int) -> Labels:
        """It moves whole grains, if there are enough of them."""
        graph, grains = self._layers.ladder.graph, self._layers.ladder.grains
        if graph.count < _GRAINS_PER_CLUSTER * k:
            graph, grains = self._layers.graph, np.arange(self._count, dtype=np.int32)
        means = self._projection.transform(self._means(grains))
        # A trace of each point stays, so that no two become one.
        points = graph.smoothed(means, _SMOOTHINGS) + 1e-4 * means
        rows = LocalRows(unit_length(points) if self._is_wide else points, np.bincount(grains))
        fit = fit_kmeans(rows, k, np.random.default_rng(self._seed), runs=_RUNS)
        return renumbered(fit.labels)[grains]

    def _model(self, labels: Labels) -> Model:
        if not (k := labels.max() + 1) > 1:
            return Model.of(Centres(np.zeros((1, self._rows.columns))))
        ladder = self._layers.ladder
        finer = ladder.layers[self._layers.with_about(_PIECES * k)][ladder.grains]
        some = sample_of_clusters(labels, _FITTED_ROWS)
        some = np.union1d(some, np.unique(labels, return_index=True)[1])
        return Model.of(fit_pieces(self._points(some), labels[some], finer[some]), self._projection)

    def _verdict(self, labels: Labels) -> Verdict:
        if not labels.any() or not self.has_groups:
            return "none"
        return "separated" if self._layers.graph.leaks(labels).max() < _SEPARATED else "overlapping"


def _reason(asked: int | None, k: int, verdict: Verdict) -> str:
    if asked:
        how = f"A graph of nearest neighbours was cut with k={asked}, as asked."
        if k < asked:
            return f"{how} Only {k} got any rows, as too few rows differ."
        return f"{how} {_VERDICTS[verdict]}" if k > 1 else how
    how = "These communities in a graph of nearest neighbours change little with the resolution."
    return f"{how} {_VERDICTS[verdict]}" if k > 1 else _ONE_CLOUD
