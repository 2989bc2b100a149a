"""The last word between the panel's winner and the groups that valleys show."""

from covey.choose.judges import LEAST_CLUSTER, Panel, Proposal, least_separation
from covey.choose.shapes import Shapes
from covey.choose.view import FEW_COLUMNS, SHAPE_COLUMNS, View

# Shares of the links between neighbours that a partition cuts: along gaps, and along valleys.
_CLEAN, _NEARLY_CLEAN = 0.02, 0.1
# What a finer partition needs to replace the answer: standard deviations between its clusters,
# and the families' agreement. It needs less where it cannot be slices of a flat shape, whose
# halves are 3.46 apart, and where columns are few enough for the likelihood to be trusted.
_DISTINCT, _AGREED = 4.0, 0.85
_LIKELY_DISTINCT, _LIKELY_AGREED = 3.0, 0.7


def decide(view: View, panel: Panel, shapes: dict[Proposal, Shapes]) -> Proposal:
    """The winner, unless it cuts up groups that valleys show, or joins distinct ones."""
    supports = dict(zip(panel.proposals, panel.support(), strict=True))
    scores = dict(zip(panel.proposals, panel.scores(), strict=True))
    width = view.numbers.shape[1]

    answer = winner = panel.winner()
    finer = [p for p in (winner, panel.likeliest) if supports[p] > _AGREED]
    if shapes:
        coarsest, shape = next(iter(shapes.items()))
        is_trusted = shape.is_parted or width <= FEW_COLUMNS
        is_slicing = is_trusted and shape.cut < _NEARLY_CLEAN and not is_distinct(view, winner)
        if is_slicing or (shape.is_parted and shape.cut < _CLEAN):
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
