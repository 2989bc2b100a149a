"""Gives every row of the data its cluster, whether the rows are in memory or in a stream."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from covey._cached import cached_property
from covey._types import NOISE, Array, Labels
from covey.inputs.dataset import Dataset, Transformer
from covey.inputs.tables.table import Block, Source, Table, locate
from covey.model.fit import cluster_sizes
from covey.model.model import Model
from covey.pipeline.truth import Confusion, classes_in, confusion_of
from covey.rows.checks import RowError
from covey.rows.files import release

_BLOCK_ROWS = 1 << 20
_NO_ROWS = np.zeros(0, np.int32), np.zeros(0)


@dataclass(frozen=True)
class Assignment:
    """Each row's cluster and confidence, with their counts. Of Dask's data, the arrays are lazy."""

    labels: Any
    known_confidence: Any  # or a function that works it out, if that takes a pass
    sizes: Array
    rows: int
    unlabelled: int
    confusion: Confusion | None = None
    doubt: str | None = None
    # Of rows that a model placed: how many miss a value, and each column's count and sum.
    incomplete: int = 0
    sums: Any = 0

    @classmethod
    def of(cls, labels: Labels, confidence: Any, k: int, unlabelled: int) -> "Assignment":
        return cls(labels, confidence, cluster_sizes(labels, k), len(labels), unlabelled)

    @property
    def noise(self) -> int:
        return self.rows - int(self.sizes.sum()) - self.unlabelled

    @cached_property
    def confidence(self) -> Any:
        known = self.known_confidence
        return known() if callable(known) else known

    def scored(self, truth: Any, dataset: Dataset) -> "Assignment":
        """Counted against a column of the data, or against one class for each row."""
        if truth is None or self.confusion is not None:
            return self
        labelled = ~np.isnan(np.asarray(self.confidence)) if self.unlabelled else slice(None)
        codes, names = classes_in(dataset.table, truth, self.rows)
        labels = np.asarray(self.labels)[labelled]
        return replace(self, confusion=confusion_of(codes[labelled], names, labels))


@contextmanager
def naming_rows(dataset: Dataset) -> Iterator[None]:
    """An error about one of the usable rows gives its place in the user's file."""
    try:
        yield
    except RowError as error:
        if not isinstance(source := dataset.source, Table | Block):
            raise
        name, row = locate(source.source, source.origins, int(dataset.usable_rows[error.row]))
        raise ValueError(f"in {name}, {error.after(row - error.row)}") from None


def labels_of(model: Model, dataset: Dataset) -> Labels:
    """The labels of `assign`, with nothing counted."""
    values = dataset.usable_values
    with naming_rows(dataset):
        return dataset.for_every_row(model.labels(values) if len(values) else _NO_ROWS[0], NOISE)


def assign(
    model: Model, k: int, truth: Any, dataset: Dataset, device: str | None = None
) -> Assignment:
    """The clusters of rows in memory, by the model."""
    values = dataset.usable_values
    with naming_rows(dataset):
        labels, confidence = model.predict(values, device) if len(values) else _NO_ROWS
    labels = dataset.for_every_row(labels, NOISE)
    confidence = dataset.for_every_row(confidence, np.nan)
    found = Assignment.of(labels, confidence, k, int(np.isnan(confidence).sum()))
    if dataset.preprocessor.takes_missing:
        known = ~np.isnan(values)
        with np.errstate(over="ignore"):
            sums = np.array([known.sum(axis=0), values.sum(axis=0, where=known)])
        found = replace(found, incomplete=int((~known.all(axis=1)).sum()), sums=sums)
    return replace(found, doubt=None if model.unit_length else dataset.doubt).scored(truth, dataset)


def assign_stream(
    dataset: Dataset,
    model: Model,
    k: int,
    truth: Any,
    kept: Iterable[Dataset] | None = None,
    device: str | None = None,
) -> Assignment:
    """The clusters of all the data set's stream. Its transformed rows may have been `kept`."""
    stream, column = dataset.stream, None if np.ndim(truth) else truth
    assert stream is not None
    label = partial(assign, model, k, column, device=device)
    work = partial(_assign_pieces, dataset.transformer, label, k)
    if stream.is_lazy:
        counted = list(stream.map(partial(_counts_only, work)))
        arrays = _lazy_arrays(stream.delayed(work), [part.rows for part in counted])
    else:
        parts = map(label, kept) if kept and column is None else stream.map(work)
        counted, arrays = _on_disk(parts)
    return _summed(counted, *arrays).scored(truth, dataset)


def renumbered(found: Assignment, numbers: Labels) -> Assignment:
    """A stream's assignment, with each cluster under its new number. Files are changed in place."""
    labels = found.labels
    if isinstance(labels, np.ndarray):
        for first in range(0, len(labels), _BLOCK_ROWS):
            labels[first : first + _BLOCK_ROWS] = numbers[labels[first : first + _BLOCK_ROWS]]
            release(labels)
    else:
        labels = labels.map_blocks(partial(np.take, numbers), dtype=np.int32)
    confusion = found.confusion and Counter(
        {(name, int(numbers[cluster])): count for (name, cluster), count in found.confusion.items()}
    )
    sizes = np.sort(found.sizes[found.sizes > 0])[::-1]
    return replace(found, labels=labels, sizes=sizes, confusion=confusion)


def _assign_pieces(
    transform: Transformer, label: Callable[[Dataset], Assignment], k: int, pieces: Iterable[Source]
) -> Assignment:
    found = [label(transform(piece)) for piece in pieces] or [Assignment.of(*_NO_ROWS, k, 0)]
    labels = np.concatenate([piece.labels for piece in found])
    return _summed(found, labels, np.concatenate([piece.confidence for piece in found]))


def _counts_only(work: Callable[[Any], Assignment], pieces: Iterable[Source]) -> Assignment:
    return replace(work(pieces), labels=None, known_confidence=None)


def _summed(parts: list[Assignment], labels: Any, confidence: Any) -> Assignment:
    rows, doubted = sum(part.rows for part in parts), [part for part in parts if part.doubt]
    confusions = [part.confusion for part in parts if part.confusion is not None]
    return Assignment(
        labels,
        confidence,
        np.sum([part.sizes for part in parts], axis=0),
        rows,
        sum(part.unlabelled for part in parts),
        sum(confusions, Counter()) if confusions else None,
        # In sorted data, a few parts may be unusual by themselves.
        doubted[0].doubt if 2 * sum(part.rows for part in doubted) > rows else None,
        sum(part.incomplete for part in parts),
        sum(part.sums for part in parts),
    )


def _lazy_arrays(parts: list[Any], counts: list[int]) -> tuple[Any, Any]:
    from covey.rows.dask_input import from_delayed

    labels = from_delayed(parts, attrgetter("labels"), (tuple(counts),), np.int32)
    return labels, from_delayed(parts, attrgetter("confidence"), (tuple(counts),), np.float64)


def _on_disk(parts: Iterable[Assignment]) -> tuple[list[Assignment], tuple[Array, Array]]:
    """The parts' counts, and their labels and confidences as maps of nameless temporary files."""
    counted = []
    with TemporaryFile() as labels, TemporaryFile() as confidence:
        for part in parts:
            labels.write(part.labels.tobytes())
            confidence.write(part.confidence.astype(np.float32).tobytes())
            counted.append(replace(part, labels=None, known_confidence=None))
        labels.flush()
        confidence.flush()
        maps = np.memmap(labels, np.int32, "r+"), np.memmap(confidence, np.float32, "r+")
    return counted, (np.asarray(maps[0]), np.asarray(maps[1]))
