"""The pipeline's two halves: from data to a data set, and from that to clusters."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from covey._progress import Progress, no_progress
from covey._types import NOISE, Floats
from covey.choose.problem import Problem
from covey.inputs import INPUTS, input_named
from covey.inputs.dataset import Dataset
from covey.inputs.streams.stream import Stream, in_memory, open_data
from covey.inputs.tables.patterns import with_patterns_expanded
from covey.methods import method_named
from covey.model.fit import Fit, cluster_sizes
from covey.model.imputer import Imputer
from covey.model.projection import Components, principal_components
from covey.options import FitParams, Options
from covey.pipeline.fitting import fit_problem, unprojected
from covey.pipeline.labelling import Assignment, naming_rows
from covey.pipeline.streaming import complete_rows, fit_stream
from covey.pipeline.value import value_column
from covey.pipeline.weights import row_weights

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
    if not isinstance(source, Stream) or options.columns.per is not None:
        return preprocess(in_memory(source), options)
    if is_weighted:
        raise ValueError("`weights` needs every row in memory, so not Dask's data or over 2 GB")
    least = _ROWS_PER_CLUSTER * (params.k or 0)
    sample = source.sample(*(_LARGE_SAMPLE if needs_all else _SAMPLE), least, params.seed)
    dataset = preprocess(sample.rows, options)
    if sample.total > len(sample.numbers):
        basis = f", in a sample of {len(sample.numbers):,}"
        columns = [replace(c, remark=c.remark + basis) if c.remark else c for c in dataset.columns]
        dataset = replace(dataset, columns=columns)
    options = replace(options, progress=no_progress)  # the result outlives this call's display
    return replace(
        dataset, stream=source, numbers=sample.numbers, population=sample.total, options=options
    )


def preprocess(source: Any, options: Options) -> Dataset:
    """The rows as the first kind of input that accepts them transforms them."""
    if options.columns.scale is None and (options.fit.eps or options.fit.metric == "cosine"):
        # Scaling would change what eps and the rows' directions mean.
        options = replace(options, columns=replace(options.columns, scale="none"))
    if options.columns.columns or options.columns.ignore:
        options = replace(options, columns=with_patterns_expanded(options, source))
    kind = next(kind for kind in map(input_named, INPUTS) if kind.accepts(source, options))
    dataset: Dataset = kind.fit_transform(source, options)
    if dataset.usable is not None and np.count_nonzero(dataset.usable) < 2:
        raise ValueError(f"{source.source} has under two rows with a value in the columns used")
    return dataset


class Fitter:
    """Fits one data set, and labels all its rows. What one fit learns saves work for the next."""

    def __init__(
        self,
        dataset: Dataset,
        params: FitParams,
        progress: Progress,
        truth: Any = None,
        weights: Any = None,
        value: str | None = None,
    ) -> None:
        self.dataset, self.params, self._progress, self._truth = dataset, params, progress, truth
        self.weights = row_weights(dataset, weights)
        self.value = value_column(dataset, value)
        self._by_cosine = params.metric == "cosine"
        self._values = complete_rows(dataset, self._by_cosine)
        self._problems: dict[int | None, tuple[Problem, Components | None]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_problems": {}}  # they hold native objects, and can be made again

    def problem(self, pca: int | None = None) -> tuple[Problem, Components | None]:
        """The rows that have any weight, or so many of their principal components."""
        if pca not in self._problems:
            values, weights, components = self._values, self.weights, None
            imputed = self.dataset.incomplete_rows
            if weights is not None and not weights.all():
                imputed = np.flatnonzero(np.isin(np.flatnonzero(weights), imputed))
                values, weights = values[weights > 0], weights[weights > 0]
            if pca:
                self._progress("Finding components", 0, None)
                components = principal_components(values, pca)
                values = components.projection.transform(values)
            seed, population = self.params.seed, self.dataset.population
            problem = Problem(
                values, seed, self._progress, weights, population, imputed, self.params.device
            )
            self._problems[pca] = problem, components
        return self._problems[pca]

    def silence(self) -> None:
        """Report no more progress, as the call that showed it has ended."""
        self._progress = no_progress
        for problem, _ in self._problems.values():
            problem.progress = no_progress

    def fit(self, asked: FitParams) -> tuple[Fit, Assignment]:
        """The fit of the usable rows, and the labels of all."""
        dataset, values = self.dataset, self._values
        params = dataset.preprocessor.adapt(asked, values)
        with naming_rows(dataset):
            problem, components = self.problem(params.pca)
            fit = fit_problem(problem, params)
        if components:
            fit = unprojected(fit, components.projection)
            if asked.pca:  # components that only the input called for are not the user's concern
                kept = float(components.variance_ratios.sum()) or 1.0
                fit = replace(fit, facts=fit.facts | {"variance_kept": kept})
        imputer = Imputer.fit(values) if dataset.preprocessor.takes_missing else None
        prepared = partial(structs.replace, unit_length=self._by_cosine, imputer=imputer)
        fit = replace(fit.with_models(prepared), values=values, weights=self.weights)
        if len(fit.labels) < len(values):  # rows of no weight had no say, but get a cluster
            labels, confidence = fit.model.predict_complete(values)
            fit = replace(fit, labels=labels, confidence=confidence)
        return self._labelled(fit if params.noise else fit.without_noise())

    def _labelled(self, fit: Fit) -> tuple[Fit, Assignment]:
        dataset = self.dataset
        if dataset.stream:
            fit, found = fit_stream(dataset, fit, self._truth, self._progress)
            return _with_incomplete_rows(dataset, fit), found
        relabelled = _with_incomplete_rows(dataset, fit)
        if relabelled is not fit or fit.weights is not None:
            fit = relabelled.by_size(cluster_sizes(relabelled.labels, fit.k))
        labels = dataset.for_every_row(fit.labels, NOISE)
        confidence, unlabelled = partial(_confidence, dataset, fit), len(labels) - len(fit.labels)
        found = Assignment.of(labels, confidence, fit.k, unlabelled)
        return fit, found.scored(self._truth, dataset)


def _with_incomplete_rows(dataset: Dataset, fit: Fit) -> Fit:
    """Relabels rows with missing values by what they have, not by what was imputed for the fit."""
    if not len(rows := dataset.incomplete_rows):
        return fit
    labels, confidence = fit.labels.copy(), fit.row_confidence().copy()
    labels[rows], confidence[rows] = fit.model.predict(dataset.values[dataset.usable_rows[rows]])
    return replace(fit, labels=labels, confidence=confidence)


def _confidence(dataset: Dataset, fit: Fit) -> Floats:
    return dataset.for_every_row(fit.row_confidence(), np.nan)
