"""Fits a method on every row of a stream, once a sample has settled how."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs

from covey._types import Array, Progress
from covey.inputs.dataset import Dataset, Preprocessor, usable_rows
from covey.inputs.streams.parts import ArrayPart, Part
from covey.inputs.streams.stream import Stream
from covey.methods import method_named
from covey.methods.base import ChunkedMethod
from covey.model.fit import Fit, numbers_by_size
from covey.model.imputer import impute
from covey.model.model import Model, directions
from covey.outputs.signals import unwinding_on_signals
from covey.pipeline.fitting import unprojected
from covey.pipeline.labelling import Assignment, assign_stream, datasets_in, naming_rows, renumbered
from covey.rows.chunked import ChunkedRows, Chunks
from covey.rows.files import FileChunks, appended


def complete_rows(dataset: Dataset, by_cosine: bool) -> Array:
    """The usable rows as a method takes them: missing nothing, and at unit length if asked."""
    values = (
        impute(dataset.usable_values) if len(dataset.incomplete_rows) else dataset.usable_values
    )
    with naming_rows(dataset):
        return directions(values) if by_cosine else values


def fit_stream(
    dataset: Dataset, fit: Fit, truth: Any, progress: Progress
) -> tuple[Fit, Assignment]:
    """From the fit of a sample, that of the stream, and all its rows' labels."""
    stream, method = dataset.stream, method_named(fit.params.method)
    assert stream is not None
    label = partial(assign_stream, stream, dataset.preprocessor)
    if not isinstance(method, ChunkedMethod) or fit.k == 1:
        progress("Labelling", 0, None)
        found = label(fit.model, fit.k, truth)
    else:
        progress("Reading", 0, None)
        is_spherical = method.is_spherical(fit.params)
        with _chunks(stream, dataset.preprocessor, fit.model, is_spherical) as (
            chunks,
            transformed,
        ):
            try:
                rows = ChunkedRows(chunks, is_spherical)
            except ValueError:
                label(fit.model, fit.k, None)  # which can tell where the row is in the user's file
                raise
            fit = _refitted(fit, method.fit_rows(rows, fit.params, progress))
            progress("Labelling", 0, None)
            found = label(fit.model, fit.k, truth, transformed)
    return fit.by_size(found.sizes), renumbered(found, numbers_by_size(fit.centres, found.sizes))


def _refitted(sample: Fit, whole: Fit) -> Fit:
    for projection in reversed(sample.model.projections):
        whole = unprojected(whole, projection)
    model = structs.replace(
        whole.model, unit_length=sample.model.unit_length, imputer=sample.model.imputer
    )
    labels, confidence = model.predict_complete(sample.values)
    facts = sample.facts | whole.facts
    return replace(
        sample,
        labels=labels,
        confidence=confidence,
        centres=whole.centres,
        model=model,
        facts=facts,
    )


@contextmanager
def _chunks(
    stream: Stream, preprocessor: Preprocessor, model: Model, is_spherical: bool
) -> Iterator[tuple[Chunks, Iterator[Dataset] | None]]:
    """The rows to fit; and the transformed ones, if those were kept on the way."""
    is_changed = (
        preprocessor.takes_missing or model.projections or model.unit_length != is_spherical
    )
    if stream.uses_dask:
        from covey.rows.dask import DaskChunks, from_delayed

        width = model.project(np.ones((1, preprocessor.width))).shape[1]
        work = partial(
            _prepared_part, partial(datasets_in, preprocessor, stream.options), model, width
        )
        yield DaskChunks(from_delayed(stream.delayed(work), width)), None
    elif not is_changed and all(isinstance(part, ArrayPart) for part in stream.parts):
        yield FileChunks([part.rows for part in stream.parts]), None
    else:  # decoding the rows for every pass would take far longer than the passes
        with unwinding_on_signals(), TemporaryDirectory(prefix="covey-") as folder:
            spill, transformed, prepared = Path(folder, "rows"), [], []
            for piece in stream.pieces():
                dataset = preprocessor.transform(piece, stream.options)
                transformed.append(appended(spill, dataset.values))
                if (rows := _prepared(model, dataset)) is dataset.values:
                    prepared.append(transformed[-1])
                elif len(rows):
                    prepared.append(appended(spill, rows))
            yield FileChunks(prepared), (_reread(preprocessor, window()) for window in transformed)


def _prepared(model: Model, dataset: Dataset) -> Array:
    values = complete_rows(dataset, model.unit_length)
    with naming_rows(dataset):
        return model.project(values) if len(values) else values


def _prepared_part(
    datasets: Callable[[Part], Iterator[Dataset]], model: Model, width: int, part: Part, index: int
) -> Array:
    found = [rows for dataset in datasets(part) if len(rows := _prepared(model, dataset))]
    return np.concatenate(found) if found else np.zeros((0, width))


def _reread(preprocessor: Preprocessor, values: Array) -> Dataset:
    usable = usable_rows(values) if preprocessor.takes_missing else None
    return Dataset(values, preprocessor, None, usable=usable)
