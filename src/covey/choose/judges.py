"""Chooses among proposed partitions: by their agreement, their balance and their likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from covey import _core
from covey._types import Array, Floats
from covey.algorithms.trials import without_unused
from covey.choose.view import View

LEAST_CLUSTER = 5  # rows of the view
# What each judge counts for, beside the agreement of the other families, which counts for 1.
_BALANCE, _CROWDING, _TIED_FIT, _FULL_FIT = 0.18, 1.5, 0.2, 0.3
_DOUBT = 0.1  # a score this much under the best has 1/e of its say
_DIFFERENT = 0.7  # the most that an alternative agrees with an answer before it
_RIDGE = 1e-4  # of each column's variance, added to that within clusters


@dataclass(eq=False)
class Proposal:
    family: str
    labels: Array  # from 0 up, with none unused

    def __post_init__(self) -> None:
        self.labels, self.sizes = without_unused(self.labels)
        self.k = len(self.sizes)


class Panel:
    """The proposals so far. Those of the `voters`, the families, are what agreement is with.

    A proposal's `support` is its mean agreement with the nearest that each other family has, at any
    k. Its standing is its agreement with those that score well, which is surer than its own score.
    """

    def __init__(self, view: View, is_k_given: bool) -> None:
        self._view, self._is_k_given = view, is_k_given
        self.proposals: list[Proposal] = []
        self._voters: set[str] = set()
        nothing: Floats = np.zeros(0)
        self._fits = self.support = self.scores = self.standings = nothing
        self._agreement = np.zeros((0, 0))  # the adjusted Rand index of every two

    def add(self, proposals: list[Proposal], can_vote: bool = True) -> None:
        if not proposals:
            return
        old = len(self.proposals)
        self.proposals += proposals
        self._voters |= {proposal.family for proposal in proposals if can_vote}
        self._fits = np.append(self._fits, icls(self._view.measured, proposals, False))
        new = _adjusted_rand(self.proposals, len(proposals))
        self._agreement = np.vstack([np.hstack([self._agreement, new.T[:old]]), new])
        self.support = self._support()
        self.scores = self._scores()
        self.standings = self._agreement @ np.exp(self.scores / _DOUBT)

    @property
    def likeliest(self) -> Proposal:
        return self.proposals[int(self._fits.argmax())]

    @property
    def likeliest_of_any_shape(self) -> Proposal:
        return self.proposals[int(icls(self._view.measured, self.proposals, True).argmax())]

    def _support(self) -> Floats:
        families = np.array([proposal.family for proposal in self.proposals])
        is_own = families[:, None] == sorted(self._voters)
        nearest = np.array([self._agreement[own].max(axis=0) for own in is_own.T]).T
        return (nearest * ~is_own).sum(axis=1) / (~is_own).sum(axis=1).clip(1)

    def _scores(self) -> Floats:
        scores = self.support + _TIED_FIT * _shortfall(self._fits)
        if self._is_k_given:
            return scores + _FULL_FIT * _shortfall(icls(self._view.main, self.proposals, True))
        sizes, starts = _sizes(self.proposals)
        crowding = np.diff(starts, append=len(sizes)) / self._view.count
        balance = np.log(np.minimum.reduceat(sizes, starts) * crowding)
        return scores + _BALANCE * balance - _CROWDING * crowding

    def winner(self) -> Proposal:
        return self.proposals[int(self.standings.argmax())]

    def alternatives(self, answer: Proposal, count: int) -> list[Proposal]:
        """Those that best stand for the plausible proposals that the answer is unlike."""
        ks = np.array([proposal.k for proposal in self.proposals])
        says = np.exp(self.scores / (3 * _DOUBT)) / ks**3  # fine partitions are many, and alike
        covered = self._agreement[self.proposals.index(answer)]
        found: list[Proposal] = []
        while len(found) < count and (covered < _DIFFERENT).any():
            gains = np.maximum(self._agreement, covered) @ says
            best = int(np.where(covered < _DIFFERENT, gains, -np.inf).argmax())
            found.append(self.proposals[best])
            covered = np.maximum(covered, self._agreement[best])
        return found


def _shortfall(fits: Floats) -> Floats:
    """From 0 for the best, down to -1."""
    return np.maximum((fits - fits.max()) / (abs(fits.max()) + 0.05), -1)


def _sizes(proposals: list[Proposal]) -> tuple[Array, Array]:
    """The sizes of all the proposals' clusters, and where each proposal's start."""
    starts = np.cumsum([0, *(proposal.k for proposal in proposals[:-1])])
    return np.concatenate([proposal.sizes for proposal in proposals]), starts


def _adjusted_rand(proposals: list[Proposal], count: int) -> Floats:
    """Between each of the last `count` proposals and each of all."""
    labels, (sizes, starts) = np.array([p.labels for p in proposals]), _sizes(proposals)
    within = np.add.reduceat(sizes * (sizes - 1.0), starts)
    own = within[-count:, None]
    chance = own * within / (labels.shape[1] * (labels.shape[1] - 1))
    both = _core.count_shared_pairs(labels, count)
    return (both - chance) / np.maximum((own + within) / 2 - chance, 1e-9)


def _cluster_sums(values: Floats, proposals: list[Proposal], starts: Array) -> Floats:
    """The rows' values summed over each cluster of each proposal."""
    places = (np.array([proposal.labels for proposal in proposals]).T + starts).ravel()
    ends = np.arange(0, len(places) + 1, len(proposals))
    return sparse.csc_array((np.ones(len(places)), places, ends)) @ values


