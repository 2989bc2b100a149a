"""Decides which columns of a table shape the clusters, and on what scale."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey import _core
from covey._types import Array, Floats, Labels
from covey.dataset import Batch, Column, Dataset, Preparation
from covey.gaps import filled
from covey.inputs.tables.globe import Globe, on_globe
from covey.inputs.tables.kinds import MOST_LEVELS, categories, study_columns
from covey.inputs.tables.preparations import Scaled, Unchanged
from covey.inputs.tables.read import is_path, read_source, table_of_array
from covey.inputs.tables.scales import LevelScale, NumberScale, side_by_side
from covey.inputs.tables.table import Hints, Table, listed
from covey.inputs.tables.totals import find_totals, without_rows
from covey.inputs.tables.vectors import vector_place, vectors_at

SCALES = ("auto", "standard", "none")
_MANY_COLUMNS = 50
_DESCRIBED_COLUMNS = 200
_PLACE_NAMES = (("latitude", "lat"), ("longitude", "lon", "lng", "long"))


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the columns. No `scale` means "auto" for a table, else "none"."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    scale: str | None = None
    lat: str | None = None
    lon: str | None = None
    truth: str | None = None
    wants_places: bool = False  # eps has a unit of length

    def __post_init__(self) -> None:
        if self.scale not in (None, *SCALES):
            raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {self.scale!r}")
        if (self.lat is None) != (self.lon is None):
            raise ValueError("--lat and --lon go together")
        if self.has_places and (self.columns or self.scale not in (None, "none")):
            raise ValueError("places are clustered by distance alone, with no --columns or --scale")

    @property
    def has_places(self) -> bool:
        return self.wants_places or self.lat is not None


def read_dataset(data: Any, hints: Hints, wishes: Wishes) -> Dataset:
    source = read_source(data, hints)
    if not isinstance(source, Table):
        names_columns = wishes.columns or wishes.ignore or wishes.truth or wishes.has_places
        scale = wishes.scale or ("auto" if is_path(data) else "none")
        is_one_unit = scale == "none" or (
            scale == "auto" and _share_a_unit(source[:: len(source) // 2000 + 1].T)
        )
        if (
            is_one_unit
            and not names_columns
            and (not is_path(data) or source.shape[1] > _MANY_COLUMNS)
        ):
            return _of_array(source)
        source = table_of_array(source, str(data) if is_path(data) else "the array", hints)
        wishes = wishes if wishes.has_places else replace(wishes, scale=scale)
    elif not wishes.has_places:
        unread = [*wishes.ignore, *filter(None, [wishes.truth])]
        if (place := vector_place(source, wishes.columns, unread)) is not None:
            return _of_vectors(source, place, wishes)
    if len(source) < 2:
        raise ValueError(f"{source.source} has only one row; clustering takes at least two")
    return _of_table(source, wishes)


def _of_array(values: Array, column: tuple[str, ...] = ()) -> Dataset:
    preparation = replace(Unchanged.of(values), column=column)
    described = preparation.names if preparation.width <= _DESCRIBED_COLUMNS else []
    columns = [Column(n, "number", values[:, at], use="as it is") for at, n in enumerate(described)]
    note = f"All {preparation.width:,} columns were taken to be in one unit, and left as they are."
    return Dataset(values, preparation, Batch(values), columns, notes=[note] * (not columns))


def _of_vectors(table: Table, place: int, wishes: Wishes) -> Dataset:
    if wishes.scale == "standard":
        raise ValueError(f"{table.names[place]!r} holds lists, which cannot be scaled")
    is_named = bool(wishes.columns or wishes.ignore)
    dataset = _of_array(vectors_at(table, place), (table.names[place],) * is_named)
    note = "Clustered the column of lists alone; to use others, name them with --columns."
    truth, truth_names = read_truth(table, wishes.truth) if wishes.truth else (None, ())
    return replace(
        dataset,
        batch=replace(dataset.batch, table=table),
        truth=truth,
        truth_names=truth_names,
        notes=dataset.notes + [note] * (not wishes.columns),
    )


def _of_table(table: Table, wishes: Wishes) -> Dataset:
    asked = _place_columns(table, wishes) if wishes.has_places else table.places(wishes.columns)
    truth_place = table.places([wishes.truth])[0] if wishes.truth else None
    unread = {*table.places(wishes.ignore), *([] if truth_place is None else [truth_place])}
    if both := unread.intersection(asked):
        raise ValueError(f"{table.names[min(both)]!r} cannot be both used and left out")
    table.refuse_uncalculated(asked)
    columns = study_columns(table, unread, asked)
    if totals := find_totals(table, [c.values for c in columns if c.values is not None]):
        columns = [without_rows(column, totals) for column in columns]
    preparation: Preparation
    if wishes.has_places:
        latitude, longitude = (table.names[place] for place in asked)
        said = tuple(table.hints.missing), table.hints.decimal
        preparation = Globe(latitude, longitude, tuple(table.names), *said)
        batch = on_globe(table, asked)
        for place, use in zip(asked, ("latitude", "longitude"), strict=True):
            columns[place] = replace(columns[place], use=f"the {use} on the globe")
    else:
        preparation, batch = _scaled(table, columns, asked, wishes.scale or "auto")

    truth, truth_names = None, tuple[str, ...]()
    if truth_place is not None:
        columns[truth_place] = replace(columns[truth_place], kind="truth")
        truth, truth_names = read_truth(table, table.names[truth_place])
    gaps = np.bincount(
        np.flatnonzero(np.isnan(batch.values)) // preparation.width, minlength=len(table)
    )
    usable, values = gaps < preparation.width, batch.values
    if np.count_nonzero(usable) < 2:
        raise ValueError(f"{table.source} has under two rows with a value in the columns used")
    if not usable.all():
        values, gaps = values[usable], gaps[usable]
    gapped, notes = np.flatnonzero(gaps), table_notes(table)
    notes += dict.fromkeys(column.note for column in columns if column.note)
    if hidden := table.hidden_places([*asked, *unread]):
        names = listed([repr(table.names[place]) for place in hidden])
        notes.append(f"Left out, as hidden in the workbook: {names}; --columns can name them.")
    if totals and table.lines is not None:
        notes.append(
            f"Left unlabelled, as totals: line {listed(list(map(str, table.lines[totals])))}."
        )
    if not asked and _named_as_places(table):
        notes.append("To cluster by distance on the globe, add --lat and --lon.")
    return Dataset(
        filled(values, gapped) if len(gapped) else values,
        preparation,
        batch,
        columns,
        None if usable.all() else usable,
        gapped if len(gapped) else None,
        truth,
        truth_names,
        notes,
    )


def _scaled(
    table: Table, columns: list[Column], asked: list[int], scale: str
) -> tuple[Scaled, Batch]:
    """Also writes into `columns` what is done with each."""
    used = asked or _chosen(table, columns)
    numbers = [columns[place].values for place in used]
    if scale == "auto" and _share_a_unit([values for values in numbers if values is not None]):
        scale = "none"
        used = asked or _with_their_like(columns, used)

    def on_its_scale(column: Column) -> tuple[NumberScale, Floats] | None:
        if column.values is None or column.kind == "empty":
            return None
        found = NumberScale.of(column.name, column.values, scale, column.stand_ins)
        return found, found.applied(column.values)

    with ThreadPoolExecutor(_core.thread_count()) as pool:
        scaled = dict(zip(used, pool.map(on_its_scale, [columns[at] for at in used]), strict=True))
    scales: list[NumberScale | LevelScale] = []
    parts = []
    for place in used:
        column = columns[place]
        if (amount := scaled[place]) is not None:
            found, values = amount
            scales.append(replace(found, unit=column.unit))
            parts.append(values)
            use = (
                "as it is" if scale == "none" else "log scale, " * (found.knee > 0) + "standardised"
            )
        elif column.codes is not None:
            scales.append(levels := LevelScale(column.name, column.levels))
            parts.append(levels.applied(column.codes, column.levels))
            use = f"one flag for each of its {len(column.levels)} levels"
        else:
            raise ValueError(
                f"{column.name!r} ({column.kind}) cannot be clustered: it holds neither numbers "
                f"nor up to {MOST_LEVELS} levels that repeat"
            )
        remark = ""
        if gaps := int(np.isnan(parts[-1].reshape(len(table), -1)[:, 0]).sum()):
            stand_ins = "".join(f", counting {value:g}" for value in column.stand_ins)
            remark = f"{gaps:,} gap{'s' * (gaps > 1)}{stand_ins}"
        columns[place] = replace(column, use=use, remark=remark)
    commas = any(column.has_decimal_comma for column in columns)
    batch = Batch(side_by_side(parts), table, has_decimal_comma=commas)
    said = tuple(table.hints.missing), table.hints.decimal
    amounts = tuple(column.name for column in columns if column.values is not None)
    return Scaled(tuple(scales), tuple(table.names), *said, amounts), batch


def _chosen(table: Table, columns: list[Column]) -> list[int]:
    def is_mostly_filled(column: Column) -> bool:
        known = column.codes >= 0 if column.codes is not None else column.values == column.values
        return bool(np.mean(known) >= 0.5)

    for kind in ("number", "category"):
        of_kind = [place for place, column in enumerate(columns) if column.kind == kind]
        if chosen := [place for place in of_kind if is_mostly_filled(columns[place])] or of_kind:
            for place in set(of_kind) - set(chosen):
                columns[place] = replace(columns[place], remark="too many gaps to shape them")
            return chosen
    table.refuse_uncalculated(range(len(columns)))
    found = listed([f"{column.name} ({column.kind})" for column in columns], 8)
    raise ValueError(f"{table.source} has no numbers or categories to cluster, only {found}")


def _share_a_unit(columns: Sequence[Array] | Array) -> bool:
    """Whether these are the likes of pixels or embeddings: many, and of much the same range."""
    if len(columns) <= _MANY_COLUMNS:
        return False
    ranges = [float(np.fmax.reduce(column)) - float(np.fmin.reduce(column)) for column in columns]
    return bool(max(ranges) < 4 * np.quantile(ranges, 0.3))


def _with_their_like(columns: list[Column], used: list[int]) -> list[int]:
    """Pixels that hardly vary are pixels too; an id or a label beside embeddings is not."""
    known = [values for at in used if (values := columns[at].values) is not None]
    low, high = min(map(np.nanmin, known)), max(map(np.nanmax, known))
    are_whole = not any((values[:1000] % 1 > 0).any() for values in known)
    kinds = ("constant", "category") if are_whole else ("constant",)

    def is_like(column: Column) -> bool:
        values = column.values
        if values is None or column.kind not in kinds:
            return False
        least, most = np.nanmin(values), np.nanmax(values)
        return bool(low <= least and most <= high if are_whole else least in (low, 0, high))

    chosen = set(used)
    return [at for at, column in enumerate(columns) if at in chosen or is_like(column)]


def _place_columns(table: Table, wishes: Wishes) -> list[int]:
    if wishes.lat is not None and wishes.lon is not None:
        if len(places := list(dict.fromkeys(table.places([wishes.lat, wishes.lon])))) != 2:
            raise ValueError("--lat and --lon must each name one column, and not the same")
        return places
    if not (places := _named_as_places(table)):
        raise ValueError("an eps with a unit is for places: name them with --lat and --lon")
    return places


def _named_as_places(table: Table) -> list[int]:
    found = [{table.find(name) for name in names} - {None} for names in _PLACE_NAMES]
    is_clear = all(len(places) == 1 for places in found)
    return [place for places in found for place in places if place is not None and is_clear]


def read_truth(table: Table | None, name: str) -> tuple[Labels, tuple[str, ...]]:
    """Each row's class, with -1 for noise and -2 where it is unknown, and the classes' names."""
    if table is None:
        raise ValueError("--truth needs named columns, and an array has none")
    codes, levels = categories(table, place := table.places([name])[0])
    if not levels:
        raise ValueError(f"{table.names[place]!r} is empty, so nothing can be scored")
    numbers = [-1 if level in ("-1", "-1.0") else code for code, level in enumerate(levels)]
    return np.array([*numbers, -2], np.int32)[codes], levels


def table_notes(table: Table) -> list[str]:
    skipped = f"Skipped as titles or footers: line {listed(list(map(str, table.skipped)))}."
    return [*table.notes, *[skipped] * bool(table.skipped)]
