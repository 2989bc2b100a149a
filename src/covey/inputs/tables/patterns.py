"""Many columns named at once: by a pattern such as Q*, or by a range such as Q1:Q12."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from covey.inputs.tables.table import Block, Source, Table
from covey.options import ColumnOptions, Options


def with_patterns_expanded(given: Options, source: Source) -> ColumnOptions:
    """The options with plain names. In `columns`, a pattern passes over what is left out."""
    table = source.as_table(given.read) if isinstance(source, Block) else source
    options = replace(given.columns, ignore=_expanded(table, given.columns.ignore))
    if not options.columns:
        return options
    columns = _expanded(table, options.columns, table.positions(options.unread))
    if not columns:
        raise ValueError("every column that `columns` matches is left out by another option")
    return replace(options, columns=columns)


def _expanded(table: Table, names: Sequence[str], passed_over: Iterable[int] = ()) -> list[str]:
    """A column's own name is never a pattern. One that matches nothing stays, to be refused."""
    found, unwanted = [], set(passed_over)
    for name in names:
        for part in [name] if _is_name(table, name) else name.split(","):
            matches = [] if _is_name(table, part) else _matches(table, part.strip())
            found += [table.names[at] for at in matches if at not in unwanted]
            if not matches:
                found.append(part)
    return found


def _is_name(table: Table, name: str) -> bool:
    """Whether it names one column. `find` overlooks punctuation, and would take Q* for Q."""
    if (position := table.find(name)) is None:
        return False
    return all(mark in table.names[position] for mark in "*?:" if mark in name)


def _matches(table: Table, pattern: str) -> Sequence[int]:
    for colon in (at for at, letter in enumerate(pattern) if letter == ":"):
        ends = pattern[:colon], pattern[colon + 1 :]
        if all(_is_name(table, end) for end in ends):
            first, last = sorted(position for end in ends for position in table.positions([end]))
            return range(first, last + 1)
    folded = pattern.casefold().replace("[", "[[]")  # brackets are common in headings
    return [at for at, name in enumerate(table.names) if fnmatchcase(name.casefold(), folded)]
