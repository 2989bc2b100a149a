"""Plans escapes from local optima: merge two clusters, and split a third with the freed centre."""

from typing import NamedTuple

import numpy as np

from covey import _core
from covey._cached import cached_property
from covey._types import Floats, Mask
from covey.rows.protocols import Partition, Totals

# A histogram reaches this many standard deviations each way; rows beyond fall in its end bins.
_SPAN = 3.5
# Lloyd's steps after a swap win back part of its cost, but not this many times its gain. The
# second is for cutting one of the very clusters that merge.
_HOPELESS, _HOPELESS_WITHIN = 3.0, 1.2
_SHORTLIST = 4
# A row is remote if it lies this many principal deviations beyond its cluster's radius.
_REMOTE = 3.0
# A cluster is studied again once its scatter has changed by this share, and as if it were new once
# its mean has moved by this share of its radius.
_CHANGED, _MOVED = 0.02, 0.25
_NO_PULL, _LEAST_WEIGHT = 1e-100, 5e-324


class Swap(NamedTuple):
    keep: int
    free: int
    split: int


class SwapPlanner:
    """Knows each cluster's cheapest merge and best cut, and restudies only those that changed."""

    def __init__(self, partition: Partition, shape: tuple[int, int], rng: np.random.Generator):
        clusters, columns = shape
        self._partition, self._rng = partition, rng
        self._power_steps = 0 if columns == 1 else 2 if columns <= 4 else 3
        self._axes = np.zeros(shape)
        self._gains = np.zeros(clusters)
        self._halves = np.zeros((clusters, 2, columns))  # from the mean to each half's mean
        self._studied_scatters = np.full(clusters, np.inf)
        self._studied_means = np.full(shape, np.inf)
        self._tried: set[Swap] = set()

    @cached_property
    def _noise(self) -> Floats:
        return _unit(self._rng.random(self._axes.shape) - 0.5)

    def study(self, totals: Totals) -> None:
        """Take stock of the partition, which must currently have these totals."""
        self._partners, self._costs = _core.cheapest_merges(
            _core.Matrix(totals.means, totals.weights)
        )
        # No cut gains more than the whole scatter, so clusters that stand well apart need no look.
        is_promising = _HOPELESS * totals.scatters > self._costs.min()
        self._gains[~is_promising], self._studied_scatters[~is_promising] = 0, np.inf
        self._study_cuts(totals, is_promising)

    def _study_cuts(self, totals: Totals, wanted: Mask) -> None:
        self._totals = totals
        changes = np.abs(totals.scatters - self._studied_scatters)
        changed = wanted & (changes > _CHANGED * totals.scatters)
        if not changed.any():
            return
        variances = totals.scatters / totals.weights
        radii = np.sqrt(variances)
        new = changed & (_lengths(totals.means - self._studied_means) >= _MOVED * radii)
        self._studied_scatters[changed] = totals.scatters[changed]
        self._studied_means[new] = totals.means[new]
        # The noise gives power iteration some of the new principal axis, whatever the old one was.
        self._axes[changed] = _unit(self._axes[changed] + 0.5 * self._noise[changed])
        steps = self._power_steps if new.any() else min(self._power_steps, 1)
        scales = np.where(totals.scatters > 0, totals.scatters, np.inf)[:, None]
        for steps_left in range(steps, 0, -1):
            chosen = new if steps_left > 1 else changed
            pulls = self._partition.profile(chosen, totals.means, self._axes, radii)[0]
            if steps_left == 1:
                variances = np.einsum("kd,kd->k", pulls, self._axes) / totals.weights
            # No pull exceeds its cluster's scatter, so these can be squared in any units.
            pulls = pulls / scales
            lengths = _lengths(pulls)[:, None]
            np.divide(pulls, lengths, out=self._axes, where=lengths > _NO_PULL)
        deviations = np.sqrt(np.abs(variances))
        # The last axis but one understates the spread; the whole scatter overstates it.
        self._gains[changed] = 0
        self._consider(changed, self._axes, _SPAN * np.sqrt(radii * deviations))

        # A few distant rows hardly turn the principal axis, so look towards the farthest too.
        points, squares = self._partition.farthest_rows(changed)
        remote = np.sqrt(squares) > radii + _REMOTE * deviations
        if remote.any() and (remote := remote & (points != totals.means).any(axis=1)).any():
            towards = np.zeros_like(points)
            offsets = points[remote] - totals.means[remote]
            towards[remote] = _unit(offsets / np.abs(offsets).max(axis=1, keepdims=True))
            self._consider(remote, towards, np.sqrt(squares))

    def _consider(self, chosen: Mask, axes: Floats, spans: Floats) -> None:
        """Keep each chosen cluster's best cut across its axis, if it has none better."""
        histograms = self._partition.profile(chosen, self._totals.means, axes, spans)[1]
        gains, positions = _best_cuts(histograms[chosen])
        better = gains >= self._gains[chosen]
        which = np.flatnonzero(chosen)[better]
        self._gains[which] = gains[better]
        self._halves[which] = positions[better, :, None] * axes[which, None]

    def next_swaps(self) -> list[Swap]:
        """All the untried swaps that are sure to pay, or else the likeliest one, if any may."""
        order = self._costs.argsort(kind="stable")
        partners = self._partners[order]
        once = (order < partners) | (self._partners[partners] != order)
        merges = list(zip(order[once].tolist(), partners[once].tolist(), strict=True))
        splits = (-self._gains).argsort(kind="stable").tolist()
        swaps = self._sure_swaps(merges, splits) or self._likeliest_swap(merges, splits)
        self._tried.update(swaps)
        return swaps

    def centres_after(self, swaps: list[Swap]) -> Floats:
        weights, means = self._totals.weights, self._totals.means
        centres = means.copy()
        for keep, free, split in swaps:
            share = weights[free] / (weights[keep] + weights[free])
            centres[keep] += share * (means[free] - means[keep])
            halves = self._halves[split]
            if split in (keep, free):  # the merged cluster gives up the smaller, more distant half
                centres[free] = means[split] + halves[np.square(halves).sum(axis=1).argmax()]
            else:
                centres[split], centres[free] = means[split] + halves
        return centres

    def centres_with_one_more(self, totals: Totals) -> Floats:
        """The centres after the best cut alone. The partition must currently have these totals."""
        self._study_cuts(totals, totals.weights > 0)
        means, split = totals.means, self._gains.argmax()
        return np.vstack([np.delete(means, split, axis=0), means[split] + self._halves[split]])

    def _sure_swaps(self, merges: list[tuple[int, int]], splits: list[int]) -> list[Swap]:
        swaps: list[Swap] = []
        used: set[int] = set()
        for keep, free in merges:
            if keep in used or free in used:
                continue
            split = next((j for j in splits if j not in used and j not in (keep, free)), None)
            if split is None or self._gains[split] <= self._costs[keep] * (1 + 1e-6):
                break
            swaps.append(Swap(keep, free, split))
            used.update(swaps[-1])
        return [] if self._tried.issuperset(swaps) else swaps

    def _likeliest_swap(self, merges: list[tuple[int, int]], splits: list[int]) -> list[Swap]:
        costs, gains = self._costs.tolist(), self._gains.tolist()
        options = [
            Swap(keep, free, split)
            for keep, free in merges[:_SHORTLIST]
            for split in splits[:_SHORTLIST]
            if costs[keep]
            < (_HOPELESS_WITHIN if split in (keep, free) else _HOPELESS) * gains[split]
        ]
        options = [swap for swap in options if swap not in self._tried]
        options.sort(key=lambda swap: costs[swap.keep] - gains[swap.split])
        return options[:1]


def _unit(vectors: Floats) -> Floats:
    return vectors / _lengths(vectors)[:, None]


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("kd,kd->k", vectors, vectors))


def _best_cuts(histograms: Floats) -> tuple[Floats, Floats]:
    """The inertia saved by each histogram's best cut, and the mean position on either side."""
    below = histograms[:, :-1].cumsum(axis=1)
    above = histograms[:, :0:-1].cumsum(axis=1)[:, ::-1]
    weights, sums = np.array([below, above]).transpose(3, 0, 1, 2)
    means = sums / np.maximum(weights, _LEAST_WEIGHT)
    gains = weights[0] * weights[1] / (weights[0] + weights[1]) * np.square(means[1] - means[0])
    each, best = np.arange(len(gains)), gains.argmax(axis=1)
    return gains[each, best], means[:, each, best].T
