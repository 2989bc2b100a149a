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
from covey.inputs.tables.roles import with_roles
from covey.inputs.tables.sentinels import without_sentinels
from covey.inputs.tables.steps import in_order
from covey.inputs.tables.table import Table

MOST_LEVELS = 60
_FEW_CODES = 7
_ROWS_PER_CODE = 4
_ROWS_TO_TELL = 10  # with fewer, a run of whole numbers may be chance
_RATINGS = 4  # so many columns on one short scale are answers to a survey
_LONG_NUMBER = 1e8
_TICKS = {"x", "1", "y", "yes", "true", "checked", "selected", "on", "✓", "✔", "☑"}
_BLANK = "blank"  # the level of a box that is not ticked

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}(\b|t\d)|\d{{4}}-(\d\d|q\d)$|\d\d?:\d\d|\d{{8}}t\d"
    rf"|(\w+, )?(\d\d?\w?\w?\.?[- ])?{_MONTH}[-, ]+\d",
    re.IGNORECASE,
)
_PANDAS_INDEX = re.compile(r"unnamed0\d*|indexlevel\d+")
_ID_NAMES = re.compile(r"(unnamed\d+|index|idx|row|rowid|rownames?|level\d)?")
_DATE_WORDS = {"date", "datum", "timestamp", "datetime", "created", "updated", "at", "ts", "time"}
_DAY_WORDS = {"date", "datum", "day", "signup", "joined", "created", "updated", "born", "dob"}
_DAY_WORDS |= {"birthday", "start", "started", "end", "since", "opened", "closed", "hired", "due"}
_DAY_WORDS |= {"timestamp", "datetime", "submitted", "recorded"}
_AMOUNT_WORDS = {"rating", "score", "stars", "grade", "level", "rank", "satisfaction", "quality"}
_AMOUNT_WORDS |= {"count", "number", "num", "n", "size", "quantity", "qty", "times", "age", "years"}
_AMOUNT_WORDS |= {"rate", "how"}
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
    columns = [
        replace(c, kind="number", codes=None, levels=())
        if scales[c.levels] >= _RATINGS and c.values is not None and not c.reason
        else c
        for c in columns
    ]
    return with_roles(_with_tick_boxes(columns))


def _with_tick_boxes(columns: list[Column]) -> list[Column]:
    """A column of one text and blanks is a tick box by its mark, its heading or its company."""
    lone = [at for at, c in enumerate(columns) if len(c.levels) == 1 and not c.known.all()]
    for at in lone:
        mark = level_key(columns[at].levels[0])
        if len(lone) > 2 or mark in _TICKS or mark in columns[at].name.casefold():
            columns[at] = as_tick_box(columns[at])
    return columns


def as_tick_box(column: Column) -> Column:
    """The category with a last level for its blank cells."""
    codes = np.where(column.known, np.asarray(column.codes), len(column.levels)).astype(np.int32)
    return Column(column.name, "category", None, codes, (*column.levels, _BLANK), is_tick_box=True)


