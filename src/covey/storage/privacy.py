"""Takes out of a document whatever could give a row of the input away."""

import dataclasses
import math
import warnings

import numpy as np
from msgspec.structs import replace

from covey._types import NOISE, Array
from covey.inputs.dataset import Dataset
from covey.model import anonymise
from covey.model.fit import Fit
from covey.model.model import Model, directions
from covey.model.predictors import Anchors
from covey.model.record import LEAST_ROWS
from covey.options import ReadOptions
from covey.pipeline.labelling import assign
from covey.pipeline.profiles import Profile
from covey.storage.schema import Document

_LEAST_AGREEMENT = 0.99
# Rows made up at the edges of clusters, for each row of noise: to learn from, and to check on.
_EDGE_ROWS, _MOST_EDGE_ROWS = (100, 3), 50_000


def without_rows(document: Document, dataset: Dataset | None, fit: Fit | None) -> Document:
    """It warns the caller of `save` if that changes the labels of many fitted rows."""
    document, agreement = _anonymised(document, dataset, fit)
    if agreement < _LEAST_AGREEMENT:
        warnings.warn(
            f"without the rows, the saved model labels only {agreement:.1%} of them as the "
            "fit did; `keep_rows=True` stores them, and is exact",
            stacklevel=3,
        )
    return document


def _anonymised(
    document: Document, dataset: Dataset | None, fit: Fit | None
) -> tuple[Document, float]:
    """The document, and the share of the fitted rows that it labels as before."""
    sizes = np.array([profile.size for profile in document.profiles], int)
    if dataset is None or fit is None:
        return _loaded_without_rows(document, sizes)

    few = anonymise.stratified_sample(fit.labels)
    is_small = anonymise.small_clusters(fit.values[few], fit.labels[few], sizes)
    model = anonymise.with_anonymised_imputer(fit.model, fit.values[few])
    labels = dataset.for_every_row(fit.labels, NOISE)
    preprocessor = dataset.preprocessor.anonymised(dataset, labels)
    numbers = {c.name: c.values for c in dataset.columns if c.values is not None}
    profiles = tuple(_without_row(profile, numbers) for profile in document.profiles)
    document = replace(document, preprocessor=preprocessor, profiles=profiles)
    document = _without_small_clusters(document, is_small)
    if model.anchors or is_small.any() or anonymise.holds_a_row(model, fit.values[few]):
        rows = slice(None) if model.anchors else few
        points = model.project(_as_predicted(model, dataset, fit)[rows])
        model = anonymise.anonymised(model, points, fit.labels[rows], is_small)
    if preprocessor is not dataset.preprocessor:
        dataset = preprocessor.transform(dataset.source, ReadOptions())
    elif model is fit.model:
        return document, 1

    def agreement(model: Model) -> float:
        return float(np.mean(assign(model, len(sizes), None, dataset).labels == labels))

    share = agreement(model)
    if share < _LEAST_AGREEMENT and not model.anchors:  # prototypes can follow any boundary
        points, reaches = model.project(fit.values[few]), np.full(fit.k, np.inf)
        anchors = Anchors.by_cluster(points, fit.labels[few], fit.row_confidence()[few], reaches)
        other = replace(model, predictor=anchors, label_map=np.arange(fit.k, dtype=np.int32))
        other = anonymise.anonymised(other, points, anchors.labels, is_small)
        share, model = max((share, model), (agreement(other), other), key=lambda pair: pair[0])
    return replace(document, model=model), share


def _as_predicted(model: Model, dataset: Dataset, fit: Fit) -> Array:
    """The fitted rows, with missing values filled as the model will, and not as the fit did."""
    if not model.imputer or not len(rows := dataset.incomplete_rows):
        return fit.values
    values, incomplete = fit.values.copy(), dataset.values[dataset.usable_rows[rows]]
    incomplete = directions(incomplete) if model.unit_length else incomplete
    values[rows] = model.imputer.transform(incomplete, model.unit_length)
    return values