def _squares(rows: Floats) -> Floats:
    return rows[:, :, None] * rows[:, None]


def icls(points: Floats, proposals: list[Proposal], is_full: bool) -> Floats:
    """For each proposal, per row, the gain in ICL over one Gaussian, if its clusters are Gaussians.

    The points are principal components.
    """
    (count, width), (sizes, starts) = points.shape, _sizes(proposals)
    ks, shares = np.diff(starts, append=len(sizes)), sizes / count
    points = points - points.mean(axis=0)
    whole = points.T @ points / count
    # Beside the ridge, these differences lose nothing to rounding.
    between = _squares(_cluster_sums(points, proposals, starts) / np.sqrt(sizes)[:, None])
    pooled = whole + np.diag(_RIDGE * whole.diagonal()) - np.add.reduceat(between, starts) / count
    volumes, parameters = np.linalg.slogdet(pooled)[1], width + 1.0
    if is_full:  # as in `try_mixtures`, each covariance borrows from the pooled one
        sums = _cluster_sums(_squares(points).reshape(count, -1), proposals, starts)
        shapes = sums.reshape(between.shape) - between + (width + 2) * pooled.repeat(ks, axis=0)
        each = np.linalg.slogdet(shapes)[1] - width * np.log(sizes + width + 2)
        volumes, parameters = np.add.reduceat(shares * each, starts), parameters * (1 + width / 2)
    prices = (ks - 1) * parameters * math.log(count) / count
    entropies = -np.add.reduceat(shares * np.log(shares), starts)
    return (np.log(whole.diagonal()).sum() - volumes - prices) / 2 - entropies


def least_separation(points: Floats, proposal: Proposal) -> float:
    """How many of their own deviations lie between the nearest two clusters, on their best axis."""
    (count, width), k, sizes = points.shape, proposal.k, proposal.sizes
    flags = np.eye(k)[proposal.labels].T
    means = flags @ points / sizes[:, None]
    offsets = points - means[proposal.labels]
    pooled = offsets.T @ offsets / count + np.diag(_RIDGE * points.var(axis=0))
    axes = np.linalg.solve(pooled, means.T)
    products = means @ axes
    gaps = products.diagonal()[:, None] + products.diagonal() - 2 * products
    along = offsets @ axes
    along -= along[np.arange(count), proposal.labels][:, None]
    variances = (flags @ np.square(along) + 2 * gaps) / (sizes[:, None] + 2)
    deviations = np.sqrt(variances.clip(1e-300))
    squares = np.square(2 * gaps / (deviations + deviations.T))
    # An axis that is fitted to few rows in many columns parts them too well.
    squares *= max(count - k - width, 0) / count
    squares -= 2 * width * np.add.outer(1 / sizes, 1 / sizes)
    return math.sqrt(max(squares[~np.eye(k, dtype=bool)].min(initial=np.inf), 0))
