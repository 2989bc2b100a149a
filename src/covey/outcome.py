"""Clusters a data set, and keeps what outlives its rows: the `Outcome`, which is what is saved."""

import re
from dataclasses import dataclass, replace

import numpy as np

from covey._cached import cached_property
from covey._types import Array, Floats, Labels
from covey.algorithms.dbscan import NOISE
from covey.choose.auto import Verdict
from covey.choose.decide import decide
from covey.dataset import Dataset, Preparation, for_every_row
from covey.gaps import Gapped
from covey.groups import Progress, Recipe
from covey.inputs.tables.globe import Globe, along_ground, recipe_for_places
from covey.inputs.tables.preparations import without_rare_levels
from covey.models import Model
from covey.pipeline.profiles import Profile, anonymised, find_profiles


@dataclass(frozen=True)
class Outcome:
    preparation: Preparation
    model: Model
    labels: Labels
    confidence: Floats  # NaN for a row with nothing usable
    centres: Floats  # in the user's units
    method: str
    verdict: Verdict
    reason: str
    sentences: tuple[str, ...]
    facts: dict[str, float]
    treatments: tuple[tuple[str, str, str], ...]  # each column's name and kind, and what was done
    profiles: tuple[Profile, ...]


class Study:
    """A data set with its clusters. What takes a pass over them waits until it is asked for."""

    def __init__(self, dataset: Dataset, recipe: Recipe, progress: Progress, call: str) -> None:
        self.dataset, self.asked, self.call = dataset, recipe, call
        self.is_on_globe = isinstance(dataset.preparation, Globe)
        if self.is_on_globe:
            recipe = recipe_for_places(recipe, dataset.values)
        self.decision = decision = decide(dataset.values, recipe, progress)
        self.groups, self.reason = decision.groups, self._worded(decision.reason)
        if dataset.gapped is not None:
            self._relabel_gapped()
        if self.is_on_globe:
            self._speak_of_the_ground()
        self.labels: Labels = for_every_row(self.groups.labels, dataset.usable, NOISE)

    def _relabel_gapped(self) -> None:
        """The fit saw one way to fill each row. Its label should rest on what the row does have."""
        dataset, groups = self.dataset, self.groups
        model = Gapped.of(groups.model, dataset.values, self.asked.on_sphere)
        labels, confidence = groups.labels.copy(), self._fitted_confidence().copy()
        rows = dataset.gapped
        given = rows if dataset.usable is None else np.flatnonzero(dataset.usable)[rows]
        labels[rows], confidence[rows] = model.label(dataset.batch.values[given])
        self.groups = replace(groups, labels=labels, confidence=confidence, model=model).by_size()

    def _speak_of_the_ground(self) -> None:
        facts = {name: fact for name, fact in self.groups.facts.items() if name != "variance_kept"}
        if chord := facts.get("eps"):
            facts["eps"] = self.asked.eps or along_ground(chord)
            self.reason = self.reason.replace(f"eps {chord:g},", f"eps {facts['eps']:g} km,")
            self.reason += " Distances are in kilometres." * (not self.asked.eps)
        self.groups = replace(self.groups, facts=facts)

    def _fitted_confidence(self) -> Floats:
        known = self.groups.confidence
        return self.groups.model.label(self.dataset.values)[1] if known is None else known

    @cached_property
    def confidence(self) -> Floats:
        return for_every_row(self._fitted_confidence(), self.dataset.usable, np.nan)

    @cached_property
    def profiles(self) -> tuple[Profile, ...]:
        return tuple(find_profiles(self.dataset.columns, self.labels, len(self.groups.centres)))

    @cached_property
    def model(self) -> Model:
        """A table's model takes gaps in new rows, even if its own had none."""
        dataset = self.dataset
        if dataset.batch.table is None or dataset.gapped is not None:
            return self.groups.model
        return Gapped.of(self.groups.model, dataset.values, self.asked.on_sphere)

    @property
    def preparation(self) -> Preparation:
        return self.dataset.preparation

    @cached_property
    def centres(self) -> Floats:
        if (images := self.dataset.batch.images) is not None:
            clusters, labels = range(len(self.groups.centres)), self.groups.labels
            return np.stack([images[labels == c].mean(axis=0, dtype=float) for c in clusters])
        return self.preparation.original(self.groups.centres)

    @property
    def method(self) -> str:
        return self.decision.method

    @property
    def verdict(self) -> Verdict:
        return self.decision.verdict

    @property
    def facts(self) -> dict[str, float]:
        return self.groups.facts

    @property
    def treatments(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((c.name, c.kind, c.treatment) for c in self.dataset.columns)

    @property
    def sentences(self) -> tuple[str, ...]:
        decision, k, count = self.decision, len(self.groups.centres), len(self.labels)
        if k == 1 and decision.is_one_cloud:
            found = f"No groups found in {count:,} rows."
        else:
            clusters = f"{k:,} cluster{'s' * (k != 1)}"
            found = f"{clusters} in {count:,} rows, by {self.method}. Verdict: {self.verdict}."
        lines, usable = [found, self.reason], len(self.groups.labels)
        if decision.sampled < usable:
            lines.append(
                f"The rows' structure was judged on a sample of {decision.sampled:,}; "
                "every row is labelled."
            )
        if noise := np.count_nonzero(self.groups.labels == NOISE):
            lines.append(f"Noise, labelled -1: {noise:,} of the rows ({noise / count:.1%}).")
        if self.dataset.gapped is not None:
            lines.append(f"Rows with gaps, placed by what they have: {len(self.dataset.gapped):,}.")
        if usable < count:
            which = (
                "Unreadable images" if self.dataset.batch.origins else "Rows with nothing usable"
            )
            lines.append(f"{which}, left without a label: {count - usable:,}.")
        return tuple(map(self._worded, lines))

    def _worded(self, text: str) -> str:
        return (
            text if self.dataset.batch.images is None else re.sub(r"\brow(?=s?\b)", "image", text)
        )

    def drawn(self, rows: Array | slice = slice(None)) -> tuple[Array, list[str]]:
        """Usable rows as a map should show them, and the names of their columns."""
        values, preparation = self.dataset.values[rows], self.preparation
        if self.is_on_globe:
            latitude, longitude = preparation.original(values).T
            if np.ptp(longitude % 360) < np.ptp(longitude) - 90:  # across the date line
                longitude = longitude % 360
            return np.column_stack([longitude, latitude]), preparation.names[::-1]
        return (preparation.original(values) if values.shape[1] <= 2 else values), preparation.names

    def outcome(self) -> Outcome:
        """What is saved. It leaves out any value that describes only a few rows of a cluster."""
        whole = Outcome(**{name: getattr(self, name) for name in Outcome.__dataclass_fields__})
        return replace(
            whole,
            preparation=without_rare_levels(self.preparation, self.dataset.columns, self.labels),
            profiles=tuple(map(anonymised, self.profiles)),
        )