def _loaded_without_rows(document: Document, sizes: Array) -> tuple[Document, float]:
    """With the fitted rows gone, the agreement is that on rows which stand in for them."""
    old, is_small = document.model, sizes < LEAST_ROWS
    document = _without_small_clusters(document, is_small)
    if not len(old.predictor.points) or not (old.anchors or is_small.any()):
        return document, 1
    # Noise and border rows were never stored, so the edges are learnt from the old model.
    rng, noise = np.random.default_rng(0), document.rows - document.unlabelled - sizes.sum()
    known, unseen = (
        anonymise.stand_in_rows(old, sizes, min(count * noise, _MOST_EDGE_ROWS), rng)
        for count in _EDGE_ROWS
    )
    model = anonymise.anonymised(old, known, old.predict_projected(known)[0], is_small)
    share = np.mean(model.predict_projected(unseen)[0] == old.predict_projected(unseen)[0])
    return replace(document, model=model), float(share)


def _without_row(profile: Profile, numbers: dict[str, Array]) -> Profile:
    """The profile, rounded if its medians or quartiles together are a row's values."""
    found = {name: (median, *profile.quartiles[name]) for name, median in profile.medians.items()}
    found = {name: values for name, values in found.items() if np.isfinite(values).all()}
    candidates = ({name: values[at] for name, values in found.items()} for at in range(3))
    if not found or not any(_is_rare_row(values, numbers) for values in candidates):
        return profile
    medians, quartiles = dict(profile.medians), dict(profile.quartiles)
    for name, (median, low, high) in found.items():
        digits = 1 - math.floor(math.log10(high - low or abs(median) or 1))
        medians[name], quartiles[name] = (
            round(median, digits),
            (round(low, digits), round(high, digits)),
        )
    return dataclasses.replace(profile, medians=medians, quartiles=quartiles)


def _is_rare_row(values: dict[str, float], numbers: dict[str, Array]) -> bool:
    (name, value), *others = values.items()
    rows = np.flatnonzero(numbers[name] == value)
    for name, value in others:
        rows = rows[numbers[name][rows] == value]
    return 0 < len(rows) < LEAST_ROWS


def _without_small_clusters(document: Document, is_small: Array) -> Document:
    """Of a small cluster only the size stays, with no centre or profile."""
    centres = document.centres.astype(np.float64)
    centres[is_small] = np.nan
    profiles = tuple(
        Profile(p.cluster, p.size, p.share, "too few distinct rows to describe", (), {}, {}, {})
        if small
        else _without_rare_words(p)
        for p, small in zip(document.profiles, is_small, strict=True)
    )
    named = [
        dataclasses.replace(new, given_name=old.given_name)
        for new, old in zip(profiles, document.profiles, strict=True)
    ]
    profiles = _without_rare_values(named, document.rows - document.unlabelled)
    return replace(document, holds_rows=False, centres=centres, profiles=profiles)


def _without_rare_values(profiles: list[Profile], rows: int) -> tuple[Profile, ...]:
    """With no total of a few rows, nor shares from which one follows as the remainder."""
    values = {p.cluster: p.value for p in profiles if p.value and p.value.rows >= LEAST_ROWS}
    others = [p for p in profiles if p.cluster not in values]
    noise = rows - sum(p.size for p in profiles)
    if 0 < noise + sum(p.value.rows if p.value else p.size for p in others) < LEAST_ROWS:
        values = {at: dataclasses.replace(value, share=math.nan) for at, value in values.items()}
    return tuple(dataclasses.replace(p, value=values.get(p.cluster)) for p in profiles)


def _without_rare_words(profile: Profile) -> Profile:
    shared = {word: count for word, count in profile.words.items() if count >= LEAST_ROWS}
    return profile if shared == profile.words else profile.with_words(shared)
