"""Finds groups with no parameters: families of methods propose them, and judges choose."""

from dataclasses import replace

import numpy as np

from covey._cached import cached_property
from covey._types import Floats
from covey.choose.classifier import fit_classifier
from covey.choose.families import Families
from covey.choose.far import SMALL
from covey.choose.judges import Panel, Proposal, least_separation
from covey.choose.pieces import MOST_PIECES
from covey.choose.shapes import Shapes, joined_down
from covey.choose.survey import Survey
from covey.choose.view import FEW_COLUMNS
from covey.model.fit import Fit, Verdict
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres
from covey.model.projection import Projection

ALTERNATIVES = 2
_RUNG_RATIO = 1.25
_ROWS_PER_CLUSTER = 5
# Shares of the links between neighbours that a partition cuts: along gaps, and along valleys.
_CLEAN, _NEARLY_CLEAN = 0.02, 0.1
# In standard deviations. The two halves of a flat strip are 3.46 apart.
_DISTINCT = 4.0
_AGREED = 0.85


class Finder:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._view = survey, survey.view
        self._far = len(survey.far_groups)
        self._most = min(max(survey.view.count // _ROWS_PER_CLUSTER, 2), MOST_PIECES)

    def find(self, k: int | None) -> list[Fit]:
        """The answer and its alternatives, not yet applied to any row. Empty if k cannot be had."""
        if k is None:
            return self._natural
        # Far groups get clusters of their own once the other groups have theirs.
        far = self._far if self._far and k >= self._natural[0].k else 0
        if k - far == 1 and far:
            return self._natural
        if not 1 < k - far <= self._most or (self._survey.is_one_cloud and not far):
            return []
        panel = Panel(self._view, is_k_given=True)
        shapes = self._shapes_of(k, far)
        proposals = [p for p in self._proposals(k - far) if p.k == k - far]
        panel.add([p for p in proposals if not _is_giant_with_crumbs(p)] or proposals)
        if not panel.proposals:
            return []
        panel.add(list(shapes), can_vote=False)
        return self._fits(panel, shapes, far, k)

    @cached_property
    def _natural(self) -> list[Fit]:
        if self._survey.is_one_cloud:
            return [self._one_cloud()]
        panel = Panel(self._view, is_k_given=False)
        tried: set[int] = set()

        def propose(*ks: int) -> bool:
            new = {k for k in ks if 1 < k <= self._most} - tried
            tried.update(new)
            panel.add([proposal for k in sorted(new) for proposal in self._proposals(k)])
            return bool(new)

        propose(*range(2, 9), *(shape.k for shape in list(self._shapes)[:1]))
        panel.add(list(self._shapes), can_vote=False)
        k = 8
        while k < min(_RUNG_RATIO**2 * max(panel.winner().k, panel.likeliest.k), self._most):
            propose(k := min(round(k * _RUNG_RATIO), self._most))
        while propose(*(panel.winner().k + step for step in (-1, 1))):
            pass
        return self._fits(panel, self._shapes, self._far, None)

    @cached_property
    def _families(self) -> Families:
        return Families(self._view)

    def _proposals(self, k: int) -> list[Proposal]:
        proposals = (Proposal(*named) for named in self._families.propose(k).items())
        return [proposal for proposal in proposals if proposal.k > 1]

    @cached_property
    def _shapes(self) -> dict[Proposal, Shapes]:
        """What valleys propose, coarsest first."""
        proposed = {self._proposal_of(shapes): shapes for shapes in self._survey.shapes}
        return {proposal: shapes for proposal, shapes in proposed.items() if proposal.k > 1}

    def _proposal_of(self, shapes: Shapes) -> Proposal:
        labels = shapes.model.predict_complete(self._survey.rows.values[self._survey.viewed])[0]
        return Proposal("valleys", self._survey.without_noise(labels))

    def _shapes_of(self, k: int, far: int) -> dict[Proposal, Shapes]:
        """Those that make k groups, if need be once a few fragments have joined the nearest."""
        fitting = [s for s in self._shapes.values() if k <= s.model.predictor.k <= 2 * k]
        rows = self._survey.rows.values[self._survey.sampled]
        joined = (
            joined_down(s, k, rows) for s in fitting if s.is_parted or s.model.predictor.k == k
        )
        return {p: shapes for shapes in joined if (p := self._proposal_of(shapes)).k == k - far}

    def _fits(
        self, panel: Panel, shapes: dict[Proposal, Shapes], far: int, k: int | None
    ) -> list[Fit]:
        answer, fits = self._answer(panel, shapes), []
        for proposal in (answer, *panel.alternatives(answer, ALTERNATIVES)):
            shape = shapes.get(proposal)
            is_apart = _is_clean(shape) or self._survey.are_separated(proposal.labels)
            if shape:
                model, reason = shape.model, "The groups follow the valleys in the rows' density."
            else:
                model = self._classifier(proposal, far, has_noise=k is None)
                share = panel.support()[panel.proposals.index(proposal)]
                reason = f"Nine ways of clustering agree {share:.0%} with these groups."
            reason += " Gaps lie between them." if is_apart else " Some run into each other."
            fits.append(self._found(model, "separated" if is_apart else "overlapping", reason, far))
        return fits

    def _answer(self, panel: Panel, shapes: dict[Proposal, Shapes]) -> Proposal:
        """The panel's winner, unless it cuts up groups that valleys show or joins distinct ones."""
        answer = winner = panel.winner()
        supports = dict(zip(panel.proposals, panel.support(), strict=True))
        finer = [p for p in (winner, panel.likeliest) if supports[p] > _AGREED]
        for coarsest, shape in list(shapes.items())[:1]:
            is_trusted = shape.is_parted or self._view.numbers.shape[1] <= FEW_COLUMNS
            is_slicing = shape.cut < _NEARLY_CLEAN and not self._is_distinct(winner)
            if (is_trusted and is_slicing) or _is_clean(shape):
                answer, finer = coarsest, [*finer, list(shapes)[-1]]
        scores = dict(zip(panel.proposals, panel.scores(), strict=True))
        finer = [p for p in finer if p.k > answer.k and self._is_distinct(p)]
        return max(finer, key=scores.__getitem__, default=answer)

    def _is_distinct(self, proposal: Proposal) -> bool:
        has_crumb = proposal.sizes.min() < _ROWS_PER_CLUSTER
        return not has_crumb and least_separation(self._view.measured, proposal) > _DISTINCT

    def _one_cloud(self) -> Fit:
        if self._far:
            whole = Proposal("one cloud", np.zeros(self._view.count, int))
            model = self._classifier(whole, self._far, True)
            return self._found(model, "separated", "Most rows form one cloud.", self._far)
        reason = (
            "The rows form one cloud, with no valley and no more shape than its columns give it."
        )
        model = Model.of(Centres(np.zeros((1, self._survey.rows.columns))))
        return self._found(model, "none", reason, 0)

    def _found(self, model: Model, verdict: Verdict, reason: str, far: int) -> Fit:
        if far:
            reason += (
                " Small groups lie far from the rest."
                if far > 1
                else " One lies far from the rest."
            )
        if self._survey.are_repeats:
            reason += " Rows that repeat one another closely counted once."
        method = "density" if isinstance(model.predictor, Anchors) else "gmm"
        fit = Fit(np.zeros(0, np.int32), np.zeros((model.predictor.k, 0)), model)
        return replace(fit, method=method, verdict=verdict, reason=reason)

    def _classifier(self, proposal: Proposal, far: int, has_noise: bool) -> Model:
        survey, view = self._survey, self._view
        width, groups = max(view.count // _ROWS_PER_CLUSTER, 2), survey.far_groups[:far]
        inner = Projection(view.components.mean, view.components.axes[:width])
        projection = view.projection(inner)
        if groups:
            projection = _towards(
                projection, np.array([survey.take(g).mean(axis=0) for g in groups])
            )
        exact = projection.transform(survey.take(np.hstack([survey.viewed, *groups])))
        points = exact.copy()
        points[: view.count, : len(inner.axes)] = inner.transform(view.clipped)
        sizes = list(map(len, groups))
        labels = np.append(proposal.labels, proposal.k + np.repeat(np.arange(far), sizes))
        mixture = fit_classifier(points, exact, labels, has_noise, view.rng)
        return Model.of(mixture, survey.restored(projection))


def _is_clean(shapes: Shapes | None) -> bool:
    return shapes is not None and shapes.is_parted and shapes.cut < _CLEAN


def _is_giant_with_crumbs(proposal: Proposal) -> bool:
    shares = proposal.sizes / proposal.sizes.sum()
    return bool(shares.min() < SMALL and shares.max() > 1 - SMALL * (proposal.k + 1))


def _towards(projection: Projection, targets: Floats) -> Projection:
    """With more axes, if it takes them to reach these points."""
    offsets = targets - projection.mean
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
    _, lengths, axes = np.linalg.svd(offsets - offsets @ projection.axes.T @ projection.axes, False)
    more = np.vstack([projection.axes, axes[lengths > 0.1]])
    return Projection(projection.mean, more, projection.scale)
