"""Ratings, which are told by the share who agree, as their medians hardly differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey._types import Array, Floats
from covey.inputs.tables.column import Column
from covey.model.record import LEAST_ROWS
from covey.pipeline.traits import Trait, as_sentence

_LEAST_QUESTIONS = 3
_TOPS = (4, 5, 6, 7, 10)
_FIRST_ROWS = 50  # which rule out most columns quickly


@dataclass(frozen=True)
class Rating:
    """A column of answers from `bottom` to `top`. Those above the middle agree."""

    column: Column
    bottom: int
    top: int

    def answers(self, agree: bool) -> str:
        """The answers on one side of the middle, such as "4 or 5"."""
        half = (self.top - self.bottom + 1) // 2
        first = self.top - half + 1 if agree else self.bottom
        ends = [first, first + half - 1]
        names = [self.column.levels[end - 1] for end in ends] if self.column.is_worded else ends
        return f"{names[0]} {'or' if half == 2 else 'to'} {names[1]}"

    def tally(self, rows: Array | slice, weights: Floats | None) -> Array:
        """The weight of these rows that is below the middle, at it, and above it."""
        values = np.asarray(self.column.values)[rows]
        known = ~np.isnan(values)
        sides = np.sign(values[known] - (self.bottom + self.top) / 2).astype(int) + 1
        return np.bincount(sides, None if weights is None else weights[rows][known], 3)


def ratings_among(columns: Sequence[Column]) -> dict[str, Rating]:
    """By name, the columns of a few whole numbers or worded steps that share their scale."""
    by_top = defaultdict(list)
    for column in columns:
        values = column.values
        if values is None or column.kind not in ("number", "category") or column.unit:
            continue
        if column.period or column.use == "one_hot" or not _are_steps(values[:_FIRST_ROWS]):
            continue
        if _are_steps(values):
            top = len(column.levels) if column.is_worded else np.fmax.reduce(values)
            # Counts start at 0, and of the usual scales only that to 10 does.
            if top in _TOPS and (top == 10 or not (values == 0).any()):
                by_top[int(top)].append(column)
    ratings: dict[str, Rating] = {}
    for top, alike in by_top.items():
        if len(alike) >= max(_LEAST_QUESTIONS, len(columns) / 10):
            bottom = 0 if any((np.asarray(column.values) == 0).any() for column in alike) else 1
            ratings |= {column.name: Rating(column, bottom, top) for column in alike}
    return ratings


def _are_steps(values: Array) -> bool:
    return not ((values < 0) | (values > max(_TOPS)) | (values > np.floor(values))).any()


def agreement(
    rating: Rating, weights: Floats | None, members: list[Array]
) -> list[tuple[float, float, Trait]]:
    """For each cluster: the share agreeing, its lead over the other rows' share, and the trait."""
    everyone, found = rating.tally(slice(None), weights), []
    answered = rating.column.known
    count = int(answered.sum())
    for rows in members:
        own, own_count = rating.tally(rows, weights), int(answered[rows].sum())
        if not own.any() or own_count < min(LEAST_ROWS, len(rows)):
            found.append((np.nan, 0.0, Trait(0)))
            continue
        shares, others = (part / (part.sum() or 1) for part in (own, (everyone - own).clip(0)))
        if count - own_count < LEAST_ROWS:
            found.append((float(shares[2]), 0.0, Trait(0)))
            continue
        against, _, agreeing = (shares - others).tolist()
        # Where the others are neutral, it is those who disagree that set a cluster apart.
        agree = 2 * abs(agreeing) >= abs(against)
        side, lead = (2, agreeing) if agree else (0, -against)
        short = f"{'high' if lead > 0 else 'low'} {rating.column.name}"
        detail = (
            f"{shares[side]:.0%} answer {rating.answers(agree)}, "
            f"against {others[side]:.0%} of the other rows"
        )
        trait = Trait(abs(lead), short, as_sentence(short, detail))
        found.append((float(shares[2]), agreeing, trait))
    return found
