"""The result of `covey.cluster`, and `covey.load`."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.choose.auto import Verdict
from covey.dataset import Batch, for_every_row
from covey.inputs.tables.table import Hints
from covey.model_file import load_outcome, save_outcome
from covey.outcome import Outcome, Study
from covey.outputs.files import check_outputs, replacing
from covey.pipeline.profiles import Profile
from covey.pipeline.stability import Stability, measure_stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZES_SHOWN = 12
_FEW_ROWS = 10


class Clustering:
    """The groups that `covey.cluster` found.

    Attributes
    ----------
    labels : int32 array
        Each row's cluster, numbered by size with the largest first. Noise is -1, and so is a row
        with nothing usable.
    confidence : array
        Per row, from 0 to 1; 0 for noise, and NaN for a row with nothing usable.
    k : int
    sizes : array of int
    noise, unlabelled : int
        How many rows are noise, and how many had nothing usable.
    centers : array of shape (k, len(columns))
        In the columns' own units. For images, each cluster's average image.
    columns : list of str
        The columns that shaped the clusters.
    method : str
    verdict : {"separated", "overlapping", "none"}
    reason : str
        Why this answer was chosen.
    scores : dict
        Against `truth`, if that was given.
    """

    def __init__(self, found: Study | Outcome, inputs: tuple[Path, ...] = ()) -> None:
        self._found, self._inputs = found, inputs
        self.labels: Labels = found.labels
        self.centers: Floats = found.centres
        self.k: int = len(self.centers)
        self.sizes: Array = np.bincount(self.labels + 1, minlength=self.k + 1)[1:]
        self.columns: list[str] = found.preparation.names
        self.method: str = found.method
        self.verdict: Verdict = found.verdict
        self.reason: str = found.reason
        outside = len(self.labels) - int(self.sizes.sum())
        self.unlabelled: int = int(np.isnan(self.confidence).sum()) if outside else 0
        self.noise: int = outside - self.unlabelled

    @property
    def confidence(self) -> Floats:
        return self._found.confidence

    @cached_property
    def scores(self) -> dict[str, float]:
        """Purity, accuracy, ARI and NMI against `truth`, over the rows that have it and a label."""
        found = self._found
        return found.dataset.scores(found.groups.labels) if isinstance(found, Study) else {}

    def predict(self, new: Any, *, force: bool = False, **reading: Any) -> Labels:
        """The cluster of each new row, or -1. `new` is anything that was fit to be clustered.

        Named columns are matched by name. Rows that are plainly on another scale are refused,
        unless `force` is true. `reading` takes `cluster`'s options for files, such as `sheet`.
        """
        return label_new(self._found, new, Hints(**reading), force)[1]

    def profiles(self) -> list[Profile]:
        """What sets each cluster apart, in words and in the columns' own units."""
        return list(self._found.profiles)

    def summary(self) -> str:
        """The result, its reasons, and what was skipped or assumed in reading the data."""
        shown = ", ".join(f"{size:,}" for size in self.sizes[:_SIZES_SHOWN])
        sizes = [f"Sizes: {shown}{', ...' * (self.k > _SIZES_SHOWN)}"] * (self.k > 1)
        notes = self._found.dataset.notes if isinstance(self._found, Study) else []
        return "\n".join([*self._found.sentences, *sizes, *notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows by cluster; over two columns, on their first two principal components.

        For images, draw each cluster's average.
        """
        from covey import plot

        study = self._study("a plot")
        if (batch := study.dataset.batch).images is not None:
            sizes = [f"{cluster}: {size:,}" for cluster, size in enumerate(self.sizes)]
            ax = plot.images(self.centers, sizes, ax, levels=batch.pixel_range)
            ax.set_title("Each cluster's average image and size")
            return ax
        points, names = study.drawn()
        ax = plot.clusters(points, study.groups.labels, names, ax)
        ax.set_title(study.sentences[0], fontsize="medium")
        return ax

    def stability(self, rounds: int = 10) -> Stability:
        """Refit on resampled rows, and score how well each cluster comes back."""
        study = self._study("stability")
        return measure_stability(
            study.dataset.values, study.groups.labels, study.decision.recipe, rounds
        )

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page for readers who are not specialists."""
        from covey.report import images_page, report_page

        study, path = self._study("a report"), Path(path).expanduser()
        check_outputs([path], self._inputs)
        page = (report_page if study.dataset.batch.images is None else images_page)(
            study, self.scores
        )
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the preparation, the model and the result, for `covey.load` and `covey predict`."""
        path, found = Path(path).expanduser(), self._found
        check_outputs([path], self._inputs)
        save_outcome(found.outcome() if isinstance(found, Study) else found, path)

    def _study(self, purpose: str) -> Study:
        if not isinstance(self._found, Study):
            raise ValueError(f"{purpose} needs the rows, which a model file does not hold")
        return self._found

    def __repr__(self) -> str:
        return f"<Clustering: k={self.k}, method={self.method!r}, verdict={self.verdict!r}>"

    def _repr_html_(self) -> str:
        from covey.report import notebook_summary

        return notebook_summary(self._found)


def load(path: str | PathLike[str]) -> Clustering:
    """The `Clustering` that `save` wrote. It predicts and describes, but has no rows to plot."""
    return Clustering(load_outcome(Path(path).expanduser()))


def label_new(
    found: Study | Outcome, data: Any, hints: Hints, force: bool
) -> tuple[Batch, Labels, Floats]:
    batch = found.preparation.prepared(data, hints)
    labels, confidence = found.model.label(batch.values)
    # A few remote rows that the model calls noise have had the right answer.
    if batch.doubt and not force and not (len(labels) < _FEW_ROWS and (labels < 0).all()):
        raise ValueError(f"{batch.doubt}; check its unit, or go on with --force (force=True)")
    readable = batch.readable
    return batch, for_every_row(labels, readable, -1), for_every_row(confidence, readable, np.nan)
