"""A trait: one thing that sets a cluster apart from the other rows."""

from typing import NamedTuple

# A trait's strength runs from 0 to 1. For a number it is how much more often a row of the cluster
# lies above another row than below, or the reverse; for a level, the difference in its share.
WORTH_SAYING, _STRONG = 0.25, 0.85


class Trait(NamedTuple):
    strength: float
    short: str = ""
    sentence: str = ""
    figures: str = ""  # of a number: the part of the sentence that compares the medians


def degree(contrast: float) -> str:
    """A contrast in words, from "very low" to "very high"."""
    side = "high" if contrast > 0 else "low"
    return f"very {side}" if abs(contrast) > _STRONG else side


def as_sentence(short: str, detail: str) -> str:
    opening = short[0].upper() + short[1:]
    return f"{opening}: {detail}" if detail else opening
