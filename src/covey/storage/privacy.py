"""Takes out of a document whatever could give a row of the input away."""

import numpy as np
from msgspec.structs import replace

from covey._types import NOISE
from covey.inputs.dataset import Dataset
from covey.model.fit import Fit
from covey.model.model import Model
from covey.model.predictors import Anchors
from covey.model.record import LEAST_ROWS
from covey.model.summarise import summarise
from covey.options import ReadOptions
from covey.pipeline.labelling import assign
from covey.pipeline.profiles import Profile
from covey.storage.schema import Document

LEAST_AGREEMENT = 0.99


def without_rows(
    document: Document, dataset: Dataset | None, fit: Fit | None
) -> tuple[Document, float]:
    """The document, and the share of the fitted rows, if given, that it labels as before."""
    sizes = np.array([profile.size for profile in document.profiles], int)
    centres = document.centres.astype(np.float64)
    centres[sizes < LEAST_ROWS] = np.nan
    profiles = tuple(p if p.size >= LEAST_ROWS else _size_only(p) for p in document.profiles)
    document = replace(document, holds_rows=False, centres=centres, profiles=profiles)
    if dataset is None or fit is None:
        return replace(document, model=summarise(document.model, sizes, None, document.labels)), 1

    labels = dataset.for_every_row(fit.labels, NOISE)
    preprocessor = dataset.preprocessor.anonymised(dataset, labels)
    model = summarise(fit.model, sizes, fit.values, fit.labels)
    if preprocessor is not dataset.preprocessor:
        dataset = preprocessor.transform(dataset.source, ReadOptions())
    elif model is fit.model:
        return document, 1

    def agreement(model: Model) -> float:
        return float(np.mean(assign(model, len(sizes), None, dataset).labels == labels))

    found = [(agreement(model), model)]
    if found[0][0] < LEAST_AGREEMENT and not fit.model.anchors:
        model = summarise(_by_nearest_row(fit), sizes, fit.values, fit.labels)
        found.append((agreement(model), model))
    share, model = max(found, key=lambda pair: pair[0])
    return replace(document, preprocessor=preprocessor, model=model), share


def _size_only(profile: Profile) -> Profile:
    return Profile(
        profile.cluster, profile.size, profile.share, "too few rows to describe", (), {}, {}, {}
    )


def _by_nearest_row(fit: Fit) -> Model:
    points, reaches = fit.model.project(fit.values), np.full(fit.k, np.inf)
    anchors = Anchors.by_cluster(points, fit.labels, fit.row_confidence(), reaches)
    return replace(fit.model, predictor=anchors, label_map=np.arange(fit.k, dtype=np.int32))
