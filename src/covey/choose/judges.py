"""Chooses among proposed partitions: by their agreement, their balance and their likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from covey._types import Array, Floats
from covey.choose.view import View

LEAST_CLUSTER = 5  # rows of the view
# What each judge counts for, beside the agreement of the other families, which counts for 1.
_BALANCE, _CROWDING, _TIED_FIT, _FULL_FIT = 0.18, 1.5, 0.2, 0.3
_DOUBT = 0.1  # a score this much under the best has 1/e of its say
_DIFFERENT = 0.7  # the most that an alternative agrees with an answer before it


@dataclass(eq=False)
class Proposal:
    family: str
    labels: Array  # from 0 up, with none unused

    def __post_init__(self) -> None:
        _, self.labels, self.sizes = np.unique(self.labels, return_inverse=True, return_counts=True)
        self.k = len(self.sizes)


class Panel:
    """The proposals so far. Those of the `voters`, the families, are what agreement is with."""

    def __init__(self, view: View, is_k_given: bool) -> None:
        self._view, self._is_k_given = view, is_k_given
        self.proposals: list[Proposal] = []
        self._voters: set[str] = set()
        self._fits: list[float] = []
        self._agreement = np.zeros((0, 0))  # the adjusted Rand index of every two

    def add(self, proposals: list[Proposal], can_vote: bool = True) -> None:
        if not proposals:
            return
        self.proposals += proposals
        self._voters |= {proposal.family for proposal in proposals if can_vote}
        self._fits += [icl(self._view.measured, proposal, False) for proposal in proposals]
        new = _adjusted_rand(proposals, self.proposals)
        self._agreement = np.pad(self._agreement, (0, len(new)))
        self._agreement[-len(new) :], self._agreement[:, -len(new) :] = new, new.T

    @property
    def likeliest(self) -> Proposal:
        return self.proposals[int(np.argmax(self._fits))]

    @property
    def likeliest_of_any_shape(self) -> Proposal:
        return max(self.proposals, key=lambda proposal: icl(self._view.measured, proposal, True))

    def support(self) -> Floats:
        """Each proposal's mean agreement with the nearest that each other family has, at any k."""
        families = np.array([proposal.family for proposal in self.proposals])
        is_own = families[:, None] == sorted(self._voters)
        nearest = np.column_stack([self._agreement[:, own].max(axis=1) for own in is_own.T])
        return (nearest * ~is_own).sum(axis=1) / (~is_own).sum(axis=1).clip(1)

    def scores(self) -> Floats:
        scores = self.support() + _TIED_FIT * _shortfall(self._fits)
        if self._is_k_given:
            fits = [icl(self._view.main, proposal, True) for proposal in self.proposals]
            return scores + _FULL_FIT * _shortfall(fits)
        balance = np.log([p.sizes.min() / p.sizes.mean() for p in self.proposals])
        crowding = np.array([p.k for p in self.proposals]) / self._view.count
        return scores + _BALANCE * balance - _CROWDING * crowding

    def standings(self) -> Floats:
        """Each proposal's agreement with those that score well: surer than its own score."""
        return self._agreement @ np.exp(self.scores() / _DOUBT)

    def winner(self) -> Proposal:
        return self.proposals[int(self.standings().argmax())]

    def alternatives(self, answer: Proposal, count: int) -> list[Proposal]:
        """Those that best stand for the plausible proposals that the answer is unlike."""
        ks = np.array([proposal.k for proposal in self.proposals])
        says = np.exp(self.scores() / (3 * _DOUBT)) / ks**3  # fine partitions are many, and alike
        covered = self._agreement[self.proposals.index(answer)]
        found: list[Proposal] = []
        while len(found) < count and (covered < _DIFFERENT).any():
            gains = np.maximum(self._agreement, covered) @ says
            best = int(np.where(covered < _DIFFERENT, gains, -np.inf).argmax())
            found.append(self.proposals[best])
            covered = np.maximum(covered, self._agreement[best])
        return found


