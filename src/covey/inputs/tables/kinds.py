"""Infers what each column is: a number, a category, or something that cannot be clustered."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._types import Array, Floats, Labels
from covey.inputs.tables.as_text import as_text
from covey.inputs.tables.cells import is_number, number
from covey.inputs.tables.column import Column, Kind
from covey.inputs.tables.identifiers import (
    are_ids,
    are_names,
    is_contact,
    names_a_person,
    names_a_thing,
    names_an_id,
    words_of,
)
from covey.inputs.tables.numbers import filled_text, holds_numbers, read_numbers, sample_of
from covey.inputs.tables.table import Table

MOST_LEVELS = 60
_FEW_CODES = 7
_ROWS_PER_CODE = 4
_ROWS_TO_TELL = 10  # with fewer, a run of whole numbers may be chance
_RATINGS = 4  # so many columns on one short scale are answers to a survey
_LONG_NUMBER = 1e8
_SENTINELS = (-99, -999, -9999, -99999, 999, 9999, 99999)

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}\b|\d{{4}}-(\d\d|q\d)$|\d\d?:\d\d|\d{{8}}t\d"
    rf"|(\w+, )?(\d\d?\w?\w?\.?[- ])?{_MONTH}[-, ]+\d",
    re.IGNORECASE,
)
_ID_NAMES = re.compile(r"(unnamed\d+|index|idx|row|rowid|rownames?|indexlevel\d+)?")
_DATE_WORDS = {"date", "datum", "timestamp", "datetime", "created", "updated", "at", "ts", "time"}
_DAY_WORDS = {"date", "datum", "day", "signup", "joined", "created", "updated", "born", "dob"}
_DAY_WORDS |= {"birthday", "start", "started", "end", "since", "opened", "closed", "hired", "due"}
_AMOUNT_WORDS = {"rating", "score", "stars", "grade", "level", "rank", "satisfaction", "quality"}
_AMOUNT_WORDS |= {"count", "number", "num", "n", "size", "quantity", "qty", "times", "age", "years"}
_YEAR_WORDS = {"year", "yr", "jahr", "année", "año", "vintage"}


def infer_columns(table: Table, unread: Collection[int], asked: Collection[int]) -> list[Column]:
    """Infers every column's kind, and parses those of numbers and categories."""
    known: dict[int, Kind] = {at: "id" for at in table.index_positions if at not in asked}
    known |= dict.fromkeys([*unread, *table.hidden_positions(asked)], "ignored")
    kinds = {
        at: known.get(at) or _kind_of_cells(table, at, at in asked)
        for at in range(len(table.columns))
    }
    numbers = read_numbers(table, [at for at, kind in kinds.items() if kind == "number"])
    columns = []
    for position, (name, kind) in enumerate(zip(table.names, kinds.values(), strict=True)):
        if position in numbers:
            columns.append(_of_numbers(numbers[position], table, position))
        elif kind in ("category", "code"):
            columns.append(_of_text(name, kind, table, position, position in asked))
        else:
            columns.append(Column(name, kind))
    scales = Counter(c.levels for c in columns if c.values is not None and len(c.levels) > 3)
    return [
        replace(c, kind="number", codes=None, levels=())
        if scales[c.levels] >= _RATINGS and c.values is not None
        else c
        for c in columns
    ]


def categories(table: Table, position: int) -> tuple[Labels, tuple[str, ...]]:
    """Each row's level or -1, and the levels. 1 and 1.0 are one level, as are Red and RED."""
    encoded = as_text(table.columns[position]).combine_chunks().dictionary_encode()
    spellings = encoded.dictionary
    filled = filled_text(pa.chunked_array([spellings]), table.options.missing).to_pylist()
    keys = []
    levels: dict[str, str] = {}
    for spelling, text in zip(spellings.to_pylist(), filled, strict=True):
        text = spelling.strip() if spelling.strip().lower() == "none" else text  # often an answer
        keys.append(key := None if text is None else level_key(text))
        if key is not None:
            levels.setdefault(key, text)
    order = {key: code for code, key in enumerate(sorted(levels))}
    codes = np.array([order.get(key or "", -1) for key in keys] + [-1], np.int32)
    return codes[encoded.indices.fill_null(-1).to_numpy()], tuple(levels[key] for key in order)


