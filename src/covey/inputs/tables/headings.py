"""Finds a table's heading rows among its first rows."""

import re
from collections import Counter
from functools import partial
from itertools import pairwise, takewhile, zip_longest

from covey.inputs.tables.cells import count_filled, is_missing, is_number, is_timestamp, is_year
from covey.inputs.tables.flags import FLAGGED

Rows = list[list[str]]

_COLUMNS = 200  # as many as are looked at
_MOST_TITLES = 20
_NEARLY_A_NUMBER = re.compile(rf"\s*(#|[<>~\u2248\u2264\u2265]=?\s*[-.0-9])|{FLAGGED.pattern}")
_UNIT_OF_MEASURE = re.compile(r"\s*([(\[].*[)\]]|\S{0,5}|years|dollars)\s*")


def find_headings(sample: Rows, header: bool | None) -> range:
    """The positions of the heading rows. Even if there are none, the data starts at `stop`."""
    if header is not False and (stacked := _find_stacked([row[:_COLUMNS] for row in sample])):
        return stacked
    found = _find_above_numbers(sample, header)
    return _find_above_text(sample, header) if found is None else found


def _likeness(cells: list[str], below: Rows) -> list[bool | None]:
    """Whether each cell is like those below it; None where the column cannot tell."""

    def is_like(cell: str, column: list[str]) -> bool | None:
        counts = Counter(column)
        if is_missing(cell) or set(counts) <= {cell}:  # a ticked box repeats its heading
            return None
        if 2 * sum(map(_is_value, last := column[-20:])) > len(last):
            return _is_value(cell)
        # A new text is odd only in a column where hardly any other is new.
        singles = list(counts.values()).count(1)
        is_closed = 2 * len(counts) <= len(column) and singles <= 1 + len(column) // 20
        return cell in counts or (False if is_closed else None)

    columns = zip(cells[:_COLUMNS], zip_longest(*below, fillvalue=""), strict=False)
    return [is_like(cell, [c for c in column if not is_missing(c)]) for cell, column in columns]


def _find_stacked(sample: Rows) -> range | None:
    """Finds several heading rows, as survey tools write them."""
    for at, upper in enumerate(sample[:-2][:_MOST_TITLES]):
        if count_filled(upper) < 2:
            continue
        likeness = _likeness(upper, sample[at + 2 :])
        if likeness.count(True) > likeness.count(False):
            break
        if _divides(upper, sample[at + 1], sample[at + 2 :]):
            return range(at, at + 2)
        lower = range(at + 1, min(at + 3, len(sample) - 1))
        further = list(takewhile(partial(_restates, upper, sample), lower))
        # Questions are longer than their codes, whereas a header is no longer than a title.
        if any(_count_words(sample[n]) > _count_words(upper) for n in further):
            return range(at, further[-1] + 1)
        if 2 * count_filled(upper) > max(map(count_filled, sample)) + 1:  # too full for a title
            break
    return None


def _divides(upper: list[str], lower: list[str], below: Rows) -> bool:
    """Whether the lower row gives the parts of headings, some of which span several columns."""
    if len(upper) < len(lower):
        return False
    spanned = {at for at, cell in enumerate(lower) if at and cell.strip() and not upper[at].strip()}
    likeness = _likeness(lower, below)
    repeats = len({cell for cell in lower if cell.strip()}) < count_filled(lower)
    if spanned and repeats and True not in likeness:
        return True
    # Otherwise it must lack what every row of data has, such as a respondent's id.
    columns = zip_longest(*below, fillvalue="")
    key = next((at for at, column in enumerate(columns) if all(column)), len(lower))
    unspanned = [like for at, like in enumerate(likeness) if not {at, at + 1} & spanned]
    has_signs = bool(spanned) or False in unspanned
    return not count_filled(lower[: key + 1]) and has_signs and True not in unspanned