def categories(
    table: Table, position: int, expected: Collection[str] = ()
) -> tuple[Labels, tuple[str, ...]]:
    """Each row's level or -1, and the levels. 1 and 1.0 are one level, as are Red and RED."""
    encoded = as_text(table.columns[position]).combine_chunks().dictionary_encode()
    spellings = encoded.dictionary
    filled = filled_text(pa.chunked_array([spellings]), table.options.missing).to_pylist()
    answers = {"none"}  # spellings of a missing value that are levels here
    if "+" in filled or "+" in expected:
        answers |= {"-", "--", "---", "\u2013"}.difference(table.options.missing)
    keys = []
    levels: dict[str, str] = {}
    for spelling, text in zip(spellings.to_pylist(), filled, strict=True):
        text = spelling.strip() if spelling.strip().lower() in answers else text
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
    distinct = sorted(set(cells))
    may_be_steps = len(cells) >= 3 * len(distinct) and not all(map(is_number, distinct))
    if may_be_steps and (in_order(distinct) or distinct == ["+", "0"]):
        return "category"  # such as 1, 2 and "3 or more"
    few = Counter(cells[:: len(cells) // 200 + 1])
    numbers = {cell for cell in few if is_number(cell)}
    if 2 * sum(few[cell] for cell in few.keys() - numbers if _DATE.match(cell)) > few.total():
        return "date"
    if 2 * sum(few[cell] for cell in numbers) >= few.total() and not pa.types.is_dictionary(
        column.type
    ):
        if any(re.fullmatch(r"0[0-9]+|[0-9]{16,}", cell) for cell in cells):
            return "code"
        if not is_asked and all(re.match(r"\+[^.,]*$", cell) and is_contact(cell) for cell in few):
            return "id"
        # An id is never clustered, so a stray letter in one must not stop the work.
        is_whole = not is_asked and not any(re.search("[.,]", cell) for cell in few)
        is_id = is_whole and names_an_id(table.titles[position]) and len(distinct) > MOST_LEVELS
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
    if order := _order_of(table, position, levels):
        steps = np.full(len(levels) + 1, -1, np.int32)
        steps[order] = np.arange(len(order))
        ordered = tuple(levels[at] for at in order)
        return Column(name, "category", None, steps[codes], ordered, is_ordered=True)
    is_prose = sum(len(level.split()) for level in levels) > 5 * len(levels)
    if is_prose or len(levels) > min(MOST_LEVELS, int((codes >= 0).sum()) // 3):
        return Column(name, refused)
    if not is_asked and are_ids(table.titles[position], levels):
        return Column(name, "id")
    if not is_asked and are_names(table.titles[position], levels):
        return Column(name, "text")
    return Column(name, kind, codes=codes, levels=levels)


def _order_of(table: Table, position: int, levels: tuple[str, ...]) -> list[int]:
    """The indices of the levels from low to high, by their type or their words; or none."""
    column, heading = table.columns[position], table.titles[position]
    if names_an_id(heading) or not 2 < len(levels) <= min(MOST_LEVELS, len(table) // 3):
        return []
    if not (pa.types.is_dictionary(column.type) and column.type.ordered):
        return in_order(levels, may_be_numbered=not names_a_thing(heading))
    if are_ids(heading, levels) or are_names(heading, levels):  # Polars marks every enum as ordered
        return in_order(levels)
    declared = as_text(pa.chunked_array([chunk.dictionary for chunk in column.chunks]))
    keys = [level_key(text.strip()) for text in declared.drop_null().to_pylist()]
    return sorted(range(len(levels)), key=lambda at: keys.index(level_key(levels[at])))


def _of_numbers(column: Column, table: Table, position: int) -> Column:
    values, sentinels = without_sentinels(np.asarray(column.values), column.name, column.unit)
    column = replace(column, values=values, sentinels=sentinels)
    known = values[~np.isnan(values)]
    if 0 < len(known) < len(values) - 2 and known.min() == known.max() == 1:  # perhaps a tick box
        codes = np.where(np.isnan(values), -1, 0).astype(np.int32)
        return replace(column, kind="constant", codes=codes, levels=("1",))
    if not len(known) or known.min() == known.max():
        return replace(column, kind="constant" if len(known) else "empty")
    if not column.unit and _is_date(table.titles[position], known):
        return replace(column, kind="date")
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


def _is_date(heading: str, known: Floats) -> bool:
    """Whether these count seconds from 1970, or days as a spreadsheet does."""
    words, low, high = set(words_of(heading)), known.min(), known.max()
    if 20_000 < low <= high < 60_000:
        return bool(words & _DAY_WORDS)
    return (6e8 < low <= high < 4e9 or 6e11 < low <= high < 4e12) and bool(words & _DATE_WORDS)


def _is_index(table: Table, position: int, known: Floats) -> bool:
    """Whether these are row numbers, which repeat in a table that was joined from several."""
    if not (heading := table.titles[position].strip()):
        return table.has_header and any(table.titles) and not any(table.titles[:position])
    letters = "".join(words_of(heading))
    counts_up = np.mean(np.diff(known) == 1) > 0.5
    return bool(_PANDAS_INDEX.fullmatch(letters) or (counts_up and _ID_NAMES.fullmatch(letters)))


def _kind_of_wholes(table: Table, position: int, known: Floats, few: Floats) -> Kind:
    """Infers what a column of integers is. `few` is a sample of the `known` values."""
    heading, low, high, distinct = (
        table.titles[position],
        known.min(),
        known.max(),
        len(np.unique(few)),
    )
    words, is_recent = set(words_of(heading)), 1950 <= low <= high <= 2050
    is_short_scale = distinct <= min(_FEW_CODES, len(known) // _ROWS_PER_CODE) and high - low < 100
    is_rated = is_short_scale and heading != table.headings[position]  # as in "Rate us - Manager"
    is_named = (names_an_id(heading) or names_a_person(heading)) and not is_rated
    if (is_named and not 0 <= low < high <= 1) or _is_index(table, position, known):
        return "id"
    if is_short_scale and len(np.unique(known)) <= _FEW_CODES and high < _LONG_NUMBER:
        return "category"
    if (words & _YEAR_WORDS and not words & {"per", "a"} and 1000 <= low <= high <= 2200) or (
        is_recent and 2 * distinct < len(few)
    ):
        return "category"
    if 19000101 <= low <= high <= 21001231 and (few % 10_000 <= 1231).all():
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