def level_key(text: str) -> str:
    value = None if re.match(r"0\d|\d{16}", text) else number(text, ".")
    return " ".join(text.casefold().split()) if value is None else f"{value:.15g}"


def _kind_of_cells(table: Table, position: int, is_asked: bool) -> Kind:
    column = table.unflagged(position)
    if holds_numbers(column):
        return "category" if pa.types.is_boolean(column.type) else "number"
    if pa.types.is_temporal(column.type):
        return "date"
    missing = table.options.missing
    cells = filled_text(sample_of(column), missing).drop_null().to_pylist()
    if len(cells) < _ROWS_TO_TELL:
        cells = sample_of(filled_text(column, missing).drop_null()).to_pylist()
    if not cells:
        return "empty"
    few = cells[:: len(cells) // 200 + 1]
    if 2 * sum(bool(_DATE.match(cell)) and not is_number(cell) for cell in few) > len(few):
        return "date"
    if 2 * sum(map(is_number, few)) >= len(few) and not pa.types.is_dictionary(column.type):
        if any(re.fullmatch(r"0[0-9]+|[0-9]{16,}", cell) for cell in cells):
            return "code"
        if not is_asked and all(re.match(r"\+[^.,]*$", cell) and is_contact(cell) for cell in few):
            return "id"
        # An id is never clustered, so a stray letter in one must not stop the work.
        is_whole = not is_asked and not any(re.search("[.,]", cell) for cell in few)
        is_id = is_whole and names_an_id(table.headings[position]) and len(set(cells)) > MOST_LEVELS
        return "id" if is_id else "number"
    return "category" if len(set(cells)) <= 4 * MOST_LEVELS else "text"


def _of_text(name: str, kind: Kind, table: Table, position: int, is_asked: bool) -> Column:
    refused: Kind = "text" if kind == "category" else kind
    is_varied = len(pc.unique(as_text(sample_of(table.columns[position])))) > 4 * MOST_LEVELS
    if is_varied or (kind == "code" and not is_asked):
        return Column(name, refused)
    codes, levels = categories(table, position)
    if len(levels) == 1 and (codes >= 0).all():
        return Column(name, "constant")
    is_prose = sum(len(level.split()) for level in levels) > 5 * len(levels)
    if is_prose or len(levels) > min(MOST_LEVELS, int((codes >= 0).sum()) // 3):
        return Column(name, refused)
    if not is_asked and are_ids(table.headings[position], levels):
        return Column(name, "id")
    if not is_asked and are_names(table.headings[position], levels):
        return Column(name, "text")
    return Column(name, kind, codes=codes, levels=levels)


def _of_numbers(column: Column, table: Table, position: int) -> Column:
    values, sentinels = _without_sentinels(np.asarray(column.values))
    column = replace(column, values=values, sentinels=sentinels)
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return replace(column, kind="constant" if len(known) else "empty")
    few = known[:: len(known) // 5000 + 1]
    is_flag = len(np.unique(few)) <= 2 and len(np.unique(known)) == 2
    is_whole = not column.unit and (few == few.round()).all() and (known == known.round()).all()
    kind = _kind_of_wholes(table, position, known, few) if is_whole else "number"
    if kind == "number" and is_flag and len(known) >= 2 * _ROWS_PER_CODE:
        kind = "category"
    if kind != "category":
        return replace(column, kind=kind)
    levels = np.unique(known)
    codes = np.where(np.isnan(values), -1, np.searchsorted(levels, values)).astype(np.int32)
    return replace(
        column,
        kind="category",
        codes=codes,
        levels=tuple(f"{x:.15g}" for x in levels),
        is_ordered=_are_ordered(column.name, levels, np.bincount(codes[codes >= 0])),
        reason="part of a date" if 1000 <= levels[0] <= levels[-1] <= 2200 else "",
    )


def _are_ordered(name: str, levels: Floats, counts: Array) -> bool:
    """Whether a few whole numbers are ratings or counts, and not codes for sorts."""
    if len(levels) < 3 or names_a_thing(name):
        return False
    if _AMOUNT_WORDS.intersection(words_of(name)) or np.diff(levels).max() > 1:
        return True
    # Amounts thin out on both sides of their commonest value, whereas codes come in any order.
    steps = np.diff(counts) / np.sqrt(counts[1:] + counts[:-1])
    steps[counts.argmax() :] *= -1
    return bool(steps.min() > -1 and counts.max() > 2 * counts.min())


def _without_sentinels(values: Floats) -> tuple[Floats, tuple[float, ...]]:
    """Puts NaN for the likes of -999, where nothing else in the column comes near them."""
    found: list[float] = []
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if extreme in _SENTINELS:
            rest = values[(values != extreme) & ~np.isnan(values)]
            if len(rest) >= _ROWS_TO_TELL and extreme in sentinels_beyond(rest.min(), rest.max()):
                found.append(float(extreme))
    return (np.where(np.isin(values, found), np.nan, values) if found else values), tuple(found)


def sentinels_beyond(low: float, high: float) -> list[float]:
    """The sentinels that cannot be values of a column with this range. 999 may be a price."""
    size = max(-low, high)
    return [x for x in _SENTINELS if x < 0 <= low or (4 if x < 0 else 8) * size < abs(x)]


def _kind_of_wholes(table: Table, position: int, known: Floats, few: Floats) -> Kind:
    """Infers what a column of integers is. `few` is a sample of the `known` values."""
    heading, low, high, distinct = (
        table.headings[position],
        known.min(),
        known.max(),
        len(np.unique(few)),
    )
    words, is_recent = set(words_of(heading)), 1950 <= low <= high <= 2050
    if (names_an_id(heading) or names_a_person(heading)) and not 0 <= low < high <= 1:
        return "id"
    is_short_scale = distinct <= min(_FEW_CODES, len(known) // _ROWS_PER_CODE) and high - low < 100
    if is_short_scale and len(np.unique(known)) <= _FEW_CODES and high < _LONG_NUMBER:
        return "category"
    if (words & _YEAR_WORDS and not words & {"per", "a"} and 1000 <= low <= high <= 2200) or (
        is_recent and 2 * distinct < len(few)
    ):
        return "category"
    is_calendar = 19000101 <= low <= high <= 21001231 and (few % 10_000 <= 1231).all()
    is_epoch = 6e8 < low <= high < 4e9 or 6e11 < low <= high < 4e12
    is_day_number = 20_000 < low <= high < 60_000  # as a spreadsheet counts them
    if is_calendar or (is_epoch and words & _DATE_WORDS) or (is_day_number and words & _DAY_WORDS):
        return "date"
    # Phone and account numbers are all as long, whereas amounts of that size vary or are round.
    if low >= _LONG_NUMBER and len(f"{low:.0f}") == len(f"{high:.0f}") and (few % 100).any():
        return "id"
    if distinct < len(few):
        return "number"
    may_be_index = heading or (table.has_header and position == 0)
    if may_be_index and _ID_NAMES.fullmatch("".join(words_of(heading))):
        return "id"
    return "id" if _looks_like_ids(heading, position == 0, known) else "number"


def _looks_like_ids(heading: str, is_first: bool, distinct: Floats) -> bool:
    count, low, high = len(distinct), float(distinct.min()), float(distinct.max())
    if count < _ROWS_TO_TELL or not is_first or high - low < 1.5 * count:
        return count >= _ROWS_TO_TELL and high - low < 1.5 * count
    # Ids are handed out evenly, whereas a sorted measurement thins out or has holes.
    is_even = np.abs(distinct - np.linspace(low, high, count)).max() < 0.08 * (high - low)
    return heading.strip().lower().endswith("id") or bool(is_even and count >= 30)
