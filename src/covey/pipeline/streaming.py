"""Fits a method on every row of a stream, once a sample has settled how."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs

from covey._progress import Progress
from covey._types import Array
from covey.inputs.dataset import Dataset, Preprocessor, Transformer, usable_rows
from covey.inputs.streams.parts import ArrayPart
from covey.methods import method_named
from covey.methods.base import ChunkedMethod
from covey.model.fit import Fit, numbers_by_size
from covey.model.imputer import impute
from covey.model.model import Model, directions
from covey.outputs.signals import unwinding_on_signals
from covey.pipeline.fitting import unprojected
from covey.pipeline.labelling import Assignment, assign_stream, naming_rows, renumbered
from covey.rows.chunked import ChunkedRows, Chunks
from covey.rows.files import FileChunks, Window, appended
from covey.rows.protocols import Rows


def complete_rows(dataset: Dataset, by_cosine: bool) -> Array:
    """The usable rows as a method takes them: missing nothing, and at unit length if asked."""
    values = dataset.usable_values
    values = impute(values) if len(dataset.incomplete_rows) else values
    with naming_rows(dataset):
        return directions(values) if by_cosine else values


def fit_stream(
    dataset: Dataset, fit: Fit, truth: Any, progress: Progress
) -> tuple[Fit, Assignment]:
    """From the fit of a sample, that of the stream, and all its rows' labels."""
    method, kept = method_named(fit.params.method), None
    with ExitStack() as files:
        if isinstance(method, ChunkedMethod) and fit.k > 1:
            progress("Reading", 0, None)
            is_spherical = method.is_spherical(fit.params)
            parts, kept = _parts(dataset, fit.model, is_spherical, files)
            try:
                rows = _rows(parts, is_spherical, fit.params.device)
            except ValueError:
                assign_stream(dataset, fit.model, fit.k, None)  # which names the row's file
                raise
            fit = _refitted(fit, method.fit_rows(rows, fit.params, progress))
        progress("Labelling", 0, None)
        found = assign_stream(dataset, fit.model, fit.k, truth, kept, fit.params.device)
    return fit.by_size(found.sizes), renumbered(found, numbers_by_size(fit.centres, found.sizes))


def _refitted(sample: Fit, whole: Fit) -> Fit:
    for projection in reversed(sample.model.projections):
        whole = unprojected(whole, projection)
    model = structs.replace(
        sample.model, predictor=whole.model.predictor, label_map=whole.model.label_map
    )
    labels, confidence = model.predict_complete(sample.values)
    refit = replace(sample, model=model, centres=whole.centres, facts=sample.facts | whole.facts)
    return replace(refit, labels=labels, confidence=confidence)


def _rows(parts: Chunks | list[Window | Array], is_spherical: bool, device: str | None) -> Rows:
    if not isinstance(parts, list):
        return ChunkedRows(parts, is_spherical)
    if not device:
        return ChunkedRows(FileChunks(parts), is_spherical)
    from covey.rows.gpu.sending import sent_rows

    return sent_rows(parts, device, on_sphere=is_spherical, is_stream=True)


def _parts(
    sample: Dataset, model: Model, is_spherical: bool, files: ExitStack
) -> tuple[Chunks | list[Window | Array], Iterator[Dataset] | None]:
    """The rows to fit; and the transformed ones, if they were kept in `files` on the way."""
    stream, preprocessor = sample.stream, sample.preprocessor
    assert stream is not None
    if stream.uses_dask:
        from covey.rows.dask import DaskChunks
        from covey.rows.dask_input import from_delayed

        width = model.project(np.ones((1, preprocessor.width))).shape[1]
        work = partial(_part_to_fit, sample.transformer, model, width)
        shape = (np.nan,) * len(stream.parts), (width,)
        return DaskChunks(from_delayed(stream.delayed(work), np.asarray, shape, np.float64)), None
    is_changed = model.imputer or model.projections or model.unit_length != is_spherical
    if not is_changed and all(isinstance(part, ArrayPart) for part in stream.parts):
        return [part.rows for part in stream.parts], None
    # Decoding the rows for every pass would take far longer than the passes.
    files.enter_context(unwinding_on_signals())
    spill = Path(files.enter_context(TemporaryDirectory(prefix="covey-")), "rows")
    transformed, to_fit = list[Window](), list[Window | Array]()
    for dataset in map(sample.transformer, stream.pieces()):
        transformed.append(appended(spill, dataset.values))
        if len(rows := _rows_to_fit(model, dataset)):
            to_fit.append(transformed[-1] if rows is dataset.values else appended(spill, rows))
    return to_fit, (_reread(preprocessor, window()) for window in transformed)


def _rows_to_fit(model: Model, dataset: Dataset) -> Array:
    """The sample's imputer fills them, as a piece of sorted data may lack a column altogether."""
    if not len(values := dataset.usable_values):
        return values
    with naming_rows(dataset):
        values = directions(values) if model.unit_length else values
        if model.imputer and len(rows := dataset.incomplete_rows):
            values = values.copy()
            values[rows] = model.imputer.transform(values[rows], model.unit_length)
        return model.project(values)


def _part_to_fit(transform: Transformer, model: Model, width: int, pieces: Iterator[Any]) -> Array:
    found = [rows for piece in pieces if len(rows := _rows_to_fit(model, transform(piece)))]
    return np.concatenate(found) if found else np.zeros((0, width))


def _reread(preprocessor: Preprocessor, values: Array) -> Dataset:
    usable = usable_rows(values) if preprocessor.takes_missing else None
    return Dataset(values, preprocessor, None, usable=usable)