def _restates(upper: list[str], sample: Rows, at: int) -> bool:
    """Whether this row names the same columns again. "refused, refused" is a row of data."""
    pairs = list(zip_longest(upper, sample[at], fillvalue=""))
    while 2 * len(pairs) > len(upper) + 2 and not pairs[-1][1]:  # columns that were added later
        pairs.pop()
    if any(is_missing(a) != is_missing(b) for a, b in pairs[1:]):
        return False
    likeness = _likeness(sample[at], sample[at + 1 :])
    unlike = [cell for cell, like in zip(sample[at], likeness, strict=False) if like is False]
    return len(set(unlike)) > max(1, len(unlike) // 2, 4 * likeness.count(True))


def _find_above_numbers(sample: Rows, header: bool | None) -> range | None:
    votes = Counter(
        at
        for cells in sample
        for at, cell in enumerate(cells[:_COLUMNS])
        if is_number(cell) or FLAGGED.match(cell)
    )
    if 4 * max(votes.values(), default=0) < len(sample) - 10 or not votes:
        return None
    numeric = sorted(at for at, count in votes.items() if 2 * count > max(votes.values()))
    found = [[cells[at] for at in numeric if at < len(cells)] for cells in sample]
    usual = Counter(map(count_filled, sample[len(sample) // 2 :])).most_common(1)[0][0]

    def is_caption(index: int) -> bool:
        """Whether this row is a caption above the header, such as "Year, 2026"."""
        cells = sample[index]
        if 2 * count_filled(cells) > usual + 1 or is_number(cells[0]) or is_missing(cells[0]):
            return False
        below = range(index + 1, min(index + 12, len(sample) - 1))
        return any(count_filled(sample[at]) >= usual and _are_words(found[at]) for at in below)

    # One number is enough: a row with a typing error is still data, and is reported as such.
    first = next(
        (at for at, cells in enumerate(found) if any(map(is_number, cells)) and not is_caption(at)),
        0,
    )

    def could_head(index: int) -> bool:
        # A title starts in the first column, which a header may leave empty.
        margin = 0 if sample[index][0] else 1
        return index >= 0 and 2 * count_filled(sample[index]) + margin > count_filled(sample[first])

    above = first - 1
    while above > 0 and all(is_missing(c) or _NEARLY_A_NUMBER.match(c) for c in found[above]):
        if len(sample[above]) < len(sample[first]) or not any(map(could_head, range(above))):
            break
        above -= 1
    if header is False:
        return range(first, first)
    only_titles_above = not could_head(above) or count_filled(sample[above]) < len(numeric) - 1
    if only_titles_above and first + 1 < len(found):
        some_are_words = 2 * sum(_are_words([cell]) for cell in found[first]) > len(numeric)
        likeness = _likeness(sample[first], sample[first + 1 :])
        stands_out = False in likeness and True not in likeness
        if header or some_are_words or stands_out or _are_headings(found[first:]):
            return range(first, first + 1)
    has_names_above = above > 0 and count_filled(sample[above - 1]) >= max(
        usual, count_filled(sample[above]), 2
    )
    if has_names_above and all(map(_UNIT_OF_MEASURE.fullmatch, sample[above])):
        return range(above - 1, above + 1)
    # Headings differ from each other and from the cells below; "refused, refused" is a row.
    words = found[above] + list({c for cells in found[first:] for c in cells if _are_words([c])})
    if has_names_above and len(set(words)) < len(words):
        return range(above - 1, above)
    return range(above, above + 1) if could_head(above) else range(first, first)


def _find_above_text(sample: Rows, header: bool | None) -> range:
    usual = Counter(map(count_filled, sample)).most_common(1)[0][0]
    first = next(at for at, cells in enumerate(sample) if count_filled(cells) >= usual)
    if header is None:
        likeness = _likeness(sample[first], sample[first + 1 :])
        header = likeness.count(True) <= likeness.count(False)
    return range(first, first + 1 if header else first)


def _are_headings(rows: Rows) -> bool:
    """Whether the first row's numbers head columns: years or even steps, unlike any row below."""
    first, *others = ([cell.strip(" %") for cell in cells if is_number(cell)] for cells in rows)
    below = {cell for cells in others for cell in cells}

    def are_years(cells: list[str]) -> bool:
        if not (all(map(is_year, cells)) and 0 < len(first) == len(set(cells))):
            return False
        # Two years far apart may be amounts, if those below are as long.
        is_doubtful = len(cells) == 2 and abs(int(cells[0]) - int(cells[1])) > 10
        return not (is_doubtful and any(re.fullmatch(r"[12]\d{3}", cell) for cell in below))

    def are_steps(cells: list[str]) -> bool:
        if not all(map(str.isdecimal, cells)):
            return False
        steps = {int(b) - int(a) for a, b in pairwise(cells)}
        return cells == ["0", "1"] or (len(cells) > 2 and len(steps) == 1 and 0 not in steps)

    # Headings stand apart from the values under them, which a first row of data seldom does.
    if set(first) <= below or (first == ["0", "1"] and below & set("0123456789")):
        return False
    is_series = are_years if are_years(first) else are_steps
    return is_series(first) and not any(map(is_series, others))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_timestamp(cell) or bool(_NEARLY_A_NUMBER.match(cell))


def _are_words(cells: list[str]) -> bool:
    return not any(is_number(c) or is_missing(c) or _NEARLY_A_NUMBER.match(c) for c in cells)


def _count_words(cells: list[str]) -> int:
    return len(re.findall(r"\w+", " ".join(cells)))
