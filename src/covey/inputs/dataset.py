"""Rows made ready for clustering, and the preprocessors that make them so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from covey._cached import cached_property
from covey._types import Array, Floats, Labels, Mask
from covey.inputs.streams.stream import Stream, open_data, paths_in
from covey.inputs.tables.column import Column
from covey.inputs.tables.table import Table
from covey.model.record import Record
from covey.options import FitParams, Options, ReadOptions


class Preprocessor(Record):
    """Turns one kind of input into rows of numbers, always in the way that a fit settled."""

    noun: ClassVar[str] = "row"
    is_named: ClassVar[bool] = False  # a summary gives the clusters' names
    takes_missing: ClassVar[bool] = False  # NaN is a missing value, and not an error

    @classmethod
    def accepts(cls, source: Any, options: Options) -> bool:
        raise NotImplementedError

    @classmethod
    def fit_transform(cls, source: Any, options: Options) -> "Dataset":
        raise NotImplementedError

    def transform(self, source: Any, options: ReadOptions) -> "Dataset":
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The names of the columns that `inverse_transform` gives."""
        return []

    @property
    def width(self) -> int:
        """The number of columns in a transformed row."""
        return len(self.names)

    def inverse_transform(self, points: Floats) -> Floats:
        """Transformed points in the user's units."""
        return points

    def open(self, data: Any, options: ReadOptions) -> tuple[Any, list[Path]]:
        """New data as `transform` takes it, or as a stream of such; and its files."""
        return open_data(data, options), paths_in(data)

    def resolve_truth(self, truth: Any, source: Any) -> Any:
        """The name of a column, or a class for each row."""
        return truth

    def adapt(self, params: FitParams, values: Array) -> FitParams:
        """The parameters, with whatever this kind of input implies."""
        return params

    def centres(self, points: Floats, dataset: "Dataset", labels: Labels) -> Floats:
        """The clusters' centres as the user gets them. `labels` are of the usable rows."""
        return self.inverse_transform(points)

    def for_map(self, values: Array) -> tuple[Array, list[str]]:
        """Transformed rows as a map should show them, and the names of their columns."""
        return (self.inverse_transform(values) if values.shape[1] <= 2 else values), self.names

    def anonymised(self, dataset: "Dataset", labels: Labels) -> Self:
        """A copy with no value that only a few rows of a cluster have. Labels are of all rows."""
        return self


@dataclass(frozen=True)
class Dataset:
    """One row of `values` for each of the source's, with NaN where a value is missing."""

    values: Array
    preprocessor: Preprocessor
    source: Any  # what `transform` was given
    table: Table | None = None  # the columns that an output has before the results
    usable: Mask | None = None  # the rows that have any value; None if all do
    columns: Sequence[Column] = ()
    notes: Sequence[str] = ()  # what was skipped or assumed
    left_out: Sequence[str] = ()  # notes on the unused columns, which a model file keeps
    doubt: str | None = None  # why the values seem to be on another scale than the fitted ones
    has_decimal_comma: bool = False
    places: Floats | None = None  # each row's latitude and longitude
    images: Array | None = None  # if that is what the usable rows stand for
    texts: pa.Array | None = None  # if that is what the rows stand for; null where there is none
    skipped: Sequence[dict[str, Any]] = ()  # files that could not be read
    # If the rows are a sample: all the data, each row's number in it, and the count of its rows.
    stream: Stream | None = None
    numbers: Array | None = None
    population: int | None = None
    options: Options | None = None  # by which a sample was preprocessed

    @property
    def transformer(self) -> "Transformer":
        """Transforms the stream's pieces. It holds no rows, so it is cheap to send to a worker."""
        assert self.stream is not None
        return partial(self.preprocessor.transform, options=self.stream.options)

    @property
    def usable_values(self) -> Array:
        return self.values if self.usable is None else self.values[self.usable]

    @property
    def usable_rows(self) -> Array:
        return np.arange(len(self.values)) if self.usable is None else np.flatnonzero(self.usable)

    @cached_property
    def incomplete_rows(self) -> Array:
        """The numbers, among the usable rows, of those that miss a value."""
        if not self.preprocessor.takes_missing:
            return np.zeros(0, int)
        return np.unique(np.flatnonzero(np.isnan(self.usable_values)) // self.values.shape[1])

    def for_every_row(self, found: Array, otherwise: float) -> Array:
        """Spreads the usable rows' results over all rows."""
        if self.usable is None:
            return found
        every = np.full(len(self.usable), otherwise, found.dtype)
        every[self.usable] = found
        return every


Transformer = Callable[[Any], Dataset]


def usable_rows(values: Array) -> Mask | None:
    """The rows that have any value; None if all do."""
    suspects = np.flatnonzero(np.isnan(values[:, 0]))
    empty = suspects[np.isnan(values[suspects]).all(axis=1)]
    return ~np.isin(np.arange(len(values)), empty) if len(empty) else None