def _shortfall(fits: list[float]) -> Floats:
    """From 0 for the best, down to -1."""
    return np.maximum((np.array(fits) - max(fits)) / (abs(max(fits)) + 0.05), -1)


def _members(proposals: list[Proposal]) -> tuple[Array, Array]:
    """Each row's cluster in each proposal, numbered straight through, and where each one starts."""
    ends = np.cumsum([0, *(proposal.k for proposal in proposals)])
    return np.column_stack([p.labels for p in proposals]) + ends[:-1], ends


def _adjusted_rand(some: list[Proposal], others: list[Proposal]) -> Floats:
    (places, ends), found = _members(others), []
    pairs = len(places) * (len(places) - 1)
    within = np.array([other.sizes @ (other.sizes - 1) for other in others])
    for proposal in some:
        cells = (proposal.labels[:, None] * ends[-1] + places).ravel()
        shared = np.bincount(cells, minlength=proposal.k * ends[-1]).reshape(proposal.k, -1)
        both = np.add.reduceat((shared * (shared - 1)).sum(axis=0), ends[:-1])
        own = proposal.sizes @ (proposal.sizes - 1)
        chance = own * within / pairs
        found.append((both - chance) / np.maximum((own + within) / 2 - chance, 1e-9))
    return np.array(found)


def _offsets(points: Floats, proposal: Proposal) -> tuple[Floats, Floats, Floats]:
    """The clusters' means, each row less its own, and the pooled covariance."""
    count = len(points)
    flags = sparse.csc_array((np.ones(count), proposal.labels, np.arange(count + 1)))
    means = flags @ points / proposal.sizes[:, None]
    offsets = points - means[proposal.labels]
    return means, offsets, offsets.T @ offsets / count + np.diag(1e-4 * points.var(axis=0))


def icl(points: Floats, proposal: Proposal, is_full: bool) -> float:
    """Per row, the gain in ICL over one Gaussian, if the clusters are Gaussians too."""
    (count, width), shares = points.shape, proposal.sizes / len(points)
    _, offsets, pooled = _offsets(points, proposal)
    volume, parameters = np.linalg.slogdet(pooled)[1], width + 1.0
    if is_full:  # as in `fit_gaussians`, each covariance borrows from the pooled one
        parts = (offsets[proposal.labels == label] for label in range(proposal.k))
        shapes = [(p.T @ p + (width + 2) * pooled) / (len(p) + width + 2) for p in parts]
        volume, parameters = shares @ np.linalg.slogdet(shapes)[1], parameters * (1 + width / 2)
    whole = np.log(points.var(axis=0)).sum()  # the points are principal components
    price = (proposal.k - 1) * parameters * math.log(count) / count
    return float((whole - volume - price) / 2 + shares @ np.log(shares))


def least_separation(points: Floats, proposal: Proposal) -> float:
    """How many of their own deviations lie between the nearest two clusters, on their best axis."""
    (count, width), k, sizes = points.shape, proposal.k, proposal.sizes
    means, offsets, pooled = _offsets(points, proposal)
    axes = np.linalg.solve(pooled, means.T)
    products = means @ axes
    gaps = products.diagonal()[:, None] + products.diagonal() - 2 * products
    along = offsets @ axes
    along -= along[np.arange(count), proposal.labels][:, None]
    variances = (np.eye(k)[proposal.labels].T @ np.square(along) + 2 * gaps) / (sizes[:, None] + 2)
    deviations = np.sqrt(variances.clip(1e-300))
    squares = np.square(2 * gaps / (deviations + deviations.T))
    # An axis that is fitted to few rows in many columns parts them too well.
    squares *= max(count - k - width, 0) / count
    squares -= 2 * width * np.add.outer(1 / sizes, 1 / sizes)
    return math.sqrt(max(squares[~np.eye(k, dtype=bool)].min(initial=np.inf), 0))
