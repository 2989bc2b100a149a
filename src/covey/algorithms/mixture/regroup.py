"""Escapes a local optimum: split components, let EM sort them out, and merge the cheapest again."""

import math

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.mixture.model import Mixture, per_component
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_MOST_SPLITS = 12
_VALUES_AT_ONCE = 2**15


def longest_axis(offsets: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """Roughly the unit direction in which centred rows spread most."""
    axis: Floats = rng.standard_normal(offsets.shape[1:])
    for _ in range(3):
        axis = (weights * (offsets @ axis)) @ offsets
        axis /= math.hypot(*axis.tolist()) or 1
    return axis


def split_labels(summary: Summary, mixture: Mixture, rng: np.random.Generator) -> Array:
    """The mixture's partition, with clusters cut in two across their longest axis."""
    labels = on_host(summary.rows.likeliest(mixture.gaussians)[0])
    components = new = len(mixture.weights)
    # Every cluster may be chosen, but heavy ones more often.
    keys = mixture.weights / rng.exponential(size=components)
    for j in np.argsort(-keys)[:_MOST_SPLITS]:
        members = np.flatnonzero(labels == j)
        if len(members) < 4:
            continue
        weights, points = summary.weights[members], summary.standardised[members]
        offsets = points - weights @ points / weights.sum()
        side = offsets @ longest_axis(offsets, weights, rng) > 0
        if side.any() and not side.all():
            labels[members[side]] = new
            new += 1
    return labels


def merged(mixture: Mixture) -> Mixture:
    """The one Gaussian with the mixture's mean and covariance."""
    offsets = mixture.means - (mean := mixture.weights @ mixture.means)
    if mixture.covariances.ndim == 3:
        between: Floats = (offsets.T * mixture.weights) @ offsets
    else:
        between = mixture.weights @ np.square(offsets)
    spread = mixture.pooled + (between.mean() if mixture.kind == "spherical" else between)
    return Mixture(mixture.kind, np.ones(1), mean[None], spread)


def merged_down(mixture: Mixture, components: int) -> Mixture:
    """Merges pairs, each time the one whose merging loses least likelihood."""
    tied = mixture.kind == "tied"
    weights, means = np.maximum(mixture.weights, 1e-300), mixture.means.copy()
    covariances = mixture.covariances.repeat(len(weights) if tied else 1, axis=0)
    alive = list(range(len(weights)))

    def joined(a: int | Array, others: Array) -> tuple[Floats, Floats, Floats]:
        totals = weights[a] + weights[others]
        shares, offsets = weights[others] / totals, means[others] - means[a]
        between = offsets[:, :, None] * offsets[:, None] if covariances.ndim == 3 else offsets**2
        if mixture.kind == "spherical":
            between[:] = between.mean(axis=1, keepdims=True)
        share = per_component(shares, covariances)
        spread = (1 - share) * (covariances[a] + share * between) + share * covariances[others]
        return totals, means[a] + shares[:, None] * offsets, spread

    def entropies(weights: Floats, spreads: Floats) -> Floats:
        if spreads.ndim == 3:
            volumes = np.linalg.slogdet(spreads)[1]
        else:
            volumes = np.log(np.maximum(spreads, 1e-300)).sum(axis=1)
        return weights * np.maximum(volumes, -1e6) / 2  # finite even if singular

    own = entropies(weights, covariances)
    costs = np.full((len(weights), len(weights)), np.inf)

    def price(a: int | Array, others: Array) -> None:
        totals, _, spreads = joined(a, others)
        costs[a, others] = costs[others, a] = entropies(totals, spreads) - own[a] - own[others]

    pairs = np.array(np.nonzero(np.tri(len(weights), k=-1)))
    at_once = max(_VALUES_AT_ONCE // covariances[0].size, 1)
    for first in range(0, pairs.shape[1], at_once):
        price(*pairs[:, first : first + at_once])
    while len(alive) > components:
        a, b = divmod(int(costs.argmin()), len(costs))
        own[a] += own[b] + costs[a, b]
        costs[b] = costs[:, b] = np.inf
        (weights[a],), (means[a],), (covariances[a],) = joined(a, np.array([b]))
        alive.remove(b)
        if len(alive) > components:
            price(a, np.array([other for other in alive if other != a]))
    left = Mixture(mixture.kind, weights[alive], means[alive], covariances[alive])
    return Mixture(left.kind, left.weights, left.means, left.pooled) if tied else left
