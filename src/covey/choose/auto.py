"""Finds groups with no parameters: families of methods propose them, and judges choose."""

from dataclasses import replace
from functools import cache

import numpy as np

from covey._cached import cached_property
from covey.choose.classifier import classifier
from covey.choose.decide import decide, is_distinct
from covey.choose.families import Families
from covey.choose.far import SMALL
from covey.choose.judges import LEAST_CLUSTER, Panel, Proposal, icls
from covey.choose.pieces import MOST_PIECES
from covey.choose.shapes import Shapes, joined_down
from covey.choose.survey import Survey
from covey.model.fit import Fit, Verdict, best_by_k
from covey.model.model import Model
from covey.model.predictors import Anchors, Centres

ALTERNATIVES = 2
_FIRST_RUNGS, _RUNG_RATIO = 8, 1.25
_LIKELY = _FIRST_RUNGS + 2  # the most clusters that the likelihood alone is followed to


class Finder:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._view = survey, survey.view
        self._far = len(survey.far_groups)
        self._most = min(max(survey.view.count // LEAST_CLUSTER, 2), MOST_PIECES)

    def find(self, k: int | None) -> list[Fit]:
        """The answer and its alternatives, not yet applied to any row. Empty if k cannot be had."""
        if k is None:
            return self._natural
        if k == self._natural[0].k:
            return self._natural[:1]
        # Far groups get clusters of their own once the other groups have theirs.
        far = self._far if k > self._natural[0].k else 0
        if not 1 < k - far <= self._most or (self._survey.is_one_cloud and not far):
            return []
        panel = Panel(self._view, is_k_given=True)
        shapes = self._shapes_of(k, far)
        proposals = [p for p in self._proposals([k - far]) if p.k == k - far]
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
            if new:
                panel.add(self._proposals(sorted(new)))
            return bool(new)

        propose(*range(2, (k := _FIRST_RUNGS) + 1), *(shape.k for shape in list(self._shapes)[:1]))
        panel.add(list(self._shapes), can_vote=False)
        # The likelihood rises with k on most tables, so only distinct clusters are followed far.
        while k < (top := _RUNG_RATIO**2 * max(panel.winner().k, min(panel.likeliest.k, _LIKELY))):
            rungs = []
            while k < top:
                rungs.append(k := round(k * _RUNG_RATIO))
            propose(*rungs)
        if _RUNG_RATIO * panel.likeliest.k > k:
            propose(*self._many_distinct(k))
        while propose(*(panel.winner().k + step for step in (-1, 1))):
            pass
        return self._fits(panel, self._shapes, self._far, None)

    def _many_distinct(self, least: int) -> list[int]:
        """The likeliest k of Ward's tree from `least` up, if its clusters are distinct."""
        points = self._view.measured

        @cache
        def fit(k: int) -> float:
            proposal = Proposal("Ward", self._families.ward(k))
            has_crumb = proposal.sizes.min() < LEAST_CLUSTER
            return -np.inf if has_crumb else float(icls(points, [proposal], False)[0])

        rungs = np.geomspace(least, max(least, self._most), 16).round().astype(int).tolist()
        rough = max(rungs, key=fit)
        best = max(range(round(0.8 * rough), round(1.2 * rough)), key=fit)
        proposal = Proposal("Ward", self._families.ward(best))
        return [best] if is_distinct(self._view, proposal) else []

    @cached_property
    def _families(self) -> Families:
        return Families(self._view)

    def _proposals(self, ks: list[int]) -> list[Proposal]:
        proposals = (
            Proposal(*named) for own in self._families.propose(ks) for named in own.items()
        )
        return [proposal for proposal in proposals if proposal.k > 1]

    @cached_property
    def _shapes(self) -> dict[Proposal, Shapes]:
        """What valleys propose, coarsest first."""
        proposed = {self._proposal_of(shapes): shapes for shapes in self._survey.shapes}
        return {proposal: shapes for proposal, shapes in proposed.items() if proposal.k > 1}

    def _proposal_of(self, shapes: Shapes) -> Proposal:
        labels = shapes.model.predict_complete(self._survey.rows.values[self._survey.viewed])[0]
        return Proposal("valleys", self._survey.without_noise(labels).clip(0))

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
        answer, fits = decide(self._survey, panel, shapes), []
        for proposal in (answer, *panel.alternatives(answer, ALTERNATIVES)):
            shape = shapes.get(proposal)
            is_apart = (shape and shape.is_separated) or self._survey.are_separated(proposal.labels)
            if shape:
                model, reason = shape.model, "The groups follow the valleys in the rows' density."
            else:
                model = classifier(self._survey, proposal.labels, far, has_noise=k is None)
                share = panel.support[panel.proposals.index(proposal)]
                reason = (
                    f"Of many ways to group the rows, these won; other methods agree {share:.0%}."
                )
            reason += " Gaps lie between them." if is_apart else " Some run into each other."
            fits.append(self._found(model, "separated" if is_apart else "overlapping", reason, far))
        if k is None and answer.k == panel.winner().k:
            ks = np.array([proposal.k for proposal in panel.proposals]) + fits[0].k - answer.k
            fits[0] = replace(fits[0], scores_by_k=best_by_k(ks, panel.standings))
        return fits

    def _one_cloud(self) -> Fit:
        if self._far:
            model = classifier(self._survey, np.zeros(self._view.count, int), self._far, True)
            return self._found(model, "separated", "Most rows form one cloud.", self._far)
        model = Model.of(Centres(np.zeros((1, self._survey.rows.columns))))
        return self._found(model, "none", "The rows form one cloud, with no valley in it.", 0)

    def _found(self, model: Model, verdict: Verdict, reason: str, far: int) -> Fit:
        if far:
            reason += f" Small groups far from the rest: {far}."
        if self._survey.are_repeats:
            reason += " Rows that repeat one another closely counted once."
        method = "density" if isinstance(model.predictor, Anchors) else "gmm"
        labels, centres = np.zeros(0, np.int32), np.zeros((model.predictor.k, 0))
        return Fit(labels, centres, model, method=method, verdict=verdict, reason=reason)


def _is_giant_with_crumbs(proposal: Proposal) -> bool:
    shares = proposal.sizes / proposal.sizes.sum()
    return bool(shares.min() < SMALL and shares.max() > 1 - SMALL * (proposal.k + 1))
