"""The last word between the panel's winner and the groups that valleys show."""

from covey.choose.graph import LEAKY, cut_share
from covey.choose.judges import LEAST_CLUSTER, Panel, Proposal, least_separation
from covey.choose.shapes import Shapes
from covey.choose.survey import Survey
from covey.choose.view import FEW_COLUMNS, SHAPE_COLUMNS, View

# Shares of the links between neighbours that a partition cuts: along gaps, and along valleys.
_CLEAN, _NEARLY_CLEAN = 0.02, 0.1
# What a finer partition needs to replace the answer: standard deviations between its clusters,
# and the families' agreement. It needs less where it cannot be slices of a flat shape, whose
# halves are 3.46 apart, and where columns are few enough for the likelihood to be trusted.
_DISTINCT, _AGREED = 4.0, 0.85
_LIKELY_DISTINCT, _LIKELY_AGREED = 3.0, 0.7
_WOUND = 1.0  # standard deviations: no straight line parts clusters that are this near


def decide(survey: Survey, panel: Panel, shapes: dict[Proposal, Shapes]) -> Proposal:
    """As `_by_valleys`, unless a far cleaner cut parts groups that are wound round each other."""
    view = survey.view
    answer = _by_valleys(view, panel, shapes)
    if not 1 < view.numbers.shape[1] <= SHAPE_COLUMNS or view.is_heaped.any():
        return answer
    # In a plane, valleys would have shown any winding. In more columns they may miss it.
    is_doubted = view.numbers.shape[1] > FEW_COLUMNS and (
        panel.support[panel.proposals.index(answer)] < _AGREED
    )
    if is_distinct(view, answer, _DISTINCT if is_doubted else 2 * _WOUND):
        return answer
    cuts = {p: cut_share(survey.graph.neighbours, p.labels) for p in panel.proposals}
    if cuts[answer] < _CLEAN:
        return answer
    wound = [
        p
        for p, cut in cuts.items()
        if cut < min(LEAKY, cuts[answer] / 2) and least_separation(view.measured, p) < _WOUND
    ]
    return min(wound, key=lambda p: (cuts[p], -p.k), default=answer)


def _by_valleys(view: View, panel: Panel, shapes: dict[Proposal, Shapes]) -> Proposal:
    """The winner, unless it cuts up groups that valleys show, or joins distinct ones."""
    supports = dict(zip(panel.proposals, panel.support, strict=True))
    scores = dict(zip(panel.proposals, panel.scores, strict=True))
    width = view.numbers.shape[1]

    answer = winner = panel.winner()
    finer = [p for p in (winner, panel.likeliest) if supports[p] > _AGREED]
    if shapes:
        coarsest, shape = next(iter(shapes.items()))
        is_trusted = shape.is_parted or width <= FEW_COLUMNS
        is_no_better = winner.k == coarsest.k or not is_distinct(view, winner)
        if (is_trusted and is_no_better and shape.cut < _NEARLY_CLEAN) or (
            shape.is_parted and shape.cut < _CLEAN
        ):
            answer, finer = coarsest, [*finer, list(shapes)[-1]]
    if finer := [p for p in finer if p.k > answer.k and is_distinct(view, p)]:
        return max(finer, key=scores.__getitem__)
    is_measured = FEW_COLUMNS < width <= SHAPE_COLUMNS and not view.is_heaped.any()
    if is_measured and (p := panel.likeliest_of_any_shape).k > answer.k:
        return (
            p if supports[p] > _LIKELY_AGREED and is_distinct(view, p, _LIKELY_DISTINCT) else answer
        )
    return answer


def is_distinct(view: View, proposal: Proposal, least: float = _DISTINCT) -> bool:
    has_crumb = proposal.sizes.min() < LEAST_CLUSTER
    return not has_crumb and least_separation(view.measured, proposal) > least
