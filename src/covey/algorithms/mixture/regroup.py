"""Escapes a local optimum: split components, let EM sort them out, and merge the cheapest again."""

import numpy as np

from covey._types import Array, Floats
from covey.algorithms.mixture.model import Mixture, per_component
from covey.algorithms.mixture.summary import Summary
from covey.rows.homes import on_host

_MOST_SPLITS = 12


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
        axis = rng.standard_normal(offsets.shape[1])
        for _ in range(3):
            axis = (weights * (offsets @ axis)) @ offsets
            axis /= np.abs(axis).max() or 1
        side = offsets @ axis > 0
        if side.any() and not side.all():
            labels[members[side]] = new
            new += 1
    return labels


def merged_down(mixture: Mixture, components: int) -> Mixture:
    """Merges pairs, each time the one whose merging loses least likelihood."""
    tied = mixture.kind == "tied"
    weights, means = np.maximum(mixture.weights, 1e-300), mixture.means.copy()
    covariances = mixture.covariances.repeat(len(weights) if tied else 1, axis=0)
    alive = list(range(len(weights)))

    def joined(a: int, others: Array) -> tuple[Floats, Floats, Floats]:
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

    def price(a: int, others: Array) -> None:
        totals, _, spreads = joined(a, others)
        costs[a, others] = costs[others, a] = entropies(totals, spreads) - own[a] - own[others]

    for a in alive[1:]:
        price(a, np.arange(a))
    while len(alive) > components:
        a, b = divmod(int(costs.argmin()), len(costs))
        costs[b] = costs[:, b] = np.inf
        (weights[a],), (means[a],), (covariances[a],) = joined(a, np.array([b]))
        own[a] = entropies(weights[[a]], covariances[[a]])[0]
        alive.remove(b)
        price(a, np.array([other for other in alive if other != a]))
    merged = Mixture(mixture.kind, weights[alive], means[alive], covariances[alive])
    return Mixture(merged.kind, merged.weights, merged.means, merged.pooled) if tied else merged
