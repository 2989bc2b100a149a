"""Puts a category's levels in order, if they are a worded scale or ranges of a number."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, starmap

_MOST_STEPS = 15

# Each scale's words, below its middle and above it, from low to high. Commas part equal words.
_SCALES = (
    ("disagree", "agree"),
    ("dissatisfied,unsatisfied,unhappy", "satisfied,happy"),
    ("unlikely", "likely"),
    ("unimportant", "important"),
    ("difficult,hard", "easy"),
    ("oppose", "support,favor,favour"),
    ("disapprove", "approve"),
    ("negative", "positive"),
    ("uncomfortable", "comfortable"),
    ("false,untrue", "true"),
    ("worse", "better"),
    ("no", "yes"),
    ("", "useful,helpful,interested,confident,concerned,familiar,effective,well,much,a lot"),
    ("terrible,awful;poor,bad;below average", "above average;good;great;excellent;outstanding"),
    ("none;low,mild,minor", "high,severe,major;critical,extreme"),
    ("xxs;xs,tiny;s,small", "l,large,big;xl,huge;xxl,2xl;xxxl,3xl"),
    ("never;almost never,hardly ever;rarely,seldom;occasionally",
     "often,frequently;usually,most of the time;almost always;always,all the time"),
    ("never;rarely;yearly,annually,once a year;a few times a year;quarterly;monthly,once a month",
     "a few times a month,fortnightly;weekly,once a week;a few times a week,several times a week;"
     "daily,every day,once a day;several times a day"),
    ("beginner,novice", "advanced;expert"),
    ("---;--;-", "+;++;+++"),
)  # fmt: skip
_MIDDLE = re.compile(
    r"neither .*|neutral|undecided|average|fair|ok|okay|medium|med|mid|middle|m|moderate|normal"
    r"|sometimes|about half the time|(about the )?same|intermediate|0"
)
# What a word before it does to a step's distance from the middle.
_DEGREES = {"not at all": -3, "not": -1, "not very": -0.5, "not so": -0.5, "not too": -0.5}
_DEGREES |= {"slightly": 0.7, "a little": 0.7, "somewhat": 0.8, "tend to": 0.8, "probably": 0.8}
_DEGREES |= {"moderately": 0.85, "fairly": 0.85, "rather": 0.85, "mostly": 0.9, "quite": 0.9, "": 1}
_DEGREES |= {"very": 1.2, "much": 1.15, "extra": 1.2, "highly": 1.2, "strongly": 1.2}
_DEGREES |= {"extremely": 1.3, "completely": 1.3, "totally": 1.3, "definitely": 1.3}
_NO_ANSWER = re.compile(
    r"(i )?(don.?t|do not) know|not sure|unsure|no (opinion|answer)|prefer not to \w+|refused"
)

_NUMBERED = re.compile(r"(\d\d?)(?:st|nd|rd|th|\s*[-\u2013=:.)(]\s*[^\W\d].*)?|\D+\((\d\d?)\)")
_AMOUNT = re.compile(r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?|-?inf\b)(k\b)?")
_BELOW = re.compile(r"[<≤]=?|\b(under|below|up to|(or )?(less|fewer|younger)( than)?)\b")
_ABOVE = re.compile(r"[>≥]=?|\+|\b(over|above|plus|(or )?(more|older)( than)?)\b")


def in_order(levels: Sequence[str], may_be_numbered: bool = True) -> list[int]:
    """The indices of the levels from low to high, less the likes of "Don't know"; or none."""
    if len(levels) > _MOST_STEPS:
        return []
    texts = {at: " ".join(re.split(r"[\s_]+", x.casefold())) for at, x in enumerate(levels)}
    texts = {at: text for at, text in texts.items() if not _NO_ANSWER.fullmatch(text)}
    if len(texts) < 3:
        return []
    answers = list(texts.values())
    places = (
        _of_ranges(answers) or (may_be_numbered and _of_numbered(answers)) or _of_words(answers)
    )
    if len(set(places)) < len(texts):
        return []
    return [at for _, at in sorted(zip(places, texts, strict=True))]


def _of_words(texts: list[str]) -> list[float]:
    for places in starmap(_places, _SCALES):
        if all(text in places or _MIDDLE.fullmatch(text) for text in texts):
            return [places.get(text, 0) for text in texts]
    return []


@cache
def _places(below: str, above: str) -> dict[str, float]:
    """How far from its middle each phrase of a scale is."""
    steps = [*enumerate(below.split(";"), -below.count(";") - 1), *enumerate(above.split(";"), 1)]
    places = {
        phrase.strip(): step * factor
        for step, words in steps
        for word in filter(None, words.split(","))
        for degree, factor in _DEGREES.items()
        for phrase in (f"{degree} {word}", f"{word} {degree}")
    }
    return places if below else _DEGREES | places  # the degrees alone are a scale too


def _of_numbered(texts: list[str]) -> list[float]:
    """The numbers of levels such as "1 - Poor", "2" and "3rd"."""
    found = [match for text in texts if (match := _NUMBERED.fullmatch(text))]
    return [float(match[1] or match[2]) for match in found] if len(found) == len(texts) else []


def _of_ranges(texts: list[str]) -> list[float]:
    """The ranks of levels such as "under 18", "18-24" and "65+", if apart and in one unit."""
    spans, units = [], set()
    for text in texts:
        amounts = _AMOUNT.findall(text)
        ends = [float(x.replace(",", "")) * (1000 if k else 1) for x, k in amounts]
        if text == "none":
            ends = [0]
        if not 1 <= len(ends) <= 2 or ends[0] > ends[-1]:
            return []
        low = -math.inf if _BELOW.search(text) else ends[0]
        spans.append((low, math.inf if _ABOVE.search(text) else ends[-1]))
        words = re.findall(r"[^\W\d]+", _BELOW.sub("", _ABOVE.sub("", _AMOUNT.sub("", text))))
        units |= {tuple(w.removesuffix("s") for w in words if w not in ("to", "and", "or", "none"))}
    ordered = sorted(spans)
    are_apart = all(one[1] <= other[0] for one, other in pairwise(ordered))
    if len(units - {()}) > 1 or not are_apart or all(low == high for low, high in spans):
        return []
    return [ordered.index(span) for span in spans]
