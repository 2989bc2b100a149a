"""Writes the rows of the data beside their clusters."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from covey._types import Array
from covey.inputs.dataset import Dataset
from covey.inputs.streams.sample import aligned
from covey.inputs.tables.table import Table
from covey.model.model import Model
from covey.outputs.tables import write_pieces
from covey.outputs.writers.piece import Piece
from covey.pipeline.labelling import Assignment, assign
from covey.rows.files import release

_NO_COLUMNS = Table("the array", [], [])
_BLOCK_ROWS = 1 << 20


def write_rows(
    path: Path, dataset: Dataset, model: Model, found: Assignment, names: list[str], verbatim: bool
) -> None:
    """With `names`, each row gets its cluster's name too."""
    suffix = path.suffix.lower()
    if suffix == ".geojson" and dataset.places is None:
        raise ValueError(f"cannot write {path}: GeoJSON needs places, from `lat` and `lon`")
    if dataset.stream is None:
        pieces = iter([_piece(dataset, found.labels, found.confidence)])
    elif not dataset.stream.is_lazy and (suffix == ".npy" or dataset.table is None):
        starts = range(0, found.rows, _BLOCK_ROWS)
        pieces = (Piece(_NO_COLUMNS, *_results(found, first, _BLOCK_ROWS)) for first in starts)
    else:
        pieces = _stream_pieces(dataset, model, found)
    named = (replace(piece, cluster_names=names) for piece in pieces)
    write_pieces(path, named, found.rows, verbatim=verbatim)


def _piece(dataset: Dataset, labels: Array, confidence: Array) -> Piece:
    table = _NO_COLUMNS if dataset.table is None else dataset.table
    return Piece(table, labels, confidence, dataset.places, dataset.has_decimal_comma)


def _results(found: Assignment, first: int, count: int) -> tuple[Array, Array]:
    """Copies of some rows' labels and confidences, whose pages then leave memory."""
    rows = slice(first, first + count)
    labels, confidence = found.labels[rows].copy(), found.confidence[rows].copy()
    release(found.labels)
    release(found.confidence)
    return labels, confidence


def _stream_pieces(sample: Dataset, model: Model, found: Assignment) -> Iterator[Piece]:
    stream, first = sample.stream, 0
    assert stream is not None
    for source in stream.pieces():
        if isinstance(source, Table) and sample.table is not None:
            source = aligned(source, sample.table)
        if stream.is_lazy or sample.places is not None or not isinstance(source, Table):
            dataset = sample.transformer(source)
        else:
            dataset = replace(sample, table=source)
        if stream.is_lazy:  # computing a partition again may give its rows in another order
            own = assign(model, len(found.sizes), None, dataset)
            yield _piece(dataset, own.labels, own.confidence)
        elif first + len(source) <= found.rows:
            yield _piece(dataset, *_results(found, first, len(source)))
        first += len(source)
    if first != found.rows:
        raise ValueError(
            f"the data had {found.rows:,} rows when it was clustered, and has {first:,} now"
        )
