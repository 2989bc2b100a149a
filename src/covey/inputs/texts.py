"""Texts, as the vectors that a pretrained model gives them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey._progress import Progress, no_progress
from covey._types import Array
from covey.inputs.dataset import Dataset
from covey.inputs.embedding.encoder import encoder_of
from covey.inputs.hub import lasting_name
from covey.inputs.named_columns import NamedColumns, table_notes
from covey.inputs.tables.as_text import is_list
from covey.inputs.tables.column import Column, Kind
from covey.inputs.tables.kinds import infer_columns
from covey.inputs.tables.numbers import filled_text
from covey.inputs.tables.prose import prose_length
from covey.inputs.tables.table import Source, Table
from covey.model.record import require
from covey.options import ColumnOptions, Options, ReadOptions

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"  # that of sentence-transformers, as ONNX

# A model is known by its vector for this sentence, whatever the name and format of its files.
_PROBE = "Birds of a feather flock together."
_LEAST_LIKENESS = 0.99
_NO_NAMES = ("text", "0", "")  # the headings of a list, and of pandas' and Polars' unnamed Series


class Texts(NamedColumns, tag="texts", kw_only=True):
    """Embeds the text of one column, or of several joined."""

    noun: ClassVar[str] = "text"
    is_named: ClassVar[bool] = True
    takes_missing: ClassVar[bool] = False

    columns: tuple[str, ...]
    model: str
    probe: Array

    def __post_init__(self) -> None:
        require(self.probe, "probe", None)
        if not self.columns or not set(self.columns) <= set(self.headings):
            raise ValueError("its columns of text are not among its headings")

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        asked = options.columns
        if not isinstance(source, Source):
            return False
        if asked.text or asked.model:
            return True
        if not isinstance(source, Table) or asked.columns or asked.lat:
            return False
        if len(source.columns) > 1 and _longest_prose(source, asked) is None:
            return False
        return _has_only_text(source, asked)

    @classmethod
    def fit_transform(cls, source: Source, options: Options) -> Dataset:
        asked = options.columns
        table = source if isinstance(source, Table) else source.as_table(options.read)
        table = table if asked.text else _with_first_line(table)
        positions = _text_positions(table, asked)
        texts = _joined(table, positions)
        if len(texts) - texts.null_count < 2:
            raise ValueError(f"{table.source} has under two texts in {table.quoted(positions)}")
        model = lasting_name(asked.model or DEFAULT_MODEL)
        fitted = cls(
            columns=tuple(table.names[at] for at in positions),
            model=model,
            probe=encoder_of(model).embed([_PROBE])[0][0].copy(),
            **cls.fields_of(table),
        )
        dataset = fitted._dataset(table, texts, options.progress)
        return replace(dataset, columns=_columns(table, positions, asked, Path(model).name))

    def transform(self, source: Source, options: ReadOptions) -> Dataset:
        if isinstance(source, Table) and _is_bare(source):
            is_named = source.find(self.columns[0]) is not None
            table, positions = source if is_named else _with_first_line(source), [0]
        else:
            table, positions = self.match_columns(source, options, self.columns)
        probe = encoder_of(self.model).embed([_PROBE])[0][0]
        if probe.shape != self.probe.shape or probe @ self.probe < _LEAST_LIKENESS:
            raise ValueError(f"{self.model} is not the model that the clusters were found with")
        return self._dataset(table, _joined(table, positions), no_progress)

    def _dataset(self, table: Table, texts: pa.Array, progress: Progress) -> Dataset:
        encoder, distinct = encoder_of(self.model), texts.dictionary_encode()
        usable = texts.is_valid().to_numpy(zero_copy_only=False)
        values, notes = np.zeros((len(texts), self.width), np.float32), table_notes(table)
        if usable.any():
            vectors, are_cut = encoder.embed(distinct.dictionary.to_pylist(), progress)
            chosen = distinct.indices.drop_null().to_numpy()
            values[usable] = vectors[chosen]
            if cut := np.count_nonzero(are_cut[chosen]):
                most = encoder.settings.most_tokens
                notes.append(f"Long texts, of which the first {most} tokens were read: {cut:,}.")
        return Dataset(
            values, self, table, table, None if usable.all() else usable, notes=notes, texts=texts
        )

    @property
    def width(self) -> int:
        return len(self.probe)


def _is_bare(table: Table) -> bool:
    """Whether the table is just a list of texts, whatever it may be called."""
    return len(table.columns) == 1 and (
        table.headings[0] in _NO_NAMES or prose_length(table.columns[0]) > 0
    )


def _with_first_line(table: Table) -> Table:
    """A file of one text on each line, if what was taken for its heading is a sentence too."""
    is_guessed = table.options.header is None and table.lines is not None and table.has_header
    if not is_guessed or len(table.columns) > 1 or table.stored or table.origins:
        return table
    if not prose_length(first := pa.chunked_array([table.headings])):
        return table
    lines = np.asarray(table.lines)
    return replace(
        table,
        headings=[""],
        columns=[pa.chunked_array([*first.chunks, *table.columns[0].chunks])],
        lines=np.insert(lines, 0, lines[0] - 1),
        has_header=False,
        notes=[*table.notes, "Took the first line for a text; if it is not, give `header=True`."],
    )


def _longest_prose(table: Table, asked: ColumnOptions) -> int | None:
    unread = {*table.positions(asked.unread), *table.hidden_positions(())}
    lengths = [0 if at in unread else prose_length(c) for at, c in enumerate(table.columns)]
    return int(np.argmax(lengths)) if any(lengths) else None


def _has_only_text(table: Table, asked: ColumnOptions) -> bool:
    """Whether the table has text, and no number or category to cluster."""
    if not any(column.type in (pa.string(), pa.large_string()) for column in table.columns):
        return False
    if any(pa.types.is_floating(c.type.value_type) for c in table.columns if is_list(c.type)):
        return False  # it has vectors already
    kinds = {column.kind for column in infer_columns(table, table.positions(asked.unread), ())}
    has_text = "text" in kinds or _longest_prose(table, asked) is not None
    return has_text and not kinds & {"number", "category"}


def _text_positions(table: Table, asked: ColumnOptions) -> list[int]:
    if not (positions := table.positions(asked.text or asked.columns)):
        only = 0 if len(table.columns) == 1 else _longest_prose(table, asked)
        if only is None:
            raise ValueError(f"`model` is for texts; name their column of {table.source} by `text`")
        positions = [only]
    if both := set(positions).intersection(table.positions(asked.unread)):
        raise ValueError(f"{table.names[min(both)]!r} cannot be both used and left out")
    for at in positions:
        if pa.types.is_floating(kind := table.columns[at].type) or pa.types.is_integer(kind):
            raise ValueError(f"{table.names[at]!r} holds numbers, not texts")
    table.refuse_uncalculated(positions)
    return positions


def _joined(table: Table, positions: Sequence[int]) -> pa.Array:
    """Each row's text, with a line for each column; null if it has none."""
    cells = [filled_text(table.columns[at], table.options.missing) for at in positions]
    *lines, newline = (
        part.cast(pa.large_string())
        for part in [*(c.fill_null("") for c in cells), pa.scalar("\n")]
    )
    texts = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*lines, newline)).combine_chunks()
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _columns(table: Table, used: list[int], asked: ColumnOptions, model: str) -> list[Column]:
    """What was done with each column. Only the texts are read, so no other can stop the work."""
    kinds: dict[int, Kind] = {}
    kinds |= dict.fromkeys(table.positions([asked.truth] if asked.truth else []), "truth")
    kinds |= dict.fromkeys(table.positions([asked.weights] if asked.weights else []), "weights")
    return [
        Column(name, "text", use="embedded", remark=f"by {model}")
        if at in used
        else Column(name, kinds.get(at, "ignored"))
        for at, name in enumerate(table.names)
    ]
