"""Rows to be clustered, with what has been learnt of their structure so far."""

from dataclasses import replace

import numpy as np

from covey._blas import one_blas_thread
from covey._cached import cached_property
from covey._progress import Progress, no_progress
from covey._types import Array
from covey.choose.auto import Finder
from covey.choose.sample import FEWEST_ROWS
from covey.choose.survey import Survey
from covey.choose.view import FEW_COLUMNS
from covey.metrics import purity
from covey.model.fit import Fit, Verdict, check_alternative, cluster_means
from covey.rows.anywhere import rows_of
from covey.rows.local import LocalRows
from covey.rows.protocols import Rows

_SAME = 0.998  # the purity at which two labellings count as one


class Problem:
    """Complete, preprocessed rows, of which the `imputed` had missing values.

    If they are a sample, `population` is the number of all. Methods send them to any
    `device`, while choices and verdicts are made on the CPU.
    """

    def __init__(
        self,
        values: Array,
        seed: int = 0,
        progress: Progress = no_progress,
        weights: Array | None = None,
        population: int | None = None,
        imputed: Array | None = None,
        device: str | None = None,
    ) -> None:
        self.values, self.progress, self.weights = values, progress, weights
        self.population, self.device = population or len(values), device
        self.rows = LocalRows(values, weights)
        self._seed = seed
        self._imputed = np.zeros(0, int) if imputed is None else imputed
        self._fits: dict[int | None, list[Fit]] = {}

    def rows_to_fit(self, on_sphere: bool = False) -> Rows:
        """The rows for the passes of a fit, on any `device`."""
        if not (on_sphere or self.device):
            return self.rows
        return rows_of(self.values, self.weights, on_sphere=on_sphere, device=self.device)

    def in_sample(self, count: int) -> int:
        """As many of these rows as stand for `count` of the population's."""
        return max(round(count * len(self.values) / self.population), min(count, 3))

    @cached_property
    def _survey(self) -> Survey:
        with one_blas_thread():
            return Survey(self.rows, self._seed, self._imputed)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._survey)

    @property
    def can_be_judged(self) -> bool:
        return self.rows.count >= FEWEST_ROWS and self._survey.can_be_judged

    @property
    def judged_rows(self) -> int:
        """How many rows choices and verdicts rest on."""
        return self._survey.size if self.can_be_judged else self.rows.count

    def _answers(self, k: int | None) -> list[Fit]:
        if k not in self._fits and self.can_be_judged:
            self.progress("Looking for groups", 0, None)
            with one_blas_thread():
                self._fits[k] = self._finder.find(k)
        return self._fits.get(k, [])

    @property
    def natural_k(self) -> int:
        return found[0].k if (found := self._answers(None)) else 1

    @property
    def natural_reason(self) -> str:
        found = self._answers(None)
        return (
            found[0].reason if found else "There are too few distinct rows to look for groups in."
        )

    @property
    def largest_k(self) -> int:
        """How far a search for k should look."""
        return self.natural_k + max(5, self.natural_k // 2)

    def automatic_fit(self, k: int | None, alternative: int = 0) -> Fit | None:
        """Every row in the data's own groups, or in k of them. None if those cannot be had."""
        answers = self._answers(k)
        check_alternative(alternative, max(len(answers), 1))
        if not answers or (found := answers[alternative]).k == 1:
            return None
        if found.confidence is None:
            self.progress("Labelling", 0, None)
            labels, confidence = found.model.predict(self.values, self.device)
            centres = cluster_means(self.values, labels, self.weights)
            centres = np.pad(centres, [(0, found.k - len(centres)), (0, 0)])
            others = tuple(fit.model for fit in answers if fit is not found)
            found = replace(found, labels=labels, centres=centres, confidence=confidence)
            answers[alternative] = found = replace(found, alternatives=others).by_size()
        return found if found.k == (k or max(found.k, 2)) or alternative else None

    def verdict_on(self, fit: Fit) -> Verdict:
        if fit.k < 2 or not self.can_be_judged:
            return "none"
        self.progress("Judging the clusters", 0, None)
        survey = self._survey
        with one_blas_thread():
            if survey.are_separated(fit.labels[survey.viewed]):
                return "separated"
            if survey.is_one_cloud and not survey.far_groups:
                return "none"
        # Curved groups and far ones escape a straight look at the view.
        is_hidden = survey.far_groups or survey.view.numbers.shape[1] <= FEW_COLUMNS
        if is_hidden and (natural := self._answers(None)[0]).verdict == "separated":
            rows = np.hstack([survey.sampled, *survey.far_groups])
            labels, own = fit.labels[rows], natural.model.predict(self.values[rows])[0]
            both = (own >= 0) & (labels >= 0)
            if both.any() and purity(labels[both], own[both]) > _SAME:
                return "separated"
        return "overlapping"
