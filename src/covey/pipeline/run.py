"""The pipeline's two halves: from data to a data set, and from that to clusters."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from covey._types import NOISE, Floats, Progress
from covey.choose.problem import Problem
from covey.inputs import INPUTS, input_named
from covey.inputs.dataset import Dataset
from covey.inputs.streams.stream import Stream, open_data
from covey.methods import method_named
from covey.model.fit import Fit, cluster_sizes
from covey.model.imputer import Imputer
from covey.options import FitParams, Options
from covey.pipeline.fitting import fit_problem, fit_values
from covey.pipeline.labelling import Assignment, naming_rows
from covey.pipeline.streaming import complete_rows, fit_stream

# The sample that a stream's choices rest on: so many rows, within so many values.
_SAMPLE = 30_000, 1 << 22
# A method that needs every row in memory gets them all up to this size, and a larger sample after.
_WHOLE_BYTES, _LARGE_SAMPLE = 1 << 31, (200_000, 1 << 23)
_ROWS_PER_CLUSTER = 4


def read_dataset(data: Any, options: Options, is_weighted: bool = False) -> Dataset:
    """The preprocessed rows: all of them, or a sample of those of a stream."""
    params = options.fit
    needs_all = is_weighted or method_named(params.method).needs_every_row
    source = open_data(data, options.read, _WHOLE_BYTES if needs_all else 0)
    if not isinstance(source, Stream):
        return preprocess(source, options)
    if is_weighted:
        raise ValueError("`weights` needs every row in memory, so not Dask's data or over 2 GB")
    least = _ROWS_PER_CLUSTER * (params.k or 0)
    sample = source.sample(*(_LARGE_SAMPLE if needs_all else _SAMPLE), least, params.seed)
    dataset = preprocess(sample.rows, options)
    if sample.total > len(sample.numbers):
        basis = f", in a sample of {len(sample.numbers):,}"
        columns = [replace(c, remark=c.remark + basis) if c.remark else c for c in dataset.columns]
        dataset = replace(dataset, columns=columns)
    return replace(
        dataset, stream=source, numbers=sample.numbers, population=sample.total, options=options
    )


def preprocess(source: Any, options: Options) -> Dataset:
    """The rows as the first kind of input that accepts them transforms them."""
    if options.columns.scale is None and (options.fit.eps or options.fit.metric == "cosine"):
        # Scaling would change what eps and the rows' directions mean.
        options = replace(options, columns=replace(options.columns, scale="none"))
    kind = next(kind for kind in map(input_named, INPUTS) if kind.accepts(source, options))
    dataset: Dataset = kind.fit_transform(source, options)
    if dataset.usable is not None and np.count_nonzero(dataset.usable) < 2:
        raise ValueError(f"{source.source} has under two rows with a value in the columns used")
    return dataset


def fit_dataset(
    dataset: Dataset,
    asked: FitParams,
    truth: Any,
    progress: Progress,
    problem: Problem | None = None,
    weights: Floats | None = None,
) -> tuple[Fit, Assignment]:
    """The fit of the usable rows, and the labels of all. A `problem` saves work between fits."""
    by_cosine = asked.metric == "cosine"
    values = problem.values if problem and weights is None else complete_rows(dataset, by_cosine)
    params = dataset.preprocessor.adapt(asked, values)
    with naming_rows(dataset):
        fit = (
            fit_problem(problem, params)
            if problem
            else fit_values(values, params, progress, dataset.population, weights)
        )
    if not asked.pca:  # components that only the input called for are not the user's concern
        fit.facts.pop("variance_kept", None)
    imputer = Imputer.fit(values) if dataset.preprocessor.takes_missing else None
    fit = fit.with_models(partial(structs.replace, unit_length=by_cosine, imputer=imputer))
    if len(fit.values) < len(values):  # rows of no weight had no say, but get a cluster
        labels, confidence = fit.model.predict_complete(values)
        fit = replace(fit, labels=labels, confidence=confidence, values=values, weights=weights)
    return label_dataset(dataset, fit, truth, progress)


def label_dataset(
    dataset: Dataset, fit: Fit, truth: Any, progress: Progress
) -> tuple[Fit, Assignment]:
    """From a fit of the complete rows, the final one and the labels of all rows."""
    if not fit.params.noise:
        fit = fit.without_noise()
    if dataset.stream:
        fit, found = fit_stream(dataset, fit, truth, progress)
        return _with_incomplete_rows(dataset, fit), found
    relabelled = _with_incomplete_rows(dataset, fit)
    if relabelled is not fit or fit.weights is not None:
        fit = relabelled.by_size(cluster_sizes(relabelled.labels, fit.k))
    labels = dataset.for_every_row(fit.labels, NOISE)
    confidence, unlabelled = partial(_confidence, dataset, fit), len(labels) - len(fit.labels)
    return fit, Assignment.of(labels, confidence, fit.k, unlabelled).scored(truth, dataset)


def _with_incomplete_rows(dataset: Dataset, fit: Fit) -> Fit:
    """Relabels rows with missing values by what they have, not by what was imputed for the fit."""
    if not len(rows := dataset.incomplete_rows):
        return fit
    labels, confidence = fit.labels.copy(), fit.row_confidence().copy()
    labels[rows], confidence[rows] = fit.model.predict(dataset.values[dataset.usable_rows[rows]])
    return replace(fit, labels=labels, confidence=confidence)


def _confidence(dataset: Dataset, fit: Fit) -> Floats:
    return dataset.for_every_row(fit.row_confidence(), np.nan)
