"""`Clustering`, the result of every kind of clustering."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covey import __version__
from covey._cached import cached_property
from covey._types import NOISE, Array, Floats, Labels, StrPath
from covey.inputs.dataset import Dataset, Preprocessor
from covey.inputs.streams.stream import connected
from covey.inputs.tables.rollup import Entities
from covey.metrics import silhouette_score
from covey.model.fit import Fit, Verdict
from covey.model.model import Model
from covey.options import FitParams
from covey.outputs.files import checked_output, input_path, replacing
from covey.pipeline.changes import Changes, changes_since
from covey.pipeline.differences import describe_alternatives
from covey.pipeline.labelling import Assignment, labels_of
from covey.pipeline.messages import (
    describe_fit,
    describe_prediction,
    first_few,
)
from covey.pipeline.names import renamed
from covey.pipeline.new_rows import assigned, opened
from covey.pipeline.profiles import Profile, profiles_of
from covey.pipeline.run import Fitter
from covey.pipeline.stability import Stability, measure_stability
from covey.pipeline.summary import as_dict, as_text
from covey.pipeline.truth import scores_of
from covey.pipeline.value import Value, cluster_values
from covey.storage.archive import write_document
from covey.storage.privacy import without_rows
from covey.storage.schema import Document, Treatment

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from covey.plot import Animation


@dataclass(eq=False, repr=False, kw_only=True)
class Clustering:
    """The groups that `covey.cluster` found.

    Attributes
    ----------
    labels : int32 array
        Each row's cluster, numbered by size with the largest first. Noise is -1, and so is a row
        with nothing usable. For a Dask collection it is a lazy array, as is `confidence`.
    confidence : array
        Per row, from 0 to 1; 0 for noise, and NaN for a row with nothing usable.
    k : int
    sizes : array of int
    names : list of str
        Each cluster's name: as given by `rename`, or else a short description.
    given_names : dict
        The names from `rename`, by cluster.
    values : tuple
        If a `value` column was named, each cluster's `total`, `mean` and `share` of it.
    rows, noise, unlabelled : int
        How many rows there are, how many are noise, and how many had nothing usable.
    centers : array of shape (k, len(columns))
        In the columns' own units. For images, each cluster's average image.
    columns : list of str
        The columns that shaped the clusters.
    treatments : tuple
        For every column: its `name`, `kind`, `treatment`, and whether it `is_used`.
    method : str
    verdict : {"separated", "overlapping", "none"}
    reason : str
        Why this answer was chosen.
    facts : dict
        The method's own figures, such as `inertia` or `eps`.
    messages, notes : tuple of str
        The lines of the summary: on the result, and on what was assumed in reading the data.
    scores, confusion : dict
        Against `truth`, if that was given: the scores, and the rows by class and cluster.
    alternatives : list of Clustering
        Up to two other good answers of the automatic method, made when first asked for.
    difference : str
        For one of those, how it differs from the answer.
    changes : Changes or None
        From `assign`: the columns that `drifted`, and the clusters that `grew` or `shrank`.
    """

    centers: Floats
    treatments: tuple[Treatment, ...]
    method: str
    verdict: Verdict
    reason: str
    facts: dict[str, float]
    messages: tuple[str, ...]
    difference: str = ""
    changes: Changes | None = None
    given_names: dict[int, str] = field(default_factory=dict)
    values: tuple[Value | None, ...] = ()
    _preprocessor: Preprocessor
    _model: Model
    _assignment: Assignment
    _profiles: Callable[[], list[Profile]]
    _left_out: tuple[str, ...] = ()
    _holds_rows: bool = True
    _dataset: Dataset | None = None
    _fit: Fit | None = None
    _fitter: Fitter | None = None  # if there are alternatives to make
    _inputs: tuple[Path, ...] = ()
    _call: str = ""

    def __post_init__(self) -> None:
        found = self._assignment
        self.labels: Labels = found.labels
        self.sizes: Array = found.sizes
        self.k, self.rows, self.unlabelled = len(found.sizes), found.rows, found.unlabelled
        self.noise = found.noise
        self.columns, self.noun = self._preprocessor.names, self._preprocessor.noun
        self.notes = (*self._left_out, *(self._dataset.notes if self._dataset else ()))
        self.confusion = {} if found.confusion is None else dict(found.confusion)
        self.scores = {} if found.confusion is None else scores_of(found.confusion)

    @property
    def confidence(self) -> Floats:
        return self._assignment.confidence

    @property
    def ids(self) -> list[Any] | None:
        """With `per`, the entity that each label belongs to. A model file holds none."""
        table = self._dataset.table if self._dataset else None
        return table.columns[0].to_pylist() if isinstance(table, Entities) else None

    @property
    def features(self) -> Array:
        """The usable rows as the method saw them: scaled and complete. Of a stream, a sample."""
        return self._fitted("`features`")[1].values

    @property
    def linkage(self) -> Floats | None:
        """For Ward's method, the tree in SciPy's format. No model file holds it.

        Its leaves are the rows of `features`, less any of weight 0.
        """
        return self._fit.linkage if self._fit else None

    @cached_property
    def alternatives(self) -> list["Clustering"]:
        if (fitter := self._fitter) is None:
            return []
        found: list[Clustering] = []
        stream = fitter.dataset.stream
        for number, difference in self.differences.items():
            params = replace(fitter.params, alternative=number)
            call = f"{self._call}.alternatives[{len(found)}]"
            with connected(stream.options.scheduler if stream else None):
                other = result_of(fitter, params, list(self._inputs), call)
            found.append(replace(other, difference=difference))
        return found

    @cached_property
    def differences(self) -> dict[int, str]:
        """How each of the `alternatives` differs, under its number as an `alternative`."""
        return (
            describe_alternatives(self._dataset, self._fit) if self._dataset and self._fit else {}
        )

    @property
    def is_on_globe(self) -> bool:
        """Whether the rows are places, whose `centers` are a latitude and a longitude."""
        return self._dataset is not None and self._dataset.places is not None

    def predict(self, new: Any, *, force: bool = False, **reading: Any) -> Labels:
        """The cluster of each new row, or -1. `new` is anything that was fit to be clustered.

        Named columns are matched by name. Rows that are plainly on another scale are refused,
        unless `force` is true. `reading` takes `cluster`'s options for files, such as `sheet`,
        and `ignore`: columns that then count as missing, and need not be there.
        """
        with opened(self._preprocessor, new, **reading) as (dataset, _, _):
            if dataset.stream is None and not dataset.doubt:
                return labels_of(self._model, dataset)
            return assigned(dataset, self._model, self.k, None, force).labels

    def assign(
        self,
        new: Any,
        *,
        truth: Any = None,
        force: bool = False,
        ignore: Sequence[str] | None = None,
        **reading: Any,
    ) -> "Clustering":
        """New rows in these clusters: as `predict`, with confidences, sizes and `write`."""
        with opened(self._preprocessor, new, truth, ignore, **reading) as (dataset, truth, inputs):
            found = assigned(dataset, self._model, self.k, truth, force)
        sizes = np.array([profile.size for profile in self.profiles()], np.int64)
        changes = changes_since(self._preprocessor, sizes, found)
        return replace(
            self,
            facts={},
            values=(),
            messages=(*describe_prediction(found, self.noun), *changes.lines()),
            changes=changes,
            _assignment=found,
            _profiles=self.profiles,
            _left_out=(),
            _dataset=dataset,
            _fit=None,
            _fitter=None,
            difference="",
            _inputs=(*self._inputs, *map(input_path, inputs)),
        )

    @cached_property
    def _known_profiles(self) -> list[Profile]:
        return self._profiles()

    def profiles(self) -> list[Profile]:
        """What sets each cluster apart, in words and in the columns' own units."""
        values, names = dict(enumerate(self.values)), self.given_names
        return [
            replace(profile, value=values.get(at, profile.value), given_name=names.get(at, ""))
            for at, profile in enumerate(self._known_profiles)
        ]

    @property
    def names(self) -> list[str]:
        """Each cluster's name: as given by `rename`, or else a short description."""
        return [profile.name for profile in self.profiles()]

    def rename(self, names: Mapping[int, str]) -> Self:
        """Name clusters by number, for the model and outputs. It changes and returns the result."""
        self.given_names = renamed(self.given_names, names, self.k)
        return self

    def summary(self) -> str:
        """The result, its reasons, and what was skipped or assumed in reading the data."""
        return as_text(self, self._preprocessor.is_named)

    def to_dict(self) -> dict[str, Any]:
        """The result without its rows, in plain types: what the commands print as JSON."""
        return as_dict(self, self._dataset, self._preprocessor.is_named)

    def write(self, path: StrPath, *, verbatim: bool = False) -> None:
        """Write the rows with their clusters: .csv, .tsv, .xlsx, .parquet, .geojson or .npy.

        Unless `verbatim`, text that a spreadsheet would run gets an apostrophe in CSV and TSV.
        """
        from covey.pipeline.writing import write_rows

        if self._dataset is None:
            raise ValueError("writing needs the rows, which a model file does not hold")
        path = checked_output(path, self._inputs, "table")
        names = self.names if self.given_names else []
        write_rows(path, self._dataset, self._model, self._assignment, names, verbatim)

    def write_profiles(self, path: StrPath, *, verbatim: bool = False) -> None:
        """Write the profiles as a table with a row for each cluster: .csv, .tsv or .xlsx."""
        from covey.pipeline.profile_table import write_profile_table

        path = checked_output(path, self._inputs, "profiles")
        write_profile_table(path, self.profiles(), verbatim)

    def write_centers(self, path: StrPath) -> None:
        """For images, write each cluster's average in one picture, in reading order."""
        from covey.outputs.pictures import contact_sheet, pixel_range, write_picture

        if (images := self._fitted("a picture of the centres")[0].images) is None:
            raise ValueError("only the centres of images make a picture")
        path = checked_output(path, self._inputs, "picture")
        write_picture(path, contact_sheet(self.centers, *pixel_range(images)))

    def sort_into(self, folder: StrPath) -> None:
        """For picture files, put each in a subfolder for its cluster, as a hard link or a copy.

        No file is moved or overwritten, and equal names are numbered.
        """
        from covey.outputs.sorting import sort_pictures

        if self._dataset is None or self._dataset.images is None:
            raise ValueError("sorting needs picture files, which this result does not have")
        sort_pictures(self._dataset.source, self.labels, folder)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows by cluster; over two columns, on their first two principal components.

        For images, draw each cluster's average.
        """
        from covey.plot.results import draw_result

        return draw_result(*self._fitted("a plot"), self.centers, self.messages[0], ax)

    def animate(self) -> "Animation":
        """The steps of k-means or a mixture, on the way to this result."""
        from covey.plot.results import animate_result

        return animate_result(*self._fitted("an animation"))

    def silhouette(self, sample_size: int | None = None) -> float | None:
        """The mean silhouette of the fitted rows, or of so many. None without two clusters."""
        fit = self._fitted("a silhouette")[1]
        few = np.random.default_rng(0).permutation(len(fit.labels))[:sample_size]
        has_two = len(np.unique(fit.labels[few][fit.labels[few] != NOISE])) > 1
        return silhouette_score(fit.values[few], fit.labels[few]) if has_two else None

    def stability(self, rounds: int = 10) -> Stability:
        """Refit on resampled rows, and score how well each cluster comes back."""
        return measure_stability(self._fitted("stability")[1], rounds)

    def report(self, path: StrPath, *, call: str | None = None) -> None:
        """Write one self-contained HTML page. `call` replaces the Python call that it shows."""
        from covey.report import report_page

        dataset, fit = self._fitted("a report")
        path = checked_output(path, self._inputs)
        data_name = first_few([source.name for source in self._inputs])
        page = report_page(self, dataset, fit, call or self._call, data_name)
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))

    def save(self, path: StrPath, *, keep_rows: bool = False) -> None:
        """Write the model and the result, for `covey.load` and `covey predict`.

        The file holds no row of the data, only means of five or more. `keep_rows` stores whatever
        rows the method places new ones by, so that it labels exactly as this result does.
        """
        path, document = checked_output(path, self._inputs), self._document()
        if document.holds_rows and not keep_rows:
            document = without_rows(document, self._dataset, self._fit)
        write_document(path, document)

    def _document(self) -> Document:
        if self._dataset and not self._fit:
            raise ValueError("new rows do not change the model; save the result that assigned them")
        is_lazy, empty = not isinstance(self.labels, np.ndarray), np.zeros(0)
        labels, confidence = (empty, empty) if is_lazy else (self.labels, self.confidence)
        return Document(
            written_by=f"covey {__version__}",
            holds_rows=self._holds_rows,
            preprocessor=self._preprocessor,
            model=self._model,
            method=self.method,
            verdict=self.verdict,
            reason=self.reason,
            messages=self.messages,
            facts=self.facts,
            columns=self.treatments,
            left_out=self._left_out,
            centres=self.centers,
            profiles=tuple(self.profiles()),
            rows=self.rows,
            unlabelled=self.unlabelled,
            labels=labels.astype(np.min_scalar_type(-self.k - 1)),
            confidence=confidence.astype(np.float32, copy=False),
        )

    def _fitted(self, purpose: str) -> tuple[Dataset, Fit]:
        if self._dataset is None or self._fit is None:
            raise ValueError(
                f"{purpose} needs the rows of the fit, which a model file does not hold"
            )
        return self._dataset, self._fit

    def __repr__(self) -> str:
        return f"<Clustering: k={self.k}, method={self.method!r}, verdict={self.verdict!r}>"

    def _repr_html_(self) -> str:
        from covey.report import notebook_summary

        return notebook_summary(self)


def result_of(fitter: Fitter, params: FitParams, inputs: list[Path], call: str) -> Clustering:
    """The answer for these parameters. `inputs` are the files that no output may replace."""
    dataset, (fit, found) = fitter.dataset, fitter.fit(params)
    return Clustering(
        centers=dataset.preprocessor.centres(fit.centres, dataset, fit.labels),
        treatments=tuple(
            Treatment(c.name, c.kind, c.treatment, bool(c.use)) for c in dataset.columns
        ),
        method=fit.method,
        verdict=fit.verdict or "none",
        reason=fit.reason,
        facts=fit.facts,
        messages=describe_fit(dataset, fit, found),
        values=cluster_values(fitter.value, dataset, fit, found),
        _preprocessor=dataset.preprocessor,
        _model=fit.model,
        _assignment=found,
        _profiles=partial(profiles_of, dataset, fit, found),
        _left_out=tuple(dataset.left_out),
        _dataset=dataset,
        _fit=fit,
        _fitter=fitter if fit.alternatives else None,
        _inputs=tuple(map(input_path, inputs)),
        _call=call,
    )
