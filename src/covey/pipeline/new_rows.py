"""Reads new rows as a fitted model takes them, and assigns them to its clusters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from covey.inputs.dataset import Dataset, Preprocessor
from covey.inputs.streams.stream import Stream, connected
from covey.model.model import Model
from covey.options import ColumnOptions, ReadOptions
from covey.pipeline.labelling import Assignment, assign, assign_stream

_FEW_ROWS = 10


@contextmanager
def opened(
    preprocessor: Preprocessor,
    new: Any,
    truth: Any = None,
    ignore: Sequence[str] | None = None,
    **reading: Any,
) -> Iterator[tuple[Dataset, Any, list[Path]]]:
    """The transformed rows, their truth, and their files. Any scheduler stays connected."""
    ignored = () if ignore is None else ColumnOptions(ignore=ignore).ignore
    options = ReadOptions(**reading, ignored=ignored)
    with connected(options.scheduler):
        source, inputs = preprocessor.open(new, options)
        truth = preprocessor.resolve_truth(truth, source)
        if not isinstance(source, Stream):
            dataset = preprocessor.transform(source, options)
        elif (first := next(source.pieces(), None)) is None:
            raise ValueError("the data has no rows")
        else:
            dataset = replace(preprocessor.transform(first, source.options), stream=source)
        yield dataset, truth, inputs


def assigned(dataset: Dataset, model: Model, k: int, truth: Any, force: bool) -> Assignment:
    """Rows that seem to be on another scale are refused, unless by `force`."""
    if dataset.stream is None:
        found = assign(model, k, truth, dataset)
    else:
        found = assign_stream(dataset, model, k, truth)
    # A few remote rows that the model calls noise have had the right answer.
    if found.doubt and not force and (found.rows >= _FEW_ROWS or found.sizes.any()):
        raise ValueError(f"{found.doubt}; check its unit, or go on with `force=True`")
    return found
