"""What a heading says of a column that reads as a number or a category like any other.

It may be part of a date, a sampling weight or a survey's metadata, none of which is a trait of
the row; or it may be an hour or an angle, which wraps round.
"""

import math
import re
from dataclasses import replace

import numpy as np

from covey.inputs.tables.column import Column
from covey.inputs.tables.identifiers import words_of

# Patterns are of a heading's words in lower case, with a space between.
_RATE = re.compile(r"\b(per|an?|each|last|past|next|this|first|\d+) (hour|hr|day|week|month)")
_DATE_PARTS = {  # by the greatest value
    4: re.compile(r"(.* )?(quarter|qtr)"),
    7: re.compile(r"(.* )?(week ?day|day ?of ?(the )?week|dow)"),
    12: re.compile(r"(.* )?(month|mnth|monat|mois|mes)( of (the )?year| name)?"),
    31: re.compile(r"(.* )?(day|jour|día)( ?of ?(the )?month| name)?"),
    53: re.compile(r"(.* )?week( ?of ?(the )?year)?"),
    60: re.compile(r"minute|second"),
    366: re.compile(r"(.* )?(day ?of ?(the )?year|doy)"),
}
_WEIGHT = re.compile(
    r"(.* )?(sampl(e|ing)|survey|design|post ?strat\w*|raking|raked|panel|case) ?(weights?|wg?t)"
    r"|[pf]weight|fnlwgt|(per|hh)wt"
)
_ANY_WEIGHT = re.compile(r"\b(weights?|wg?t|wght)")
# Patterns are of a heading's letters alone.
_SURVEY = re.compile(r"(response|respondent|collector|submission)id|(recorded|submit)date")
_METADATA = re.compile(
    r"(survey|interview|total)?duration(in)?(s|secs?|seconds|mins?|minutes)?|progress|finished"
    r"|status|completed?|(time(taken|spent|tocomplete)|(completion|interview)time)\w*|loi|lastpage"
    r"|responsetype|location(latitude|longitude|accuracy)|distributionchannel|(user|start)language"
    r"|seed|browser|qrecaptchascore|qrelevantid\w+|\w*(firstclick|lastclick|pagesubmit|clickcount)"
)
_HOUR = re.compile(
    r"(.* )?(hour|hr|stunde|heure|hora)|(.* )?(hour|time) ?of ?(the )?day|hour of .*"
)
_ANGLE = re.compile(r"\b(angle|bearing|heading|azimuth|(wind)?dir(ection)?|aspect|hue|phase)\b")


def with_roles(columns: list[Column]) -> list[Column]:
    """The columns, with the `reason` of those that only describe, and any `period`."""
    headings = [" ".join(words_of(column.name)) for column in columns]
    is_survey = any(_SURVEY.fullmatch(heading.replace(" ", "")) for heading in headings)

    def with_role(column: Column, heading: str) -> Column:
        if column.kind not in ("number", "category") or _RATE.search(heading):
            return column
        if is_survey and _METADATA.fullmatch(heading.replace(" ", "")):
            return replace(column, reason="a survey's metadata")
        if _is_date_part(column, heading):
            return replace(column, reason="part of a date")
        if _is_weight(column, heading):
            return replace(column, reason="a sampling weight")
        if period := _period(column, heading):
            return replace(column, kind="number", codes=None, levels=(), period=period)
        return column

    return list(map(with_role, columns, headings))


def _is_date_part(column: Column, heading: str) -> bool:
    most = max((most for most, part in _DATE_PARTS.items() if part.fullmatch(heading)), default=0)
    if not most or column.values is None:
        return 2 < len(column.levels) <= most
    known = column.values[column.known]
    # Only weekdays, minutes and seconds are counted from 0.
    least = 0 if _DATE_PARTS[7].fullmatch(heading) or most == 60 else 1
    return bool(least <= known.min() and known.max() <= most and not (known % 1).any())


def _is_weight(column: Column, heading: str) -> bool:
    if column.values is None or not (_WEIGHT.fullmatch(heading) or _ANY_WEIGHT.search(heading)):
        return False
    known = column.values[column.known]
    # Under a bare "weight", a mass is told from sampling weights by their averaging 1.
    return bool(known.min() >= 0 and (_WEIGHT.fullmatch(heading) or abs(known.mean() - 1) < 0.03))


def _period(column: Column, heading: str) -> float:
    """The length of a full turn, if the values go most of the way round one; else 0."""
    periods = (
        (24,) if _HOUR.fullmatch(heading) else (math.tau, 360) if _ANGLE.search(heading) else ()
    )
    if column.values is None or not periods:
        return 0
    known = column.values[column.known]
    low, high = np.min(known), np.max(known)
    for period in periods:
        is_within = -0.51 * period <= low and high - min(low, 0) <= 1.01 * period
        is_code = period == math.tau and not (known % 1).any()
        if is_within and high - low > 0.75 * period and not is_code:
            return period
    return 0
