"""Rows to be clustered, with what has been learnt of their structure so far."""

from dataclasses import replace

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Progress, no_progress
from covey.choose.auto import FEWEST_ROWS, are_separated, find_structure
from covey.choose.view import View
from covey.metrics import purity
from covey.model.fit import Fit, Verdict, cluster_means
from covey.rows.local import LocalRows

_SAME = 0.998  # the purity at which two labellings count as one


class Problem:
    """Complete, preprocessed rows. If they are a sample, `population` is the number of all."""

    def __init__(
        self,
        values: Array,
        seed: int = 0,
        progress: Progress = no_progress,
        weights: Array | None = None,
        population: int | None = None,
    ) -> None:
        self.values, self.progress, self.weights = values, progress, weights
        self.population = population or len(values)
        self.rows = LocalRows(values, weights)
        self._seed = seed
        self._fits: dict[int | None, Fit | None] = {}

    def in_sample(self, count: int) -> int:
        """As many of these rows as stand for `count` of the population's."""
        return max(round(count * len(self.values) / self.population), min(count, 3))

    @property
    def can_be_judged(self) -> bool:
        return self.rows.count >= FEWEST_ROWS and bool((self.rows.low < self.rows.high).any())

    @property
    def judged_rows(self) -> int:
        """How many rows choices and verdicts rest on."""
        return self._view.size if self.can_be_judged else self.rows.count

    @cached_property
    def _view(self) -> View:
        return View(self.rows, np.random.default_rng(self._seed))

    def _structure(self, k: int | None) -> Fit | None:
        """The groups of the view's rows."""
        if k not in self._fits and self.can_be_judged:
            self.progress("Looking for groups", 0, None)
            self._fits[k] = find_structure(self._view, np.random.default_rng(self._seed), k)
        return self._fits.get(k)

    @property
    def natural_k(self) -> int:
        return found.k if (found := self._structure(None)) else 1

    @property
    def natural_reason(self) -> str:
        found = self._structure(None)
        return found.reason if found else "There are too few distinct rows to look for groups in."

    @property
    def largest_k(self) -> int:
        """How far a search for k should look."""
        return self.natural_k + max(5, self.natural_k // 2)

    def automatic_fit(self, k: int | None) -> Fit | None:
        """Every row in the data's own groups, or in k of them. None if those cannot be had."""
        if (found := self._structure(k)) is None or found.k == 1:
            return None
        if found.confidence is None:
            self.progress("Labelling", 0, None)
            labels, confidence = found.model.predict(self.values)
            centres = cluster_means(self.values, labels)
            centres = np.pad(centres, [(0, found.k - len(centres)), (0, 0)])
            found = replace(found, labels=labels, centres=centres, confidence=confidence).by_size()
            self._fits[k] = found
        return found if found.k == (k or max(found.k, 2)) else None

    def verdict_on(self, fit: Fit) -> Verdict:
        if fit.k < 2 or not self.can_be_judged:
            return "none"
        self.progress("Judging the clusters", 0, None)
        labels = fit.labels[self._view.sampled]
        if are_separated(self._view, labels):
            return "separated"
        if (natural := self._structure(None)) is None or natural.k == 1:
            return "none"
        if natural.verdict == "separated":  # curved groups, which a straight look misses
            own = natural.model.predict(self.values[self._view.sampled])[0]
            both = (own >= 0) & (labels >= 0)
            if both.any() and purity(labels[both], own[both]) > _SAME:
                return "separated"
        return "overlapping"
